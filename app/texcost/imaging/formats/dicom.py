"""DICOM, as real values with larger ones brighter. No message quotes a tag that could identify a patient."""

import io
import math
import zlib
from functools import partial
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from texcost.arrays import Bools
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging import conversions
from texcost.imaging.formats import jpeg, jpeg2000
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.formats.dicom_frames import frame_attribute_holder, frames_on_image, placement_of
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image

_JPEG = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
_NATIVE = (*uid.UncompressedTransferSyntaxes, uid.RLELossless)
_COLOURS = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")


def decode(data: bytes, request: Decoding) -> Image:
    dataset = parse(data, request)
    if not any(dataset.get(name) for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InvalidInput(
            "The DICOM file holds no pixels: it is a report, a plan, an index or the like, or it is cut off. "
            "Send the image files of the series."
        )
    frames = int(dataset.get("NumberOfFrames") or 1)
    if request.as_mask and (dataset.get("Modality") == "SEG" or "SegmentationType" in dataset):
        return _segmentation(dataset, frames, request)
    frame = request.choose_frame(frames)
    request.found.placement = partial(placement_of, dataset, frame, frames)
    return _frame(dataset, frame, frames, request)


def _segmentation(dataset: Any, frames: int, request: Decoding) -> Image:
    """Every segment that lies on the image. A SEG has its frames in any order, without the empty ones."""
    fractional = dataset.get("SegmentationType") == "FRACTIONAL"
    if frames > 1 or fractional:
        request.corrects()
    first, *others = frames_on_image(dataset, frames, request.image.placement)
    if len(others) * dataset.Rows * dataset.Columns > request.limits.max_pixels:
        raise LimitExceeded(
            f"Its {len(others) + 1} segments on this slice hold over {request.limits.max_pixels:,} pixels. "
            "Merge them, or raise TEXCOST_MAX_PIXELS."
        )
    pixels = _frame(dataset, first, frames, request).pixels
    for frame in others:
        pixels = np.maximum(pixels, _frame(dataset, frame, frames, request).pixels)
    return Image(pixels > pixels.max() / 2 if fractional else pixels)


def _frame(dataset: Any, frame: int, frames: int, request: Decoding) -> Image:
    bands = int(dataset.get("SamplesPerPixel") or 1)
    request.check_size(dataset.Rows, dataset.Columns, *_decoded_form(dataset, frame, bands))
    stored, colour = _stored(dataset, frame, frames, request)
    if stored.size != dataset.Rows * dataset.Columns * bands or stored.shape[:2] != (
        dataset.Rows,
        dataset.Columns,
    ):
        raise InvalidInput("The DICOM file's pixels differ in size from its header. Export it again.")
    stored = stored if bands > 1 else stored.reshape(stored.shape[:2])
    if bands == 3 and colour in _COLOURS:
        return Image(conversions.from_ycbcr(stored) if colour.startswith("YBR_FULL") else stored)
    if bands == 1 and colour == "PALETTE COLOR":
        entries = np.arange(1 << dataset.BitsStored).astype(stored.dtype)
        palette = apply_color_lut(entries, dataset)[:, :3]
        if request.as_mask:
            request.found.palette = palette
        return Image(stored if request.as_mask else conversions.from_palette(stored, palette))
    if bands == 1 and colour in ("MONOCHROME1", "MONOCHROME2"):
        return Image(_real_values(stored, dataset, frame), _unpadded(stored, dataset))
    raise InvalidInput(
        "The DICOM file's colour space is not monochrome, palette, RGB or full YBR. Export it as RGB."
    )


def parse(data: bytes, request: Request) -> Any:
    data = bytes(128) + data if data.startswith(b"DICM\x02\0") else data
    file = io.BytesIO(data)
    file.seek(132 if data[128:132] == b"DICM" else 0)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom inflates the whole file before any size can be seen.
        inflater, size, rest = zlib.decompressobj(-zlib.MAX_WBITS), 0, file.read()
        while rest and not inflater.eof:
            size += len(inflater.decompress(rest, 1 << 24))
            rest = inflater.unconsumed_tail
            request.check_bytes(size)
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def _decoded_form(dataset: Any, frame: int, bands: int) -> tuple[int, int]:
    """The bands, and the most bytes that a sample of them can take."""
    size = math.ceil(dataset.BitsAllocated / 8)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return 3, 2
    if bands == 1 and (dataset.get("ModalityLUTSequence") or _rescale(dataset, frame) != (1, 0)):
        return 1, 8 if size > 2 else 4
    return bands, size


def _stored(dataset: Any, frame: int, frames: int, request: Decoding) -> tuple[NDArray[Any], str]:
    """One frame's stored values, and the colour space that they are in once decompressed."""
    syntax, colour = dataset.file_meta.TransferSyntaxUID, str(dataset.PhotometricInterpretation)
    if dataset.BitsAllocated == 1 and syntax in uid.UncompressedTransferSyntaxes:
        # pydicom fails on a frame that starts inside a byte.
        count = dataset.Rows * dataset.Columns
        start, skipped = divmod(frame * count, 8)
        packed = np.frombuffer(dataset.PixelData, np.uint8, math.ceil((skipped + count) / 8), start)
        bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + count]
        return bits.reshape(dataset.Rows, dataset.Columns), colour
    if syntax in _NATIVE:
        return pixel_array(dataset, index=frame, raw=True), colour
    if syntax not in (*_JPEG, *uid.JPEG2000TransferSyntaxes):
        raise InvalidInput("The DICOM file holds video or a rare compression. Export it uncompressed.")
    stream = get_frame(dataset.PixelData, frame, number_of_frames=frames)
    if syntax in _JPEG:
        header = jpeg.read_header(stream)
        request.check_size(header.rows, header.columns, header.bands, header.sample_bytes)
        samples = jpeg.decode_samples(
            stream, header, stored_as_rgb=colour == "RGB" and not header.names_colour_space
        )
        colour = "RGB" if header.bands == 3 and not header.lossless else colour
        request.found.lossy = header.may_lose_detail
    else:
        samples = jpeg2000.decode_samples(stream, request)
        if colour.startswith("YBR_FULL") and jpeg2000.decodes_to_rgb(stream) and request.corrects():
            colour = "RGB"
    # These codecs may return signed data as unsigned. Shifting up and back restores the sign.
    size = max(samples.itemsize, dataset.BitsAllocated // 8)
    spare = 8 * size - dataset.BitsStored
    if dataset.PixelRepresentation:
        return samples.astype(f"i{size}") << spare >> spare, colour
    samples = samples.astype(f"u{size}")
    # Old scanners draw overlays in the spare bits.
    if int(samples.max()) >> dataset.BitsStored and request.corrects():
        samples &= (1 << dataset.BitsStored) - 1
    return samples, colour


def _real_values(stored: NDArray[Any], dataset: Any, frame: int) -> NDArray[Any]:
    bits = int(dataset.get("BitsStored") or dataset.BitsAllocated)
    white_is_least = dataset.PhotometricInterpretation == "MONOCHROME1"
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored.astype(np.int32), dataset)
        bits = dataset.ModalityLUTSequence[0].LUTDescriptor[2]
        return conversions.inverted(values, bits) if white_is_least else np.asarray(values)
    # Mirroring the stored values mirrors the real ones within their own range, whatever the slope's sign.
    stored = conversions.inverted(stored, bits) if white_is_least else stored
    slope, intercept = _rescale(dataset, frame)
    if (slope, intercept) == (1, 0):
        narrow = bits <= 8 and stored.dtype.kind == "u"
        return conversions.widened(stored.astype(np.uint8), bits) if narrow else stored
    depth: Any = np.float64 if stored.itemsize > 2 else np.float32
    if stored.dtype.kind != "f" and slope.is_integer() and intercept.is_integer():
        ends = sorted(slope * float(end) + intercept for end in (stored.min(), stored.max()))
        depth = conversions.narrowest(ends[0], ends[1], np.int16, np.int32)
    return conversions.rescaled(stored, slope, intercept, depth)


def _rescale(dataset: Any, frame: int) -> tuple[float, float]:
    """Slope and intercept."""
    holder = frame_attribute_holder(dataset, frame, "PixelValueTransformationSequence")
    slope = holder.get("RescaleSlope") or dataset.get("DoseGridScaling") or 1
    return float(slope), float(holder.get("RescaleIntercept") or 0)


def _unpadded(stored: NDArray[Any], dataset: Any) -> Bools | None:
    """False where the scanner filled in the corners around its field of view."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(stored.dtype.name, "")
    value, limit = (dataset.get(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit"))
    if value is None:
        return None
    ends = [value, value if limit is None else limit]
    ends = [int.from_bytes(end, "little") if isinstance(end, bytes) else end for end in ends]
    # Writers often give a negative padding value as unsigned. The cast wraps it back.
    low, high = np.sort(np.array(ends).astype(stored.dtype))
    return np.asarray(~((low <= stored) & (stored <= high)))
