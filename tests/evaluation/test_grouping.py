import cv2
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from texcost.descriptors.planes import Planes
from texcost.descriptors.thumbnail import Thumbnail
from texcost.evaluation.grouping import infer_groups
from texcost.imaging.image import Image


def groups_of(images, labels=None, given=None):
    planes = [Planes(Image(np.clip(image, 0, 255).astype(np.uint8))) for image in images]
    thumbnails = np.array([Thumbnail().vector(each) for each in planes], np.float32)
    return infer_groups(thumbnails, np.zeros(len(images), int) if labels is None else labels, given)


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


def test_copies_join_whatever_their_labels_and_different_images_stay_apart():
    rng = np.random.default_rng(1)
    images = [grain(rng) for _ in range(100)]
    assert groups_of(images * 2, np.repeat([0, 1], 100)).tolist() == [*range(100)] * 2


def test_a_copy_with_no_group_joins_its_original_and_given_groups_stay_as_they_are():
    rng = np.random.default_rng(1)
    images = [grain(rng) for _ in range(20)]
    images[5], images[15] = images[0], 0.8 * images[3]
    given = np.r_[np.arange(10) // 2 + 7, [-1] * 10]
    expected = [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 11, 12, 13, 14, 2, 16, 17, 18, 19]
    assert groups_of(images, given=given).tolist() == expected


def test_turned_and_mirrored_copies_join():
    rng = np.random.default_rng(1)
    images = [grain(rng) for _ in range(10)]
    shots = [np.rot90(side, turn) for each in images for side in (each, each.T) for turn in range(4)]
    order = rng.permutation(80)
    found = groups_of([shots[row] + rng.normal(0, 3, (96, 96)) for row in order], order // 40)
    assert adjusted_rand_score(order // 8, found) == 1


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
@pytest.mark.parametrize("classes", [1, 3])
def test_look_alikes_are_not_chained(make, classes):
    rng = np.random.default_rng(2)
    assert np.bincount(groups_of([make(rng) for _ in range(300)], np.arange(300) % classes)).max() <= 30


def test_a_class_too_large_to_search_exactly():
    rng = np.random.default_rng(3)
    truth = rng.integers(0, 1500, 4200)
    thumbnails = 1.5 * rng.standard_normal((1500, 576))[truth] + rng.standard_normal((4200, 576))
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True)
    assert adjusted_rand_score(truth, infer_groups(thumbnails.astype(np.float32), np.zeros(4200, int))) == 1
