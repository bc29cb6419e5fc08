import io

import numpy as np
import PIL.Image
import pytest

from tests.imaging.image_files import (
    ALPHA,
    DEEP,
    GRAY,
    INSIDE,
    RGB,
    animation,
    noise,
    pillow,
    tiff,
    tiff_pages,
)
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.reading import read_image

HYPERSTACK = noise(2, 5, 20, 28, top=4096, dtype=np.uint16)


@pytest.mark.parametrize("depth", ["i1", "i2", "u4", "i4", "f4", "f8"])
def test_depth_and_sign_are_kept(depth):
    pixels = (GRAY.astype(int) - 100).astype(depth)
    np.testing.assert_array_equal(read_image(tiff(pixels, byteorder=">")).pixels, pixels, strict=True)


@pytest.mark.parametrize("bands", [2, 4, 5, 16])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_each_band_is_kept_however_it_is_laid_out(bands, depth):
    pixels = noise(20, 28, bands, dtype=depth)
    planes = np.moveaxis(pixels, 2, 0)
    for file in (
        tiff(pixels),
        tiff(pixels, photometric="minisblack", planarconfig="contig"),
        tiff(planes, photometric="minisblack", planarconfig="separate"),
        tiff(planes, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
        tiff(planes, imagej=True, metadata={"axes": "CYX"}),
    ):
        np.testing.assert_array_equal(read_image(file).pixels, pixels, strict=True)


def test_too_many_bands_name_the_setting():
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_BANDS"):
        read_image(tiff(noise(20, 28, 17), photometric="minisblack", planarconfig="contig"))


@pytest.mark.parametrize(
    "file",
    [
        tiff(HYPERSTACK, imagej=True, metadata={"axes": "ZCYX"}),
        tiff(HYPERSTACK, imagej=True, truncate=True, byteorder=">", metadata={"axes": "TCYX"}),
        tiff(HYPERSTACK.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}),
    ],
    ids=["imagej", "imagej with one page", "ome"],
)
def test_channels_are_bands_and_slices_are_frames(file):
    with pytest.raises(InvalidInput, match="holds 2 frames"):
        read_image(file)
    np.testing.assert_array_equal(read_image(file, frame=1).pixels, np.moveaxis(HYPERSTACK[1], 0, 2))


def test_an_8_bit_stack_behind_one_page_is_not_taken_for_that_page():
    with pytest.raises(InvalidInput, match="holds 2 frames"):
        read_image(tiff(np.stack([GRAY, GRAY]), imagej=True, truncate=True, metadata={"axes": "ZYX"}))


def test_thumbnails_and_pyramid_levels_are_not_frames():
    small, reduced, bare = RGB[::2, ::2], {"subfiletype": 1}, {"metadata": None}
    aperio = {"description": "Aperio Image Library v12\n28x20|AppMag = 20", "tile": (16, 16), **bare}
    for file in (
        tiff_pages((RGB, bare), (small, reduced | bare)),
        tiff_pages((small, reduced | bare), (RGB, bare)),
        tiff_pages((RGB, {}), (small, reduced)),
        tiff_pages((RGB, {"subifds": 1}), (small, reduced), ome=True),
        tiff_pages((RGB, aperio), (small, bare), (small, aperio)),
    ):
        np.testing.assert_array_equal(read_image(file).pixels, RGB)


def test_a_smaller_page_that_is_not_marked_as_a_thumbnail_is_a_frame():
    file = animation([GRAY, RGB[::2, ::2], DEEP], "TIFF")
    np.testing.assert_array_equal(read_image(file, frame=1).pixels, RGB[::2, ::2])
    np.testing.assert_array_equal(read_image(file, frame=2).pixels, DEEP)


def test_a_stack_cut_after_its_first_page_is_refused():
    file = animation([GRAY, GRAY], "TIFF")
    with pytest.raises(InvalidInput, match="cut off"):
        read_image(file[: len(file) // 2])


def test_packed_samples():
    np.testing.assert_array_equal(read_image(pillow(INSIDE, "TIFF", compression="group4")).pixels, ALPHA)
    np.testing.assert_array_equal(read_image(tiff(~INSIDE, photometric="miniswhite")).pixels, ALPHA)
    np.testing.assert_array_equal(read_image(tiff(GRAY >> 4, bitspersample=4)).pixels, (GRAY >> 4) * 17)
    twelve = tiff(4095 - DEEP, bitspersample=12, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(twelve).pixels, DEEP)


@pytest.mark.parametrize(
    "file",
    [
        pillow(RGB, "TIFF", "P"),
        pillow(RGB, "TIFF", "YCbCr", compression="tiff_lzw"),
        pillow(RGB, "TIFF", compression="jpeg"),
        pillow(GRAY, "TIFF", compression="jpeg"),
        tiff(RGB, compression="jpeg", tile=(16, 16)),
        tiff(noise(20, 28, 4), photometric="separated"),
    ],
    ids=["palette", "ycbcr", "jpeg rgb", "jpeg gray", "jpeg ycbcr", "cmyk"],
)
def test_colour_spaces_agree_with_pillow(file):
    expected = np.asarray(PIL.Image.open(io.BytesIO(file)).convert("RGB"), int)
    assert np.abs(np.atleast_3d(read_image(file).pixels) - expected).max() <= 1


def test_other_colour_spaces_are_refused_by_name():
    with pytest.raises(InvalidInput, match="CIELAB"):
        read_image(tiff(RGB, photometric="cielab"))


def test_premultiplied_colours_are_restored():
    pixels = np.array([[[10, 20, 30, 51], [1, 2, 3, 255]]], np.uint8)
    image = read_image(tiff(pixels, photometric="rgb", extrasamples=["assocalpha"]))
    assert image.pixels.tolist() == [[[50, 100, 150], [1, 2, 3]]]


@pytest.mark.parametrize(
    ("pixels", "fill", "text"),
    [
        (GRAY.astype("i2"), -9999, "-9999"),
        (GRAY.astype("f4"), np.finfo("f4").min, "-3.40282e+38"),
        (GRAY.astype("f4"), np.nan, "nan"),
        (GRAY | 1, 0, "0"),
        (RGB, 0, "0"),
    ],
)
def test_gdal_nodata_is_outside_the_mask(pixels, fill, text):
    pixels = pixels.copy()
    pixels[~INSIDE] = fill
    np.testing.assert_array_equal(read_image(tiff(pixels, extratags=[(42113, "s", 0, text)])).mask, INSIDE)


def test_a_stored_mask_is_applied_and_turned_with_the_image():
    turned = {"metadata": None, "extratags": [(274, "H", 1, 6)]}
    image = read_image(
        tiff_pages((DEEP, turned), (INSIDE, {"metadata": None, "subfiletype": 4, "photometric": 4}))
    )
    np.testing.assert_array_equal(image.mask, np.rot90(INSIDE, -1))
    np.testing.assert_array_equal(image.pixels, np.rot90(DEEP * INSIDE, -1))
