"""How labels and groups are spelt."""

import re
import unicodedata

from texcost.errors import InvalidInput

MAX_LABEL_LENGTH = 200

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c"))
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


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
    """Equal for labels that differ only in letter case, spacing or how accents are composed."""
    return " ".join(tidy(text.casefold()).split())


def tidy(text: str) -> str:
    return (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()
    )
