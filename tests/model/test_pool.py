"""The descriptors that `auto` chooses, and their families."""

from itertools import pairwise

import numpy as np
import pytest

from texcost import Image
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.extraction import extract
from texcost.learning.training import Family
from texcost.model.pool import auto_descriptors, families_of


@pytest.mark.parametrize("bands", [1, 3, 16])
@pytest.mark.parametrize(("smallest", "usual"), [(2, 2), (3, 500), (8, 8), (32, 32), (40, 4000)])
def test_the_smallest_image_can_be_described_and_the_families_cover_its_vector(bands, smallest, usual):
    descriptors = auto_descriptors(bands, smallest, usual)
    pixels = np.random.default_rng(0).integers(0, 256, (smallest, smallest, bands), np.uint8)
    vector = np.concatenate(extract(Image(pixels[:, :, 0] if bands == 1 else pixels), descriptors))
    families = families_of(descriptors, bands)
    assert (families[0].start, families[-1].stop) == (0, len(vector))
    assert all(first.stop == second.start for first, second in pairwise(families))
    assert len({family.name for family in families}) == len(families)


@pytest.mark.parametrize(("side", "levels"), [(15, 1), (32, 3), (64, 4), (150, 5), (256, 6), (5000, 6)])
def test_larger_images_get_more_levels(side, levels):
    assert auto_descriptors(1, side, side)[1].levels == levels


def test_a_small_mask_in_a_large_image_is_enough():
    pixels, mask = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8), np.zeros((300, 300), bool)
    mask[100:107, 50:57] = True
    assert np.isfinite(np.concatenate(extract(Image(pixels, mask), auto_descriptors(1, 300, 300)))).all()


def test_any_descriptors_make_families():
    descriptors = [
        parse_descriptor(spec) for spec in ("lbp", "ebit", {"name": "lbp", "radii": [2]}, "colour")
    ]
    assert families_of(descriptors, 1) == (
        Family("lbp", 0, 177, histogram=True),
        Family("ebit", 177, 201),
        Family("lbp#2", 201, 260, histogram=True),
        Family("colour.quantiles", 260, 282),
    )
