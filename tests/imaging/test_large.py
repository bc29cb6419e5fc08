import io

import numpy as np
import pytest
import tifffile

from tests.imaging.image_files import noise, pillow, tiff, tiff_pages
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.conversions import normalised
from texcost.imaging.image import Window
from texcost.imaging.large import open_large
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

RGB, DEEP = noise(70, 90, 3), noise(70, 90, top=4096, dtype=np.uint16)
BANDS = noise(5, 70, 90, top=4096, dtype=np.uint16)
TILED, LIMITS = {"tile": (32, 16)}, ImagingLimits()
WINDOWS = Window(0, 0, 70, 70), Window(13, 29, 65, 50), Window(69, 69, 70, 70)
APERIO = {"description": "Aperio Image Library v12\n90x70|AppMag = 20", "metadata": None, **TILED}
LOSSLESS = {
    "tiles": (RGB, tiff(RGB, compression="zlib", predictor=True, **TILED)),
    "strips": (RGB, tiff(RGB, compression="lzw", rowsperstrip=9)),
    "one strip": (DEEP, tiff(DEEP, byteorder=">", bigtiff=True)),
    "planar tiles": (RGB, tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate", **TILED)),
    "planar": (RGB, tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate")),
    "ome": (np.moveaxis(BANDS, 0, 2), tiff(BANDS, ome=True, metadata={"axes": "CYX"}, **TILED)),
    "page per row": (np.moveaxis(BANDS, 0, 2), tiff(np.moveaxis(BANDS, 0, 2))),
    "pyramid": (
        RGB,
        tiff_pages((RGB, {"subifds": 1, **TILED}), (RGB[::2, ::2], {"subfiletype": 1}), ome=True),
    ),
    "svs": (RGB, tiff_pages((RGB, APERIO), (RGB[::4, ::4], {"metadata": None}), (RGB[::2, ::2], APERIO))),
    "jpeg 2000": (RGB, tiff(RGB, compression="jpeg2000", compressionargs={"reversible": True}, **TILED)),
    "png": (RGB, pillow(RGB, "PNG")),
}


def window_of(file, window, limits=LIMITS):
    with open_large(file, None, None, limits) as image:
        return normalised(image.read(window)(window))


@pytest.mark.parametrize("kind", LOSSLESS)
def test_a_window_holds_the_pixels_that_were_saved(kind):
    pixels, file = LOSSLESS[kind]
    for window in WINDOWS:
        np.testing.assert_array_equal(window_of(file, window).pixels, pixels[window.slices], strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_windows_are_those_of_the_upright_image(orientation):
    options = {"extratags": [(274, "H", 1, orientation)]}
    expected = read_image(tiff(RGB, **options)).pixels
    with open_large(tiff(RGB, **options, **TILED), None, None, LIMITS) as image:
        assert image.shape == expected.shape[:2]
        crop, inner = image.read(WINDOWS[1]), Window(20, 30, 41, 44)
        np.testing.assert_array_equal(crop(inner).pixels, expected[inner.slices])


@pytest.mark.parametrize(
    "file",
    [
        tiff(RGB, compression="jpeg", **TILED),
        tiff(RGB, compression="jpeg", compressionargs={"outcolorspace": "rgb"}, photometric="rgb", **APERIO),
        tiff(RGB[:, :, 0], compression="jpeg", rowsperstrip=16),
        tiff(DEEP, compression="jpeg", bitspersample=12, **TILED),
        pillow(RGB, "TIFF", compression="jpeg"),
        pillow(RGB, "TIFF", "YCbCr", compression="jpeg"),
    ],
    ids=["ycbcr", "aperio rgb", "gray strips", "12-bit", "shared tables", "ycbcr with shared tables"],
)
def test_jpeg_segments_decode_as_tifffile_decodes_them(file):
    expected = tifffile.imread(io.BytesIO(file))
    np.testing.assert_array_equal(window_of(file, WINDOWS[1]).pixels, expected[WINDOWS[1].slices])


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
def test_only_the_window_is_decoded_and_damage_inside_it_is_refused(compression):
    file = bytearray(tiff(RGB, compression=compression, **TILED))
    with tifffile.TiffFile(io.BytesIO(file)) as opened:
        end = opened.pages[0].dataoffsets[0] + opened.pages[0].databytecounts[0]
    file[end - 60 : end - 58] = b"\xff\xd9"
    assert window_of(bytes(file), WINDOWS[1]).pixels.shape == (52, 21, 3)
    with pytest.raises(InvalidInput, match="TIFF file is cut off or damaged"):
        window_of(bytes(file), WINDOWS[0])


def test_overlapping_crops_undo_premultiplied_alpha_once():
    rgba = np.dstack([RGB // 2, np.full((70, 90), 128, np.uint8)])
    file = tiff(rgba, extrasamples=["assocalpha"], **TILED)
    with open_large(file, None, None, LIMITS) as image:
        crop = image.read(WINDOWS[0])
        for window in WINDOWS:
            np.testing.assert_array_equal(crop(window).pixels, read_image(file).pixels[window.slices])


def test_tiff_has_a_pixel_limit_of_its_own():
    small = ImagingLimits(max_pixels=1000, max_file_bytes=1000)
    assert window_of(LOSSLESS["tiles"][1], WINDOWS[1], small).bands == 3
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_PIXELS"):
        window_of(LOSSLESS["png"][1], WINDOWS[1], ImagingLimits(max_pixels=1000))
    with pytest.raises(LimitExceeded, match=r"90 x 70 pixels.*TEXCOST_MAX_MAP_PIXELS"):
        window_of(LOSSLESS["tiles"][1], WINDOWS[1], ImagingLimits(max_map_pixels=6299))
    with pytest.raises(LimitExceeded, match=r"1100 x 1000 pixels at a time.*Save it in small tiles"):
        window_of(
            tiff(np.zeros((1000, 1100), np.uint8), compression="zlib", rowsperstrip=1000), WINDOWS[1], small
        )


def test_a_mask_reads_the_same_in_every_form():
    inside = noise(70, 90, top=2).astype(bool)
    painted = np.dstack([np.zeros((70, 90, 3), np.uint8), inside * np.uint8(255)])
    not_a_number = np.where(inside, np.float32(1), np.float32("nan"))
    files = tiff(inside, **TILED), tiff(inside * np.uint8(1)), tiff(not_a_number), tiff(painted, **TILED)
    imagej = tiff(
        inside * np.uint8(255),
        photometric="miniswhite",
        description="ImageJ=1.54f",
        software=False,
        metadata=None,
    )
    fax = tiff(~inside, photometric="miniswhite", software="A scanner", metadata=None)
    for mask in inside, pillow(inside, "PNG"), imagej, fax, *files:
        np.testing.assert_array_equal(read_image(tiff(RGB), mask=mask).mask, inside)
        with open_large(RGB, mask, None, LIMITS) as image:
            np.testing.assert_array_equal(image.read_mask(WINDOWS[1]), inside[WINDOWS[1].slices])
