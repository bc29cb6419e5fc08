"""`filter-bank` and `colour`, against plain NumPy and worked cases."""

import numpy as np
import pytest
from scipy import ndimage

from texcost import Image
from texcost.descriptors import responses
from texcost.descriptors.colour import Colour
from texcost.descriptors.extraction import extract
from texcost.descriptors.filter_bank import SHARES, FilterBank


def named(descriptor, pixels, mask=None):
    image = Image(np.asarray(pixels).round().astype(np.uint8), mask)
    return dict(zip(descriptor.names(image.bands), extract(image, [descriptor])[0], strict=True))


def part(values, prefix):
    return np.array([value for name, value in values.items() if name.split(".", 1)[1].startswith(prefix)])


def texture(shape=(61, 75), seed=0, contrast=90):
    noise = np.random.default_rng(seed).normal(size=shape)
    return (128 + contrast * ndimage.gaussian_filter(noise, 1, axes=(0, 1))).clip(0, 255).round()


def jet(padded, step):
    rows, columns = np.subtract(padded.shape, 4)

    def at(down, across):
        return padded[2 + step * down :, 2 + step * across :][:rows, :columns]

    x, y = (at(0, 1) - at(0, -1)) / 2, (at(1, 0) - at(-1, 0)) / 2
    xx, yy = at(0, 1) + at(0, -1) - 2 * at(0, 0), at(1, 0) + at(-1, 0) - 2 * at(0, 0)
    return x, y, xx, yy, (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4


def compress(response):
    return np.sign(response) * np.round(32 * (np.sqrt(np.abs(response) + 0.25) - 0.5))


def plain_responses(plane):
    """The compressed responses by name, and the blurred plane."""
    padded = np.pad(plane, 2, "reflect")
    blurred = ndimage.correlate(padded, np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256, mode="mirror")
    blurred = np.floor(blurred * 64 + 0.5) / 64
    (x, y, xx, yy, xy), (u, v, uu, vv, uv) = jet(padded, 1), jet(blurred, 2)
    least, most = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).transpose(2, 3, 0, 1)).transpose(2, 0, 1)
    skew, coarse_skew, laplacian = (xx - yy) / 2, (uu - vv) / 2, (xx + yy) / 2
    raw = {
        "value": plane - plane.mean(),
        "gradient": np.hypot(x, y),
        "laplacian": laplacian,
        "saddle": (most - least) / 2,
        "valley": most,
        "ridge": -least,
        "blob": np.maximum(least, 0) + np.minimum(most, 0),
        "twist": xy,
        "bend": ((x * x - y * y) * skew + 2 * x * y * xy) / (x * x + y * y + 0.05),
        "coarse_gradient": np.hypot(u, v),
        "coarse_laplacian": (uu + vv) / 2,
        "coarse_saddle": np.hypot(coarse_skew, uv),
        "gradient_agreement": (x * u + y * v) / (np.hypot(u, v) + 0.05),
        "saddle_agreement": (skew * coarse_skew + xy * uv) / (np.hypot(coarse_skew, uv) + 0.05),
    }
    for degrees in 0, 45, 90, 135:
        right, down = np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))
        raw[f"slope_{degrees}"] = right * x + down * y
        raw[f"curve_{degrees}"] = right**2 * xx + 2 * right * down * xy + down**2 * yy
    found = {name: compress(response) for name, response in raw.items()}
    return found | {f"abs_{name}": np.abs(each) for name, each in found.items()}, blurred[2:-2, 2:-2]


def log_covariance(channels):
    samples = np.reshape(channels, (len(channels), -1))
    covariance = np.cov(samples, bias=True) + np.eye(len(samples))
    axes, variances, _ = np.linalg.svd(covariance)
    triangle = (axes @ np.diag(np.log(variances)) @ axes.T)[np.triu_indices(len(samples))]
    return np.r_[triangle, samples.mean(axis=1) / np.sqrt(covariance.diagonal())]


HARSHEST = np.random.default_rng(0).integers(0, 2, (50, 47)) * 255.0


@pytest.mark.parametrize("plane", [texture(), HARSHEST], ids=["smooth", "black-and-white"])
def test_a_level_equals_plain_numpy(plane):
    values, (plain, blurred) = named(FilterBank(levels=1), plane), plain_responses(plane)
    for name, channels in ("shape", responses.SHAPE), ("oriented", responses.ORIENTED):
        assert part(values, name) == pytest.approx(log_covariance([plain[c] for c in channels]), abs=0.01)
    quantiles = [np.quantile(plain[name], SHARES, method="nearest") for name in responses.QUANTILED]
    assert 12 * np.sinh(part(values, "quantiles")) == pytest.approx(np.ravel(quantiles), abs=1.01)

    down, across = (slice(side // 12, -(side // 12)) for side in plane.shape)
    for name in responses.EXTREMED:
        relative = np.trunc(plain[name] * np.sqrt(128 / (blurred + 8))) / 32
        ends, sides = np.delete(relative[:, across], down, 0), np.delete(relative[down], across, 1)
        regions = relative, relative[down, across], ends, sides
        expected = [(each.max(), each.min(), np.abs(each).mean()) for each in regions]
        assert part(values, f"extremes.level0.{name}.") == pytest.approx(np.ravel(expected), abs=0.07)


@pytest.mark.parametrize(("down", "across"), [(0, 2), (2, 0), (1, -2), (3, 1)])
def test_the_spectrum_peaks_at_a_wave(down, across):
    rows, columns = np.indices((96, 96))
    wave = 128 + 60 * np.cos(np.pi / 4 * (down * rows + across * columns))
    values = named(FilterBank(levels=1), wave + np.random.default_rng(0).normal(0, 5, wave.shape))
    peak = max((name for name in values if ".spectrum." in name), key=values.get)
    assert peak == f"filter-bank.spectrum.level0.down{down}_across{across}"


def test_turning_changes_only_the_parts_that_tell_directions():
    stretched = np.repeat(texture((65, 33)), 3, axis=1)[:, :97]
    upright, turned = (named(FilterBank(levels=3), each) for each in (stretched, np.rot90(stretched)))
    for name in "shape", "pooled", "quantiles":
        assert part(turned, name) == pytest.approx(part(upright, name), abs=0.01)
    for name in "oriented", "spectrum":
        assert np.abs(part(turned, name) - part(upright, name)).max() > 1
    assert part(upright, "pooled") == pytest.approx(part(upright, "shape").reshape(3, -1).mean(axis=0))


def test_a_small_spot_shows_alike_in_light_and_shade():
    clean = texture((200, 200), contrast=10)
    spotted = clean.copy()
    spotted[90:94, 120:124] *= 0.5
    name = "filter-bank.extremes.level1.blob.core.max"
    sound, bright, dim = (named(FilterBank(), each)[name] for each in (clean, spotted, spotted / 2))
    assert bright > 2 * sound
    assert dim == pytest.approx(bright, rel=0.1)


@pytest.mark.parametrize("descriptor", [FilterBank(levels=3), Colour()], ids=lambda each: each.name)
def test_a_rectangular_mask_is_a_crop(descriptor):
    image, mask = texture((61, 75, 3)), np.zeros((61, 75), bool)
    mask[5:40, 20:70] = True
    assert named(descriptor, image, mask) == named(descriptor, image[5:40, 20:70])


def test_the_outline_of_a_mask_is_not_taken_for_an_edge():
    rows, columns = np.indices((90, 90))
    shaded, disc = 40 + 2 * columns, np.hypot(rows - 45, columns - 45) < 40
    name = "filter-bank.quantiles.level0.gradient.q1000"
    whole, masked = (named(FilterBank(), shaded, mask)[name] for mask in (None, disc))
    assert masked < 1.5 * whole


@pytest.mark.parametrize("descriptor", [FilterBank(levels=6), Colour(levels=6)], ids=lambda each: each.name)
@pytest.mark.parametrize("bands", [2, 16])
def test_no_mask_is_too_thin_for_the_deepest_level(descriptor, bands):
    dot, specks = np.zeros((2, 40, 40), bool)
    dot[7, 9] = specks[::13, ::13] = True
    for mask in dot, specks, np.eye(40, dtype=bool):
        assert np.isfinite(list(named(descriptor, texture((40, 40, bands)), mask).values())).all()


def test_colour_quantiles_of_a_worked_image():
    pixels = np.array([[(10, 0, 255), (20, 0, 255), (30, 0, 255), (40, 0, 255), (50, 0, 255)]])
    values = named(Colour(levels=1), pixels)
    assert 255 * part(values, "quantiles.red.")[:11] == pytest.approx([10] * 4 + [20, 30, 40] + [50] * 4)
    assert np.sinh(values["colour.quantiles.red.deviation"]) == pytest.approx(200**0.5)
    assert values["colour.quantiles.red.q0300_to_q0500"] == pytest.approx(np.arcsinh(5))
    assert values["colour.quantiles.green_less_blue.q0500"] == -1
    assert values["colour.quantiles.red_less_blue.q1000"] == pytest.approx(-205 / 255)


@pytest.mark.parametrize(
    "image", [texture((61, 75, 3)), np.dstack([HARSHEST, 255 - HARSHEST, HARSHEST.round(-3)])]
)
def test_colour_covariance_equals_plain_numpy(image):
    red, green, blue = image.transpose(2, 0, 1)
    planes = [plain_responses(plane)[0] for plane in (image.mean(axis=2), red - green, green - blue)]
    channels = [plane[kind] for plane in planes for kind in ("value", "gradient", "laplacian")]
    assert part(named(Colour(levels=1), image), "covariance") == pytest.approx(
        log_covariance(channels), abs=0.05
    )
