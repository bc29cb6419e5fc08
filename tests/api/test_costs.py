from benchmarks.server import answer, run_job
from tests.spreadsheets import workbook
from texcost.cli.swatches import CLASSES, swatch_png

CSV = b"true/predicted,a,b\na,0,7\nb,1,0\n"


def test_csv_as_a_body_or_a_part_and_dense_json_are_one_matrix(http, name):
    path = f"/cost-matrices/{name}"
    replies = [
        http.put(path, files={"file": ("costs.csv", CSV)}),
        http.put(path, content=CSV, headers={"Content-Type": "application/x-www-form-urlencoded"}),
        http.put(path, json={"classes": ["a", "b"], "matrix": [[0, 7], [1, 0]]}),
    ]
    assert [(reply.status_code, reply.json()["version"]) for reply in replies] == [
        (201, 1),
        (200, 1),
        (200, 1),
    ]
    assert "7" in replies[0].json()["dearest_mistake"]


def test_a_workbook_as_a_body_or_a_part_is_the_same_matrix(http, name):
    path, data = f"/cost-matrices/{name}", workbook([[None, "a", "b"], ["a", 0, 7], ["b", 1, 0]])
    stored = answer(http.put(path, content=CSV))
    assert answer(http.put(path, content=data)) == stored
    assert answer(http.put(path, files={"file": ("costs.xlsx", data)})) == stored


def test_a_version_never_changes_and_its_number_is_never_reused(http, name):
    path = f"/cost-matrices/{name}"
    for cost in 2, 3:
        answer(http.put(path, json={"default": cost}))
    assert answer(http.get(f"{path}@1"))["costs"]["default"] == 2
    assert answer(http.get(path))["versions"] == [1, 2]
    assert http.delete(path).status_code == 204
    assert http.get(path).status_code == 404
    assert answer(http.put(path, json={"default": 4}))["version"] == 3
    assert name in [item["name"] for item in answer(http.get("/cost-matrices"))["items"]]


def test_a_bad_cell_is_named_and_the_stored_version_stays(http, name):
    answer(http.put(f"/cost-matrices/{name}", content=CSV))
    reply = http.put(f"/cost-matrices/{name}", content=CSV.replace(b"7", b"-7"))
    assert reply.status_code == 422
    assert "-7" in reply.json()["detail"]
    assert answer(http.get(f"/cost-matrices/{name}"))["version"] == 1


def test_a_vote_is_the_same_wherever_the_models_own_costs_are_named(http, name):
    images = {f"{label}/{n}.png": swatch_png(label, n, 32) for label in CLASSES[:2] for n in range(10)}
    files = [("file", item) for item in images.items()]
    answer(http.post(f"/datasets/{name}/images", files=files))
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {CLASSES[0]: 1e9}}))
    method = {"name": "knn", "decision": "native"}
    run_job(
        http,
        f"/models/{name}/train",
        {"dataset": name, "costs": name, "method": method, "descriptors": "lbp"},
    )
    for params in {}, {"costs": name}:
        predictions = answer(http.post(f"/models/{name}/predict", files=files, params=params))["predictions"]
        assert {each["label"] for each in predictions} == set(CLASSES[:2])
    rescored = answer(http.post(f"/models/{name}/rescore", json={"costs": name}))
    assert rescored["held_out"] == answer(http.get(f"/models/{name}"))["report"]["held_out"]
