"""Reads from a table's own words which side holds the true classes and which the predictions."""

import re
from collections.abc import Iterable
from typing import Literal

from texcost.errors import InvalidInput
from texcost.tables import heading_words

Role = Literal["true", "predicted"]

_ROLES: dict[Role, re.Pattern[str]] = {
    "true": re.compile(
        r"tru(e|th)|(ground)?truth|gt|actuals?|real|reality|reference|observed|ist|wahr\w*|tats[aä]\w+"
        r"|vraie?s?|r[ée]el(le)?s?|verdader[oa]"
    ),
    "predicted": re.compile(
        r"pr[eé]d|preds|pr[eé]di[ct]\w*|decision|decided|classified|assigned|called|output|estimated?"
        r"|vorher(ge)?sag\w*|prognos\w+"
    ),
}
_FILLERS = {
    "class",
    "classes",
    "label",
    "labels",
    "category",
    "as",
    "vs",
    "by",
    "y",
    "ground",
    "klasse",
    "classe",
}
_AXES = {
    "rows": re.compile(r"rows?|zeilen?|lignes?"),
    "columns": re.compile(r"col(umn)?s?|spalten?|colonnes?"),
}


def roles_in(text: str) -> list[Role]:
    words = heading_words(text)
    return list(dict.fromkeys(role for word in words for role in _ROLES if _ROLES[role].fullmatch(word)))


def rows_are_predictions(
    corner: str, beside: Iterable[str], above: Iterable[str], titles: Iterable[str], name: str
) -> bool:
    """`beside` are captions of the rows, and `above` of the columns. Rows are true classes if none says."""
    captions = [(text, _row_role(text)) for text in beside if roles_in(text)]
    # A lone role in the corner names the rows, unless they have a caption of their own.
    if not captions or len(roles_in(corner)) > 1 or _stated_row_role(corner):
        captions.append((corner, _row_role(corner)))
    for text in above:
        if len(roles := roles_in(text)) == 1:
            captions.append((text, _stated_row_role(text) or _other(roles[0])))
    captions += [(text, _stated_row_role(text)) for text in titles]
    plain = {role: text for text, role in captions if role and _is_plain(text)}
    if len(plain) > 1:
        raise InvalidInput(
            f"{name}: {plain['true']!r:.80} says that the rows are true classes, but "
            f"{plain['predicted']!r:.80} says that they are predictions. Remove one."
        )
    if not plain and (vague := [text for text, role in captions if role == "predicted"]):
        raise InvalidInput(
            f"{name}: {vague[0]!r:.80} leaves unclear whether the rows are predictions. In the corner cell, "
            "write true/predicted if the rows are true classes, or predicted/true if they are predictions."
        )
    return "predicted" in plain


def _is_plain(text: str) -> bool:
    """`Predicted class` is a caption, but `Prediction costs` may be only a title."""
    words = [word for word in heading_words(text) if word not in _FILLERS]
    return bool(_stated_row_role(text)) or all(map(roles_in, words))


def _row_role(text: str) -> Role | None:
    """As in `true/predicted`, the first role names the rows, unless the text says which is which."""
    return _stated_row_role(text) or next(iter(roles_in(text)), None)


def _stated_row_role(text: str) -> Role | None:
    """Reads `rows: predicted`, `true (columns)` or `predicted ->`, pairing roles and axes in their order."""
    # An arrow between two words, as in `actual -> result`, reads "becomes" and points along no axis.
    sideways = "→|->" if "↓" in text else r"(→|->)(?!\s*\w)|^\s*(→|->)"
    words = heading_words(re.sub(sideways, " columns ", text).replace("↓", " rows "))
    axes = list(dict.fromkeys(axis for word in words for axis in _AXES if _AXES[axis].fullmatch(word)))
    roles = roles_in(text)
    if not axes or not roles:
        return None
    role = roles[0]
    if len(roles) > len(axes):
        clauses = re.split(r"[/\\,;|]| vs\.? | and ", text)
        return next(filter(None, map(_stated_row_role, clauses)), None) if len(clauses) > 1 else None
    return role if axes[0] == "rows" else _other(role)


def _other(role: Role) -> Role:
    return "predicted" if role == "true" else "true"
