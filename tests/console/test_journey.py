"""From a folder to a decision, in a browser."""

import json
import re

import cv2
import numpy as np
from playwright.sync_api import expect

from benchmarks.server import answer
from texcost.cli.swatches import CLASSES, swatch_png

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = {label: MARKUP if label == "cracked" else label for label in CLASSES}


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def pixels(label, seed):
    return cv2.imdecode(np.frombuffer(swatch_png(label, seed), np.uint8), cv2.IMREAD_GRAYSCALE)


def drop(page, *paths):
    """Drag files from the desktop, as the system would."""
    zone = page.locator(".drop-zone")
    zone.scroll_into_view_if_needed()
    box, devtools = zone.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in "dragEnter", "dragOver", "drop":
        devtools.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        )


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def visit(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)


def sees(page, text):
    """Also that no label became an element."""
    expect(page.get_by_role("main")).to_contain_text(text)
    assert page.locator("[onerror]").count() == 0


def shows_picture(page, inside):
    page.locator(inside).first.scroll_into_view_if_needed()
    expect(page.locator(f"{inside} img").first).not_to_have_js_property("naturalWidth", 0)


def figure(page, name):
    return page.locator(f".figures dt:text-is('{name}') + dd")


def confusion(page):
    rows = page.get_by_role("table", name="Confusion matrix").locator("tbody tr").all()
    return [row.locator(".tally").evaluate_all("cells => cells.map(c => +c.firstChild.data)") for row in rows]


def test_from_a_folder_to_decisions(page, sign_in, http, name, tmp_path):
    sign_in()
    add_images(page, http, name, tmp_path)
    price_mistakes(page, http, name)
    train(page, http, name)
    try_other_costs(page, http, name)
    decide(page, http, name, tmp_path)
    make_a_map(page, name, tmp_path)
    promote_another_version(page, http, name)
    compare_methods(page, http, name)


def add_images(page, http, name, tmp_path):
    files = {
        f"{'test' if seed % 4 == 3 else 'train'}/{LABELS[label]}/{seed}.png": swatch_png(label, seed)
        for label in CLASSES
        for seed in range(16)
    }
    extras = {"train/worn/copy.png": swatch_png("sound", 0), f"train/worn/{MARKUP}.png": b"no picture"}
    drop(page, write(tmp_path / name, files | extras))
    sees(page, "Added 64 images.")
    sees(page, f"{name}/train/worn/{MARKUP}.png")
    sees(page, "1 conflict to settle")
    press(page, "It is “sound”")
    expect(page.locator(".conflict")).to_have_count(0)
    assert answer(http.get(f"/datasets/{name}"))["classes"] == dict.fromkeys(LABELS.values(), 16)
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    shows_picture(page, ".strip")


def price_mistakes(page, http, name):
    press(page, "Next: price the mistakes")
    page.get_by_label(f"Missing “{MARKUP}”").fill("10")
    for key in "ArrowDown", "ArrowLeft":
        page.keyboard.press(key)
    page.keyboard.type("2,5")
    sees(page, "with a point for decimals")
    press(page, "Save and go on")
    assert http.get(f"/cost-matrices/{name}").status_code == 404
    page.get_by_label("Deciding “worn” when the truth is “sound”").fill("2.5")
    sees(page, "Deciding “worn” when the truth is “sound” costs 2.5.")
    sees(page, f"when the true class is '{MARKUP}': it costs 10.")
    press(page, "Save and go on")
    expect(page.get_by_label("Costs", exact=True)).to_have_value(f"{name}@1")
    costs = answer(http.get(f"/cost-matrices/{name}"))["costs"]
    assert costs["classes"] == [MARKUP, "sound", "stained", "worn"]
    assert costs["matrix"] == [[0, 10, 10, 10], [1, 0, 1, 2.5], [1, 1, 0, 1], [1, 1, 1, 0]]


def train(page, http, name):
    page.get_by_role("button", name="Train").click()
    press(page, "Read the model")
    sees(page, "What each descriptor family contributes")
    report = answer(http.get(f"/models/{name}"))["report"]
    assert report["images"] == 48
    assert confusion(page) == report["held_out"]["confusion_matrix"]
    expect(figure(page, "Accuracy")).to_have_text(re.compile(f"^{int(100 * report['held_out']['accuracy'])}"))
    expect(page.locator(".chart circle")).to_have_count(len(report["held_out"]["calibration"]))
    expect(page.locator(".captioned figure")).to_have_count(len(report["costliest_mistakes"]))


def try_other_costs(page, http, name):
    before = confusion(page)
    page.get_by_label("Missing “stained”").fill("1e12")
    sees(page, re.compile(r"At least \d+ held-out decisions? moved"))
    press(page, "Save these costs")
    sees(page, f"Saved as {name}-tuned@1.")
    rescored = answer(http.post(f"/models/{name}/rescore", json={"costs": f"{name}-tuned"}))
    assert confusion(page) == rescored["held_out"]["confusion_matrix"] != before


def decide(page, http, name, tmp_path):
    press(page, "Decide on an image")
    sees(page, "Drop an image")
    tiff = cv2.imencode(".tif", pixels("cracked", 100))[1].tobytes()
    write(tmp_path, {"a.tif": tiff})
    drop(page, tmp_path / "a.tif")
    for costs, query in ("", {}), (f"{name}-tuned@1", {"costs": f"{name}-tuned"}):
        page.get_by_label("Costs", exact=True).select_option(costs)
        sees(page, f"under the costs {costs or f'{name}@1'}.")
        (prediction,) = answer(http.post(f"/models/{name}/predict", params=query, content=tiff))[
            "predictions"
        ]
        expect(page.locator(".verdict strong")).to_have_text(prediction["label"])
        *terms, total = (
            float(text.split("= ")[-1].replace(",", "").replace("<0.001", "0"))
            for text in page.locator(".totalled td:nth-child(3)").all_inner_texts()
        )
        np.testing.assert_allclose([sum(terms), total], prediction["expected_cost"], rtol=0.01, atol=0.004)
    shows_picture(page, ".decision")
    a_mask_is_for_one_image(page, tmp_path)


def a_mask_is_for_one_image(page, tmp_path):
    mask = np.zeros_like(pixels("worn", 0))
    mask[8:] = 255
    write(tmp_path, {"mask.png": cv2.imencode(".png", mask)[1].tobytes(), "b.png": swatch_png("worn", 101)})
    with page.expect_response(re.compile("/predict")) as masked:
        page.get_by_label("Mask").set_input_files(tmp_path / "mask.png")
    assert masked.value.json()["predictions"][0]["mask_sha256"]
    with page.expect_response(re.compile("/predict")) as following:
        drop(page, tmp_path / "b.png")
    assert following.value.json()["predictions"][0]["mask_sha256"] is None
    shows_picture(page, ".decision")


def make_a_map(page, name, tmp_path):
    mosaic = np.block([[pixels(label, seed) for label in CLASSES] for seed in range(200, 203)])
    cv2.imwrite(str(tmp_path / "wide.tif"), mosaic)
    drop(page, tmp_path / "wide.tif")
    press(page, "Map its tiles instead")
    sees(page, "Drop a large image")
    expect(page.get_by_label("Model")).to_have_value(f"{name}@1")
    drop(page, tmp_path / "wide.tif")
    expect(figure(page, "Tiles")).to_have_text("12")
    shows_picture(page, ".map")
    with page.expect_download() as download:
        press(page, "map.json")
    tiles = json.loads(download.value.path().read_text())["tiles"]
    page.locator(".map").press("ArrowDown")
    sees(page, f"The tile at x 0, y 64 is decided as “{tiles[4]['label']}”")


def promote_another_version(page, http, name):
    page.goto(f"/#/models/{name}")
    press(page, "Train again")
    page.get_by_text("Method and descriptors").click()
    page.get_by_label("Method", exact=True).select_option("knn")
    page.get_by_text("Options of knn").click()
    page.get_by_label("K", exact=True).fill("3")
    page.get_by_role("button", name="Train").click()
    sees(page, f"{name}@2 is trained. It is not live")
    press(page, "Read the model")
    press(page, "Compare versions")
    sees(page, "On the same 16 unseen images")
    press(page, "Make version 2 live")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@2live")
    live = answer(http.get(f"/models/{name}"))
    assert (live["version"], live["method"]["name"], live["method"]["k"]) == (2, "knn", 3)


def compare_methods(page, http, name):
    visit(page, "Compare")
    page.get_by_label("Dataset", exact=True).select_option(name)
    page.get_by_label("Protocol").select_option("splits")
    for choice in "auto", "knn", "svm", "lbp":
        page.get_by_role("checkbox", name=re.compile(f"^{choice} ")).click()
    page.get_by_role("button", name="Compare").click()
    sees(page, "Which differences are real?")
    results = answer(http.get(f"/jobs/{page.url.rpartition('/')[2]}"))["result"]["results"]
    shown = page.get_by_role("table").first.locator("td.number > :not(.badge)").all_inner_texts()
    np.testing.assert_allclose([float(text) for text in shown], [each["cost"] for each in results], rtol=0.01)


def test_costs_from_a_file_keep_what_the_grid_does_not_edit(page, sign_in, http, fabric, name, tmp_path):
    kept = {"review": 0.25, "priors": {"cracked": 0.02}, "min_recall": {"cracked": 0.9}}
    write(tmp_path, {f"{name}.json": json.dumps({"class_costs": {"cracked": 7}, **kept}).encode()})
    sign_in()
    visit(page, "Costs")
    drop(page, tmp_path / f"{name}.json")
    sees(page, f"Costs: {name}@1")
    page.goto(f"/#/costs/{name}?dataset={fabric}")
    page.reload()
    expect(page.get_by_label("For the classes of")).to_have_value(fabric)
    page.get_by_label("Deciding “worn” when the truth is “cracked”").fill("3")
    press(page, "Save and go on")
    expect(page.get_by_label("Costs", exact=True)).to_have_value(f"{name}@2")
    costs = answer(http.get(f"/cost-matrices/{name}"))["costs"]
    row = dict(zip(costs["classes"], costs["matrix"][costs["classes"].index("cracked")], strict=True))
    assert row == {"cracked": 0, "sound": 7, "stained": 7, "worn": 3}
    assert kept.items() <= costs.items()


def test_a_long_search_is_drawn_as_it_goes_and_can_be_cancelled(page, sign_in, http, fabric, name):
    method = {"name": "cs-ensemble", "generations": 10_000, "patience": 10_000, "population": 1000}
    job = answer(http.post(f"/models/{name}/train", json={"dataset": fabric, "method": method}))
    try:
        page.goto(f"/#/jobs/{job['id']}")
        sign_in()
        sees(page, "Searching for the best weights: generation")
        expect(page.locator(".chart .curve")).to_be_attached()
        press(page, "Cancel")
        sees(page, "The job was cancelled")
    finally:
        http.post(f"/jobs/{job['id']}/cancel")
    assert http.get(f"/models/{name}").status_code == 404


def test_a_key_sees_what_its_role_allows_until_it_is_revoked(page, sign_in, complaints, http, fabric, name):
    page.get_by_label("API key").fill("not-the-key")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("key")
    sign_in(key := answer(http.post("/keys", json={"name": name, "role": "predict"}))["key"])
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Models", "Decide", "Map", "Jobs"]
    )
    page.goto(f"/#/models/{fabric}")
    page.reload()
    sees(page, "Decisions on held-out images")
    assert key not in page.url + page.content() + json.dumps(page.context.storage_state())
    http.delete(f"/keys/{name}")
    press(page, "Jobs")
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    assert ["401" in complaints.pop() for _ in range(2)] == [True, True]


def test_a_folder_sent_in_batches_is_laid_out_as_a_whole(page, sign_in, http, name, tmp_path):
    """A batch that held only `tumor/ann` and `tumor/bob` would make classes of the patients."""
    rng = np.random.default_rng(0)
    files = {
        f"{folder}/{number}.png": cv2.imencode(".png", rng.integers(0, 256, (8, 8), np.uint8))[1].tobytes()
        for folder in ("stroma/cy", "stroma/di", "tumor/ann", "tumor/bob")
        for number in range(260)
    }
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    sign_in()
    drop(page, write(tmp_path / name, files | {"tumor/ann/Thumbs.db": b""}))
    expect(page.locator(".notice.good")).to_have_text("Added 1,040 images.")
    sees(page, "1 file was skipped")
    assert len(sent) == 2
    assert answer(http.get(f"/datasets/{name}"))["classes"] == {"stroma": 520, "tumor": 520}


def test_files_that_bear_on_each_other_are_never_in_different_batches(page):
    def batches(paths):
        script = """async paths => (await import("./console/lib/batches.js"))
            .inBatches(paths.map(path => ({path, file: {size: 1}}))).map(files => files.map(f => f.path))"""
        return page.evaluate(script, sorted(paths))

    plain = [f"top/{label}/{label}{n}.jpg" for label in "ab" for n in range(600)]
    for other in "a/a7_GT.png", "a/a7 drawn.png", "labels/x.png", "sheet.xlsx", "boxes.json", "a/a7.xml":
        assert len(batches([*plain, f"top/{other}"])) == 1, other
    divided = batches(plain + [path.replace("jpg", "png") for path in plain])
    assert len(divided) == 3
    assert all(path[:-3] + "jpg" in paths for paths in map(set, divided) for path in paths)


def test_a_dry_run_with_options_then_the_upload_then_a_job_deleted(page, sign_in, http, name, tmp_path):
    files = {f"{n}.png": swatch_png("worn", n) for n in range(3)}
    table = b"ref,a,b,c\n0.png,x,oak,p\n1.png,x,ash,q\n2.png,x,ash,q\n"
    sign_in()
    page.get_by_text("Labels and groups").click()
    for field, column in ("File column", "ref"), ("Label column", "b"), ("Group column", "c"):
        page.get_by_label(field).fill(column)
    page.get_by_label("Dry run").check()
    drop(page, write(tmp_path / name, files | {"sheet.csv": table}))
    sees(page, "Nothing was stored. The upload would add 3 images.")
    expect(page.get_by_role("row", name="ash 2")).to_be_visible()
    assert http.get(f"/datasets/{name}").status_code == 404
    press(page, "Upload these files")
    sees(page, "Added 3 images.")
    stored = answer(http.get(f"/datasets/{name}"))
    assert (stored["classes"], stored["groups"]) == ({"ash": 2, "oak": 1}, 2)

    job = answer(http.post(f"/datasets/{name}/features?wait=600", json={"descriptors": ["lbp"]}))
    page.goto(f"/#/jobs/{job['id']}")
    press(page, "Delete job")
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    assert http.get(f"/jobs/{job['id']}").status_code == 404
