"""However a folder is divided, the dataset is the one that a single zip of it gives."""

import io
import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest

import texcost
from benchmarks.server import answer
from texcost.errors import InvalidInput

ONE_AT_A_TIME = {"batch_bytes": 1}


def png(seed):
    return cv2.imencode(".png", np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8))[1].tobytes()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path, content in members.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return buffer.getvalue()


def images(paths):
    return {path: png(seed) for seed, path in enumerate(paths.split())}


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def send_as_zip(http, name, files, **options):
    whole = zipped({f"top/{path}": files[path] for path in sorted(files, key=lambda path: path.split("/"))})
    return answer(http.post(f"/datasets/{name}/images", files={"file": ("a.zip", whole)}, data=options))


def contents(client, name):
    summary = client.dataset(name).model_dump(exclude={"name", "created_at"})
    return summary, sorted(client.images(name), key=lambda image: image.id)


MASK = cv2.imencode(".png", np.tri(8, dtype=np.uint8))[1].tobytes()
FOLDERS = {
    "class above patient": images("a/ann/1.png a/bob/2.png b/cy/3.png b/di/4.png"),
    "splits": images("train/a/1.png train/b/2.png test/a/3.png val/b/4.png"),
    "classes named like splits": images("train/1.png truck/2.png test/3.png"),
    "a class named like one split": images("train/1.png truck/2.png"),
    "masks for all": images("images/a/1.png images/b/2.png") | {"masks/a/1.png": MASK, "masks/b/2.png": MASK},
    "masks for some": images("a/1.png b/2.png") | {"a/1_mask.png": MASK},
    "two spellings": images("test/Tumor/1.png train/tumor/2.png train/tumor/3.png train/b/4.png"),
    "table": images("x/1.png x/2.png x/3.png")
    | {"labels.csv": b"file;label;patient;split0\n1.png;=a;p;train\n2;b;q;test\ngone.png;b;;\n"},
    "clutter and damage": images("a/2.png b/3.png")
    | {"a/1.png": b"cut", "README.md": b"#", "a/.DS_Store": b"0", "b/4.png": b""},
    "twins": {"a/1.png": png(0), "a/2.png": png(0), "b/3.png": png(1), "c/4.png": png(1), "c/5.png": png(2)},
    "archives inside": {"a.zip": zipped({"1.png": png(0)}), "b.zip": zipped({"b/2.png": png(1)})},
    "odd names": images('a"%22/\x1b[31m.png é/2.png b\\c.png ü/4.png'),
    "outex": images("images/0.png images/1.png")
    | {
        "000/classes.txt": b"2\nbark 0 1\nsand 1 7\n",
        "000/train.txt": b"1\n0.png 0\n",
        "000/test.txt": b"1\n1.png 1\n",
    },
}


@pytest.mark.parametrize("files", FOLDERS.values(), ids=FOLDERS)
def test_batches_give_what_one_zip_gives(client, http, name, tmp_path, files):
    expected = send_as_zip(http, f"{name}-zip", files)
    found = client.upload(name, write(tmp_path / "top", files), **ONE_AT_A_TIME)
    assert found.model_dump(mode="json", exclude={"failed"}) == expected | {"dataset": name}
    assert contents(client, name) == contents(client, f"{name}-zip")


@pytest.mark.parametrize("folder", ["twins", "outex", "clutter and damage", "masks for all"])
@pytest.mark.parametrize("batch_bytes", [1, 10**6])
def test_a_dry_run_gives_the_real_result_however_it_is_divided(client, name, tmp_path, folder, batch_bytes):
    top = write(tmp_path / "top", FOLDERS[folder])
    tried = client.upload(name, top, dry_run=True, batch_bytes=batch_bytes)
    assert name not in [each.name for each in client.datasets()]
    assert tried == client.upload(name, top, batch_bytes=batch_bytes)
    more = write(
        tmp_path / "more", {"A/1.png": png(0), "A/8.png": png(8), "z/9.png": png(8), "z/7.png": png(7)}
    )
    before, tried = contents(client, name), client.upload(name, more, dry_run=True, batch_bytes=batch_bytes)
    assert contents(client, name) == before
    assert tried == client.upload(name, more, batch_bytes=batch_bytes)


def test_a_second_visit_in_batches_respects_what_is_stored(client, name, tmp_path):
    folder = write(tmp_path / "top", images("ng/e/1.png ng/f/2.png ok/g/3.png ok/h/4.png"))
    client.upload(name, folder)
    first, second, *_ = client.images(name)
    client.change_image(name, first.id, label="OK")
    client.delete_image(name, second.id)
    again = client.upload(name, folder, **ONE_AT_A_TIME)
    assert (again.classes, again.conflicts) == ({"ng": 1, "ok": 3}, 0)
    assert [each.file for each in (*again.corrections_kept, *again.returned)] == [first.file, second.file]
    more = write(tmp_path / "data", {"ng/x/5.png": png(5), "ng/y/6.png": png(6)})
    assert client.upload(name, more, **ONE_AT_A_TIME).classes == {"ng": 3, "ok": 3}


def test_a_second_outex_suite_is_refused_before_its_first_batch(client, name, tmp_path):
    client.upload(name, write(tmp_path / "top", FOLDERS["outex"]))
    before = contents(client, name)
    with pytest.raises(InvalidInput, match="dataset of its own"):
        client.upload(name, write(tmp_path / "top", {"images/1.png": png(9)}), **ONE_AT_A_TIME)
    assert contents(client, name) == before


def test_relabelling_still_reports_an_upload_that_contradicts_itself(client, http, name, tmp_path):
    for dataset in name, f"{name}-zip":
        send_as_zip(http, dataset, {"old/1.png": png(0), "old/2.png": png(1)})
    files = {"a/1.png": png(0), "b/2.png": png(1), "c/3.png": png(1)}
    expected = send_as_zip(http, f"{name}-zip", files, on_conflict="relabel")
    found = client.upload(name, write(tmp_path / "top", files), on_conflict="relabel", **ONE_AT_A_TIME)
    assert (found.conflicts, found.classes) == (expected["conflicts"], expected["classes"]) == (1, {"a": 1})
    assert contents(client, name) == contents(client, f"{name}-zip")


def test_resuming_sends_only_what_the_dataset_lacks(server, name, tmp_path):
    folder, posts = write(tmp_path / "top", images("a/1.png a/2.png b/3.png b/4.png")), []

    def stop_halfway(done, total):
        if 2 * done == total:
            raise KeyboardInterrupt

    def upload(**options):
        posts.clear()
        result = client.upload(name, folder, **ONE_AT_A_TIME, **options)
        return posts.count("POST"), result.added, result.duplicates, result.updated

    hooks = {"request": [lambda request: posts.append(request.method)]}
    with texcost.Client(server.url, server.key, event_hooks=hooks) as client:
        with pytest.raises(KeyboardInterrupt):
            upload(progress=stop_halfway)
        assert upload() == (2, 2, 2, 0)
        assert upload() == (0, 0, 4, 0)
        assert upload(group="p1") == (4, 0, 4, 4)
        write(folder, {"a/1.png": png(9)})
        assert upload() == (1, 1, 3, 0)
        client.delete_dataset(name)
        assert upload() == (4, 4, 0, 0)


def test_only_files_that_were_meant_to_count_have_failed(client, name, tmp_path):
    folder = write(tmp_path / "top", FOLDERS["clutter and damage"])
    (folder / "a/link.png").symlink_to("nowhere")
    (folder / "a/circle").symlink_to(folder)
    result = client.upload(name, folder)
    assert sorted(each.file for each in result.failed) == ["top/a/1.png", "top/a/link.png", "top/b/4.png"]
    assert (result.added, len(result.skipped)) == (2, 5)


def test_loose_images_an_archive_and_a_table_alone(client, name, tmp_path):
    write(tmp_path, images("a/1 b/2.png c/d/3.png") | {"new.csv": b"file,label\n2.png,a\n"})
    assert client.upload(name, tmp_path / "a/1", tmp_path / "b/2.png").classes == {"a": 1, "b": 1}
    packed = shutil.make_archive(tmp_path / "more", "gztar", tmp_path / "c")
    assert client.upload(name, packed).classes == {"a": 1, "b": 1, "d": 1}
    assert client.upload(name, tmp_path / "new.csv").classes == {"a": 2, "d": 1}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a/1.png": b"cut", "b/2.png": b"cut"}, "Nothing was added. top/a/1.png"),
        ({"README.md": b"#"}, "Nothing was added. top/README.md"),
        (images("north/a/1.png north/b/2.png south/a/3.png"), "ambiguous"),
    ],
)
def test_a_refused_upload_creates_nothing(client, name, tmp_path, files, words):
    with pytest.raises(InvalidInput, match=words):
        client.upload(name, write(tmp_path / "top", files), **ONE_AT_A_TIME)
    assert name not in [each.name for each in client.datasets()]


@pytest.mark.parametrize(
    "change", [{"member": "1"}, {"label": "a\nb"}, {"splits": {"s": "other"}}, {"file": "\0"}, {"more": 1}]
)
def test_the_server_checks_a_batch(http, name, change):
    file = {"file": "a.png", "label": "a", "group": None, "splits": {}, "member": "0", "mask_member": None}
    manifest = json.dumps({"files": [file | change], "rows": [], "split_costs": {}})
    batch = zipped({"0": png(0), "texcost-batch.json": manifest})
    response = http.post(f"/datasets/{name}/images", files={"file": ("batch.zip", batch)})
    assert response.status_code == 422
    assert "texcost-batch.json" in response.json()["detail"]
