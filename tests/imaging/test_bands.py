import imagecodecs
import numpy as np
import pytest

from tests.imaging.image_files import ALPHA, INSIDE, RGB, geotiff, noise, npy, tiff
from texcost.errors import InvalidInput
from texcost.imaging.conversions import normalised
from texcost.imaging.image import Window
from texcost.imaging.intake import learn_intake, profile
from texcost.imaging.large import open_large
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

SAVERS = {
    "tiff": tiff,
    "npy": npy,
    "jp2": lambda pixels: imagecodecs.jpeg2k_encode(pixels, reversible=True),
    "jpeg xl": lambda pixels: imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1),
}
BANDS, NAMES, SWAP = noise(20, 28, 5), ["B2", "B3", "B4", "B8", "B11"], [2, 1, 0, 3, 4]


def saturated(rows):
    """Four bands, the last at 255 in its first rows."""
    pixels = noise(20, 28, 4)
    pixels[:rows, :, 3] = 255
    return pixels


def intake_of(*files):
    return learn_intake({f"{place}.tif": profile(read_image(file)) for place, file in enumerate(files)})


def piece(file, window):
    with open_large(file, None, None, ImagingLimits()) as opened:
        return normalised(opened.read(window)(window))


@pytest.mark.parametrize("kind", SAVERS)
def test_a_saturated_fourth_band_stays_a_band(kind):
    tiles = [saturated(0), saturated(18), saturated(20), np.full((20, 28, 4), 255, np.uint8)]
    files = [SAVERS[kind](tile) for tile in tiles]
    np.testing.assert_array_equal(read_image(files[1]).pixels, tiles[1], strict=True)
    intake = intake_of(*files)
    for tile, file in zip(tiles, files, strict=True):
        np.testing.assert_array_equal(intake.conform(read_image(file)).pixels, tile, strict=True)
    assert intake_of(files[2], tiff(RGB)).bands == 3


def test_every_window_of_a_file_has_its_bands():
    scene, top = saturated(12), Window(0, 0, 8, 8)
    scene[:4, :, 3] = 0
    np.testing.assert_array_equal(piece(tiff(scene), top).pixels, scene[top.slices], strict=True)
    np.testing.assert_array_equal(piece(tiff(np.dstack([RGB, ALPHA])), top).mask, INSIDE[top.slices])


def test_a_name_says_whether_the_last_band_is_opacity():
    def named(pixels, name):
        text = f'<GDALMetadata><Item sample="3" role="description">{name}</Item></GDALMetadata>'
        return read_image(tiff(pixels, extratags=[(42112, "s", 0, text)]))

    assert named(saturated(20), "NIR").bands == 4
    soft = named(np.dstack([RGB, (RGB[:, :, 0] | 1) * INSIDE]), "Alpha")
    assert soft.bands == 3
    np.testing.assert_array_equal(soft.mask, INSIDE)


def gdal(pixels, names):
    return geotiff(pixels, description=names)


def ome(pixels, names):
    metadata = {"axes": "CYX", "Channel": {"Name": names}}
    return tiff(np.moveaxis(pixels, 2, 0), ome=True, photometric="minisblack", metadata=metadata)


def imagej(pixels, names):
    return tiff(np.moveaxis(pixels, 2, 0), imagej=True, metadata={"axes": "CYX", "Labels": names})


@pytest.mark.parametrize("save", [gdal, ome, imagej])
def test_named_bands_are_matched_or_refused(save):
    usual, swapped = save(BANDS, NAMES), save(BANDS[:, :, SWAP], [NAMES[band] for band in SWAP])
    intake = intake_of(usual, geotiff(BANDS))
    for image in read_image(swapped), piece(swapped, Window(0, 0, 20, 28)), read_image(geotiff(BANDS)):
        np.testing.assert_array_equal(intake.conform(image).pixels, BANDS)
    with pytest.raises(InvalidInput, match="b8, b12, but the model was trained on b2"):
        intake.conform(read_image(save(BANDS, [*NAMES[:4], "B12"])))
    with pytest.raises(InvalidInput, match=r"2.tif names its bands b4, b3, b2, b8, b11, but those of 0.tif"):
        intake_of(usual, usual, swapped)
    with pytest.raises(InvalidInput, match=r"new.tif names its bands b4.* the model are b2"):
        intake.check_stored({"new.tif": profile(read_image(swapped))})


def test_names_that_prove_no_difference_are_no_obstacle():
    spellings = (
        NAMES,
        ["b02", "b03", "b04", "b08", "b11"],
        [f"Mrs Roe 2020-04-01_{name}.tif" for name in NAMES],
        [*NAMES[:4], ""],
        *([f"{word} {number}" for number in range(1, 6)] for word in ("Band", "Layer")),
        [f"IMG_{number:04}.tif" for number in range(41, 46)],
        ["reflectance"] * 5,
    )
    files = [gdal(BANDS, names) for names in spellings]
    intake = intake_of(*files[::-1])
    assert intake.band_names == ("b2", "b3", "b4", "b8", "b11")
    for file in files:
        np.testing.assert_array_equal(intake.conform(read_image(file)).pixels, BANDS)


def test_names_that_no_two_files_share_are_not_the_bands():
    files = [imagej(BANDS, [f"well{well}w{band}.tif" for band in range(5)]) for well in range(3)]
    assert intake_of(*files).band_names == ()


def test_bands_that_are_named_blue_green_red_become_rgb():
    np.testing.assert_array_equal(read_image(gdal(RGB[:, :, ::-1], ["Blue", "Green", "Red"])).pixels, RGB)


def test_files_with_a_scale_do_not_mix_with_copies_that_lack_it():
    counts = noise(20, 28, top=30_000, dtype=np.uint16)
    with pytest.raises(InvalidInput, match="One model cannot take both"):
        intake_of(geotiff(counts), geotiff(counts, scale=[2.75e-5], offset=[-0.2]))


@pytest.mark.parametrize("repeated", [("DAPI", "DAPI"), ("CD4+", "CD4-")])
def test_a_name_that_repeats_does_not_hide_a_swap(repeated):
    names = ["CD3", repeated[0], "CD8", repeated[1], "Ki67"]
    intake = intake_of(ome(BANDS, names))
    np.testing.assert_array_equal(intake.conform(read_image(ome(BANDS, names))).pixels, BANDS)
    with pytest.raises(InvalidInput, match=r"names its bands cd8, .* in that order"):
        intake.conform(read_image(ome(BANDS[:, :, SWAP], [names[band] for band in SWAP])))
    sources = [[f"well{well}w{band // 2}.tif" for band in range(5)] for well in range(3)]
    assert intake_of(*(imagej(BANDS, each) for each in sources)).band_names == ()
