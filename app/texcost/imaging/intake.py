"""What a model takes in: one number of bands and one intensity range, learnt from its training images."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveInt

from texcost.errors import InvalidInput
from texcost.imaging.band_names import BandNames, check_names, differ, in_order, usual_names
from texcost.imaging.image import Image, Window
from texcost.imaging.intensity import IntensityRange, gray_plane, quantise
from texcost.imaging.readings import Reading, Readings, check_reading, reading_note, shared_reading

Colour = Literal["auto", "gray", "colour"]
Depth = Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "float32", "float64"]

_HEADROOM = 0.25
"""How far, as a share of the bulk's span, a learnt range reaches out for the extreme pixels."""
_BLANK_LEVELS = 16
"""This close to black or white, JPEG drops what little colour a tile has."""


class ImageProfile(BaseModel):
    """What training needs to know of an image before it decodes any. Values are those inside the mask."""

    model_config = ConfigDict(frozen=True)

    rows: int
    columns: int
    bands: int
    depth: Depth
    minimum: float
    maximum: float
    low: float
    """The minimum but for a few dead pixels. At 8 bits, where no range is learnt, it is the minimum."""
    high: float
    """The maximum but for a few hot pixels."""
    coverage: float | None = None
    """The share of the pixels inside the mask. This and the next two may be None if 0.1.0 stored it."""
    jpeg_step: float | None = None
    """The mean quantisation step of a JPEG file, 1 for another codec that can lose detail, or else 0."""
    framed: bool | None = None
    """Whether its corners were blacked out, as by a mask that is painted into the pixels."""
    band_names: BandNames = ()
    bands_if_flat: int | None = None
    """How many there are if a flat last band, which was taken for opacity, is a saturated band instead."""
    readings: Readings = None

    @property
    def blank(self) -> bool:
        """Constant, or all but black or white: a tile that a colour camera also gives in gray."""
        near_an_end = self.maximum < _BLANK_LEVELS or self.minimum > 255 - _BLANK_LEVELS
        return self.minimum == self.maximum or (self.depth == "uint8" and near_an_end)

    @property
    def gray(self) -> bool:
        return self.bands == 1 and not self.blank


def profile(image: Image, jpeg_step: float = 0) -> ImageProfile:
    pixels = image.pixels
    count = pixels.size if image.mask is None else int(np.count_nonzero(image.mask)) * image.bands
    strays = 0 if pixels.dtype == np.uint8 else min(count // 100, 8 * image.bands + count // 10_000)
    tails = _tails(image, strays + 1)
    return ImageProfile(
        rows=pixels.shape[0],
        columns=pixels.shape[1],
        bands=image.bands,
        depth=pixels.dtype.name,
        minimum=float(tails[0]),
        maximum=float(tails[-1]),
        low=float(tails[strays]),
        high=float(tails[-1 - strays]),
        coverage=image.coverage,
        jpeg_step=jpeg_step,
        framed=image.framed,
        band_names=image.band_names,
        bands_if_flat=image.flat_band.bands if image.flat_band else None,
        readings=(2,) if image.first_reading else (1, 2),
    )


def _tails(image: Image, count: int) -> NDArray[Any]:
    """The `count` least and the `count` greatest values inside the mask, in order."""
    if count == 1 and image.mask is None:
        return np.array([image.pixels.min(), image.pixels.max()])
    if count == 1:
        ends = np.array([(values.min(), values.max()) for values in image.values()])
        return np.array([ends.min(), ends.max()])
    tails = np.empty(0, image.pixels.dtype)
    for values in image.values():
        if len(tails) == 2 * count:
            values = values[(values < tails[count - 1]) | (values > tails[count])]
        # Most processors have NumPy's vectorised sort only for 32 bits and more.
        tails = np.sort(np.concatenate([tails, values], dtype=np.promote_types(values.dtype, np.int32)))
        if len(tails) > 2 * count:
            tails = np.concatenate([tails[:count], tails[-count:]])
    return tails


class Intake(BaseModel):
    """Turns an image into the 8-bit form that a model was trained on, or says why that cannot be done."""

    model_config = ConfigDict(frozen=True)

    bands: PositiveInt
    depth: Depth
    intensity_range: IntensityRange
    trained_range: IntensityRange | None = None
    """Where the training values lay, if `intensity_range` is a window that the user chose to clip them to."""
    least_contrast: FiniteFloat = 0
    """Maximum less minimum in the flattest training image that was not constant."""
    takes_gray: bool = False
    """Whether a colour model had gray images among its training images."""
    crop: PositiveInt | None = None
    """The side of the central square that is read of each image, or null if all of it is."""
    band_names: BandNames = ()
    """As the training files named their bands. An image with these in another order is reordered."""
    reading: Reading = 1
    """1 if files are read as texcost 0.1.0 read them, and 2 if with the corrections made since."""

    def conform(self, image: Image) -> Image:
        """`image` as uint8 with `bands` bands."""
        image = self._as_trained(image)
        self._check_bands(image)
        image = self._at_depth(image if self.crop is None else _centre(image, self.crop))
        if self.depth != "uint8":
            self._check_values(image)
        image = quantise(image, self.intensity_range)
        if image.bands == self.bands:
            return image
        if self.bands == 1:
            return Image(gray_plane(image.pixels), image.mask)
        return Image(np.repeat(image.pixels[:, :, None], self.bands, axis=2), image.mask)

    def check_form(self, image: Image) -> None:
        """Refuse what `conform` would for the image's bands or depth, whatever the range of its values."""
        image = self._as_trained(image)
        self._check_bands(image)
        self._at_depth(image)

    def check_stored(self, profiles: Mapping[str, ImageProfile]) -> None:
        """Refuse stored images, given by file name, whose own pixels are not what the model takes."""
        check_reading({name: each.readings for name, each in profiles.items()}, self.reading)
        check_names({name: each.band_names for name, each in profiles.items()}, self.band_names, "the model")

    def _as_trained(self, image: Image) -> Image:
        """In the reading, and with the bands in the order, of the training images."""
        if self.reading == 1 and image.first_reading:
            image = image.first_reading()
        if image.flat_band and image.flat_band.bands == self.bands:
            pixels = np.empty((*image.pixels.shape[:2], self.bands), image.pixels.dtype)
            pixels[:, :, :-1], pixels[:, :, -1] = np.atleast_3d(image.pixels), image.flat_band.level
            image = replace(image, pixels=pixels if image.mask is None else pixels * image.mask[:, :, None])
        if self.band_names and image.bands > 1 and differ(image.band_names, self.band_names):
            image = replace(
                image, pixels=image.pixels.take(in_order(image.band_names, self.band_names), axis=2)
            )
        return image

    def _check_bands(self, image: Image) -> None:
        if image.bands == self.bands or (image.bands, self.bands) == (3, 1):
            return
        if (image.bands, self.bands) != (1, 3):
            raise InvalidInput(
                f"The image is {_bands(image.bands)}, but the model was trained on {_bands(self.bands)} "
                "images. Send an image with the same bands."
            )
        if not self.takes_gray and profile(image).gray:
            raise InvalidInput(
                "The image is gray, but the model was trained on colour images. "
                'Send the colour original, or train a model with "colour": "gray".'
            )

    def _at_depth(self, image: Image) -> Image:
        depth = image.pixels.dtype.name
        if depth == self.depth:
            return image
        if self.depth == "uint8":
            if (narrowed := _exactly_8_bits(image)) is not None:
                return narrowed
        elif depth != "uint8" and (_is_float(self.depth) or not _is_float(depth) or _all(image, _whole)):
            return image
        raise InvalidInput(
            f"The image is {_depth(depth)}, but the model was trained on {_depth(self.depth)} images, and "
            "no conversion between them is exact. Send the image at the depth of the training images."
        )

    def _check_values(self, image: Image) -> None:
        """Refuse an image whose texture quantising would clip or flatten away."""
        known = self.trained_range or self.intensity_range
        least, greatest = map(float, _tails(image, 1))
        contrast, level = greatest - least, known.span / 255

        def share_beyond(levels: float) -> float:
            low, high = np.float64(known.low - levels * level), np.float64(known.high + levels * level)
            if low <= least and greatest <= high:
                return 0
            counts = [(np.count_nonzero((part < low) | (part > high)), part.size) for part in image.values()]
            outside, total = np.array(counts).sum(axis=0)
            return float(outside / total)

        if share_beyond(12) > 0.25 or share_beyond(1) > 0.9:
            fault = f"{share_beyond(0):.0%} of them would be clipped"
        elif 0 < contrast < min(1.5 * level, self.least_contrast / 16):
            fault = "they would be flattened to one or two of its 256 levels"
        else:
            return
        raise InvalidInput(
            f"The image's values run from {least:g} to {greatest:g}, but the model was trained on {known}, "
            f"so {fault}. Send images on the scale of the training images, or train on images like this one."
        )


def _centre(image: Image, side: int) -> Image:
    """A square about the middle of the image or of its mask, cut short where the image is smaller."""
    ends = []
    for axis, size in enumerate(image.pixels.shape[:2]):
        first, last = (
            (0, size - 1) if image.mask is None else np.flatnonzero(image.mask.any(1 - axis))[[0, -1]]
        )
        start = max(0, min(int(first + last + 1 - side) // 2, size - side))
        ends.append((start, start + side))
    (top, bottom), (left, right) = ends
    square = image.crop(Window(top, left, bottom, right))
    if not square.coverage:
        raise InvalidInput(
            f"The mask keeps no pixel of the central {side} x {side}, which is all that is read."
        )
    return replace(square, pixels=np.ascontiguousarray(square.pixels))


def _all(image: Image, holds: Callable[[NDArray[Any]], Any]) -> bool:
    return all(holds(values).all() for values in image.values())


def _whole(values: NDArray[Any]) -> Any:
    return values == np.rint(values)


def _exactly_8_bits(image: Image) -> Image | None:
    """The 8-bit image that `image` was widened from, if there is one.

    16-bit values that merely stay under 256 do not count: they may as well be a dark exposure.
    """
    depth = image.pixels.dtype.name
    for white in (65535,) if depth == "uint16" else (1, 255) if _is_float(depth) else ():
        step = np.float64(white / 255)
        if all(
            0 <= values.min() <= values.max() <= white
            and np.abs(values / step - np.rint(values / step)).max() < 1e-4
            for values in image.values()
        ):
            return quantise(image, IntensityRange(0, white))
    return None


def learn_intake(
    profiles: Mapping[str, ImageProfile],
    colour: Colour = "auto",
    intensity_range: tuple[float, float] | None = None,
) -> Intake:
    """The intake for a training set, given by file name. Every image of the set conforms to it."""
    if not profiles:
        raise InvalidInput("There are no images to train on.")
    reading = shared_reading({name: each.readings for name, each in profiles.items()})
    bands, depth = _common_bands(_with_flat_bands(profiles), colour), _common_depth(profiles)
    learnt = IntensityRange(0, 255) if depth == "uint8" else _learn_range(list(profiles.values()))
    chosen = learnt if intensity_range is None else IntensityRange(*intensity_range)
    if intensity_range is not None and (chosen.high <= learnt.low or learnt.high <= chosen.low):
        raise InvalidInput(
            f"The intensity range is {chosen}, but the images' values run from {learnt}. "
            "Give a range that overlaps them, or none."
        )
    both = IntensityRange(min(learnt.low, chosen.low), max(learnt.high, chosen.high))
    contrasts = (each.maximum - each.minimum for each in profiles.values())
    return Intake(
        bands=bands,
        depth=depth,
        intensity_range=chosen,
        trained_range=None if both == chosen else both,
        least_contrast=min((each for each in contrasts if 0 < each < np.inf), default=0),
        takes_gray=bands == 3 and any(each.gray for each in profiles.values()),
        band_names=usual_names({name: each.band_names for name, each in profiles.items()}),
        reading=reading,
    )


def _with_flat_bands(profiles: Mapping[str, ImageProfile]) -> Mapping[str, ImageProfile]:
    """A flat last band is a band where other images of the set have texture in it."""
    varied = {each.bands for each in profiles.values()}
    return {
        name: each.model_copy(update={"bands": each.bands_if_flat}) if each.bands_if_flat in varied else each
        for name, each in profiles.items()
    }


def _common_bands(profiles: Mapping[str, ImageProfile], colour: Colour) -> int:
    _refuse_mix(profiles, lambda each: 1 if each.bands == 3 else each.bands, lambda each: _bands(each.bands))
    name, widest = max(profiles.items(), key=lambda item: item[1].bands)
    if widest.bands not in (1, 3) and colour == "gray":
        raise InvalidInput(f'{name} has {widest.bands} bands, which have no gray form. Leave "colour" out.')
    if widest.bands == 1 and colour == "colour":
        raise InvalidInput(f'Every image is gray, such as {name}, so none has colour. Leave "colour" out.')
    if colour == "gray" or (colour == "auto" and any(each.gray for each in profiles.values())):
        return 1
    return widest.bands


def _common_depth(profiles: Mapping[str, ImageProfile]) -> Any:
    """Deep types mix, as in a DICOM series rescaled slice by slice. Plainly different scales do not."""
    _refuse_mix(profiles, lambda each: each.depth == "uint8", lambda each: _depth(each.depth))
    floats = [each for each in profiles.values() if _is_float(each.depth)]
    fractions = all(each.minimum >= 0 and each.maximum <= 1 for each in floats)
    # Such as a GeoTIFF with a scale among copies without: all their values would share one level.
    if floats and (fractions or 0 < 255 * _span(floats) < _span(profiles.values())):
        _refuse_mix(profiles, lambda each: _is_float(each.depth), lambda each: _depth(each.depth))
    return np.result_type(*{each.depth for each in profiles.values()}).name


def _span(profiles: Collection[ImageProfile]) -> float:
    return max(each.high for each in profiles) - min(each.low for each in profiles)


def _refuse_mix(
    profiles: Mapping[str, ImageProfile],
    kind: Callable[[ImageProfile], object],
    words: Callable[[ImageProfile], str],
) -> None:
    names: dict[object, list[str]] = {}
    for name, each in profiles.items():
        names.setdefault(kind(each), []).append(name)
    if len(names) > 1:
        rare, *_, usual = sorted(names.values(), key=len)
        raise InvalidInput(
            f"{rare[0]} is {words(profiles[rare[0]])}, but {usual[0]} is {words(profiles[usual[0]])}. One "
            f"model cannot take both. Convert or remove the {_images(len(rare))} of the first kind."
        )


def _learn_range(profiles: list[ImageProfile]) -> IntensityRange:
    least, greatest = min(each.minimum for each in profiles), max(each.maximum for each in profiles)
    low, high = min(each.low for each in profiles), max(each.high for each in profiles)
    if low < high:
        reach = _HEADROOM * (high - low)
        return IntensityRange(max(least, low - reach), min(greatest, high + reach))
    return IntensityRange(least, greatest if least < greatest else least + max(1, abs(least)))


def intake_notes(profiles: Mapping[str, ImageProfile], intake: Intake) -> list[str]:
    """Sentences for a model's report, on what the intake does to the training images."""
    notes = reading_note({name: each.readings for name, each in profiles.items()})

    def note(applies: Callable[[ImageProfile], bool], sentence: str) -> None:
        if names := [name for name, each in profiles.items() if applies(each)]:
            notes.append(sentence.format(f"{_images(len(names))} of {len(profiles)}, such as {names[0]}"))

    if intake.takes_gray:
        note(lambda each: each.gray, "Trained in colour, with gray copied to red, green and blue in {}.")
    elif intake.bands == 1 and any(each.bands == 3 for each in profiles.values()):
        notes.append("Trained in gray: colour images are converted by luma.")
        note(
            lambda each: each.gray, 'There is no colour in {}. To use colour anyway, set "colour": "colour".'
        )
    if intake.crop:
        notes.append(f"Only the central {intake.crop} x {intake.crop} pixels of an image are read.")
    note(
        lambda each: each.bands_if_flat == intake.bands,
        "The last band varies in some images, so it is a band, and not opacity, where it is flat too: in {}.",
    )
    span = intake.intensity_range
    if intake.depth != "uint8" or span != IntensityRange(0, 255):
        notes.append(f"In every {_depth(intake.depth)} image, the values {span} become levels 0 to 255.")
        note(
            lambda each: each.minimum < span.low or each.maximum > span.high,
            "Values beyond that range are clipped in {}.",
        )
        note(
            lambda each: 0 < each.high - each.low < span.span / 64,
            "Fewer than 4 of those levels hold the texture of {}. Check that all images share one scale.",
        )
    return notes


def _is_float(depth: str) -> bool:
    return depth.startswith("float")


def _depth(depth: str) -> str:
    kind = {"u": "", "i": " signed", "f": " floating-point"}[depth[0]]
    return f"{8 * np.dtype(depth).itemsize}-bit{kind}"


def _bands(bands: int) -> str:
    return {1: "gray", 3: "colour"}.get(bands, f"{bands}-band")


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"
