import io
import traceback
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
from pydicom import uid

from tests.imaging.image_files import DEEP, GRAY, INSIDE, RGB, dicom, dicom_item, lossless_jpeg, pillow
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

STORED = np.array([[0, 100, 4095]], np.uint16)
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


@pytest.mark.parametrize(
    ("colour", "slope", "intercept", "expected"),
    [
        ("MONOCHROME2", 1, -1024, [-1024, -924, 3071]),
        ("MONOCHROME2", -1, 0, [0, -100, -4095]),
        ("MONOCHROME2", 0.5, 0.25, [0.25, 50.25, 2047.75]),
        ("MONOCHROME2", 100, 0, [0, 10_000, 409_500]),
        ("MONOCHROME1", 1, 0, [4095, 3995, 0]),
        ("MONOCHROME1", -2, 10, [-8180, -7980, 10]),
    ],
)
def test_real_values_in_one_polarity(colour, slope, intercept, expected):
    file = dicom(STORED, colour, 12, RescaleSlope=slope, RescaleIntercept=intercept)
    assert read_image(file).pixels.tolist() == [expected]


def test_enhanced_files_rescale_by_frame():
    def group(slope):
        return dicom_item(
            PixelValueTransformationSequence=dicom_item(RescaleSlope=slope, RescaleIntercept=-1)
        )

    frames = np.stack([STORED, STORED])
    own = dicom(frames, PerFrameFunctionalGroupsSequence=group(2) + group(3))
    shared = dicom(frames, SharedFunctionalGroupsSequence=group(4))
    assert [read_image(file, frame=frame).pixels[0, 1] for file in (own, shared) for frame in (0, 1)] == [
        199,
        299,
        399,
        399,
    ]


def test_a_modality_table_is_applied():
    table = dicom_item(LUTDescriptor=[3, 0, 16], LUTData=np.array([7, 500, 9], "<u2").tobytes())
    file = dicom(np.array([[2, 1, 0]], np.uint16), ModalityLUTSequence=table)
    assert read_image(file).pixels.tolist() == [[9, 500, 7]]


def test_colour_is_not_rescaled():
    np.testing.assert_array_equal(
        read_image(dicom(RGB, "RGB", RescaleSlope=2, RescaleIntercept=5)).pixels, RGB
    )


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, partial(lossless_jpeg, bits=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="j2k", bitspersample=12)),
    ],
)
def test_compressed_signed_frames_keep_their_sign(syntax, encode):
    frames = np.stack([DEEP, DEEP[::-1]]).astype(np.int16) - 2048
    file = dicom(frames, bits=12, syntax=syntax, encode=lambda frame: encode(frame.view(np.uint16) & 4095))
    np.testing.assert_array_equal(read_image(file, frame=1).pixels, frames[1], strict=True)


def test_overlay_bits_above_those_stored_are_dropped():
    np.testing.assert_array_equal(read_image(dicom(DEEP | 0x8000, bits=12)).pixels, DEEP)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [(uid.JPEGLosslessSV1, lossless_jpeg), (uid.JPEGLSLossless, imagecodecs.jpegls_encode)],
)
def test_overlay_bits_are_dropped_from_compressed_frames_too(syntax, encode):
    file = dicom(DEEP | INSIDE * np.uint16(0x8000), bits=12, syntax=syntax, encode=encode)
    np.testing.assert_array_equal(read_image(file).pixels, DEEP, strict=True)


@pytest.mark.parametrize(
    "options", [{"colorspace": 3}, {"codecformat": "j2k", "mct": False}], ids=["sycc", "bare"]
)
def test_ybr_in_jpeg_2000_is_converted_once(options):
    red = np.full((8, 8, 3), (76, 85, 255), np.uint8)
    encode = partial(imagecodecs.jpeg2k_encode, reversible=True, **options)
    pixels = read_image(dicom(red, "YBR_FULL", syntax=uid.JPEG2000Lossless, encode=encode)).pixels
    np.testing.assert_allclose(pixels[0, 0].astype(int), (254, 0, 0), atol=1)


def test_ybr_becomes_rgb():
    red_and_gray = np.array([[[76, 85, 255], [90, 128, 128]]], np.uint8)
    assert read_image(dicom(red_and_gray, "YBR_FULL")).pixels.tolist() == [[[254, 0, 0], [90, 90, 90]]]
    jpeg = pillow(RGB, "JPEG")
    file = dicom(RGB, "YBR_FULL_422", syntax=uid.JPEGBaseline8Bit, encode=lambda _: jpeg)
    np.testing.assert_array_equal(read_image(file).pixels, PIL.Image.open(io.BytesIO(jpeg)))


@pytest.mark.parametrize("scale", [1, 256, 257])
def test_a_palette_gives_8_bit_colour(scale):
    ramp, tags = np.arange(256), {}
    for name, table in ("Red", ramp), ("Green", 255 - ramp), ("Blue", ramp // 2):
        tags[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{name}PaletteColorLookupTableData"] = (table * scale).astype("<u2").tobytes()
    image = read_image(dicom(GRAY, "PALETTE COLOR", **tags))
    np.testing.assert_array_equal(image.pixels, np.dstack([GRAY, 255 - GRAY, GRAY // 2]), strict=True)


def test_padding_is_outside_the_mask():
    pixels = np.where(INSIDE, DEEP.astype(np.int16), -2000 + GRAY.astype(np.int16))
    file = dicom(pixels, PixelPaddingValue=-2000, PixelPaddingRangeLimit=-1500, RescaleIntercept=-1024)
    np.testing.assert_array_equal(read_image(file).mask, INSIDE)


def test_a_bare_data_set_is_read():
    file = dicom(DEEP, syntax=uid.ImplicitVRLittleEndian)
    np.testing.assert_array_equal(read_image(file[file.index(b"\x08\0\x16\0") :]).pixels, DEEP)


def test_a_deflated_file_cannot_expand_past_the_limit():
    file = dicom(np.zeros((1000, 1000), np.uint8), syntax=uid.DeflatedExplicitVRLittleEndian)
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_FILE_BYTES"):
        read_image(file, limits=ImagingLimits(max_file_bytes=100_000))


@pytest.mark.filterwarnings("ignore")
def test_refusals_name_the_cause_and_quote_no_tag():
    with pytest.raises(InvalidInput, match="holds no pixels"):
        read_image(dicom(GRAY, PixelData=None))
    file = dicom(GRAY, NumberOfFrames=123456).replace(b"123456", b"Secret")
    with pytest.raises(InvalidInput, match="DICOM file is cut off or damaged") as caught:
        read_image(file)
    assert "Secret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "name",
    [
        "CT_small",
        "MR_small_RLE",
        "MR_small_bigendian",
        "JPEG2000",
        "J2K_pixelrep_mismatch",
        "ExplVR_BigEnd",
        "SC_jpeg_no_color_transform",
        "SC_rgb_jpeg_app14_dcmd",
        "SC_rgb_jpeg_dcmtk",
        "SC_rgb_jpeg",
        "SC_ybr_full_422_uncompressed",
    ],
)
@pytest.mark.filterwarnings("ignore:Expected explicit VR")
def test_scanner_files_agree_with_pydicom(name):
    dataset = pydicom.dcmread(SAMPLES / f"{name}.dcm")
    expected = pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)
    np.testing.assert_array_equal(read_image(SAMPLES / f"{name}.dcm").pixels, expected)
