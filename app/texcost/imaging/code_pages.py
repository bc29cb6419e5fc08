"""File names that are not UTF-8. Nothing says which code page they are in, so most are refused."""

import re
from contextlib import suppress

from texcost.errors import InvalidInput

_DOUBLE_BYTE = ("cp932", "gbk")
_CAPITAL, _SMALL = "À-ÖØ-Þ", "ß-öø-ÿ"
_ACCENTED = f"[{_CAPITAL}{_SMALL}]"
_UNLIKE_WORDS = re.compile(
    f"[^\0-\x7f{_CAPITAL}{_SMALL}]|{_ACCENTED}{{3}}|[a-z{_SMALL}][{_CAPITAL}]|[A-Z{_CAPITAL}]{{2}}[à-ÿ]"
)


def decoded_name(name: str, *western: str) -> str:
    """`name` holds the bytes that are not UTF-8 as lone surrogates, as `os` and `tarfile` give them.

    It is read in the first of the `western` code pages, or else Latin-1, that makes words of it.
    """
    if name.isascii() or not re.search("[\udc80-\udcff]", name):
        return name
    raw = name.encode("utf-8", "surrogateescape")
    for code_page in (*western, "latin-1"):
        if _is_western(text := raw.decode(code_page), raw):
            return text
    raise InvalidInput(
        f"The name {str(raw)[1:]:.200} is in an unknown code page, such as Shift-JIS or GBK. Save the names "
        "as UTF-8: on the computer that shows them correctly, pack the folder with 7-Zip and its parameter "
        "cu=on, or send the folder itself with `texcost upload` or the console."
    )


def _is_western(text: str, raw: bytes) -> bool:
    """In Japanese or Chinese read as Western text, no word has more plain letters than accented ones."""
    text = re.sub(r"(?<=\d)°", "", text)
    if _UNLIKE_WORDS.search(text):
        return False
    words = re.findall(f"[A-Za-z{_CAPITAL}{_SMALL}]+", text)
    if all(2 * len(word.encode("ascii", "ignore")) > len(word) for word in words):
        return True
    for code_page in _DOUBLE_BYTE:
        with suppress(UnicodeError):
            raw.decode(code_page)
            return False
    return not re.search(f"{_ACCENTED}{{2}}", text)
