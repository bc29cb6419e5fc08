import cv2
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from texcost.descriptors.planes import Planes
from texcost.descriptors.thumbnail import Thumbnail
from texcost.evaluation.grouping import infer_groups
from texcost.imaging.image import Image


def groups_of(images, labels=None):
    planes = [Planes(Image(np.clip(image, 0, 255).astype(np.uint8))) for image in images]
    thumbnails = np.array([Thumbnail().vector(each) for each in planes], np.float32)
    return infer_groups(thumbnails, np.zeros(len(images), int) if labels is None else labels)


def grain(rng, side=96):
    return 128 + 120 * cv2.GaussianBlur(rng.standard_normal((side, side)), (0, 0), 2)


@pytest.mark.parametrize(("parts", "exposures"), [(2, 3), (30, 5)])
def test_exposures_of_one_part_join_though_all_parts_share_a_fixture(parts, exposures):
    rng = np.random.default_rng(0)
    fixture = np.zeros((96, 96))
    fixture[:10], fixture[:, -12:] = -70, 70
    surfaces = [grain(rng) for _ in range(parts)]
    truth = rng.permutation(np.repeat(np.arange(parts), exposures))
    shots = [np.roll(surfaces[part], rng.integers(2), axis=1) + fixture for part in truth]
    shots = [shot * rng.uniform(0.3, 1) + rng.normal(0, 2, shot.shape) for shot in shots]
    assert adjusted_rand_score(truth, groups_of(shots)) == 1


def test_different_images_and_different_classes_stay_apart():
    rng = np.random.default_rng(1)
    images = [grain(rng) for _ in range(100)]
    assert len(set(groups_of(images * 2, np.repeat([0, 1], 100)))) == 200


def weave(rng, angle):
    rows, columns = np.mgrid[:64, :64]
    phase = (rows * np.sin(angle) + columns * np.cos(angle)) * 0.6 + rng.uniform(0, 2 * np.pi)
    return 128 + 60 * np.sin(phase) + rng.normal(0, 12, phase.shape)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.full((40, 40), rng.integers(256)),
        lambda rng: np.tile(np.arange(64) * rng.uniform(1, 3), (64, 1)),
        lambda rng: weave(rng, 0),
        lambda rng: weave(rng, 0.7),
        lambda rng: weave(rng, rng.uniform(0, np.pi)),
        lambda rng: rng.integers(0, 256, (6, 6)),
        lambda rng: grain(np.random.default_rng(0)) + rng.normal(0, 10, (96, 96)),
    ],
    ids=["flat", "ramp", "stripes", "twill", "turned twill", "tiny", "one pattern"],
)
def test_look_alikes_are_not_chained(make):
    rng = np.random.default_rng(2)
    assert np.bincount(groups_of([make(rng) for _ in range(300)])).max() <= 30


def test_a_class_too_large_to_search_exactly():
    rng = np.random.default_rng(3)
    truth = rng.integers(0, 1500, 4200)
    thumbnails = 1.5 * rng.standard_normal((1500, 576))[truth] + rng.standard_normal((4200, 576))
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True)
    assert adjusted_rand_score(truth, infer_groups(thumbnails.astype(np.float32), np.zeros(4200, int))) == 1
