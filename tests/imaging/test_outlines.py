import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tests.imaging.generated_uploads import encoded, outline, photo
from tests.imaging.laid_out import each, labels, laid_out, reasons
from texcost.errors import InvalidInput
from texcost.imaging import outlines

PHOTOS = {"crack/a.jpg": photo(1, format="JPEG"), "crack/b.jpg": photo(2), "good/c.jpg": photo(3)}
CLASSES = {path: path.partition("/")[0] for path in PHOTOS}


def stripes(period):
    return encoded(np.tile(np.arange(24) // period % 2 * 255, (24, 1)))


@pytest.mark.parametrize(
    "place",
    [
        "crack/{}.png",
        "crack/{}_GT.png",
        "crack/{}-drawn.png",
        "crack/drawn {}.png",
        "crack/{}_mask_1.png",
        "crack/drawn/{}.png",
        "drawn/crack/{}.png",
        "drawn/{}.png",
        "SegmentationClass/{}.png",
        "crack/gt_other{}.png",
    ],
)
def test_an_outline_is_set_aside_whatever_it_is_called(place):
    drawn = {place.format("a"): outline(), place.format("b"): outline(0)}
    result = laid_out(texts=PHOTOS | drawn)
    assert labels(result) == CLASSES
    assert {path for path, reason in reasons(result).items() if "outline" in reason} == set(drawn)


@pytest.mark.parametrize("folder", ["labels", "drawn"])
def test_an_intricate_outline_beside_a_folder_of_images(folder):
    assert labels(laid_out(texts={"images/a.png": photo(1), f"{folder}/a.png": stripes(2)})) == {
        "images/a.png": None
    }


def blob():
    pixels = np.zeros((64, 64))
    pixels[21:37, 18:43] = 255
    return pixels


@pytest.mark.parametrize(
    "data",
    [
        encoded(blob() / 255),
        encoded(255 - blob()),
        encoded(blob(), "JPEG"),
        encoded(gaussian_filter(blob(), 0.7)),
        encoded(np.dstack([blob(), blob().T, np.full((64, 64), 90)])),
    ],
    ids=["0 and 1", "inverted", "JPEG", "smoothed", "colours"],
)
def test_an_outline_as_tools_save_it(data):
    assert list(labels(laid_out(texts={"x/a.png": photo(1, 64), "x/a_drawn.png": data}))) == ["x/a.png"]


def test_a_second_mask_is_no_image_and_the_first_stays_a_mask():
    files = {"a/1.png": photo(1), "a/1_mask.png": outline(), "a/1_mask_1.png": outline(3)}
    result = laid_out(texts=files | {"b/2.png": photo(2), "b/2_mask.png": outline()})
    assert [mask.path for mask in each(result, "mask")] == ["a/1_mask.png", "b/2_mask.png"]
    assert list(reasons(result)) == ["a/1_mask_1.png"]


def specks():
    rng = np.random.default_rng(0)
    return encoded(gaussian_filter(rng.uniform(300, 900, (64, 64)) * (rng.random((64, 64)) < 0.002), 0.8))


@pytest.mark.parametrize(
    "files",
    [
        {"stripes/1.png": stripes(2), "stripes/2.png": stripes(3), "noise/1.png": photo(1)},
        {"blobs/x.png": outline(), "noise/y.png": photo(1)},
        {"blank/1.png": outline(0), "tumor/1.png": photo(1), "stroma/1.png": photo(2)},
        {"a/1.png": photo(1), "a/1_flipped.png": photo(2), "a/1.jpg": photo(3)},
        {"a/1.png": photo(1), "a/1_small.png": outline(side=16)},
        {"a/1.png": photo(1, 64), "a/1_dapi.png": specks()},
        {"labels/1.png": photo(1), "caps/1.png": photo(2)},
        {"roi/blank/x.png": outline(0), "roi/tumor/y.png": photo(1)},
    ],
)
def test_pictures_that_only_resemble_outlines_stay_images(files):
    assert labels(laid_out(texts=files)) == {path: path.split("/")[-2] for path in files}


def test_a_flat_folder_that_may_be_a_class_is_refused_until_that_is_said():
    files = {"blobs/1.png": outline(), "noise/1.png": photo(1)}
    with pytest.raises(InvalidInput, match="If blobs is a class, send label_level=1"):
        laid_out(texts=files)
    assert each(laid_out(texts=files, label_level=1), "label") == ["blobs", "noise"]
    assert each(laid_out(texts=files, stored=["blobs"]), "label") == ["blobs", "noise"]


def test_only_suspects_are_decoded(monkeypatch):
    decoded, read = [], outlines.read_image
    monkeypatch.setattr(outlines, "read_image", lambda data, **how: decoded.append(data) or read(data, **how))
    laid_out(texts={f"{label}/{label}{at}.png": photo(at) for label in "ab" for at in range(30)})
    assert not decoded
    laid_out(
        texts={
            f"{label}/{at}{end}.png": photo(at) for label in "ab" for at in range(30) for end in ("", "_x")
        }
    )
    assert len(decoded) <= 8


def coco(*marked):
    images = [{"id": at, "file_name": f"{stem}.jpg"} for at, stem in enumerate("ab")]
    return json.dumps({"images": images, "annotations": [{"image_id": at} for at in marked]})


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


ANNOTATED = {
    "outline": ("set/images", {"set/labels/a.png": outline(), "set/labels/b.png": outline(0)}),
    "YOLO": (
        "set/train/images",
        {"set/train/labels/a.txt": "0 .5 0.5 0.1 1e-2\n", "set/train/labels/b.txt": ""},
    ),
    "Pascal VOC": (
        "VOC2007/JPEGImages",
        {
            "VOC2007/Annotations/a.xml": "<annotation><object><name>pit</name></object></annotation>",
            "VOC2007/Annotations/b.xml": "<annotation></annotation>",
            "VOC2007/ImageSets/Main/pit_train.txt": "a 1\nb -1\n",
        },
    ),
    "COCO": ("train2017", {"annotations/instances.json": coco(0)}),
    "LabelMe": (
        "drawn",
        {"drawn/a.json": '{"shapes": [{"label": "pit"}]}', "drawn/b.json": '{"shapes": []}'},
    ),
    "GeoJSON": ("slides", {"slides/a.geojson": geojson({"type": "Feature"}), "slides/b.geojson": geojson()}),
}


@pytest.mark.parametrize("kind", ANNOTATED)
def test_annotations_are_named_and_only_an_empty_one_gives_the_background(kind):
    folder, annotations = ANNOTATED[kind]
    files = {f"{folder}/{stem}.jpg": photo(ord(stem)) for stem in "abc"} | annotations
    result = laid_out(texts=files)
    assert each(result, "label") == [None] * 3
    assert {path for path, reason in reasons(result).items() if kind in reason} == set(annotations)
    assert each(laid_out(texts=files, background="good"), "label") == [None, "good", None]


def test_background_yields_to_a_label_and_to_any_region():
    files = {f"{stem}.jpg": photo(ord(stem)) for stem in "ab"} | {
        "a_1.png": outline(0),
        "b_1.png": outline(0),
    }
    files |= {"a_2.png": outline(), "labels.csv": "file,label\nb.jpg,worn"}
    assert each(laid_out(texts=files, background="good"), "label") == [None, "worn"]


def test_background_with_no_annotation_is_refused():
    with pytest.raises(InvalidInput, match="no image with an annotation"):
        laid_out(texts=PHOTOS, background="good")


def test_a_shapefile_and_its_raster_are_set_aside():
    parts = {f"plots.{suffix}": b"\0\0'\n" for suffix in ("shp", "shx", "dbf", "cpg")}
    result = laid_out(texts={"scene.tif": photo(1), "plots.tif": outline()} | parts)
    assert (labels(result), set(reasons(result))) == ({"scene.tif": None}, {"plots.tif", *parts})


def test_numbered_tiles_are_no_classes_and_a_legend_is_no_label_table():
    files = {f"Tile {at}/images/{at}.jpg": photo(at) for at in (1, 2)}
    files |= {f"Tile {at}/drawn/{at}.png": outline() for at in (1, 2)}
    result = laid_out(texts=files, parts={"legend.csv": "value,label\n1,land\n2,water"})
    assert each(result, "label") == [None, None]
    assert "legend" in reasons(result)["legend.csv"]


@pytest.mark.parametrize("place", ["{}_mask.png", "masks/{}.png"])
def test_a_class_whose_masks_are_all_blank_is_kept(place):
    drawn = {place.format(path[:-4]): outline(0) if "good" in path else outline() for path in PHOTOS}
    result = laid_out(texts=PHOTOS | drawn)
    assert labels(result) == CLASSES
    assert each(result, "mask") == [None] * 3
    assert reasons(result).keys() == drawn.keys()


@pytest.mark.parametrize("options", [{}, {"background": "good"}])
def test_numbered_items_with_and_without_defects_are_not_classes(options):
    files = {}
    for seed, stem in enumerate(["kos01/a", "kos01/b", "kos02/a", "kos02/b"]):
        files |= {f"{stem}.png": photo(seed), f"{stem}_label.png": outline(6 * (seed % 2))}
    with pytest.raises(InvalidInput, match="label_level=1"):
        laid_out(texts=files, **options)
    grouped = laid_out(texts=files, background="good", group_pattern=r"kos\d+")
    assert each(grouped, "label") == ["good", None, "good", None]
    assert set(each(laid_out(texts=files, label_level=1), "label")) == {"kos01", "kos02"}
