import contextlib
import io
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from tests.imaging.image_files import (
    ALPHA,
    DEEP,
    DEEP_RGB,
    GRAY,
    INSIDE,
    RGB,
    animation,
    dicom,
    lossless_files,
    noise,
    npy,
    pillow,
    png_chunk,
    pnm,
    tiff,
    with_png_chunk,
)
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import as_image, read_image

LOSSLESS = {
    f"{name}, {pixels.dtype}{pixels.shape[2:]}": (pixels, file)
    for pixels in (GRAY, RGB, DEEP, DEEP_RGB)
    for name, file in lossless_files(pixels).items()
}
SMOOTH = np.asarray(PIL.Image.fromarray(noise(3, 4, 3)).resize((64, 48), PIL.Image.Resampling.BICUBIC))
JPEG = pillow(SMOOTH, "JPEG", quality=95)
FRAMES = [noise(20, 28, seed=seed) for seed in range(3)]
STACKS = {
    "gif": animation(FRAMES, "GIF"),
    "apng": animation(FRAMES, "PNG"),
    "webp": animation(FRAMES, "WEBP", lossless=True),
    "avif": imagecodecs.avif_encode(np.stack(FRAMES)[..., None], level=100, speed=10),
    "tiff": animation(FRAMES, "TIFF"),
    "dicom": dicom(np.stack(FRAMES)),
    "npy": npy(np.stack(FRAMES)),
    "pgm": b"".join(pnm(frame, 255) for frame in FRAMES),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_format_gives_the_same_image(name):
    pixels, file = LOSSLESS[name]
    image = read_image(file)
    np.testing.assert_array_equal(image.pixels, pixels, strict=True)
    assert image.mask is None
    assert image.pixels.flags.c_contiguous
    assert image.digest() == Image(pixels).digest()


def test_every_format_refuses_an_image_over_the_pixel_limit():
    for file in [JPEG, *STACKS.values(), *(file for _, file in LOSSLESS.values())]:
        with pytest.raises(LimitExceeded, match="TEXCOST_MAX_PIXELS"):
            read_image(file, frame=0, limits=ImagingLimits(max_pixels=GRAY.size - 1))
    for _, file in LOSSLESS.values():
        read_image(file, limits=ImagingLimits(max_pixels=GRAY.size))


def test_a_huge_header_is_refused_before_decoding():
    png = pillow(GRAY, "PNG")
    header = png_chunk(b"IHDR", struct.pack(">II", 60_000, 50_000) + png[24:29])
    with pytest.raises(LimitExceeded, match="60000 x 50000"):
        read_image(png[:8] + header + png[33:])


def test_the_content_decides_the_format_and_paths_are_checked(tmp_path):
    path = tmp_path / "scan.jpg"
    path.write_bytes(tiff(DEEP))
    np.testing.assert_array_equal(read_image(path).pixels, DEEP)
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_FILE_BYTES"):
        read_image(str(path), limits=ImagingLimits(max_file_bytes=100))
    with pytest.raises(InvalidInput, match="No such file"):
        read_image(tmp_path / "absent.png")


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "PPM", "GIF"])
def test_one_bit_images_are_black_and_white(format):
    np.testing.assert_array_equal(read_image(pillow(INSIDE, format)).pixels, ALPHA, strict=True)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (b"P1 3 1\n01 0", [[255, 0, 255]]),
        (b"P2 3 1 15 0 1 15", [[0, 17, 255]]),
        (b"P2 3 1 200 0 1 200", [[0, 1, 200]]),
        (b"P5 2 1 4095\n\x0f\xff\x01\x00", [[4095, 256]]),
        (b"P5\r\n2 1\r\n255\r\n\x07\x09", [[7, 9]]),
        (b"P5\n2 1\n255\n\n\x20", [[10, 32]]),
    ],
)
def test_netpbm_values(file, expected):
    assert read_image(file).pixels.tolist() == expected


TRANSPARENT = {
    "rgba png": (RGB, pillow(np.dstack([RGB, ALPHA // 2]), "PNG")),
    "la png": (GRAY, pillow(np.dstack([GRAY, ALPHA]), "PNG")),
    "16-bit la png": (DEEP, imagecodecs.png_encode(np.dstack([DEEP, ALPHA * np.uint16(257)]))),
    "16-bit rgba png": (DEEP_RGB, imagecodecs.png_encode(np.dstack([DEEP_RGB, ALPHA * np.uint16(257)]))),
    "gray trns": (GRAY | 1, pillow(np.where(INSIDE, GRAY | 1, 8), "PNG", transparency=8)),
    "1-bit trns": (ALPHA, pillow(INSIDE, "PNG", transparency=0)),
    "16-bit trns": (DEEP, with_png_chunk(pillow(np.where(INSIDE, DEEP, 5000), "PNG"), b"tRNS", b"\x13\x88")),
    "rgb trns": (RGB, pillow(RGB * INSIDE[:, :, None], "PNG", transparency=(0, 0, 0))),
    "palette trns": (GRAY | 1, pillow((GRAY | 1) * INSIDE, "PNG", "P", transparency=0)),
    "gif": (GRAY | 1, pillow((GRAY | 1) * INSIDE, "GIF", transparency=0, optimize=False)),
    "webp": (RGB, pillow(np.dstack([RGB, ALPHA]), "WEBP", lossless=True)),
    "tiff": (RGB, pillow(np.dstack([RGB, ALPHA]), "TIFF")),
    "translucent tiff": (RGB, pillow(np.dstack([RGB, ALPHA // 2]), "TIFF")),
    "la tiff": (GRAY, pillow(np.dstack([GRAY, ALPHA]), "TIFF")),
    "jp2": (RGB, pillow(np.dstack([RGB, ALPHA]), "JPEG2000")),
    "jpeg xl": (RGB, imagecodecs.jpegxl_encode(np.dstack([RGB, ALPHA]), lossless=True, effort=1)),
    "nan": (GRAY / 255, tiff(np.where(INSIDE, GRAY / 255, np.nan))),
    "rgba array": (RGB, np.dstack([RGB, ALPHA])),
    "masked array": (DEEP, np.ma.array(DEEP, mask=~INSIDE)),
}


@pytest.mark.parametrize("name", TRANSPARENT)
def test_transparent_and_missing_pixels_are_outside_the_mask(name):
    pixels, source = TRANSPARENT[name]
    image = as_image(source)
    np.testing.assert_array_equal(image.mask, INSIDE)
    np.testing.assert_array_equal(image.pixels[INSIDE], pixels[INSIDE], strict=True)
    assert not image.pixels[~INSIDE].any()
    assert image.digest() == Image(pixels, INSIDE).digest()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(format, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    stored = PIL.Image.fromarray(read_image(pillow(SMOOTH, format)).pixels)
    stored.getexif()[274] = orientation
    image = read_image(pillow(SMOOTH, format, exif=exif))
    np.testing.assert_array_equal(image.pixels, PIL.ImageOps.exif_transpose(stored))


@pytest.mark.parametrize(
    "file",
    [
        JPEG,
        JPEG + b"a motion photo's video",
        JPEG[:-2] + bytes(40) + JPEG[-2:],
        pillow(SMOOTH, "JPEG", progressive=True),
        pillow(SMOOTH, "JPEG", keep_rgb=True),
        pillow(SMOOTH, "JPEG", restart_marker_rows=1),
        pillow(SMOOTH, "JPEG", exif=b"Exif\0\0damaged"),
        pillow(SMOOTH, "JPEG", "CMYK"),
        imagecodecs.jpeg8_encode(
            np.dstack([SMOOTH, SMOOTH[::-1, :, 0]]), colorspace="CMYK", outcolorspace="YCCK"
        ),
        animation([SMOOTH, RGB], "MPO"),
    ],
    ids=["plain", "trailer", "padded", "progressive", "rgb", "restarts", "bad exif", "cmyk", "ycck", "mpo"],
)
def test_jpeg_agrees_with_pillow(file):
    np.testing.assert_array_equal(read_image(file).pixels, PIL.Image.open(io.BytesIO(file)).convert("RGB"))


def test_lossy_formats_keep_12_bits():
    pixels = SMOOTH[:, :, 0] * np.uint16(16)
    for file in (
        imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12),
        imagecodecs.avif_encode(pixels, 100, bitspersample=12, speed=10),
    ):
        np.testing.assert_allclose(read_image(file).pixels.astype(int), pixels, atol=4)


@pytest.mark.parametrize("name", STACKS)
def test_a_frame_must_be_chosen(name):
    with pytest.raises(InvalidInput, match="holds 3 frames"):
        read_image(STACKS[name])
    for frame in -1, 3:
        with pytest.raises(InvalidInput, match=f"no frame {frame}"):
            read_image(STACKS[name], frame=frame)
    for frame, pixels in enumerate(FRAMES):
        np.testing.assert_array_equal(read_image(STACKS[name], frame=frame).pixels, pixels)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n", "PDF"),
        (JPEG.replace(b"\xff\xc0", b"\xff\xc2")[:-2] + b"\xff\xda" * 1001 + JPEG[-2:], "1000 scans"),
        (b"\0\0\0\x18ftypisom\0\0\0\0", "video"),
        (b"PK\x03\x04", "archive"),
        (b"P5 1 1 255 a" * 20_001, "over 20,000 pages"),
        (b"\n<!doctype html>", "HTML"),
        (b"BMW parts list", "not an image"),
        (JPEG[:-200], "JPEG file is cut off"),
        (JPEG[:-200] + JPEG[-2:], "JPEG file is cut off"),
        (JPEG[:-400] + JPEG[-200:], "JPEG file is cut off"),
        (npy(np.array([[{}]])), "array of object"),
        (tiff(GRAY.astype(np.complex64)), "complex64"),
        (imagecodecs.jpegxl_encode(np.stack([RGB, RGB]), effort=1), "animation"),
        (imagecodecs.apng_encode(np.stack([DEEP_RGB, DEEP_RGB + 1])), "animation"),
        (pillow(np.dstack([RGB, 0 * ALPHA]), "PNG"), "nothing is left"),
        (tiff(np.full((4, 5), np.nan)), "nothing is left"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(file, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_image(file)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LOSSLESS)
def test_a_cut_file_is_refused_or_has_lost_no_pixel(name):
    pixels, file = LOSSLESS[name]
    for length in np.linspace(1, len(file) - 8, 6).astype(int):
        with contextlib.suppress(InvalidInput):
            np.testing.assert_array_equal(read_image(file[:length]).pixels, pixels)


@pytest.mark.filterwarnings("ignore")
def test_a_mutated_file_gives_an_image_or_invalid_input():
    rng, limits, refused = np.random.default_rng(0), ImagingLimits(max_pixels=100_000), 0
    for file in 4 * [JPEG, *STACKS.values(), *(file for _, file in LOSSLESS.values())]:
        mutated = np.frombuffer(file, np.uint8).copy()
        mutated[rng.integers(0, min(len(file), rng.choice([64, 512, 9999])), 3)] = rng.integers(0, 256, 3)
        try:
            image = read_image(mutated.tobytes(), frame=0, limits=limits)
        except InvalidInput:
            refused += 1
        else:
            assert np.isfinite(image.pixels).all()
    assert refused > 100


@pytest.mark.parametrize(
    "mask",
    [
        INSIDE,
        INSIDE.astype(float),
        pillow(ALPHA, "PNG"),
        pillow(ALPHA // 255, "PNG"),
        pillow(INSIDE, "TIFF"),
        pillow(ALPHA, "JPEG", quality=90),
        pillow(np.dstack([0 * ALPHA, 0 * ALPHA, ALPHA]), "PNG"),
        pillow(np.dstack([0 * RGB, ALPHA]), "PNG"),
    ],
    ids=["bool", "float", "0/255", "0/1", "1-bit", "jpeg", "blue", "black on clear"],
)
def test_masks_as_people_save_them(mask):
    np.testing.assert_array_equal(read_image(STACKS["tiff"], mask=mask, frame=2).mask, INSIDE)


def test_masks_combine_and_are_checked():
    file, left = TRANSPARENT["tiff"][1], np.broadcast_to(np.arange(28) < 9, INSIDE.shape)
    np.testing.assert_array_equal(read_image(file, mask=left).mask, INSIDE & left)
    np.testing.assert_array_equal(
        read_image(STACKS["gif"], mask=npy(np.stack([left, INSIDE, left])), frame=1).mask, INSIDE
    )
    assert read_image(tiff(0 * GRAY), mask=np.ones(GRAY.shape)).mask is None
    for mask, cause in (
        (~INSIDE, "nothing is left"),
        (INSIDE.T, "20 x 28 pixels"),
        (b"", "mask cannot be used"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            read_image(file, mask=mask)


def test_arrays_are_normalised_like_files():
    read_only = np.broadcast_to(GRAY[:, :, None], RGB.shape)
    for array in read_only, GRAY[:, :, None], np.asfortranarray(GRAY), GRAY.astype(np.int64):
        np.testing.assert_array_equal(as_image(array).pixels, GRAY, strict=True)
    assert as_image(RGB[::2, ::-1]).pixels.flags.c_contiguous
    assert as_image(RGB).pixels is RGB
    assert as_image(noise(20, 28, 4)).bands == 4
    one_coloured_pixel = read_only.copy()
    one_coloured_pixel[-1, -1, 2] += 1
    assert as_image(one_coloured_pixel).bands == 3


@pytest.mark.parametrize("source", [GRAY[0], GRAY[:0], RGB[None], RGB.T, GRAY.astype(str), None])
def test_other_objects_are_refused(source):
    with pytest.raises(InvalidInput):
        as_image(source)


def test_the_digest_tells_images_apart_but_not_their_containers():
    different = [GRAY, GRAY.reshape(28, 20), GRAY.astype("u2"), GRAY.astype("f4"), GRAY ^ 1, GRAY / 3, -DEEP]
    digests = [Image(pixels).digest() for pixels in [*different, (-DEEP).view("i2")]]
    assert len({*digests, Image(GRAY, INSIDE).digest()}) == 9
    assert {Image(GRAY.astype(depth)).digest() for depth in ("i2", ">u2", "i4")} == {digests[2]}
    assert Image(GRAY.astype("f8"), np.ones(GRAY.shape, bool)).digest() == digests[3]


def test_threads_read_alike():
    with ThreadPoolExecutor(4) as pool:
        images = pool.map(read_image, [file for _, file in LOSSLESS.values()])
        assert all(
            np.array_equal(image.pixels, each[0])
            for image, each in zip(images, LOSSLESS.values(), strict=True)
        )


def test_slow_libraries_load_only_when_needed():
    script = (
        "import sys; from texcost.imaging.reading import read_image; read_image(sys.stdin.buffer.read()); "
        "assert not {'pydicom', 'tifffile', 'PIL'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], input=JPEG).returncode == 0
