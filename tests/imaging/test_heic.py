"""The files are from libheif's heif-enc, as pi-heif has no encoder. Each shows `PICTURE`."""

import base64

import numpy as np
import pytest

from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image

PICTURE = np.full((64, 96, 3), (40, 90, 200))
PICTURE[:32, :48] = 220, 60, 30
EXIF_TURNED = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAYBtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "AA5waXRtAAAAAAABAAAANGlsb2MAAAAAREAAAgABAAAAAAGkAAEAAAAAAAAAggACAAAAAAImAAEAAAAAAAAAHgAAADhpaW5mAAAA"
    "AAACAAAAFWluZmUCAAAAAAEAAGh2YzEAAAAAFWluZmUCAAABAAIAAEV4aWYAAAAAv2lwcnAAAAChaXBjbwAAAHVodmNDAQNwAAAA"
    "AAAAAAAAHvAA/P34+AAADwMgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQCEAAQAoQgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbq"
    "SSmubAgAAAMACAAAAwAIQCIAAQAHRAHBcrAiQAAAABRpc3BlAAAAAAAAAGAAAABAAAAAEHBpeGkAAAAAAwgICAAAABZpcG1hAAAA"
    "AAAAAAEAAQOBAoMAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAKhtZGF0AAAAfigBrw7gNIMBydf3i4v//fwdyH8khboq2iJ9"
    "nR2n8CSf/+QGGoTP1+H+3vlo8OUerujAXeVs5wrQbJ+n4/y+mn/bVxYnwIF6MjvlI7aP//+D8nj+N8D//pfzx1aSq5hsCEIh3v2U"
    "cbciWEmZ7u/S0iSP1QBpq6i6Zu+pJHywsAAAAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)
TEN_BITS = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAUBtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "AA5waXRtAAAAAAABAAAAImlsb2MAAAAAREAAAQABAAAAAAFkAAEAAAAAAAAASgAAACNpaW5mAAAAAAABAAAAFWluZmUCAAAAAAEA"
    "AGh2YzEAAAAAwGlwcnAAAACiaXBjbwAAAHZodmNDAQQIAAAAAAAAAAAAHvAA/P36+gAADwMgAAEAF0ABDAH//wQIAAADAJ24AAAD"
    "AAAeugJAIQABACpCAQEECAAAAwCduAAAAwAAHqAwgQTZbqSSmubgQEDAgAAAAwCAAAADAIQiAAEAB0QBwXKwIkAAAAAUaXNwZQAA"
    "AAAAAABgAAAAQAAAABBwaXhpAAAAAAMKCgoAAAAWaXBtYQAAAAAAAAABAAEDgQKDAAAAUm1kYXQAAABGKAGvDuDmugGA5Ov7ruv/"
    "/v4O5D+Sxq0VbRE+46bT+B4H//IYGZcWxeuf5itPdWlqYvFK5S8P8LA/H8dIR//TQ/eKYwRv+A=="
)
GRAY_AND_THEN_PICTURE = base64.b64decode(
    "AAAAKGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZm1pZjFoZWljbWlhZgAAAgttZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAA"
    "AAAAAAAAAAAAAAAAAA5waXRtAAAAAAABAAAANGlsb2MAAAAAREAAAgABAAAAAAI7AAEAAAAAAAAAEQACAAAAAAJMAAEAAAAAAAAA"
    "ggAAADhpaW5mAAAAAAACAAAAFWluZmUCAAAAAAEAAGh2YzEAAAAAFWluZmUCAAAAAAIAAGh2YzEAAAABZGlwcnAAAAFAaXBjbwAA"
    "AHhodmNDAQNwAAAAAAAAAAAAHvAA/P34+AAADwMgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQCEAAQArQgEBA3AAAAMAkAAA"
    "AwAAAwAeoCCBBZbqSSmubgQEDAgAAAMACAAAAwAIQCIAAQAHRAHBcrAiQAAAABRpc3BlAAAAAAAAAEAAAABAAAAAEHBpeGkAAAAA"
    "AwgICAAAAHhodmNDAQNwAAAAAAAAAAAAHvAA/P34+AAADwMgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQCEAAQArQgEBA3AA"
    "AAMAkAAAAwAAAwAeoDCBBZbqSSmubgQEDAgAAAMACAAAAwAIQCIAAQAHRAHBcrAiQAAAABRpc3BlAAAAAAAAAGAAAABAAAAAEHBp"
    "eGkAAAAAAwgICAAAABxpcG1hAAAAAAAAAAIAAQOBAoMAAgOEBYYAAACbbWRhdAAAAA0oAa8O4DT5VyWJdp/AAAAAfigBrw7gNIMB"
    "ydf3i4v//fwdyH8khboq2iJ9nR2n8CSf/+QGGoTP1+H+3vlo8OUerujAXeVs5wrQbJ+n4/y+mn/bVxYnwIF6MjvlI7aP//+D8nj+"
    "N8D//pfzx1aSq5hsCEIh3v2UcbciWEmZ7u/S0iSP1QBpq6i6Zu+pJHywsA=="
)


def error(pixels, expected):
    return np.percentile(np.abs(pixels - expected), 90)


def test_a_photo_is_turned_once_where_the_container_and_exif_both_say_so():
    # As a phone writes it. The rotation takes the place of a property that decoding does not need.
    photo = EXIF_TURNED.replace(b"pixi\0", b"irot\3")
    assert error(read_image(photo).pixels, np.rot90(PICTURE, -1)) <= 2


def test_ten_bits_are_kept():
    pixels = read_image(TEN_BITS).pixels
    assert pixels.dtype == np.uint16
    assert error(pixels, PICTURE * 1023 / 255) <= 4


def test_the_primary_image_is_read():
    second_is_primary = GRAY_AND_THEN_PICTURE.replace(b"pitm\0\0\0\0\0\1", b"pitm\0\0\0\0\0\2")
    assert error(read_image(second_is_primary).pixels, PICTURE) <= 2
    assert read_image(GRAY_AND_THEN_PICTURE).pixels.shape == (64, 64)


def test_a_photo_that_is_cut_or_too_large_is_refused():
    with pytest.raises(InvalidInput, match="HEIC file is cut off"):
        read_image(TEN_BITS[:-20])
    with pytest.raises(LimitExceeded, match="96 x 64"):
        read_image(TEN_BITS, limits=ImagingLimits(max_pixels=6000))


def test_metadata_of_a_damaged_type_does_not_end_the_process():
    with pytest.raises(InvalidInput, match="HEIC file is cut off or damaged"):
        read_image(EXIF_TURNED.replace(b"Exif", b"\xffxif", 1))
