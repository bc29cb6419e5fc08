import json

import numpy as np
import pytest

from tests.imaging.image_files import pillow, tiff
from texcost import read_image
from texcost.cli.swatches import CLASSES, swatch_png
from texcost.costs.spec import CostSpec
from texcost.descriptors.lbp import Lbp
from texcost.descriptors.thumbnail import Thumbnail
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.intake import learn_intake, profile
from texcost.imaging.large import open_large
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import as_image
from texcost.learning.catalogue import METHODS
from texcost.model import grid, tiling
from texcost.model.pipeline import Model
from texcost.model.recipe import Recipe
from texcost.model.training import Examples, Plan, train

SIDE, TILED = 32, {"tile": (48, 48), "compression": "zlib"}


def swatch(label, seed):
    return read_image(swatch_png(label, seed, SIDE)).pixels


GRAY = np.block([[swatch(CLASSES[(r + c) % 4], 50 + 9 * r + c) for c in range(5)] for r in range(4)])[:, :150]


def coloured(gray):
    return np.dstack([gray, gray // 2, 255 - gray])


def deep(gray):
    return gray.astype(np.uint16) * 9 + 1000


def trained(convert, method="svm"):
    labels = [label for label in CLASSES for _ in range(8)]
    images = {str(seed): as_image(convert(swatch(label, seed))) for seed, label in enumerate(labels)}
    intake = learn_intake({name: profile(image) for name, image in images.items()})
    recipe = Recipe(intake=intake, descriptors=(Lbp(radii=(1, 2)),))
    examples = Examples([each.digest() for each in images.values()], [*images], labels, [None] * len(labels))
    chosen = METHODS["svm"].model_validate({"decision": "native"} if method == "native" else {})
    costs = CostSpec(class_costs={"cracked": 3}, review=None if method == "native" else 0.5)
    plan = Plan(examples, recipe, chosen, costs, 0, SIDE)
    features = np.array([recipe.features(image) for image in images.values()])
    thumbnails = np.zeros((len(labels), len(Thumbnail().names(1))), np.float32)
    return Model(*train(plan, features, thumbnails, lambda *_: None))


@pytest.fixture(scope="module")
def model():
    return trained(np.asarray)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(grid, "_PIECE_BYTES", 3000)


def assert_same_as_predict(model, found, pixels, mask=None, costs=None, **saving):
    """Each crop goes through a file of its own."""
    assert found.tiles
    for tile in found.tiles:
        place = np.s_[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
        crop = read_image(tiff(pixels[place], **saving), mask=None if mask is None else mask[place])
        try:
            (expected,) = model.predict(crop, costs)
        except InvalidInput as error:
            assert f"Image 0: {tile.error}" == str(error)
            continue
        for name, value in expected.model_dump(exclude={"file", "sha256", "mask_sha256"}).items():
            assert getattr(tile, name) == pytest.approx(value, abs=1e-5), name


def test_every_kind_of_source_gives_predicts_answers(model, tmp_path):
    (path := tmp_path / "slide.svs").write_bytes(tiff(GRAY, **TILED))
    for source in path, str(path), tiff(GRAY), pillow(GRAY, "PNG", "RGB"), GRAY, as_image(GRAY):
        found = model.map(source)
        assert [(tile.x, tile.y) for tile in found.tiles] == [
            (x, y) for y in (0, 32, 64, 96) for x in (0, 32, 64, 96, 118)
        ]
        assert_same_as_predict(model, found, GRAY)
    assert len({tile.label for tile in found.tiles}) > 1


def test_tile_stride_costs_and_progress(model):
    costs, seen = {"class_costs": {"worn": 500}}, []
    found = model.map(
        tiff(GRAY, **TILED), tile=40, stride=25, costs=costs, progress=lambda *n: seen.append(n)
    )
    assert (found.summary.rows, found.summary.columns) == (5, 6)
    assert len(seen) > 1 and seen[-1] == (30, 30)
    assert_same_as_predict(model, found, GRAY, costs=costs)


def test_a_native_method_keeps_its_own_vote():
    native = trained(np.asarray, "native")
    assert_same_as_predict(native, native.map(GRAY), GRAY)


def test_a_turned_file_is_mapped_upright(model):
    turned = tiff(np.rot90(GRAY), extratags=[(274, "H", 1, 6)], **TILED)
    assert_same_as_predict(model, model.map(turned), GRAY)


def test_masks_transparency_and_no_data_skip_tiles_and_count_in_the_rest(model):
    inside = np.ones(GRAY.shape, bool)
    inside[:48, :64], inside[0, 0] = False, True
    rgba = np.dstack([GRAY, GRAY, GRAY, inside * np.uint8(255)])
    for found in (
        model.map(tiff(GRAY, **TILED), mask=tiff(inside, rowsperstrip=5)),
        model.map(GRAY, mask=inside),
        model.map(tiff(rgba, **TILED)),
        model.map(pillow(rgba, "PNG")),
        model.map(rgba),
        model.map(tiff(np.where(inside, GRAY, np.nan), **TILED)),
    ):
        counts = found.summary.counts
        assert (counts.total, counts.masked, counts.failed, counts.decided) == (20, 1, 1, 18)
        assert {(tile.x, tile.y): tile for tile in found.tiles}[0, 32].coverage == 0.5
        assert_same_as_predict(model, found, GRAY, inside)


def test_a_gray_tile_in_a_colour_image_fails_alone_and_a_blank_one_is_answered():
    model, pixels = trained(coloured), coloured(GRAY)
    pixels[:32, 32:64], pixels[:32, 64:96] = GRAY[:32, 32:64, None], 255
    for source in tiff(pixels, **TILED), pillow(pixels, "PNG"):
        found = model.map(source)
        assert found.summary.counts.failed == 1 and "is gray" in found.tiles[1].error
        assert_same_as_predict(model, found, pixels)
    with pytest.raises(InvalidInput, match=r"^The image: The image is gray"):
        model.map(tiff(GRAY, **TILED))


def test_deep_tiles_use_the_models_range_and_one_beyond_it_fails_alone():
    model, pixels = trained(deep), deep(GRAY)
    pixels[:32, 32:64] += 30_000
    found = model.map(tiff(pixels, **TILED))
    assert found.summary.counts.failed == 1 and "would be clipped" in found.tiles[1].error
    assert_same_as_predict(model, found, pixels)
    with pytest.raises(InvalidInput, match=r"can take no tile.*would be clipped"):
        model.map(pixels + 20_000)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (GRAY, {"tile": 129}, "150 x 128 pixels, which holds no tile of 129"),
        (GRAY, {"tile": 2}, "need at least"),
        (GRAY, {"stride": 0}, "stride is 0"),
        (GRAY, {"tile": 32.5}, "tile is 32.5"),
        (GRAY, {"mask": GRAY[1:]}, "The mask is 150 x 127"),
        (GRAY, {"mask": tiff(GRAY[1:])}, "The mask is 150 x 127"),
        (GRAY, {"mask": GRAY * 0}, "zero everywhere"),
        (GRAY, {"mask": tiff(GRAY * 0)}, "Every tile is masked"),
        (GRAY, {"mask": b"%PDF"}, "The mask cannot be used"),
        (tiff(deep(GRAY)), {}, "^The image: The image is 16-bit"),
        (tiff(GRAY, **TILED)[:5000], {}, "cut off"),
        (tiff(np.stack([GRAY, GRAY])), {}, "holds 2 frames"),
        ("absent.tif", {}, "absent.tif: The file cannot be opened"),
        ([GRAY], {}, "not list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(model, image, options, words):
    with pytest.raises(InvalidInput, match=words):
        model.map(image, **options)


def test_the_limit_on_tiles_names_its_setting(model):
    with pytest.raises(LimitExceeded, match=r"20 tiles.*TEXCOST_MAX_MAP_TILES"):
        model.map(GRAY, limits=ImagingLimits(max_map_tiles=19))


def test_parts_of_another_cut_are_never_put_together(model):
    with open_large(GRAY, None, None, ImagingLimits()) as image:
        tiles = tiling.plan_grid(model, image, None, None, ImagingLimits())
        parts = [tiling.map_piece(model, image, tiles, piece, None) for piece in tiles.pieces((1, 1), 1)]
    for wrong in parts[1:], [parts[1], *parts[1:]]:
        with pytest.raises(InvalidInput, match="do not fit together"):
            tiling.assemble(model, tiles, wrong)


def test_the_three_files_agree(model, tmp_path):
    inside = np.ones(GRAY.shape, bool)
    inside[:32, :64], inside[0, 0] = False, True
    found = model.map(tiff(np.stack([GRAY * 0, GRAY]), **TILED), mask=inside, frame=1)
    document, overlay, geojson = found.write(tmp_path / "new")
    assert json.loads(document.read_bytes()) == {
        "summary": found.summary.model_dump(),
        "tiles": [tile.model_dump() for tile in found.tiles],
    }

    collection = json.loads(geojson.read_bytes())
    failed, first, *_ = features = collection["features"]
    assert collection["type"] == "FeatureCollection" and len(features) == 19
    assert failed["properties"]["metadata"] == {"error": found.tiles[0].error}
    assert first["geometry"]["coordinates"] == [[[64, 0], [96, 0], [96, 32], [64, 32], [64, 0]]]

    picture, scale = read_image(overlay).pixels, found.summary.overlay_width / 150
    for tile, feature in zip(found.tiles[1:], features[1:], strict=True):
        properties = feature["properties"]
        assert (properties["objectType"], properties["classification"]["name"]) == ("tile", tile.label)
        assert properties["measurements"]["Probability: worn"] == tile.probabilities["worn"]
        top, left = round((tile.y + 8) * scale), round((tile.x + 12) * scale)
        drawn = np.median(picture[top : top + 30, left : left + 30], axis=(0, 1))
        assert np.corrcoef(drawn, properties["classification"]["color"])[0, 1] > 0.99
    assert np.ptp(picture[10:120, 150:260], axis=2).max() == 0, "the masked tile is not tinted"
