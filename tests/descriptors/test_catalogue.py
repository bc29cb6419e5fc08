"""What holds for every descriptor, with its default options and with each switch thrown."""

from typing import Literal, get_args, get_origin

import numpy as np
import pytest

from texcost import Image
from texcost.descriptors.catalogue import DESCRIPTORS, parse_descriptor
from texcost.descriptors.extraction import extract
from texcost.errors import InvalidInput

SHAPE = 72, 81


def variants(name):
    yield {}
    for option, field in DESCRIPTORS[name].model_fields.items():
        if option == "levels":
            yield {option: 2}
        elif field.annotation is bool:
            yield {option: not field.default}
        elif get_origin(field.annotation) is Literal:
            yield from ({option: value} for value in get_args(field.annotation) if value != field.default)


@pytest.fixture(
    params=[{"name": name} | each for name in DESCRIPTORS if name != "pretrained" for each in variants(name)],
    ids=lambda options: "-".join(map(str, options.values())),
)
def descriptor(request):
    return parse_descriptor(request.param)


def noise(bands, shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape if bands == 1 else (*shape, bands), np.uint8)


def disc():
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - 30, columns - 36) < 38


def vector(descriptor, pixels, mask=None):
    return extract(Image(pixels, mask), [descriptor])[0]


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_every_value_is_finite_and_has_its_own_name(descriptor, bands):
    names, image = descriptor.names(bands), noise(bands)
    assert len(set(names)) == len(names)
    two_levels = [np.where(image < 128, low, high).astype(np.uint8) for low, high in [(0, 255), (7, 8)]]
    for pixels in image, *two_levels, *(np.full_like(image, level) for level in (0, 1, 128, 255)):
        for mask in None, disc():
            values = vector(descriptor, pixels, mask)
            assert (values.shape, values.dtype) == ((len(names),), np.float64)
            assert np.isfinite(values).all()


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_only_pixels_inside_the_mask_matter(descriptor, bands):
    image, mask = noise(bands), disc()
    expected = vector(descriptor, image, mask)
    assert not np.array_equal(expected, vector(descriptor, image))
    for outside in 0, 255, noise(bands, seed=1)[~mask]:
        image[~mask] = outside
        np.testing.assert_array_equal(vector(descriptor, image, mask), expected)


@pytest.mark.parametrize("bands", [1, 3])
def test_a_full_mask_is_no_mask(descriptor, bands):
    image = noise(bands)
    np.testing.assert_array_equal(vector(descriptor, image, np.ones(SHAPE, bool)), vector(descriptor, image))


def test_an_empty_mask_is_refused(descriptor):
    with pytest.raises(InvalidInput, match="mask"):
        vector(descriptor, noise(1), np.zeros(SHAPE, bool))


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_memory_layout_does_not_matter_and_the_input_is_left_alone(descriptor, bands):
    image, mask = noise(bands), disc()
    expected = vector(descriptor, image, mask)
    np.testing.assert_array_equal(image, noise(bands))
    assert image.flags.writeable
    assert mask.flags.writeable
    for lay_out in (
        np.asfortranarray,
        lambda array: np.repeat(array, 2, axis=1)[:, ::2],
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    ):
        np.testing.assert_array_equal(vector(descriptor, lay_out(image), lay_out(mask)), expected)


@pytest.mark.parametrize("bands", [1, 3])
def test_the_least_size_is_enough_and_less_is_refused(descriptor, bands):
    least = descriptor.least_size()
    assert np.isfinite(vector(descriptor, noise(bands, (least, least)))).all()
    for shape in (least - 1, least), (least, least - 1):
        with pytest.raises(InvalidInput, match=f"{descriptor.name} .* at least {least} x {least} pixels"):
            vector(descriptor, noise(bands, shape))


def test_options_survive_json(descriptor):
    assert type(descriptor) is DESCRIPTORS[descriptor.name]
    assert parse_descriptor(descriptor.model_dump_json()) == descriptor


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lpb", "unknown name 'lpb'; choose one of: .*lbp"),
        ({"radii": [1]}, 'needs a "name"'),
        ({"name": ["lbp"]}, "unknown name"),
        (None, "unknown name None"),
        ('{"name": "lbp"', "JSON"),
    ],
)
def test_a_bad_choice_is_explained(spec, message):
    with pytest.raises(InvalidInput, match=f"(?i){message}"):
        parse_descriptor(spec)
