import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from tests.imaging.image_files import (
    dicom,
    dicom_item,
    geotiff,
    noise,
    npy,
    palette_file,
    pillow,
    segmentation,
    slice_at,
    tiff,
)
from texcost import describe
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.image import Window
from texcost.imaging.large import open_large
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

ROW, COLUMN = np.mgrid[:45, :47]
DISC = (ROW - 20) ** 2 + (COLUMN - 22) ** 2 <= 14**2
WHITE = DISC * np.uint8(255)
LABELS = (DISC * (1 + (COLUMN > 22))).astype(np.uint8)
PIXELS = noise(45, 47)
IMAGE, TILED = tiff(PIXELS), {"tile": (16, 16)}
WHITE_RED_GREEN = (255, 255, 255), (255, 0, 0), (0, 255, 0)


def whole(mask, image=IMAGE, frame=None):
    return read_image(image, mask=mask, frame=frame).mask


def in_pieces(mask, image=IMAGE, frame=None):
    with open_large(image, mask, frame, ImagingLimits()) as opened:
        return np.vstack([opened.read_mask(Window(top, 0, top + 5, 47)) for top in range(0, 45, 5)])


every_way = pytest.mark.parametrize("read", [whole, in_pieces])
DISCS = {
    **{
        f"palette {kind}": palette_file(LABELS, WHITE_RED_GREEN, kind)
        for kind in ("PNG", "GIF", "BMP", "TIFF")
    },
    "palette all black": palette_file(LABELS, np.zeros((3, 3), int)),
    "palette with no index 0": palette_file(LABELS + 1, [(9, 9, 9), (0, 0, 0), (255, 0, 0), (0, 255, 0)]),
    "jpeg tiff": tiff(WHITE, compression="jpeg", **TILED),
    "jpeg 2000 tiff": tiff(WHITE, compression="jpeg2000", compressionargs={"level": 35}),
    "webp": pillow(WHITE, "WEBP", quality=80),
    "avif": pillow(WHITE, "AVIF", quality=70, speed=10, advanced={"enable-palette": "0"}),
    "jpeg xl": imagecodecs.jpegxl_encode(WHITE, distance=1, effort=1),
    "jpeg 2000": imagecodecs.jpeg2k_encode(WHITE, level=35),
    "jpeg dicom": dicom(WHITE, syntax=uid.JPEGBaseline8Bit, encode=lambda frame: pillow(frame, "JPEG")),
    "labels in lossless jpeg 2000": imagecodecs.jpeg2k_encode(LABELS * 100, reversible=True),
    "labels in lossless webp": pillow(np.where(LABELS == 2, 255, LABELS), "WEBP", lossless=True),
    "nan": np.where(DISC, 1, np.nan),
    "negative": tiff(DISC * np.int8(-128)),
    "no data": geotiff(np.where(DISC, LABELS, 255), "255"),
    "scale and offset": geotiff(LABELS, scale=[2], offset=[5]),
}


@every_way
@pytest.mark.parametrize("name", DISCS)
def test_a_mask_keeps_the_region_that_was_drawn(name, read):
    np.testing.assert_array_equal(read(DISCS[name]), DISC)


@every_way
@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (pillow(DISC + np.uint8(1), "PNG"), "least value is 1"),
        (tiff(DISC + np.uint8(1), **TILED), "least value is 1"),
        (np.where(DISC, 1, -1), "least value is 1"),
        (pillow(np.dstack([WHITE | 255, ~WHITE, ~WHITE]), "PNG"), "least value is 255"),
        (pillow(WHITE | 200, "JPEG"), "which pixels lie outside"),
        (palette_file(DISC + 1, WHITE_RED_GREEN), "which pixels lie outside"),
        (palette_file(DISC, [(255, 255, 255), (0, 0, 0)]), "either may be the outside"),
    ],
    ids=["1 and 2", "tiff", "-1 and 1", "red on white", "jpeg", "palette", "palette in reverse"],
)
def test_a_mask_that_does_not_say_where_the_outside_is_is_refused(mask, cause, read):
    with pytest.raises(InvalidInput, match=f"mask cannot be used.*{cause}"):
        read(mask)


def test_zeros_beside_missing_data_are_no_region():
    for mask in np.where(DISC, 0, np.nan), geotiff(~WHITE, "255"):
        with pytest.raises(InvalidInput, match="nothing is left"):
            whole(mask)


def test_the_rule_for_a_large_mask_comes_from_all_of_it():
    mask = np.ones((2100, 1024), np.uint8)
    mask[5], mask[-1] = 2, 0
    with open_large(mask, tiff(mask), None, ImagingLimits()) as opened:
        assert opened.read_mask(Window(0, 0, 9, 9)).all()
    with (
        pytest.raises(InvalidInput, match="least value is 1"),
        open_large(mask, tiff(mask + 1), None, ImagingLimits()),
    ):
        pass


def test_describe_reads_a_mask_as_a_file_is_read():
    np.testing.assert_array_equal(describe(PIXELS, mask=DISCS["nan"]), describe(PIXELS, mask=DISC))
    with pytest.raises(InvalidInput, match="least value is 1"):
        describe(PIXELS, mask=DISC + 1)


REGIONS = [DISC, ROW < 9, COLUMN < 9, ROW > 40]
SEG = segmentation(REGIONS, [5, 2.5, 0, 0])


@every_way
@pytest.mark.parametrize("frame", [None, 0])
def test_a_segmentation_is_matched_to_each_slice_by_position(frame, read):
    for height, region in (0.001, REGIONS[2] | REGIONS[3]), (2.5, REGIONS[1]), (5, DISC):
        np.testing.assert_array_equal(read(SEG, slice_at(height, PIXELS), frame), region)


def test_a_segmentation_is_matched_to_the_frames_of_one_file():
    places = [dicom_item(ImagePositionPatient=[-7, 3, height]) for height in (0, 2.5, 5)]
    groups = [dicom_item(PlanePositionSequence=place)[0] for place in places]
    volume = dicom(np.stack([PIXELS] * 3), PerFrameFunctionalGroupsSequence=groups)
    np.testing.assert_array_equal(whole(SEG, volume, 2), DISC)


@every_way
@pytest.mark.parametrize(
    ("mask", "image", "cause"),
    [
        (SEG, slice_at(7.5, PIXELS), "no frame of it has this slice's position"),
        (SEG, slice_at(5, PIXELS, (0, 1, 0, 1, 0, 0)), "no frame of it has this slice's position"),
        (segmentation([DISC], [5]), slice_at(0, PIXELS), "no frame of it has this slice's position"),
        (SEG, IMAGE, "no position to match"),
        (npy(np.stack(REGIONS)), IMAGE, "4 frames and the image 1"),
        (tiff(np.stack([DISC] * 5)), npy(np.stack([PIXELS] * 2)), "5 frames and the image 2"),
    ],
    ids=["no segment", "turned", "another slice's", "no dicom", "stack on a slice", "other length"],
)
def test_a_frame_of_a_mask_is_never_laid_on_another_slice(mask, image, cause, read):
    with pytest.raises(InvalidInput, match=cause):
        read(mask, image, 0)


def test_a_segmentation_is_held_to_the_limits():
    with pytest.raises(LimitExceeded, match="over 20,000 pages"):
        whole(dicom(PIXELS, Modality="SEG", NumberOfFrames=10**9))
    limits = ImagingLimits(max_pixels=DISC.size)
    with pytest.raises(LimitExceeded, match="4 segments on this slice"):
        read_image(slice_at(0, PIXELS), mask=segmentation(REGIONS, [0] * 4), limits=limits)


@pytest.mark.parametrize("labels", [(0, 1, 255), (0, 1, 20, 23)])
@pytest.mark.parametrize("encode", [imagecodecs.jpeg2k_encode, imagecodecs.jpegxl_encode])
def test_a_label_that_may_be_ripple_is_never_dropped(labels, encode):
    mask = np.repeat(np.array(labels, np.uint8), 12 * 48 // len(labels) * 4).reshape(48, 48)
    with pytest.raises(InvalidInput, match="1 may be a label"):
        read_image(imagecodecs.png_encode(mask), mask=encode(mask))
