"""haralick against mahotas, and glcm against scikit-image."""

import cv2
import numpy as np
import pytest
from mahotas.features import haralick
from skimage.feature import graycomatrix, graycoprops

from texcost import describe
from texcost.descriptors import pairs
from texcost.descriptors.catalogue import parse_descriptor
from texcost.errors import InvalidInput

SAMPLE = np.array([[10, 10, 20, 20], [10, 30, 30, 20], [40, 30, 200, 20], [10, 10, 0, 90]], np.uint8)
NOISE = np.random.default_rng(0).integers(0, 256, (67, 75), np.uint8)
IMAGES = {
    "noise": NOISE,
    "smooth": cv2.GaussianBlur(NOISE, (0, 0), 3),
    "two levels": np.where(NOISE > 100, 255, 0).astype(np.uint8),
    "tall": NOISE.ravel()[:4800].reshape(-1, 6),
    "wider than a strip": np.tile(NOISE[:6], 30),
}
PROPERTIES = "contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation"
BOTH = ["haralick", "glcm"]


def each_direction(image, name, mask=None, **options):
    """(distances x 4, statistics)"""
    values = describe(image, {"name": name, "directions": "each", **options}, mask=mask)
    return values.reshape(-1, 13 if name == "haralick" else 6)


def matrices_of(image, distances=(1,), levels=256):
    return graycomatrix(image, distances, np.arange(4) * np.pi / 4, levels, symmetric=True)


def properties_of(matrices):
    return np.column_stack([graycoprops(matrices, name).ravel() for name in PROPERTIES])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


def test_the_worked_examples():
    expected = [0.06944444, 5850, -0.07121058, 2730.556, 0.3368572, 880 / 12, 5072.222, np.log2(12) - 4 / 12]
    expected += [4.084963, 0.001219029, 2.251629, -0.3458398, 0.9048711]
    np.testing.assert_allclose(each_direction(SAMPLE, "haralick")[0], expected, rtol=5e-7)
    descriptor = parse_descriptor({"name": "glcm", "distances": [2, 1], "directions": "each"})
    values = dict(zip(descriptor.names(1), describe(SAMPLE, descriptor), strict=True))
    assert values["glcm.gray.d1_a0.contrast"] == pytest.approx(5850)
    assert values["glcm.gray.d1_a0.dissimilarity"] == pytest.approx(500 / 12)


@pytest.mark.parametrize("name", IMAGES)
def test_haralick_equals_mahotas(name):
    image = IMAGES[name]
    expected = np.vstack([haralick(image, distance=distance) for distance in (1, 5)])
    assert_close(each_direction(image, "haralick", distances=[1, 5]), expected)
    assert_close(describe(image, "haralick"), expected[:4].mean(axis=0))


@pytest.mark.parametrize("name", IMAGES)
def test_glcm_equals_scikit_image(name):
    image = IMAGES[name]
    expected = properties_of(matrices_of(image, [1, 2, 5]))
    assert_close(each_direction(image, "glcm", distances=[1, 2, 5]), expected)
    means = describe(image, {"name": "glcm", "distances": [1, 2, 5]})
    assert_close(means, expected.reshape(3, 4, 6).mean(axis=1).ravel())


@pytest.mark.parametrize("levels", [2, 10, 64, 255])
def test_fewer_gray_levels_are_equal_shares_of_the_range(levels):
    coarse = (NOISE.astype(int) * levels // 256).astype(np.uint8)
    assert_close(each_direction(NOISE, "haralick", gray_levels=levels), haralick(coarse))


def test_a_pair_counts_only_with_both_pixels_inside_the_mask():
    mask = np.random.default_rng(1).random(NOISE.shape) < 0.7
    image = np.where(mask, NOISE // 2 + 1, 255).astype(np.uint8)
    assert_close(each_direction(image, "haralick", mask), haralick(image * mask, ignore_zeros=True))
    without_outside = matrices_of(image, [3])[:255, :255]
    assert_close(each_direction(image, "glcm", mask, distances=[3]), properties_of(without_outside))


@pytest.mark.parametrize("name", BOTH)
def test_a_mask_without_a_pair_in_some_direction_is_refused(name):
    one_row = np.indices(NOISE.shape)[0] == 7
    with pytest.raises(InvalidInput, match="Widen the mask"):
        describe(NOISE, name, mask=one_row)


@pytest.mark.parametrize("level", [0, 7, 255])
@pytest.mark.parametrize("side", [2, 90])
def test_a_constant_image(level, side):
    image = np.full((side, side), level, np.uint8)
    expected = [1, 0, 1, 0, 1, 2 * level, 0, 0, 0, level / (level + 1) ** 2, 0, 0, 0]
    np.testing.assert_allclose(describe(image, "haralick"), expected, rtol=1e-12)
    assert describe(image, "glcm").tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("name", BOTH)
def test_turning_and_mirroring_leave_the_mean_alone(name):
    image, options = IMAGES["smooth"], {"name": name, "distances": [1, 4]}
    for moved in np.rot90(image), np.rot90(image, 2), image[::-1], image.T:
        np.testing.assert_allclose(describe(moved, options), describe(image, options), rtol=1e-14)


def test_an_image_that_could_overflow_a_count_is_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PIXELS", 15)
    with pytest.raises(InvalidInput, match="16 pixels"):
        describe(SAMPLE, "glcm")


@pytest.mark.parametrize(
    "option",
    [{"distances": value} for value in ([], [0], [1.5], [True], [257], [2, 2], list(range(1, 18)))]
    + [{"gray_levels": 1}, {"gray_levels": 257}, {"directions": "all"}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        describe(NOISE, {"name": "glcm", **option})
