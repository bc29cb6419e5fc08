import re
from pathlib import Path

from texcost.descriptors import backbones
from texcost.service.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs/deployment.md").read_text()


def value_of(shown):
    if number := re.fullmatch(r"([\d,]+)(?: (MiB|GiB))?", shown):
        return int(number[1].replace(",", "")) << {None: 0, "MiB": 20, "GiB": 30}[number[2]]
    return shown.strip("`") or None


def test_the_table_has_every_setting_with_its_default():
    rows = re.findall(r"^\| `(TEXCOST_\w+)` \|(.*?)\|", MANUAL, re.MULTILINE)
    defaults = {
        f"TEXCOST_{name.upper()}": None if field.default_factory else field.default
        for name, field in Settings.model_fields.items()
    }
    defaults |= {
        "TEXCOST_DATA_DIR": str(defaults["TEXCOST_DATA_DIR"]),
        backbones.SETTING: backbones.DEFAULT_MODEL,
    }
    assert {name: value_of(shown.strip()) for name, shown in rows} == defaults
