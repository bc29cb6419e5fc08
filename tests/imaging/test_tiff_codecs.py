"""Files that libraries misread or read in silence. Each is read both whole and a window at a time."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile

from tests.imaging.image_files import (
    ALPHA,
    DEEP,
    DEEP_RGB,
    GRAY,
    INSIDE,
    RGB,
    geotiff,
    noise,
    pillow,
    tiff,
    tiff_pages,
    wrapped,
)
from texcost.errors import InvalidInput
from texcost.imaging.conversions import normalised
from texcost.imaging.image import Image, Window
from texcost.imaging.large import open_large
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

PINK, PINK_AS_YCBCR = (
    np.full((16, 16, 3), colour, np.uint8) for colour in ((220, 120, 180), (157, 141, 173))
)


def in_pieces(file):
    with open_large(file, None, None, ImagingLimits()) as opened:
        rows, columns = opened.shape
        windows = Window(0, 0, 3, columns), Window(3, 0, rows, columns)
        parts = [opened.read(window)(window) for window in windows]
    masks = [np.ones(part.pixels.shape[:2], bool) if part.mask is None else part.mask for part in parts]
    return normalised(Image(np.vstack([part.pixels for part in parts]), np.vstack(masks)))


@pytest.fixture(params=[read_image, in_pieces])
def read(request):
    return request.param


def first_stream(file):
    with tifffile.TiffFile(io.BytesIO(file)) as opened:
        page = opened.pages[0]
        return file[page.dataoffsets[0] :][: page.databytecounts[0]], page.compression


def three_bands(stream, compression, photometric):
    layout = {"shape": PINK.shape, "dtype": "u1", "planarconfig": "contig", "metadata": None}
    return tiff(iter([bytes(stream)]), compression=compression, photometric=photometric, **layout)


def j2k(pixels, **options):
    return imagecodecs.jpeg2k_encode(pixels, reversible=True, **{"codecformat": "j2k", **options})


def without_jfif(jpeg):
    return jpeg[:2] + jpeg[20:]


COLOURS = {
    "aperio ycbcr": three_bands(j2k(PINK_AS_YCBCR, mct=False), 33003, 2),
    "aperio with the codec's own transform": three_bands(j2k(PINK), 33003, 2),
    "aperio rgb": three_bands(j2k(PINK, mct=False), 33005, 2),
    "jpeg 2000 ycbcr": three_bands(j2k(PINK_AS_YCBCR, mct=False), 34712, 6),
    "jpeg 2000 sycc": three_bands(j2k(PINK_AS_YCBCR, codecformat="jp2", colorspace=3), 34712, 6),
    "webp tagged ycbcr": three_bands(imagecodecs.webp_encode(PINK, lossless=True), 50001, 6),
    "jpeg bands as libtiff writes them": three_bands(
        without_jfif(
            imagecodecs.jpeg8_encode(PINK, 100, colorspace="YCbCr", outcolorspace="YCbCr", subsampling="444")
        ),
        7,
        1,
    ),
    "jpeg bands as tifffile writes them": three_bands(imagecodecs.jpeg8_encode(PINK, 100), 7, 1),
}


@pytest.mark.parametrize("name", COLOURS)
def test_ycbcr_is_converted_once_and_only_where_it_is_that(name, read):
    np.testing.assert_allclose(read(COLOURS[name]).pixels.astype(int), PINK, atol=1)


@pytest.mark.parametrize("bands", [1, 3])
def test_pixels_that_lerc_leaves_out_are_outside_the_mask(bands, read):
    values = np.squeeze(RGB[:, :, :bands]).astype(np.float32)
    stream = imagecodecs.lerc_encode(values, masks=INSIDE)
    image = read(wrapped(stream, 20, 28, {258: 32, 259: 34887, 262: 1, 277: bands, 339: 3}))
    np.testing.assert_array_equal(image.mask, INSIDE)
    np.testing.assert_array_equal(image.pixels[INSIDE], values[INSIDE])


@pytest.mark.parametrize(
    ("depth", "nodata"),
    [
        ("f4", "-3.4028235e+38"),
        ("f4", "-3.40282346638529e+38"),
        ("f4", "nan"),
        ("i2", "-9999.0"),
        ("i2", "99"),
    ],
)
def test_tiles_that_a_sparse_file_leaves_out_are_outside_the_mask(depth, nodata, read):
    tiles = iter([np.full((16, 16), 7, depth), None])
    file = tiff(tiles, shape=(32, 16), dtype=depth, tile=(16, 16), extratags=[(42113, "s", 0, nodata)])
    assert read(file).mask.sum(axis=1).tolist() == [16] * 16 + [0] * 16


def test_a_group_4_row_may_hold_an_empty_run(read):
    # Horizontal mode: white 4, black 0, and then white 4, black 8. Seven more rows repeat the first.
    code = "001 1011 0000110111 001 1011 000101 1".replace(" ", "") + "111" * 7 + "000000000001" * 2
    stream = np.packbits([int(bit) for bit in code]).tobytes()
    pixels = read(wrapped(stream, 8, 32, {258: 1, 259: 4, 262: 0})).pixels
    np.testing.assert_array_equal(
        pixels == 0, imagecodecs.tiff_decode(wrapped(stream, 8, 32, {258: 1, 259: 4, 262: 0}))
    )
    assert (pixels[0] == 0).tolist() == [8 <= column < 16 for column in range(32)]


@pytest.mark.parametrize(
    ("compression", "tags"),
    [("group4", {}), ("group4", {266: 2}), ("group3", {}), ("group3", {292: 5}), ("tiff_ccitt", {})],
)
def test_a_fax_stream_that_is_cut_is_refused(compression, tags, read):
    file = pillow(INSIDE, "TIFF", compression=compression, tiffinfo=tags)
    np.testing.assert_array_equal(read(file).pixels, ALPHA)
    stream, code = first_stream(file)
    for length in len(stream) // 2, len(stream) * 7 // 8:
        with pytest.raises(InvalidInput, match="cut off"):
            read(wrapped(stream[:length], 20, 28, {258: 1, 259: code, 262: 1, **tags}))


def test_scale_and_offset_give_real_values(read):
    image = read(geotiff(np.where(INSIDE, DEEP, 65535), "65535", scale=[2.75e-5], offset=[-0.2]))
    np.testing.assert_array_equal(image.mask, INSIDE)
    np.testing.assert_allclose(image.pixels[INSIDE], DEEP[INSIDE] * 2.75e-5 - 0.2, rtol=1e-6)
    by_band = read(geotiff(DEEP_RGB, scale=[1, 2, 0.5], offset=[3]))
    np.testing.assert_array_equal(by_band.pixels, DEEP_RGB * [1, 2, 0.5] + [3, 0, 0])
    np.testing.assert_array_equal(read(geotiff(GRAY, scale=[1], offset=[0])).pixels, GRAY, strict=True)


def test_the_map_of_an_ndpi_slide_is_no_frame(read):
    def page(magnification):
        tags = [(271, "s", 0, "Hamamatsu"), (65420, "I", 1, 1), (65421, "f", 1, magnification)]
        return {"extratags": tags, "metadata": None}

    slide = tiff_pages((RGB, page(20)), (RGB[:9, :25], page(-1)), (GRAY[:7, :19], page(-2)))
    np.testing.assert_array_equal(read(slide).pixels, RGB)


@pytest.mark.parametrize("shape", [(16, 16, 8), (9, 9, 13), (12, 40, 6)])
def test_a_small_patch_that_tifffile_saved_has_its_bands_last(shape, read):
    np.testing.assert_array_equal(read(tiff(noise(*shape))).pixels, noise(*shape))
    with pytest.raises(InvalidInput, match="holds 8 frames"):
        read(tiff(noise(8, 16, 16)))


def test_old_style_jpeg_is_refused_by_name(read):
    jpeg = pillow(RGB, "JPEG")
    scan = jpeg[jpeg.index(b"\xff\xda") + 14 : -2]
    with pytest.raises(InvalidInput, match="compression is old-style JPEG"):
        read(wrapped(scan, 20, 28, {259: 6, 262: 6, 277: 3, 512: 1}))
