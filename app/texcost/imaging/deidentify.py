"""A DICOM file without the tags that decoding does not need, and its patient as a keyed hash."""

import hmac
import re
import zlib
from typing import Any

from pydicom import uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info
from pydicom.tag import BaseTag, Tag

from texcost.imaging.formats.dicom import parse
from texcost.imaging.formats.request import Request
from texcost.labels import is_missing, label_key


def _tags(*keywords: str) -> frozenset[BaseTag]:
    return frozenset(map(Tag, " ".join(keywords).split()))


_KEPT = _tags(
    # Pixels
    "SpecificCharacterSet SOPClassUID Modality Rows Columns NumberOfFrames SamplesPerPixel",
    "PhotometricInterpretation PlanarConfiguration BitsAllocated BitsStored HighBit PixelRepresentation",
    "PixelData FloatPixelData DoubleFloatPixelData ExtendedOffsetTable ExtendedOffsetTableLengths",
    *(f"{kind}PixelPadding{end}" for kind in ("", "Float", "DoubleFloat") for end in ("Value", "RangeLimit")),
    # Real values and colours
    "RescaleSlope RescaleIntercept DoseGridScaling PixelValueTransformationSequence",
    "ModalityLUTSequence LUTDescriptor LUTData PixelPresentation",
    *(
        f"{band}PaletteColorLookupTableDescriptor {band}PaletteColorLookupTableData "
        f"Segmented{band}PaletteColorLookupTableData"
        for band in ("Red", "Green", "Blue", "Alpha")
    ),
    # Where each frame lies, by which a segmentation finds its slice
    "PerFrameFunctionalGroupsSequence SharedFunctionalGroupsSequence",
    "PlanePositionSequence ImagePositionPatient PlaneOrientationSequence ImageOrientationPatient",
    "PixelMeasuresSequence PixelSpacing SliceThickness SpacingBetweenSlices",
    "SegmentationType MaximumFractionalValue SegmentIdentificationSequence ReferencedSegmentNumber",
)
_PLACEHOLDER = re.compile(
    r"(anon(ym(ous|i[sz]ed)?)?|unknown|none|null|no|removed|redacted|deidentified|x+)?(patient)?(id)?"
)


def deidentify(data: bytes, secret: bytes, request: Request) -> tuple[bytes, str | None]:
    """The file to store, and a hash of its PatientID unless that is blank or a placeholder."""
    dataset = parse(data, request)
    patient = str(dataset.get("PatientID") or "")
    is_known = not (is_missing(patient) or _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient.lower())))
    patient_hash = hmac.digest(secret, label_key(patient).encode(errors="replace"), "sha256")[:8].hex()
    _strip(dataset)
    return _encoded(dataset), patient_hash if is_known else None


def _strip(dataset: Any) -> None:
    for tag in list(dataset.keys()):
        if tag not in _KEPT:
            del dataset[tag]
        elif dictionary_VR(tag) == "SQ":
            for item in dataset[tag].value:
                _strip(item)


def _encoded(dataset: Any) -> bytes:
    """In the encoding that was read, so that values are copied. `dcmwrite` would refuse or mend some."""
    meta, head, body = FileMetaDataset(), DicomBytesIO(), DicomBytesIO()
    meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    write_file_meta_info(head, meta, enforce_standard=False)
    # The elements themselves say how they are encoded. The file meta is wrong about it in some files.
    raw = next((element for element in dataset.values() if element.is_raw), None)
    encoding = (raw.is_implicit_VR, raw.is_little_endian) if raw else dataset.original_encoding
    body.is_implicit_VR, body.is_little_endian = encoding
    write_dataset(body, dataset)
    content = body.getvalue()
    if meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        content = zlib.compress(content, wbits=-zlib.MAX_WBITS)
    return b"".join([bytes(128), b"DICM", head.getvalue(), content])
