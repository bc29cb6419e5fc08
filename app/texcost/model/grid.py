"""Where a map's tiles lie, and how an image is cut into pieces that fit in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from texcost.arrays import Ints
from texcost.imaging.image import Window

_PIECE_BYTES = 48 << 20
_PIECE_TILES = 1024
_PIECE_WORK = 1 << 26
"""Tiles x the area of one. Other jobs wait for a piece, so it should take seconds."""
_OVERLAY_SIDES = 640, 1600
"""The least and the most pixels along the longer side of the overlay's picture."""


@dataclass(frozen=True)
class Grid:
    """Tiles are numbered row by row, from the top left."""

    height: int
    width: int
    tile: int
    stride: int

    def along(self, length: int) -> int:
        """Unless the stride leaves gaps anyway, the last tile is moved back to end at the image's edge."""
        steps, rest = divmod(length - self.tile, self.stride)
        return steps + 1 + (rest > 0 and self.stride <= self.tile)

    @property
    def count(self) -> int:
        return self.along(self.height) * self.along(self.width)

    @cached_property
    def tops(self) -> Ints:
        return self._starts(self.height)

    @cached_property
    def lefts(self) -> Ints:
        return self._starts(self.width)

    def _starts(self, length: int) -> Ints:
        return np.minimum(np.arange(self.along(length)) * self.stride, length - self.tile)

    def window(self, number: int) -> Window:
        row, column = divmod(number, len(self.lefts))
        top, left = int(self.tops[row]), int(self.lefts[column])
        return Window(top, left, top + self.tile, left + self.tile)

    def starting_in(self, piece: Window) -> list[int]:
        """The tiles whose top left corner lies in the piece."""
        rows = np.arange(*np.searchsorted(self.tops, (piece.top, piece.bottom)))
        columns = np.arange(*np.searchsorted(self.lefts, (piece.left, piece.right)))
        return list((rows[:, None] * len(self.lefts) + columns).ravel().tolist())

    def pieces(self, grain: tuple[int, int], pixel_bytes: int) -> Iterator[Window]:
        """Windows that share out the image. They follow the grain, so little is decoded twice."""
        area = min(_PIECE_BYTES // pixel_bytes, max(_PIECE_TILES * self.stride**2, 1 << 14))
        width = min(self._side(math.isqrt(area), grain[1]), self.width)
        height = self._side(area // width, grain[0])
        if grain[0] > math.isqrt(area):
            width = self._side(area // height, grain[1])
        # Each cut decodes its grain again, which must cost little beside its tiles.
        decoded = max(self.tile, grain[0]) * max(self.tile, grain[1])
        may_cut = 4 * self.stride < self.tile and decoded <= max(_PIECE_WORK // 8, 2 * self.tile**2)
        for top in range(0, self.height, height):
            for left in range(0, self.width, width):
                piece = Window(top, left, min(top + height, self.height), min(left + width, self.width))
                yield from self._cut(piece) if may_cut else [piece]

    def _cut(self, piece: Window) -> Iterator[Window]:
        """Large tiles that overlap make much work of a small piece."""
        tops = self.tops[slice(*np.searchsorted(self.tops, (piece.top, piece.bottom)))].tolist()
        lefts = self.lefts[slice(*np.searchsorted(self.lefts, (piece.left, piece.right)))].tolist()
        if len(tops) * len(lefts) * self.tile**2 <= _PIECE_WORK:
            yield piece
            return
        most = max(1, math.isqrt(_PIECE_WORK) // self.tile)
        for top, bottom in pairwise([piece.top, *tops[most::most], piece.bottom]):
            for left, right in pairwise([piece.left, *lefts[most::most], piece.right]):
                yield Window(top, left, bottom, right)

    def _side(self, wanted: int, grain: int) -> int:
        side = max(wanted, grain, self.tile)
        return side if self.stride > side else math.ceil(side / self.stride) * self.stride

    @cached_property
    def overlay_shape(self) -> tuple[int, int]:
        longer = max(self.height, self.width)
        scale = int(np.clip(longer, *_OVERLAY_SIDES)) / longer
        return max(1, round(self.height * scale)), max(1, round(self.width * scale))

    @cached_property
    def backdrop_shape(self) -> tuple[int, int]:
        """The overlay's shape, but never larger than the image."""
        return min(self.overlay_shape, (self.height, self.width))

    def in_backdrop(self, piece: Window) -> Window:
        sides = zip(piece, self.backdrop_shape * 2, (self.height, self.width) * 2, strict=True)
        return Window(*(round(place * small / large) for place, small, large in sides))
