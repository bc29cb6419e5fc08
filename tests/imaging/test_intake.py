import tracemalloc

import numpy as np
import pytest

from tests.imaging.image_files import DEEP, DEEP_RGB, GRAY, INSIDE, RGB, noise
from texcost.errors import InvalidInput
from texcost.imaging.image import Image
from texcost.imaging.intake import ImageProfile, Intake, intake_notes, learn_intake, profile
from texcost.imaging.intensity import IntensityRange, gray_plane, quantise
from texcost.imaging.reading import as_image


def profiles(*arrays):
    return {f"{number}.tif": profile(as_image(array)) for number, array in enumerate(arrays)}


def trained_on(*arrays, **options):
    return learn_intake(profiles(*arrays), **options)


def test_quantising_rounds_to_the_nearest_level_and_clips():
    image = Image(np.array([[-500, -100, -99, -97, 410, 920, 30_000]], np.int16))
    assert quantise(image, IntensityRange(-100, 920)).pixels.tolist() == [[0, 0, 0, 1, 128, 255, 255]]


@pytest.mark.parametrize("ends", [(1, 1), (2, 1), (0, np.inf), (np.nan, 1), (-1e308, 1e308)])
def test_an_empty_or_endless_range_is_refused(ends):
    with pytest.raises(InvalidInput, match="intensity range"):
        IntensityRange(*ends)


def test_gray_is_luma_or_the_mean_of_other_bands():
    assert gray_plane(255 * np.eye(3, dtype=np.uint8)[None]).tolist() == [[76, 150, 29]]
    assert gray_plane(np.array([[[255, 255, 255, 2]]], np.uint8)).tolist() == [[192]]


def test_a_profile_is_exact_across_strips_and_ignores_what_is_masked():
    pixels = np.random.default_rng(0).normal(size=(700, 900))
    mask = pixels < 3
    ordered, found = np.sort(pixels[mask]), profile(Image(pixels, mask))
    strays = 8 + len(ordered) // 10_000
    assert [found.minimum, found.low, found.high, found.maximum] == list(
        ordered[[0, strays, -1 - strays, -1]]
    )
    assert ImageProfile.model_validate_json(found.model_dump_json()) == found


@pytest.mark.parametrize("scale", [np.uint16(16), np.int16(-8), np.float32(1 / 255), 1e-9, 1e9])
def test_one_range_serves_the_whole_set(scale):
    dark = GRAY // 4
    intake = trained_on(GRAY * scale, dark * scale)
    assert Intake.model_validate_json(intake.model_dump_json()) == intake
    np.testing.assert_array_equal(
        intake.conform(Image(dark * scale)).pixels, dark if scale > 0 else 255 - dark
    )


def test_8_bit_images_are_never_stretched():
    image = Image(GRAY // 4, INSIDE)
    assert trained_on(image.pixels).conform(image) is image


def test_hot_pixels_do_not_flatten_the_rest_and_still_stand_out():
    hot = DEEP.copy()
    hot[0, :3] = 65535
    found = profiles(DEEP, hot)
    intake = learn_intake(found)
    assert DEEP.max() < intake.intensity_range.high < 5200
    assert "clipped in 1 image of 2, such as 1.tif" in " ".join(intake_notes(found, intake))


def test_a_small_bright_defect_in_one_image_is_not_clipped():
    plain = noise(100, 100, dtype=np.uint16)
    defect = plain.copy()
    defect[:4, :4] = 4000
    assert trained_on(*50 * [plain], defect).intensity_range == IntensityRange(0, 4000)


def test_every_training_image_conforms():
    rng = np.random.default_rng(0)
    for _ in range(100):
        arrays = [
            rng.standard_cauchy(rng.integers(1, 40, 2)) * rng.choice([0, 1e-3, 1, 1e3]) + rng.choice([0, 500])
            for _ in range(rng.integers(1, 4))
        ]
        intake = trained_on(*arrays)
        assert all(intake.conform(as_image(array)).pixels.dtype == np.uint8 for array in arrays)


def test_gray_and_colour_together_train_in_gray_and_say_so():
    found = profiles(RGB, RGB, GRAY)
    intake = learn_intake(found)
    np.testing.assert_array_equal(intake.conform(Image(RGB)).pixels, gray_plane(RGB))
    notes = " ".join(intake_notes(found, intake))
    assert "Trained in gray" in notes
    assert "2.tif" in notes


def test_colour_can_be_chosen():
    assert trained_on(DEEP_RGB, colour="gray").conform(Image(DEEP_RGB)).bands == 1
    intake = trained_on(RGB, GRAY, colour="colour")
    np.testing.assert_array_equal(intake.conform(Image(GRAY)).pixels, np.dstack(3 * [GRAY]))


@pytest.mark.parametrize("gray", [0 * GRAY, 0 * GRAY + 128, GRAY // 32, 255 - GRAY // 32])
def test_a_blank_tile_belongs_in_a_colour_set(gray):
    tile = np.dstack(3 * [gray])
    assert trained_on(RGB, tile).bands == 3
    assert intake_notes(profiles(RGB, tile), trained_on(RGB, tile)) == []
    np.testing.assert_array_equal(trained_on(RGB).conform(as_image(tile)).pixels, tile)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([GRAY, GRAY, DEEP], {}, "2.tif is 16-bit, but 0.tif is 8-bit"),
        ([DEEP, DEEP / 4095, DEEP], {}, "1.tif is 64-bit floating-point"),
        ([noise(9, 9, 5), RGB, GRAY], {}, "0.tif is 5-band"),
        ([noise(9, 9, 5)], {"colour": "gray"}, "0.tif has 5 bands"),
        ([GRAY], {"colour": "colour"}, "Every image is gray"),
        ([GRAY / 255], {"intensity_range": (100, 200)}, "values run from 0 to 1"),
        ([], {}, "no images"),
    ],
)
def test_sets_that_one_model_cannot_take_are_refused(arrays, options, message):
    with pytest.raises(InvalidInput, match=message):
        trained_on(*arrays, **options)


@pytest.mark.parametrize(
    ("training", "sent", "message"),
    [
        (RGB, GRAY, "is gray, but the model was trained on colour"),
        (noise(9, 9, 5), noise(9, 9, 6), "is 6-band, but the model was trained on 5-band"),
        (GRAY, noise(9, 9, 5), "is 5-band"),
        (DEEP, GRAY, "is 8-bit, but the model was trained on 16-bit"),
        (GRAY, DEEP, "is 16-bit, but the model was trained on 8-bit"),
        (GRAY, GRAY.astype(np.uint16), "is 16-bit"),
        (GRAY, DEEP / 4095, "floating-point"),
        (DEEP, DEEP / 4095, "floating-point"),
        (DEEP, DEEP * 16, "would be clipped"),
        (DEEP, DEEP.astype(np.int16) - 2048, "would be clipped"),
        (DEEP, 4130 + DEEP // 64, "would be clipped"),
        (GRAY / 255, GRAY / 1, "would be clipped"),
        (GRAY / 1, GRAY / 255, "would be flattened"),
        (GRAY * np.uint16(257), GRAY.astype(np.uint16), "would be flattened"),
    ],
)
def test_a_mismatch_is_named(training, sent, message):
    with pytest.raises(InvalidInput, match=message):
        trained_on(training).conform(as_image(sent))


@pytest.mark.parametrize(
    ("training", "sent"),
    [
        (GRAY, GRAY * np.uint16(257)),
        (GRAY, GRAY / np.float32(255)),
        (GRAY, GRAY / 1),
        (DEEP, DEEP.astype(np.int32)),
        (DEEP, DEEP / 1),
        (DEEP / 1, DEEP),
    ],
)
def test_exact_conversions_are_made(training, sent):
    intake = trained_on(training)
    np.testing.assert_array_equal(intake.conform(Image(sent)).pixels, intake.conform(Image(training)).pixels)


def test_a_slightly_brighter_image_is_answered():
    assert trained_on(DEEP).conform(Image(DEEP + 400)).pixels.min() == 25


def test_a_chosen_window_clips_but_another_scale_is_still_refused():
    intake = trained_on(DEEP, intensity_range=(1000, 1255))
    np.testing.assert_array_equal(intake.conform(Image(DEEP)).pixels, np.clip(DEEP, 1000, 1255) - 1000)
    with pytest.raises(InvalidInput, match="would be clipped"):
        intake.conform(Image(DEEP * 16))


def test_a_large_image_needs_little_more_memory_than_its_result():
    image = Image(np.tile(DEEP, (200, 150)))
    tracemalloc.start()
    learn_intake({"large": profile(image)}).conform(image)
    image.digest()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * image.pixels.size
