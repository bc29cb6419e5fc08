import cv2
import numpy as np
import pytest

from texcost import Image, describe
from texcost.descriptors import patterns, pyramid
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.extraction import extract, warm_up
from texcost.errors import InvalidInput

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)
LEFT = np.indices(PIXELS.shape)[1] < 30


def test_a_file_its_bytes_and_its_pixels_agree(tmp_path):
    path = tmp_path / "tile.png"
    cv2.imwrite(str(path), PIXELS)
    for source in path, str(path), path.read_bytes(), Image(PIXELS):
        np.testing.assert_array_equal(describe(source), describe(PIXELS))


@pytest.mark.parametrize("deep", [PIXELS / 255, PIXELS * np.uint16(257), PIXELS * 4.0 - 300, PIXELS / 2.55e6])
def test_deep_data_needs_no_range_where_gain_does_not_matter(deep):
    np.testing.assert_array_equal(describe(deep), describe(PIXELS))


def test_a_widened_8_bit_image_keeps_its_levels():
    dim = PIXELS // 3 + 20
    for widened in (dim / 255).astype(np.float32), dim.astype(float), dim * np.uint16(257):
        np.testing.assert_array_equal(describe(widened), describe(dim))


def test_where_gain_matters_only_floats_within_0_and_1_need_no_range():
    np.testing.assert_array_equal(describe(PIXELS / 255, "glcm"), describe(PIXELS, "glcm"))
    for deep in PIXELS * np.uint16(4), PIXELS / 100, PIXELS / 1e6:
        with pytest.raises(InvalidInput, match="intensity_range"):
            describe(deep, "glcm")


def test_masked_values_do_not_set_the_range():
    dim = PIXELS // 3 + 20
    np.testing.assert_array_equal(describe(np.where(LEFT, dim / 255, 9), mask=LEFT), describe(dim, mask=LEFT))


def test_an_intensity_range_clips():
    clipped = describe(PIXELS.astype(np.int16) * 2, intensity_range=(0, 255))
    np.testing.assert_array_equal(clipped, describe(np.minimum(PIXELS.astype(int) * 2, 255).astype(np.uint8)))


def test_a_mask_narrows_the_images_own():
    top = np.indices(PIXELS.shape)[0] < 25
    np.testing.assert_array_equal(describe(Image(PIXELS, LEFT), mask=255 * top), describe(PIXELS[:25, :30]))


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS * 3.0])
@pytest.mark.parametrize(
    ("mask", "message"), [(LEFT.T, r"shape \(50, 40\)"), (LEFT & False, "nothing is left")]
)
def test_a_bad_mask_is_refused(pixels, mask, message):
    with pytest.raises(InvalidInput, match=message):
        describe(pixels, mask=mask)


def test_nothing_in_the_lbp_family_compiles_after_warming_up():
    warm_up()
    kernels = patterns.lbp_histograms, patterns.compound_histograms, patterns.completed_histograms
    assert [len(kernel.signatures) for kernel in (*kernels, pyramid._halve)] == [1] * 4
    family = [
        parse_descriptor({"name": name, "levels": 2}) for name in ("lbp", "compound-lbp", "completed-lbp")
    ]
    extract(Image(PIXELS[::-1], LEFT), family)
    assert [len(kernel.signatures) for kernel in (*kernels, pyramid._halve)] == [1] * 4
