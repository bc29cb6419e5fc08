"""Which side of a grid holds the true classes. Captions and `rows = predicted` say so; prose never does."""

import re
from collections.abc import Iterable, Iterator, Sequence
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
        r"pr[eé]d|preds|pr[eé]di[ct]\w*|decisions?|decided|classified|assigned|called|output|estimated?"
        r"|vorher(ge)?sag\w*|prognos\w+"
    ),
}
_PLAIN_ROLE = re.compile(r"pr[eé]d\w*|tru(e|th)|actuals?|decisions?")
"""The other role words have everyday senses, as in `all rows are estimated`."""
_FILLERS = {"class", "classes", "label", "labels", "category", "categories", "value", "values", "diagnosis"}
_FILLERS |= {"as", "vs", "by", "y", "ground", "the", "model", "klasse", "classe"}
COST_WORDS = {"cost", "costs", "loss", "losses", "penalty", "penalties", "price", "weight", "weights"}
COST_WORDS |= {"kosten", "kostnad", "coût", "coûts", "cout", "coste", "costo", "custo", "koszt", "стоимость"}
COST_WORDS |= {"コスト", "費用", "成本", "代价", "비용"}
_AXES = {
    "rows": re.compile(r"rows?|zeilen?|lignes?"),
    "columns": re.compile(r"col(umn)?s?|spalten?|colonnes?"),
}


def roles_in(text: str) -> list[Role]:
    words = heading_words(text)
    return list(dict.fromkeys(role for word in words for role in _ROLES if _ROLES[role].fullmatch(word)))


def rows_are_predictions(
    corner: str, beside: Iterable[str], above: Sequence[str], titles: Sequence[str], name: str
) -> bool:
    """`beside` are captions of the rows, and `above` of the columns. Rows are true classes if none says."""
    captions = [(text, _row_role(text)) for text in beside if roles_in(text)]
    # A lone role in the corner names the rows, unless they have a caption of their own.
    if not captions or len(roles_in(corner)) > 1 or _stated_row_role(corner):
        captions.append((corner, _row_role(corner)))
    for text in above:
        is_title = COST_WORDS & set(heading_words(text))
        if len(roles := roles_in(text)) == 1 and not is_title:
            captions.append((text, _stated_row_role(text) or _other(roles[0])))
    readings = [(text, role, _is_plain(text)) for text, role in captions]
    readings += [(text, *statement) for text in (corner, *above, *titles) for statement in _statements(text)]
    # `predicted/true` on a line of its own may be a title, or a corner cell that slipped.
    readings += [
        (text, _row_role(text), False) for text in titles if _is_plain(text) and re.search(r"[/\\]", text)
    ]
    plain = {role: text for text, role, is_plain in readings if role and is_plain}
    if len(plain) > 1:
        raise InvalidInput(
            f"{name}: {plain['true']!r:.80} says that the rows are true classes, but "
            f"{plain['predicted']!r:.80} says that they are predictions. Remove one."
        )
    if not plain and (vague := [text for text, role, _ in readings if role == "predicted"]):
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
    """As in `true/predicted`, the first part names the rows, unless the text says which is which."""
    first, *_ = re.split(r"(?<=\w)\s*(?:[/\\|]|\bvs\b|(?:→|->)(?=\s*\w))", text)
    roles = roles_in(text)
    return _stated_row_role(text) or (
        None if not roles else roles[0] if roles_in(first) else _other(roles[0])
    )


def _stated_row_role(text: str) -> Role | None:
    return next((role for role, is_plain in _statements(text) if is_plain), None)


def _statements(text: str) -> Iterator[tuple[Role, bool]]:
    """The rows' role by each `rows = predicted`, `true (columns)` or `true ↓`, and if it stands alone."""
    # An arrow between two words, as in `actual -> result`, reads "becomes" and points along no axis.
    sideways = "→|->" if "↓" in text else r"(→|->)(?!\s*\w)|^\s*(→|->)"
    form = " {} = " if re.match(r"\s*(↓|→|->)", text) else " = {} "
    text = re.sub(sideways, form.format("columns"), text).replace("↓", form.format("rows"))
    symbols = "".join(map(_symbol, re.findall(r"[^\W_]+|[=:(),;./\\|]", text.casefold())))
    for found in re.finditer(r"([RC])([=~]?)([TPtp])|([TPtp])([=~]?)([RC])", symbols):
        axis, link, role = found.group(1, 2, 3) if found[1] else found.group(6, 5, 4)
        words_before = symbols[: found.start()].endswith("w") and not (found[1] and link)
        stands_alone = not words_before and not symbols[found.end() :].startswith("w")
        if link == "=" or (role.isupper() and (link or stands_alone)):
            yield ("true" if (axis == "R") == (role in "Tt") else "predicted"), stands_alone


def _symbol(token: str) -> str:
    """R and C are axes, T and P roles, = and ~ links, a comma ends a clause, and w is any other word."""
    if roles := roles_in(token):
        return roles[0][0].upper() if _PLAIN_ROLE.fullmatch(token) else roles[0][0]
    if axes := [axis for axis in _AXES if _AXES[axis].fullmatch(token)]:
        return axes[0][0].upper()
    if token in ("=", ":"):
        return "="
    if token in ("(", "are", "is", "in", "on"):
        return "~"
    if token in ("and", "vs", "x") or not token.isalnum():
        return ","
    return "" if token in _FILLERS else "w"


def _other(role: Role) -> Role:
    return "predicted" if role == "true" else "true"
