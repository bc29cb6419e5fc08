import weakref

import cv2
import numpy as np
import pytest
from scipy import ndimage

from texcost import Image
from texcost.descriptors.planes import Planes
from texcost.errors import InvalidInput

SHAPES = [(20, 31), (21, 30), (21, 31), (20, 30), (1, 1), (2, 3), (3, 2)]


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def halved(values):
    for axis, size in enumerate(values.shape):
        weights = [4, 16, 24, 16, 4, 0] if size % 2 else [1, 9, 22, 22, 9, 1]
        blurred = ndimage.correlate1d(values, np.divide(weights, 64), axis, float, "mirror", origin=-1)
        values = blurred.take(range(0, size, 2), axis)
    return values


@pytest.mark.parametrize("shape", SHAPES)
def test_a_level_is_the_blurred_image_at_every_other_pixel(shape):
    level, expected = Planes(Image(noise(shape))).level(1), np.floor(halved(noise(shape)) + 0.5)
    np.testing.assert_array_equal(level["gray"].reshape(level.rows, level.columns), expected)


def test_odd_sides_halve_as_in_opencv():
    image = noise((33, 45, 3))
    expected = cv2.pyrDown(cv2.pyrDown(image))[:, :, 1]
    np.testing.assert_array_equal(Planes(Image(image)).level(2)["green"], expected.ravel())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_level_masks_every_pixel_that_read_a_masked_one(shape):
    mask = noise(shape) > 5
    # Pillow's one-bit images give booleans whose true is stored as 255.
    for stored in mask, (mask * np.uint8(255)).view(bool):
        level = Planes(Image(noise(shape), stored)).level(1)
        np.testing.assert_array_equal(level.mask != 0, halved(1.0 * ~mask).ravel() == 0)


def test_levels_are_built_once():
    planes = Planes(Image(noise((40, 40, 3)), np.ones((40, 40), bool)))
    assert planes.level(0) is planes
    assert planes.level(2)["gray"] is planes.level(1).level(1)["gray"]
    assert planes.level(2).mask is planes.level(2).mask


def test_an_image_is_freed_without_waiting_for_the_garbage_collector():
    pixels = noise((40, 40))
    alive, planes = weakref.ref(pixels), Planes(Image(pixels))
    planes.level(2)["gray"]
    del pixels, planes
    assert alive() is None


def test_what_kernels_cannot_read_is_refused():
    with pytest.raises(InvalidInput, match="8-bit"):
        Planes(Image(np.zeros((5, 5), np.uint16)))
    with pytest.raises(InvalidInput, match=r"mask has shape \(4, 5\)"):
        Planes(Image(noise((5, 5)), np.ones((4, 5), bool)))
