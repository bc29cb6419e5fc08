"""bit and ebit against worked values, scikit-bio, Pillow, Bitdesc's stored results and plain definitions."""

import itertools
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from PIL.ImageFilter import UnsharpMask
from skbio.diversity import alpha

from texcost import describe
from texcost.descriptors import bit_filters
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.planes import flat
from texcost.descriptors.taxonomy import TAXONOMIC
from texcost.errors import InvalidInput

WORKED = np.array([[10, 10, 20, 20], [10, 30, 30, 20], [40, 30, 200, 20], [10, 10, 0, 90]], np.uint8)
BITDESC = dict(np.load(Path(__file__).with_name("bitdesc.npz")))
VARIANTS = ["ecology", "bitdesc"]
SCIKIT_BIO = {
    "berger_parker": alpha.berger_parker_d,
    "fisher_alpha": alpha.fisher_alpha,
    "kempton_taylor": alpha.kempton_taylor_q,
    "margalef": alpha.margalef,
    "mcintosh_evenness": alpha.mcintosh_e,
    "menhinick": alpha.menhinick,
    "shannon": lambda counts: alpha.shannon(counts, base=2),
    "brillouin": alpha.brillouin_d,
    "strong": alpha.strong,
    "simpson": alpha.simpson,
    "enspie": alpha.enspie,
    "chao1": alpha.chao1,
    "gini": alpha.gini_index,
    "mcintosh_dominance": alpha.mcintosh_d,
    "heip": alpha.heip_e,
    "pielou": alpha.pielou_e,
    "simpson_evenness": alpha.simpson_e,
}


def bell(shape, seed=0, mean=120, deviation=40):
    return np.random.default_rng(seed).normal(mean, deviation, shape).clip(0, 255).astype(np.uint8)


def ebit(image, mask=None, **options):
    """The values by "plane.index"."""
    descriptor = parse_descriptor({"name": "ebit", **options})
    names = [name.removeprefix("ebit.") for name in descriptor.names(np.atleast_3d(image).shape[2])]
    return dict(zip(names, describe(image, descriptor, mask=mask), strict=True))


def filtered(apply_filter, image):
    return apply_filter(flat(image), image.shape[1], flat(np.empty(0, np.uint8))).reshape(image.shape)


@pytest.mark.parametrize(
    ("variant", "biodiversity", "taxonomic", "extended"),
    [
        (
            "ecology",
            [0.3125, 4.745157, 2.164043, 2.164043, 0.7137464, 1.75, 2.477217],
            [3.591667, 4.267327, 89.61386, 3.918367, 192, 2.142857, 32],
            [1.30716, 0.3214286, 0.7890625, 4.740741, 13, 0.2142857, 0.7209609, 0.7613705, 0.8824025,
             0.6772487],
        ),
        (
            "bitdesc",
            [0.3636364, 2.846926, 7.281914, 2.218729, 0.4355348, 0.6396021, 3.140768],
            [24.38095, 2.133333, 44.8, 2.122449, 104, 4.952381, 17.33333],
            [2.116336, 0.4, 0.8198347, 5.550459, 15, 0.4818182, 0.6011754, 0.5585667, 0.8039047, 0.3700306],
        ),
    ],
)  # fmt: skip
def test_the_worked_example(variant, biodiversity, taxonomic, extended):
    for name, expected in ("bit", biodiversity + taxonomic), ("ebit", biodiversity + taxonomic + extended):
        np.testing.assert_allclose(describe(WORKED, {"name": name, "variant": variant}), expected, rtol=5e-7)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("seed", "mean", "deviation"), [(0, 120, 40), (1, 5, 3), (2, 230, 60), (3, 30, 25)])
def test_diversity_equals_scikit_bio(variant, seed, mean, deviation):
    image = bell((19 + seed, 33), seed, mean, deviation)
    counts = np.unique_counts(image).counts if variant == "ecology" else image.ravel().astype(np.int64)
    values = ebit(image, variant=variant)
    for index, oracle in SCIKIT_BIO.items():
        # Here scikit-bio drops black pixels, and Bitdesc keeps them.
        if index != "kempton_taylor" or counts.all():
            assert values[f"gray.{index}"] == pytest.approx(oracle(counts), rel=1e-7), index


def paths(levels, counts):
    """The turns from the root to each leaf."""
    if len(levels) == 1:
        return [""]
    left = levels * counts.sum() < levels @ counts
    sides = ("L", left), ("R", ~left)
    return [turn + path for turn, side in sides for path in paths(levels[side], counts[side])]


def edges_between(one, other):
    return edges_between(one[1:], other[1:]) if one and one[0] == other[0] else len(one) + len(other)


@pytest.mark.parametrize(
    "image",
    [
        bell((20, 30)),
        bell((9, 9), deviation=2),
        np.array([[1, 2, 3]], np.uint8),
        np.array([[0, 255, 255]], np.uint8),
        np.repeat(np.arange(8, dtype=np.uint8), 4 ** np.arange(8))[None],
    ],
    ids=["wide", "narrow", "level at the mean", "two levels", "ladder"],
)
def test_taxonomy_equals_sums_over_the_trees_distances(image):
    levels, counts = np.unique(image.astype(np.int64), return_counts=True)
    leaves, species = paths(levels, counts), len(levels)
    distances = np.array([[edges_between(one, other) for other in leaves] for one in leaves])
    pairs = np.triu(np.outer(counts, counts), 1)
    weighted, total = (distances * pairs).sum(), distances.sum()
    expected = [
        weighted / (image.size * (image.size - 1) / 2),
        weighted / pairs.sum(),
        species * (species - 1) / 2 * weighted / pairs.sum(),
        total / species**2,
        total,
        np.sort(distances)[:, 1].mean(),
        total / (species - 1),
    ]
    np.testing.assert_allclose(describe(image, "bit")[7:], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["noise", "waves", "dim"])
@pytest.mark.parametrize("preprocess", [False, True])
def test_the_bitdesc_variant_equals_bitdesc_where_that_does_not_overflow(name, preprocess):
    descriptor = parse_descriptor({"name": "bit", "variant": "bitdesc", "preprocess": preprocess})
    # Bitdesc squares the pixels in 8 bits, which only the unsharpened dim image survives.
    overflows = name != "dim" or preprocess
    sound = [not (overflows and value.endswith("mcintosh_evenness")) for value in descriptor.names(3)]
    expected = BITDESC[f"{name}_{'filtered' if preprocess else 'plain'}"]
    # Where the quartiles are equal, its Kempton-Taylor index is the largest float32.
    expected = np.where(expected == np.finfo(np.float32).max, 0, expected)
    np.testing.assert_allclose(describe(BITDESC[name], descriptor)[sound], expected[sound], rtol=2e-7)


def test_crimmins_equals_bitdesc_on_wide_integers():
    np.testing.assert_array_equal(filtered(bit_filters.crimmins, BITDESC["speckled"]), BITDESC["despeckled"])


def plain_crimmins(image, mask):
    pixels = {place: int(image[place]) for place in np.ndindex(image.shape) if mask[place]}
    read = dict(pixels)
    steps = (-1, 0), (0, 1), (-1, -1), (-1, 1)
    for sign, rule, (down, right) in itertools.product((1, -1), range(4), steps):
        for row, column in pixels:
            a, c = (
                sign * (read.get((row + way * down, column + way * right), np.nan) - read[row, column])
                for way in (1, -1)
            )
            pixels[row, column] += sign * (a >= 2, a > 0 and c >= 0, c > 0 and a >= 0, c >= 2)[rule]
        read = pixels
    return list(pixels.values())


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3), (13, 17)])
def test_crimmins_skips_a_pixel_whose_neighbour_is_outside(shape):
    image, mask = bell(shape, deviation=3), bell(shape, seed=1) > 85
    despeckled = bit_filters.crimmins(flat(image), shape[1], flat(mask))
    assert despeckled[mask.ravel()].tolist() == plain_crimmins(image, mask)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3), (4, 5), (90, 131)])
@pytest.mark.parametrize("deviation", [3, 40, 300])
def test_unsharp_equals_pillow(shape, deviation):
    image = bell(shape, deviation=deviation)
    expected = PIL.Image.fromarray(image).filter(UnsharpMask(radius=2, percent=150, threshold=3))
    np.testing.assert_array_equal(filtered(bit_filters.unsharp, image), expected)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("preprocess", [False, True])
def test_a_rectangular_mask_equals_a_crop(variant, preprocess):
    image, mask = bell((30, 40, 3)), np.zeros((30, 40), bool)
    mask[5:22, 1:29] = True
    options = {"variant": variant, "preprocess": preprocess}
    assert ebit(image, mask, **options) == ebit(image[5:22, 1:29], **options)


def test_unsharp_does_not_reach_across_a_thin_gap_in_the_mask():
    image, mask = bell((12, 21)), np.ones((12, 21), bool)
    mask[:, 10] = False
    sharp = bit_filters.unsharp(flat(image), 21, flat(mask)).reshape(image.shape)
    for side in np.s_[:, :10], np.s_[:, 11:]:
        np.testing.assert_array_equal(sharp[side], filtered(bit_filters.unsharp, image[side]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_turning_mirroring_and_shuffling_change_nothing(variant):
    image = bell((21, 34, 3))
    shuffled = np.random.default_rng(1).permutation(image.reshape(-1, 3)).reshape(image.shape)
    turned = [np.rot90(image, turns) for turns in (1, 2, 3)]
    for moved in *turned, image[::-1], image[:, ::-1], np.roll(image, 5, axis=1), shuffled:
        assert ebit(moved, variant=variant) == ebit(image, variant=variant)
    assert ebit(shuffled, variant=variant, preprocess=True) != ebit(image, variant=variant, preprocess=True)


@pytest.mark.parametrize(
    ("variant", "exactly", "nearly"),
    [
        (
            "ecology",
            "berger_parker kempton_taylor shannon strong simpson enspie gini heip pielou simpson_evenness",
            "mcintosh_evenness taxonomic_diversity brillouin mcintosh_dominance",
        ),
        (
            "bitdesc",
            "strong simpson_evenness",
            "simpson gini mcintosh_dominance heip pielou",
        ),
    ],
)
def test_which_indices_survive_doubling_the_size(variant, exactly, nearly):
    image = bell((128, 128), deviation=25)
    small, large = ebit(image, variant=variant), ebit(image.repeat(2, 0).repeat(2, 1), variant=variant)
    change = {name.removeprefix("gray."): abs(large[name] / small[name] - 1) for name in small}
    of_the_tree = set(TAXONOMIC) - {"taxonomic_diversity"}
    assert {name for name in change if change[name] < 1e-12} == {*exactly.split(), *of_the_tree}
    assert {name for name in change if 1e-12 <= change[name] < 0.02} == set(nearly.split())


@pytest.mark.parametrize(
    ("variant", "bands", "planes"),
    [
        ("ecology", 3, {"red": 0, "green": 1, "blue": 2}),
        ("bitdesc", 3, {"blue": 2, "green": 1, "red": 0}),
        ("bitdesc", 5, {f"band{band + 1}": band for band in range(5)}),
    ],
)
def test_each_plane_is_named_for_its_band(variant, bands, planes):
    image = bell((20, 20, bands))
    values = ebit(image, variant=variant)
    assert len(values) == 14 * (bands + 1) + 10
    assert list(dict.fromkeys(name.split(".")[0] for name in values)) == [*planes, "gray"]
    for plane, band in planes.items():
        for name, value in list(ebit(image[:, :, band], variant=variant).items())[:14]:
            assert values[name.replace("gray", plane)] == value


def test_the_ten_extended_indices_ignore_preprocessing():
    image = bell((20, 20, 3))
    preprocessed = describe(image, {"name": "ebit", "preprocess": True})
    np.testing.assert_array_equal(preprocessed[:56], describe(image, {"name": "bit", "preprocess": True}))
    np.testing.assert_array_equal(preprocessed[56:], describe(image, "ebit")[56:])


def test_indices_without_a_finite_value():
    constant = describe(np.full((5, 5), 9, np.uint8), "ebit")
    assert constant[7:].tolist() == [0] * 7 + [0, 0, 0, 1, 1, 0, 0, 1, 1, 1]
    assert not describe(np.zeros((5, 5), np.uint8), {"name": "ebit", "variant": "bitdesc"}).any()
    lone = ebit(np.ones((1, 1), np.uint8))
    assert lone["gray.margalef"] == lone["gray.mcintosh_dominance"] == lone["gray.kempton_taylor"] == 0
    fisher = ebit(np.arange(16, dtype=np.uint8).reshape(4, 4))["gray.fisher_alpha"]
    assert fisher * np.log1p(16 / fisher) == pytest.approx(15.5)


@pytest.mark.parametrize("option", [{"variant": "paper"}, {"preprocess": "unsharp"}, {"channels": "each"}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        describe(WORKED, {"name": "bit", **option})
