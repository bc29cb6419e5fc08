"""How labels and groups are spelt."""

import re
import unicodedata
from decimal import Decimal

from texcost.errors import InvalidInput

MAX_LABEL_LENGTH = 200

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c"))
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?e\+[0-9]{2}")
_FULL_STOP = re.compile(r"(?<=[^\W\d]{2})\.$")
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
_MISSING = re.compile(
    r"NA|na|NAN|NaN|nan|NULL|null|\\N|\?*"
    r"|(?i:#?n/a|n\.a\.|<na>|\(blank\)|_*(no[ _-]?label|(un|not[ _-]?)label?led)s?_*)"
)
_ACCENTED = "À-ÖØ-öø-ÿŠšŒœŽžŸ"
_GARBLED = re.compile(
    rf"""[ƒ‚†‡ˆ‹›˜¨¸¯¦¬¶] | [ÂÃ][\xa0-\xbf] | [—–•][À-Þ](?![A-Za-z])
    | [A-Za-z][¥³¹¾¿•™][a-z{_ACCENTED}]  # Signs that no word holds
    | (?<![A-Za-z{_ACCENTED}]) (?=[^\0-\x7f]{{0,3}}[{_ACCENTED}×]) [^\0-\x7f]{{2,}}+ (?![A-Za-z]{{2}})
    | [{_ACCENTED}]{{4}}  # Accents with no plain letters among them
    | [a-z][ŠŒŽŸ] | (?<![A-Za-z])[ŠŽ][^a-z\s]  # Capitals out of place""",  # noqa: RUF001
    re.VERBOSE,
)


def clean_label(text: str) -> str:
    """The label as it is stored: composed (NFC) and trimmed."""
    label = tidy(text)
    if not label:
        raise InvalidInput("A label is empty. Give it a name.")
    if len(label) > MAX_LABEL_LENGTH:
        raise InvalidInput(
            f"The label {label[:40]!r}... has {len(label)} characters. Use at most {MAX_LABEL_LENGTH}."
        )
    if _CONTROL.search(label):
        raise InvalidInput(f"The label {label!r} holds a line break or other control character. Remove it.")
    return label


def label_key(text: str) -> str:
    """Equal for labels, or groups, that differ only in letter case, spacing, the form of their letters,
    a full stop after a word, or a whole number's being written as a float.

    `01` and `1` stay apart, as do `1.10` and `1.1`: they may be different codes.
    """
    key = " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())
    if _SCIENTIFIC.fullmatch(key) and (number := Decimal(key)) == int(number):
        return str(int(number))
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(key)) else _FULL_STOP.sub("", key)


def is_missing(text: str) -> bool:
    """True of what people and programs write for no value. `none`, `unknown` and `Na` may be real classes."""
    return _MISSING.fullmatch(tidy(text)) is not None


def is_garbled(text: str) -> bool:
    """True of Latin letters that spell no words, as Japanese, Chinese or Russian labels do when misread."""
    return _GARBLED.search(text) is not None


def tidy(text: str) -> str:
    return (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()
    )
