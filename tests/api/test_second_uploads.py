"""Uploads and corrections against what a dataset already holds."""

import hashlib
import io
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import pytest

from benchmarks.server import answer, run_job
from tests.api.test_datasets import images, png, upload, zipped
from tests.imaging.generated_uploads import outline, photo


def send(http, name, files, **options):
    return answer(upload(http, name, {"t.zip": zipped(files)}, **options))


def table(http, name, text):
    return answer(upload(http, name, {"labels.csv": text.encode()}))


def patch(http, name, file, **change):
    return answer(http.patch(f"/datasets/{name}/images/{images(http, name)[file]['id']}", json=change))


def files_of(named):
    return [each["file"] for each in named]


@pytest.mark.parametrize(("stored", "given"), [("worn", "Worn"), ("1", "1.0"), ("P 1", "p  1")])
def test_every_path_takes_the_stored_spelling(http, name, stored, given):
    send(http, name, {"0.png": png(0)}, label=stored, group=stored)
    send(http, name, {"1.png": png(1), "2.png": png(2)}, label="other", group="other")
    send(http, name, {"3.png": png(3)}, label=given, group=given)
    send(http, name, {f"{given}/4.png": png(4), "other/5.png": png(5)}, group_pattern="(.+)/", label_level=1)
    assert send(http, name, {"0.png": png(0)}, label=given, group=given)["conflicts"] == 0
    table(http, name, f"file,label,group\n1.png,{given},{given}\n")
    patch(http, name, "2.png", label=given, group=given)
    summary = answer(http.get(f"/datasets/{name}"))
    assert (summary["classes"], summary["groups"]) == ({stored: 5, "other": 1}, 2)
    assert len(images(http, name, label=given)) == len(images(http, name, group=given)) == 5
    assert images(http, name, label="absent") == {}


def test_a_workbook_sent_alone_is_a_table(http, name):
    send(http, name, {"1.png": png(1)}, label="a")
    book = openpyxl.Workbook()
    for row in ["file", "label"], ["1.png", "b"]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    assert answer(upload(http, name, {"fixes.xlsx": file.getvalue()}))["classes"] == {"b": 1}


def test_a_word_for_no_value_founds_no_class_and_no_group(http, name):
    send(http, name, {"1.png": png(1), "2.png": png(2)}, label="a", group="p")
    image = patch(http, name, "1.png", label="NA", group="n/a")
    assert (image["label"], image["group"]) == (None, None)
    assert table(http, name, "file,label,group\n1.png,b,q\n2.png,NA,NA\n")["classes"] == {"a": 1, "b": 1}


def test_only_a_table_sent_alone_changes_stored_images_and_they_are_named(http, name):
    send(http, name, {"tumor/4.png": png(4), "stroma/5.png": png(5)})
    rows = "file,label,group\n6.png,stroma,p6\n4.jpg,stroma,p9\n"
    reply = send(http, name, {"6.png": png(6), "labels.csv": rows})
    assert (reply["changed"], files_of(reply["skipped"])) == ([], ["4.jpg"])
    image = images(http, name)["tumor/4.png"]
    assert (image["label"], image["group"]) == ("tumor", None)
    assert table(http, name, rows)["changed"] == [{"id": image["id"], "file": "tumor/4.png"}]


def test_corrections_outlast_the_same_folder_and_returned_images_are_named(http, name):
    paths = "train/a/p1_1.png", "train/a/p1_2.png", "train/b/p2_3.png", "test/b/p3_4.png", "test/a/p4_5.png"
    folder = {path: png(seed) for seed, path in enumerate(paths)} | {"test/b/p4_twin.png": png(4)}
    send(http, name, folder, group_pattern=r"(p\d)")
    patch(http, name, paths[0], label="b")
    patch(http, name, paths[0], label="c", group=None)
    patch(http, name, paths[4], label="a")
    table(http, name, f"file,label,group,split\n{paths[1]},b,p9,test\n{paths[3]},,,train\n")
    corrected = images(http, name)
    http.delete(f"/datasets/{name}/images/{corrected[paths[2]]['id']}")
    reply = send(http, name, folder, group_pattern=r"(p\d)")
    assert images(http, name) == corrected
    assert (reply["conflicts"], reply["updated"], files_of(reply["returned"])) == (0, 0, [paths[2]])
    assert files_of(reply["corrections_kept"]) == [paths[0], paths[1], paths[3], "test/b/p4_twin.png"]
    assert send(http, name, folder)["returned"] == []


def test_a_correction_yields_to_a_new_label_and_to_relabelling(http, name):
    send(http, name, {"1.png": png(1)}, label="a")
    patch(http, name, "1.png", label="b")
    assert send(http, name, {"1.png": png(1)}, label="c")["conflicting"][0]["labels"] == ["b", "c"]
    assert send(http, name, {"1.png": png(1)}, label="a", on_conflict="relabel")["classes"] == {"a": 1}
    assert send(http, name, {"1.png": png(1)}, label="b")["classes"] == {"a": 1}


def test_the_training_side_sent_again_does_not_take_back_a_test_image(http, name):
    for side in "train", "test", "train":
        send(http, name, {f"{side}/a/1.png": png(1), "labels.csv": f"file,split\n1.png,{side}\n"})
    assert images(http, name)["train/a/1.png"]["splits"] == {"default": "test"}


def suite(seed=0, cost=7, test=1):
    return {f"images/{n}.png": png(seed + n) for n in range(2)} | {
        "000/classes.txt": f"2\nbark 0 1\nsand 1 {cost}\n",
        "000/train.txt": f"1\n{1 - test}.png {1 - test}\n",
        "000/test.txt": f"1\n{test}.png {test}\n",
    }


@pytest.mark.parametrize("difference", [{"seed": 5}, {"cost": 2}, {"test": 0}])
def test_a_second_outex_suite_is_refused_and_the_same_one_is_not(http, name, difference):
    send(http, name, suite())
    before = answer(http.get(f"/datasets/{name}")), images(http, name)
    reply = upload(http, name, {"t.zip": zipped(suite(**difference))})
    assert (reply.status_code, "dataset of its own" in reply.text) == (422, True)
    assert send(http, name, suite())["duplicates"] == 2
    assert (answer(http.get(f"/datasets/{name}")), images(http, name)) == before


def test_a_dry_run_gives_the_same_reply_and_stores_nothing(server, http, name):
    seed = int(name[5:], 16)
    first = {"a/1.png": png(seed), "b/2.png": png(seed + 1), "b/twin.png": png(seed), "b/cut.png": b"cut"}
    second = {"t.zip": zipped({"A/2.png": png(seed + 1), "c/3.png": png(seed + 2)})}
    uploads = {"t.zip": zipped(first)}, second, {"labels.csv": b"file,label\n1.png,C\n"}
    for files in uploads:
        before = http.get(f"/datasets/{name}/images").json().get("items"), set(server.data.glob("blobs/*"))
        tried = answer(upload(http, name, files, dry_run="true"))
        assert http.get(f"/datasets/{name}/images").json().get("items") == before[0]
        assert set(server.data.glob("blobs/*")) <= before[1]
        assert tried == answer(upload(http, name, files))
    assert tried["classes"] == {"c": 2}


def test_a_part_named_in_shift_jis_is_refused(http, name):
    request = http.build_request("POST", f"/datasets/{name}/images", files={"file": ("####/1.png", png(1))})
    body = request.read().replace(b"####", "良品".encode("cp932"))
    reply = http.post(request.url, content=body, headers={"content-type": request.headers["content-type"]})
    assert (reply.status_code, "UTF-8" in reply.text) == (422, True)
    assert answer(upload(http, name, {"良品/1.png": png(1), "Öl/2.png": png(2)}))["classes"].keys() == {
        "良品",
        "Öl",
    }


def dicom(seed, patient, pixels=None):
    scan = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/MR_small.dcm")
    scan.PatientID, scan.PatientName = patient, "Roe^Jane"
    pixels = np.random.default_rng(seed).integers(0, 999, (64, 64)) if pixels is None else pixels
    scan.PixelData = pixels.astype("<i2").tobytes()
    scan.save_as(file := io.BytesIO())
    return file.getvalue()


def test_a_dicom_patient_is_one_group_until_the_user_gives_another(http, name):
    send(http, name, {"1.dcm": dicom(1, "MRN1"), "2.dcm": dicom(2, "MRN2"), "3.dcm": dicom(3, "")}, label="a")
    send(http, name, {"4.dcm": dicom(4, "MRN1")}, label="b")
    send(http, name, {"5.dcm": dicom(5, "MRN1")}, label="b", group="given")
    one, two, three, four, five = (image["group"] for image in images(http, name).values())
    assert (one, three, five) == (four, None, "given")
    assert one != two
    assert "MRN" not in one
    send(http, name, {"copy.dcm": dicom(2, "MRN2")}, group="given")
    send(http, name, {"5.dcm": dicom(5, "MRN1")})
    assert list(images(http, name, group="given")) == ["2.dcm", "5.dcm"]


def test_dicom_is_stored_without_its_patient_and_keeps_the_hash_of_what_was_sent(server, http, name):
    files = {"1.dcm": dicom(11, "MRN77"), "m.dcm": dicom(0, "MRN77", np.tri(64))}
    send(http, name, files | {"labels.csv": "file,label,mask\n1.dcm,a,m.dcm\n"})
    image = images(http, name)["1.dcm"]
    assert [image["sha256"], image["mask_sha256"]] == [hashlib.sha256(f).hexdigest() for f in files.values()]
    assert http.get(f"/datasets/{name}/images/{image['id']}/preview").status_code == 200
    for path in *server.data.glob("blobs/*"), *server.data.glob("texcost.db*"):
        with suppress(FileNotFoundError):
            assert not re.search(rb"Roe\^Jane|MRN77", path.read_bytes())


def test_one_id_in_every_file_still_leaves_images_to_hold_out(http, name):
    send(http, name, {f"{'ab'[n % 2]}/{n}.dcm": dicom(n, "12345") for n in range(12)})
    request = {"dataset": name, "method": "cs-tree", "descriptors": ["lbp"]}
    assert run_job(http, f"/models/{name}/train", request)["accuracy"] is not None


def test_outlines_sent_after_their_images_are_set_aside(http, name):
    send(
        http, name, {"crack/a.jpg": photo(1, format="JPEG"), "good/b.png": photo(2), "good/c.png": outline(3)}
    )
    drawn = {"crack/a.png": outline(), "good/b_2.png": outline(0)}
    reply = send(http, name, drawn | {"good/c_2.png": outline(4), "good/b_3.png": photo(3)})
    assert files_of(reply["skipped"]) == list(drawn)
    assert reply["classes"] == {"crack": 1, "good": 4}
