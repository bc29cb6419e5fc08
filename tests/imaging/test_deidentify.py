import io
import re
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.datadict import keyword_dict
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from tests.imaging.image_files import segmentation, slice_at
from texcost import imaging
from texcost.errors import InvalidInput
from texcost.imaging import deidentify as module
from texcost.imaging.deidentify import deidentify
from texcost.imaging.formats.catalogue import format_of, naming_damage
from texcost.imaging.formats.request import Request
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

SAMPLES = Path(pydicom.__file__).parent / "data"


def stripped(data, secret=b"secret"):
    with naming_damage(format_of(data)):
        return deidentify(data, secret, Request(ImagingLimits()))


def encoded(dataset):
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def scan():
    return pydicom.dcmread(SAMPLES / "test_files/CT_small.dcm")


def digest(data, frame, strip):
    try:
        return read_image(stripped(data)[0] if strip else data, frame=frame).digest()
    except InvalidInput:
        return None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_sample_decodes_as_before_and_loses_its_patient():
    decoded = 0
    for path in sorted(SAMPLES.glob("*_files/*.dcm")):
        data = path.read_bytes()
        for frame in 0, 1:
            before = digest(data, frame, strip=False)
            assert digest(data, frame, strip=True) == before, path.name
            if before:
                decoded += 1
                kept = pydicom.dcmread(io.BytesIO(stripped(data)[0]))
                assert not {"PN", "DA", "DT", "TM", "LO", "SH", "LT"} & {each.VR for each in kept.iterall()}
    assert decoded > 60


def test_nothing_hides_in_the_preamble_the_file_meta_a_sequence_or_a_private_tag(scan):
    scan.preamble = b"Roe".ljust(128)
    scan.PatientName = scan.PatientID = scan.file_meta.SourceApplicationEntityTitle = "Roe"
    scan.private_block(0x0071, "Roe", create=True).add_new(1, "LO", "Roe")
    position, frame = Dataset(), Dataset()
    position.ImagePositionPatient, position.PatientComments, frame.FrameComments = [1, 2, 3], "Roe", "Roe"
    frame.PlanePositionSequence = [position]
    scan.PerFrameFunctionalGroupsSequence = [frame]
    data, _ = stripped(encoded(scan))
    assert b"Roe" not in data
    assert scan.SOPInstanceUID.encode() not in data
    kept = pydicom.dcmread(io.BytesIO(data))
    assert kept.PerFrameFunctionalGroupsSequence[0].PlanePositionSequence[0].ImagePositionPatient == [1, 2, 3]
    assert (kept.PixelSpacing, kept.SliceThickness) == (scan.PixelSpacing, scan.SliceThickness)


def test_a_segmentation_still_finds_its_slice():
    regions = [np.tri(8, dtype=bool), np.eye(8, dtype=bool)]
    mask, _ = stripped(segmentation(regions, [0, 5]))
    image, _ = stripped(slice_at(5, np.arange(64, dtype=np.uint8).reshape(8, 8)))
    np.testing.assert_array_equal(read_image(image, mask=mask).mask, regions[1])


def test_a_patient_is_a_hash_under_the_secret_and_a_placeholder_is_nobody(scan):
    def patient(id, secret=b"secret"):
        scan.PatientID = id
        return stripped(encoded(scan), secret)[1]

    assert patient("p1") == patient(" P1") != patient("p1", b"other")
    assert len({patient(id) for id in ("p1", "p2", "ANON1", "ANON2", "0", "患者".encode(), "")}) == 7
    placeholders = "", " ", "ANON", "Anonymized", "anonymous", "UNKNOWN", "N/A", "No ID", "XXXX", "***"
    assert {patient(id) for id in placeholders} == {None}


def test_every_tag_that_a_decoder_names_is_kept():
    sources = [path.read_text() for path in Path(imaging.__file__).parent.rglob("*.py")]
    readers = [text for text in sources if "DICOM" in text and "def deidentify" not in text]
    named = {word for text in readers for word in re.findall(r'(?<=[."])[A-Z]\w+(?![\w ]*[a-z] \w)', text)}
    tags = {Tag(word) for word in named & keyword_dict.keys() - {"TransferSyntaxUID"}}
    assert len(tags) > 10
    assert not tags - module._KEPT
