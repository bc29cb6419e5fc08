"""The model file: a zip of one JSON document and plain arrays. Nothing in it is ever executed."""

import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from texcost.errors import InvalidInput, LimitExceeded, TexcostError
from texcost.evaluation.copies import SKETCH_BYTES
from texcost.model.manifest import Manifest
from texcost.named import explain

FORMAT = 2
MAX_MODEL_BYTES = 2 << 30

_DOCUMENT = "model.json"
_MOST_DOCUMENT_BYTES = 256 << 20


class _Header(BaseModel):
    format: int


class _Document(_Header):
    model: Manifest


def pack(manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The same model always gives the same bytes: a bare `ZipInfo` carries no time."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        document = _Document(format=FORMAT, model=manifest).model_dump_json()
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for name, array in sorted(arrays.items()):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def unpack(data: bytes, max_bytes: int) -> tuple[Manifest, dict[str, NDArray[Any]]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if (size := sum(member.file_size for member in members)) > max_bytes:
                raise LimitExceeded(
                    f"The model file expands to {size:,} bytes, and TEXCOST_MAX_MODEL_BYTES is {max_bytes:,}."
                )
            document = _document(_read(archive, archive.getinfo(_DOCUMENT), _MOST_DOCUMENT_BYTES))
            added_since = {"sketches": np.empty((0, SKETCH_BYTES), np.uint8)} if document.format == 1 else {}
            return document.model, added_since | {
                member.filename.removesuffix(".npy"): _array(_read(archive, member, max_bytes))
                for member in members
                if member.filename.endswith(".npy")
            }
    except TexcostError:
        raise
    except ValidationError as error:
        raise InvalidInput(f"The model file cannot be used. {explain(error):.1000}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        EOFError,
        RuntimeError,
        OverflowError,
    ) as error:
        raise InvalidInput(
            f"This is not a whole texcost model file ({error!s:.200}). Export the model again."
        ) from None


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, most: int) -> bytes:
    # Only for these two methods does zipfile stop expanding at the size that it is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.file_size > most:
        raise ValueError(f"{member.filename} is too large, or is compressed in an unknown way")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _document(text: bytes) -> _Document:
    if not 1 <= (version := _Header.model_validate_json(text).format) <= FORMAT:
        raise InvalidInput(
            f"The model file has format {version}, and this texcost reads up to {FORMAT}. Upgrade it."
        )
    return _Document.model_validate_json(text)


def _array(data: bytes) -> NDArray[Any]:
    """A view of the bytes. `numpy.load` would first allocate whatever size the header claims."""
    stream = io.BytesIO(data)
    try:
        npy.read_magic(stream)
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    except Exception as error:  # The header goes through Python's own parser, which raises many kinds.
        raise ValueError("an array's header is damaged") from error
    if (
        fortran_order
        or dtype.kind not in "biuf"
        or math.prod(shape) * dtype.itemsize != len(data) - stream.tell()
    ):
        raise ValueError("an array's header does not describe its contents")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
