"""The README's and the tutorial's commands, run as they are printed, against `texcost serve --demo`."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.server import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Server(folder, "--demo", api_key=None, data_dir=folder / "texcost-data") as server:
        deadline = time.monotonic() + 300
        while "/models/demo/predict\n" not in server.log.read_text():
            assert time.monotonic() < deadline and "demo stopped" not in server.log.read_text()
            time.sleep(0.2)
        yield server


def run(script, demo):
    environment = {name: value for name, value in os.environ.items() if "TEXCOST_" not in name} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TEXCOST_URL": demo.url,
        "no_proxy": "127.0.0.1",
    }
    script = script.replace("http://127.0.0.1:8000", demo.url).replace("curl ", "curl --fail-with-body ")
    done = subprocess.run(
        ["bash", "-ec", script], cwd=demo.folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commands(page):
    return "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_the_demo_prints_a_line_that_works_and_keeps_its_key_private(demo):
    log, key = demo.log.read_text(), demo.folder / "texcost-data/api-key"
    assert '"label":"cracked"' in run(re.search(r"^curl .*", log, re.MULTILINE)[0], demo)
    assert key.read_text().strip() not in log
    assert key.stat().st_mode & 0o077 == 0


def test_the_readme(demo):
    output = run(commands("README.md"), demo)
    assert '"state":"succeeded"' in output
    assert '"label":"cracked"' in output


def test_the_tutorial(demo):
    assert run(commands("docs/tutorial.md"), demo).splitlines()[-1] == "cracked"
    assert (demo.folder / "texcost-data/samples/roll-map/overlay.png").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
