"""Installed elsewhere, from a wheel or from git, texcost serves the console, trains and predicts."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from benchmarks.server import Server, answer, run_job
from texcost.cli.swatches import archive, swatch_png

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def wheel(folder):
    source = folder / "source"
    subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def lend_kernels(package):
    """Numba keys its cache by a source file's size and time, so this spares a minute of compiling."""
    own = ROOT / "app/texcost"
    for cached in own.rglob("*.nb[ci]"):
        folder, name = cached.parents[1].relative_to(own), f"{cached.name.partition('.')[0]}.py"
        source, copy = own / folder / name, package / folder / name
        if source.exists() and copy.exists() and source.read_bytes() == copy.read_bytes():
            shutil.copystat(source, copy)
            shutil.copy(cached, package / folder / "__pycache__")


@pytest.mark.parametrize("origin", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_installed_copy_is_whole(origin, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", origin(tmp_path)], check=True)
    (package,) = tmp_path.glob("venv/lib/*/site-packages/texcost")
    (package.parent / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    lend_kernels(package)
    where = subprocess.check_output([python, "-c", "import texcost; print(texcost.__file__)"], text=True)
    assert Path(where.strip()).parent == package
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "app/texcost", text=True).split()
    assert [name for name in tracked if not (package / name).exists()] == []

    server = Server(tmp_path / "server")
    server.program = [tmp_path / "venv/bin/texcost"]
    with server:
        http = server.http
        assets = re.findall(r'"(console/[^"]+)"', http.get(server.url).text)
        assert assets
        assert all(http.get(f"{server.url}/{asset}").is_success for asset in assets)
        answer(http.post("/datasets/d/images", files={"file": ("d.zip", archive(12))}))
        run_job(http, "/models/m/train", {"dataset": "d"})
        (found,) = answer(http.post("/models/m/predict", content=swatch_png("worn", 100)))["predictions"]
        assert found["label"] == "worn"
