from benchmarks.server import answer
from texcost.cli.demo import run_demo
from texcost.cli.swatches import archive
from texcost.service.settings import Settings


def test_the_demo_makes_what_is_missing_and_leaves_what_is_there(server, http, tmp_path, capsys):
    def run():
        run_demo(server.url, server.key, Settings(data_dir=tmp_path))
        assert "/models/demo/predict" in capsys.readouterr().out
        paths = "/datasets/demo/images", "/cost-matrices/demo", "/models/demo"
        return [answer(http.get(path)) for path in paths]

    # As after a first run that was stopped before it trained, and then edited.
    answer(http.post("/datasets/demo/images", files={"file": ("few.zip", archive(4))}))
    answer(http.put("/cost-matrices/demo", json={"class_costs": {"worn": 3}}))
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/costs.csv").write_text("mine")

    images, costs, model = first = run()
    assert (images["total"], costs["version"], model["costs_name"], model["version"]) == (16, 1, "demo@1", 1)
    assert run() == first
    assert (tmp_path / "samples/costs.csv").read_text() == "mine"
    assert (tmp_path / "samples/roll.png").exists()
