import numpy as np
import pytest

from texcost.descriptors.planes import Planes
from texcost.descriptors.thumbnail import Thumbnail
from texcost.imaging.image import Image


def thumbnail(pixels):
    return Thumbnail().vector(Planes(Image(pixels.astype(np.uint8))))


@pytest.mark.parametrize("shape", [(5, 7), (24, 24), (3, 900), (300, 401, 3), (50, 50, 2), (30, 30, 16)])
def test_any_image_gives_a_unit_vector_of_one_length(shape):
    vector = thumbnail(np.random.default_rng(0).integers(0, 256, shape))
    assert len(vector) == len(Thumbnail().names(1))
    assert np.linalg.norm(vector) == pytest.approx(1)


@pytest.mark.parametrize("shape", [(1, 1), (37, 53), (500, 300, 3)])
def test_a_flat_image_resembles_nothing(shape):
    assert not thumbnail(np.full(shape, 255)).any()


def test_exposure_does_not_matter():
    pixels = np.random.default_rng(0).integers(0, 100, (80, 120))
    assert thumbnail(pixels) @ thumbnail(2 * pixels + 30) == pytest.approx(1)
