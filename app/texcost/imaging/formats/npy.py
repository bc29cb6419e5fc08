"""NumPy's array file. Nothing is ever unpickled."""

import io
import math

import numpy as np

from texcost.errors import InvalidInput
from texcost.imaging.conversions import from_bands
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image


def decode(data: bytes, request: Decoding) -> Image:
    file, npy = io.BytesIO(data), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.kind not in "biuf" or len(shape) not in (2, 3, 4):
        raise InvalidInput(
            f"The file holds an array of {dtype.name} with shape {shape}. Save numbers as (rows, columns) "
            "or (rows, columns, bands), with any frames on an axis before them."
        )
    stacked = len(shape) == 4 or (
        len(shape) == 3 and shape[2] > request.limits.max_bands and shape[0] <= shape[2]
    )
    frames, rows, columns, *bands = shape if stacked else (1, *shape)
    # 16-bit floats are widened.
    sample_bytes = max(dtype.itemsize, 4 * (dtype.kind == "f"))
    request.check_size(rows, columns, math.prod(bands), sample_bytes)
    frame = request.choose_frame(frames)
    array = np.frombuffer(data, dtype, math.prod(shape), file.tell()).reshape(
        shape, order="F" if fortran else "C"
    )
    return from_bands(array[frame].copy() if stacked else array, request)
