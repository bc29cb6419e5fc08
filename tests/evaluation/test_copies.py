import hashlib

import cv2
import numpy as np
import pytest

from texcost.descriptors.planes import Planes
from texcost.descriptors.thumbnail import Thumbnail
from texcost.evaluation.copies import copies_among, sketches
from texcost.imaging.image import Image


def pixels(image):
    return np.clip(image, 0, 255).astype(np.uint8)


def thumbnails(images):
    return np.array([Thumbnail().vector(Planes(Image(pixels(each)))) for each in images], np.float32)


def found_among(images, trained):
    return copies_among(thumbnails(images), sketches(thumbnails(trained)))


def grain(rng, side=64, blur=1.5):
    return 128 + 120 * cv2.GaussianBlur(rng.standard_normal((side, side)), (0, 0), blur)


def weave(rng, angle):
    rows, columns = np.mgrid[:64, :64]
    phase = (rows * np.sin(angle) + columns * np.cos(angle)) * 0.6 + rng.uniform(0, 2 * np.pi)
    return 128 + 60 * np.sin(phase) + rng.normal(0, 12, phase.shape)


def jpeg(image, quality):
    _, file = cv2.imencode(".jpg", pixels(image), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)


CHANGES = {
    "jpeg 30": lambda image: jpeg(image, 30),
    "jpeg 95": lambda image: jpeg(image, 95),
    "smaller": lambda image: cv2.resize(image, (48, 48), interpolation=cv2.INTER_AREA),
    "larger": lambda image: cv2.resize(image, (100, 90)),
    "turned": np.rot90,
    "mirrored": np.fliplr,
    "darker": lambda image: 0.6 * image,
    "noisy": lambda image: image + np.random.default_rng(0).normal(0, 3, image.shape),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("count", [2, 20])
def test_changed_copies_are_found_and_fresh_images_are_not(change, count):
    rng = np.random.default_rng(0)
    images = [each for _ in range(2 * count) for each in (grain(rng), weave(rng, 0.7))]
    found = found_among(map(CHANGES[change], images), images[: 2 * count])
    assert found.tolist() == [True] * 2 * count + [False] * 2 * count


def test_a_copy_is_found_though_training_holds_several():
    rng = np.random.default_rng(1)
    images = [grain(rng) for _ in range(10)]
    trained = [jpeg(image, quality) for image in images for quality in range(80, 96, 2)]
    assert found_among(images, trained).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.full((40, 40), rng.integers(256)),
        lambda rng: np.tile(np.arange(64) * rng.uniform(1, 3), (64, 1)),
        lambda rng: weave(rng, 0),
        lambda rng: weave(rng, rng.uniform(0, np.pi)),
        lambda rng: grain(rng, 32, 3),
        lambda rng: rng.integers(0, 256, (8, 8)),
        lambda rng: grain(np.random.default_rng(0)) + 0.3 * grain(rng) - 38,
    ],
    ids=["flat", "ramp", "stripes", "turned twill", "smooth tile", "tiny", "one fixture"],
)
@pytest.mark.parametrize("count", [5, 100])
def test_look_alikes_are_not_copies(make, count):
    rng = np.random.default_rng(2)
    images = [make(rng) for _ in range(count + 100)]
    assert not found_among(images[count:], images[:count]).any()


def test_stored_sketches_stay_comparable():
    thumbnail = np.frombuffer(hashlib.shake_256().digest(576), np.int8).astype(np.float32)
    assert sketches(thumbnail[None])[0, :8].tobytes().hex() == "de0a3ba2fddf4608"
