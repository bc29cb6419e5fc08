"""lbp, compound-lbp and completed-lbp against scikit-image and against their definitions in plain NumPy."""

import itertools
import math

import cv2
import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from texcost import describe
from texcost.descriptors import patterns
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.circles import WEIGHT_OF_ONE, circles
from texcost.descriptors.planes import flat
from texcost.errors import InvalidInput

WORKED = np.array([[10, 10, 20, 20], [10, 30, 30, 20], [40, 30, 200, 20], [10, 10, 0, 90]], np.uint8)
CIRCLES = [(8, 1), (8, 3), (8, 5), (4, 1), (2, 1), (5, 0.5), (12, 1.5), (16, 2), (24, 3), (32, 4.25)]
FAMILY = ["lbp", "compound-lbp", "completed-lbp"]
LEVEL = 10**10
"""One gray level in the exact differences."""


def noise(shape, seed=0, levels=256):
    return np.random.default_rng(seed).integers(0, levels, shape, dtype=np.uint8)


def textures():
    """Noise, smooth gradients, many ties and the greatest contrast, each longer than one strip."""
    shape = 61, 83
    return [
        noise(shape),
        cv2.GaussianBlur(noise(shape), (0, 0), 2),
        noise(shape, 1, 3),
        255 * noise(shape, 2, 2),
    ]


def holed_mask(shape):
    mask = np.ones(shape, bool)
    mask[:9, :20] = mask[30:33, 40:44] = mask[50, 70] = False
    return mask


def shifted(image, margin, down=0, right=0):
    rows, columns = image.shape
    return image[margin + down : rows - margin + down, margin + right : columns - margin + right]


def shares(labels, bins):
    return np.bincount(np.ravel(labels).astype(int), minlength=bins) / np.size(labels)


def exact_differences(image, neighbours, radius, mask=None):
    """(neighbours, rows, columns) over the interior, and where all the pixels read lie inside the mask."""
    margin, wide = math.ceil(radius), image.astype(np.int64)
    mask = np.ones(image.shape, bool) if mask is None else mask
    differences, counted = [], shifted(mask, margin).copy()
    for angle in 2 * np.pi * np.arange(neighbours) / neighbours:
        sides = []
        for offset in -radius * np.sin(angle), radius * np.cos(angle):
            whole, part = divmod(round(offset * 1e5), 10**5)
            sides.append([(whole, 10**5 - part)] + [(whole + 1, part)] * (part > 0))
        total = -LEVEL * shifted(wide, margin)
        for (down, row_share), (right, column_share) in itertools.product(*sides):
            total += row_share * column_share * shifted(wide, margin, down, right)
            counted &= shifted(mask, margin, down, right)
        differences.append(total)
    return np.array(differences), counted


def sign_bits(image, neighbours, radius):
    """(neighbours, rows, columns): the kernel's own bits over the interior."""
    margin, columns = math.ceil(radius), image.shape[1]
    first = margin * (columns + 1)
    codes = np.zeros(image.size, np.uint32)
    taps = circles((radius,), neighbours).taps[0]
    patterns._sign_codes(flat(image), columns, first, taps, codes[first:-first])
    return unpack(shifted(codes.reshape(image.shape), margin), neighbours)


def unpack(codes, neighbours):
    return np.array([codes.astype(np.int64) >> bit & 1 for bit in range(neighbours)], bool)


def riu2(bits):
    changes = (bits != np.roll(bits, 1, axis=0)).sum(axis=0)
    return np.where(changes <= 2, bits.sum(axis=0), len(bits) + 1)


def u2(bits):
    points, ones = len(bits), riu2(bits)
    start = (bits & ~np.roll(bits, 1, axis=0)).argmax(axis=0)
    last = points * (points - 1) + 1
    cases = [ones == 0, ones == points, ones > points]
    return np.select(cases, [0, last, last + 1], 1 + (ones - 1) * points + -start % points)


@pytest.mark.parametrize(
    ("mapping", "bins", "labels"),
    [("none", 256, [225, 240, 151, 0]), ("u2", 59, [28, 29, 58, 0]), ("riu2", 10, [4, 4, 9, 0])],
)
def test_lbp_worked_example(mapping, bins, labels):
    vector = describe(WORKED, {"name": "lbp", "radii": [1], "mapping": mapping})
    np.testing.assert_array_equal(vector, shares(labels, bins))


def test_compound_worked_example():
    expected = np.concatenate([shares([40, 14, 178, 20], 256), shares([56, 8, 128, 68], 256)])
    np.testing.assert_array_equal(describe(WORKED, "compound-lbp"), expected)


def test_completed_worked_example():
    descriptor = parse_descriptor({"name": "completed-lbp", "radii": [1], "neighbours": 4})
    values = dict(zip(descriptor.names(1), describe(WORKED, descriptor), strict=True))
    bins = "c0_m0_s2", "c0_m1_s2", "c0_m1_s3", "c1_m4_s0"
    expected = {f"completed-lbp.gray.r1_p4.{name}": 0.25 for name in bins}
    assert {name: value for name, value in values.items() if value} == expected


@pytest.mark.parametrize(("neighbours", "radius"), CIRCLES[:-1])
def test_bits_equal_scikit_image_unless_tied(neighbours, radius):
    for image in textures():
        differences, _ = exact_differences(image, neighbours, radius)
        clear = np.abs(differences) > LEVEL // 1000
        codes = shifted(local_binary_pattern(image, neighbours, radius), math.ceil(radius))
        assert clear.mean() > 0.3
        ours = sign_bits(image, neighbours, radius)
        np.testing.assert_array_equal(ours[clear], unpack(codes, neighbours)[clear])


@pytest.mark.parametrize(("neighbours", "radius"), CIRCLES)
@pytest.mark.parametrize(("mapping", "method"), [("u2", "nri_uniform"), ("riu2", "uniform")])
def test_bins_are_numbered_as_in_scikit_image(neighbours, radius, mapping, method):
    image = textures()[1]
    differences, _ = exact_differences(image, neighbours, radius)
    clear = (np.abs(differences) > LEVEL // 1000).all(axis=0)
    theirs = shifted(local_binary_pattern(image, neighbours, radius, method), math.ceil(radius))
    labels = {"u2": u2, "riu2": riu2}[mapping](differences >= 0)
    np.testing.assert_array_equal(labels[clear], theirs[clear])


@pytest.mark.parametrize(("neighbours", "radius"), CIRCLES)
@pytest.mark.parametrize("masked", [False, True])
def test_lbp_counts_the_bits_of_the_pixels_that_read_inside_the_mask(neighbours, radius, masked):
    options = {"name": "lbp", "radii": [radius], "neighbours": neighbours}
    mappings = {"u2": u2, "riu2": riu2}
    if neighbours <= 16:
        mappings["none"] = lambda bits: np.tensordot(1 << np.arange(neighbours), bits, 1)
    for image in textures():
        mask = holed_mask(image.shape) if masked else None
        _, counted = exact_differences(image, neighbours, radius, mask)
        bits = sign_bits(image, neighbours, radius)[:, counted]
        for mapping, label in mappings.items():
            vector = describe(image, options | {"mapping": mapping}, mask=mask)
            np.testing.assert_array_equal(vector, shares(label(bits), vector.size))


@pytest.mark.parametrize(("neighbours", "radius"), CIRCLES)
@pytest.mark.parametrize("masked", [False, True])
def test_completed_follows_its_definition(neighbours, radius, masked):
    labels = neighbours + 2
    for image in textures():
        mask = holed_mask(image.shape) if masked else None
        differences, counted = exact_differences(image, neighbours, radius, mask)
        magnitudes = np.abs(differences[:, counted])
        signs = riu2(sign_bits(image, neighbours, radius)[:, counted])
        bright = shifted(image, math.ceil(radius))[counted] >= (image[mask] if masked else image).mean()
        expected = (bright * labels + riu2(magnitudes >= magnitudes.mean())) * labels + signs
        # Four weights, each off by half a unit at most, move a magnitude and also the mean.
        rounding = 4 * int(np.ptp(image)) * LEVEL / WEIGHT_OF_ONE
        tied = (np.abs(magnitudes - magnitudes.mean()) <= rounding).any(axis=0)

        options = {"name": "completed-lbp", "radii": [radius], "neighbours": neighbours}
        counts = np.rint(describe(image, options, mask=mask) * counted.sum())
        assert tied.mean() < 0.05
        assert counts.sum() == counted.sum()
        assert (counts >= np.bincount(expected[~tied], minlength=2 * labels**2)).all()


@pytest.mark.parametrize("masked", [False, True])
def test_compound_follows_its_definition(masked):
    steps = [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]
    for image in textures():
        mask = holed_mask(image.shape) if masked else np.ones(image.shape, bool)
        counted = np.all([shifted(mask, 1, *step) for step in [(0, 0), *steps]], axis=0)
        differences = np.array([shifted(image.astype(int), 1, *step) - shifted(image, 1) for step in steps])
        pairs = 2 * (differences >= 0) + (np.abs(differences) > np.abs(differences).mean(axis=0))
        codes = [np.tensordot([64, 16, 4, 1], half, 1)[counted] for half in (pairs[:4], pairs[4:])]
        vector = describe(image, "compound-lbp", mask=mask if masked else None)
        np.testing.assert_array_equal(vector, np.concatenate([shares(half, 256) for half in codes]))


@pytest.mark.parametrize("neighbours", [4, 8, 12, 16, 24])
@pytest.mark.parametrize("options", [{"name": "lbp", "mapping": "riu2"}, {"name": "completed-lbp"}])
def test_quarter_turns_and_reflections_change_nothing(options, neighbours):
    options = options | {"radii": [1, 1.5, 3], "neighbours": neighbours, "levels": 3}
    for texture in textures():
        image = texture[:60]
        for mask in np.ones(image.shape, bool), holed_mask(image.shape) | (np.arange(83) > 30):
            expected = describe(image, options, mask=mask)
            for move in np.rot90, np.fliplr, np.transpose:
                np.testing.assert_array_equal(describe(move(image), options, mask=move(mask)), expected)


@pytest.mark.parametrize("level", [0, 77, 255])
@pytest.mark.parametrize(
    ("options", "bins"),
    [
        ({"name": "lbp", "mapping": "none"}, {"none_255"}),
        ({"name": "lbp", "neighbours": 32, "mapping": "riu2"}, {"riu2_32"}),
        ({"name": "compound-lbp"}, {"axial_170", "diagonal_170"}),
        ({"name": "completed-lbp"}, {"c1_m8_s8"}),
    ],
)
def test_a_constant_image_ties_everywhere(options, bins, level):
    descriptor = parse_descriptor(options | {"levels": 2})
    vector = describe(np.full((30, 25), level, np.uint8), descriptor)
    assert set(vector) == {0, 1}
    assert {name.rpartition(".")[2] for name in np.array(descriptor.names(1))[vector > 0]} == bins


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize("shape", [(11, 11), (11, 5000), (3000, 11)])
def test_narrow_images_count_each_interior_pixel_once(name, shape):
    options = {"name": name} | ({} if name == "compound-lbp" else {"radii": [5]})
    lost = parse_descriptor(options).least_size() - 1
    counts = describe(noise(shape), options) * (shape[0] - lost) * (shape[1] - lost)
    np.testing.assert_allclose(counts, np.rint(counts), atol=1e-6)


@pytest.mark.parametrize("name", FAMILY)
def test_a_rectangular_mask_is_a_crop(name):
    image, mask = noise((50, 60)), np.zeros((50, 60), bool)
    mask[7:40, 13:] = True
    np.testing.assert_array_equal(describe(image, name, mask=mask), describe(image[7:40, 13:], name))


@pytest.mark.parametrize("name", FAMILY)
def test_colour_is_read_as_gray_or_band_by_band(name):
    colour, five = noise((30, 40, 3)), noise((30, 40, 5))
    gray = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    np.testing.assert_array_equal(describe(colour, name), describe(gray, name))
    for image, options in (colour, {"name": name, "channels": "each"}), (five, name):
        bands = [describe(band, name) for band in np.moveaxis(image, 2, 0)]
        np.testing.assert_array_equal(describe(image, options), np.concatenate(bands))


@pytest.mark.parametrize("name", FAMILY)
def test_levels_describe_the_pyramid_finest_first(name):
    image = noise((65, 81))
    pyramid = [image, cv2.pyrDown(image), cv2.pyrDown(cv2.pyrDown(image))]
    descriptor = parse_descriptor({"name": name, "levels": 3})
    expected = np.concatenate([describe(level, name) for level in pyramid])
    np.testing.assert_array_equal(describe(image, descriptor), expected)
    assert descriptor.names(1)[-1].startswith(f"{name}.level2.gray.")


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_the_patch_that_a_mask_error_asks_for_is_enough(levels):
    options = {"name": "lbp", "radii": [2], "levels": levels}
    side = {1: 5, 2: 15, 3: 35}[levels]
    for size, corner in itertools.product([64, 65], range(8, 13)):
        image, mask = noise((size, size)), np.zeros((size, size), bool)
        mask[corner : corner + 4, corner : corner + 4] = True
        with pytest.raises(InvalidInput, match=f"{side} x {side} pixels is enough"):
            describe(image, options, mask=mask)
        mask[corner : corner + side, corner : corner + side] = True
        assert describe(image, options, mask=mask).sum() == pytest.approx(levels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radii": [1, 1]}, "repeat a value"),
        ({"radii": []}, "radii"),
        ({"radii": [0]}, "radii"),
        ({"radii": [True]}, "radii"),
        ({"neighbours": 33}, "neighbours"),
        ({"neighbours": 24, "mapping": "none"}, 'limit is 65,536.*"u2"'),
        ({"mapping": "ror"}, "'riu2'"),
        ({"levels": 0}, "levels"),
        ({"radius": 1}, "radius: there is no such option"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        parse_descriptor({"name": "lbp"} | options)
