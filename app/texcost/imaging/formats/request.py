"""What a decoder is asked for, and the checks it makes on a header before it decodes."""

from dataclasses import dataclass

from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.memory import DECODER_COPIES, hold, hold_file, hold_pixels


@dataclass(frozen=True)
class Request:
    limits: ImagingLimits
    frame: int | None = None
    is_mask: bool = False
    """A mask may be one plane for a whole stack."""
    piecewise: bool = False
    """True where the image is read a window at a time, and so may be far larger."""

    def choose_frame(self, count: int) -> int:
        if count < 1:
            raise ValueError("it holds no image")
        if count == 1 and (self.frame is None or self.is_mask):
            return 0
        if self.frame is None:
            raise InvalidInput(
                f"The file holds {count} frames or pages. Choose one with frame, from 0 to {count - 1}."
            )
        if not 0 <= self.frame < count:
            held = "1 frame" if count == 1 else f"{count} frames"
            raise InvalidInput(f"There is no frame {self.frame}. The file holds {held}, counted from 0.")
        return self.frame

    def check_size(
        self, rows: int, columns: int, bands: int = 1, sample_bytes: int = 1, copies: float = DECODER_COPIES
    ) -> None:
        """Every decoder calls this before it allocates. The four numbers multiply to the bytes decoded.

        At its peak the decoder holds `copies` times as many, `normalised` included.
        It may call this again, once it knows more, for the same pixels.
        """
        if min(rows, columns, bands) < 1:
            raise ValueError(f"its header declares {columns} x {rows} pixels in {bands} bands")
        most, remedy = (
            (self.limits.max_map_pixels, "Map a part of it, or raise TEXCOST_MAX_MAP_PIXELS")
            if self.piecewise
            else (self.limits.max_pixels, "Cut it into tiles, or raise TEXCOST_MAX_PIXELS")
        )
        if rows * columns > most:
            raise LimitExceeded(
                f"The image is {columns} x {rows} pixels, over the limit of {most:,}. {remedy}."
            )
        if bands > self.limits.max_bands:
            raise LimitExceeded(
                f"The image has {bands} bands, over the limit of {self.limits.max_bands}. "
                "Keep fewer bands, or raise TEXCOST_MAX_BANDS."
            )
        if not self.piecewise:
            hold_pixels((rows, columns), bands, sample_bytes, copies, self.limits, self.is_mask)

    def check_piece(self, rows: int, columns: int, bands: int = 1, sample_bytes: int = 1) -> None:
        """A piece of a TIFF that has to be decoded at once. Any may have a million pixels."""
        if rows * columns > max(self.limits.max_pixels, 1 << 20):
            raise LimitExceeded(
                f"The TIFF can only be read {columns} x {rows} pixels at a time, over the limit of "
                f"{self.limits.max_pixels:,}. Save it in small tiles, or raise TEXCOST_MAX_PIXELS."
            )
        what = f"Decoding {columns} x {rows} pixels of the TIFF at a time"
        size = rows * columns * bands * sample_bytes * DECODER_COPIES
        hold(size, self.limits, what, "Save it in small tiles")

    def check_bytes(self, size: int) -> None:
        if size > self.limits.max_file_bytes:
            raise LimitExceeded(
                f"The file holds more than the limit of {self.limits.max_file_bytes:,} bytes. "
                "Send a smaller one, or raise TEXCOST_MAX_FILE_BYTES."
            )
        hold_file(size, self.limits, self.is_mask)
