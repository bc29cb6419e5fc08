"""Reads costs from the bytes of a JSON file, a CSV file or a workbook."""

import json
import re
from collections import Counter
from typing import Any

from pydantic import ValidationError

from texcost.costs.cost_table import costs_in_table, may_hold_costs
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, LimitExceeded
from texcost.named import explain
from texcost.tables import is_workbook, read_table, read_text

MAX_BYTES = 32 << 20
_JSON_START = re.compile(r"""\s*(\{|\[\s*[\[\]{"\d]|//|/\*|```json)""")


def read_costs(data: bytes, name: str = "The cost file") -> CostSpec:
    """The form is told from the content. `name` is what messages call the file."""
    if len(data) > MAX_BYTES:
        raise LimitExceeded(f"{name} has {len(data):,} bytes. Costs may take at most {MAX_BYTES:,}.")
    if not is_workbook(data) and _JSON_START.match(text := read_text(data, name)):
        return _spec(_json_fields(text, name), name)
    spec = _spec(costs_in_table(read_table(data, name, may_hold_costs), name), name)
    if spec.rewards_mistakes():
        raise InvalidInput(
            f"{name}: right decisions cost more than mistakes, as in a confusion matrix or a table of gains. "
            "Give what each mistake costs, with 0 on the diagonal. If these are the costs, send them as JSON."
        )
    return spec


def _spec(fields: dict[str, Any], name: str) -> CostSpec:
    try:
        return CostSpec.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(f"{name}: {explain(error):.1000}") from error


def _json_fields(text: str, name: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise ValueError(f"the key {key!r:.80} is repeated")
        return dict(pairs)

    try:
        fields = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} is not valid JSON: {error}.") from error
    if not isinstance(fields, dict):
        raise InvalidInput(
            f'{name} is a bare list. Write {{"classes": [...], "matrix": [[...]]}} or {{"mistakes": [...]}}.'
        )
    if fields and not fields.keys() & CostSpec.model_fields.keys():
        raise InvalidInput(
            f"{name}: there is no option {next(iter(fields))!r:.80}. The options are "
            f'{", ".join(CostSpec.model_fields)}; a cost per class is {{"class_costs": {{"tumor": 10}}}}.'
        )
    return fields
