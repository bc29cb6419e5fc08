"""A decoded image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from texcost.arrays import Bools


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels at their own depth, upright, with larger values brighter.

    `pixels` is (rows, columns) for gray and (rows, columns, bands) otherwise. Three bands are R, G, B.
    `mask` is (rows, columns) and true where a pixel counts, or None when all of them do.
    """

    pixels: NDArray[Any]
    mask: Bools | None = None

    @property
    def bands(self) -> int:
        return 1 if self.pixels.ndim == 2 else int(self.pixels.shape[2])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype=dtype, copy=copy)
