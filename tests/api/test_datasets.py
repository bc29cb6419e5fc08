import hashlib
import io
import tarfile
import zipfile

import cv2
import numpy as np
import pytest

from benchmarks.server import answer


def png(seed, extension=".png"):
    pixels = np.random.default_rng([seed, 7]).integers(0, 256, (24, 24), np.uint8)
    return cv2.imencode(extension, pixels)[1].tobytes()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def upload(http, name, files, **options):
    return http.post(
        f"/datasets/{name}/images", files=[("file", item) for item in files.items()], data=options
    )


def images(http, name, **query):
    return {
        image["file"]: image for image in answer(http.get(f"/datasets/{name}/images", params=query))["items"]
    }


def test_a_bad_file_is_skipped_and_sending_again_doubles_nothing(http, name):
    archive = {
        "t.zip": zipped({"a/1.png": png(1), "a/2.png": png(2), "b/3.png": png(3), "b/cut.png": png(4)[:90]})
    }
    first, second = (answer(upload(http, name, archive)) for _ in range(2))
    assert (first["added"], first["duplicates"], second["added"], second["duplicates"]) == (3, 0, 0, 3)
    assert first["classes"] == second["classes"] == {"a": 2, "b": 1}
    assert [skipped["file"] for skipped in first["skipped"]] == ["b/cut.png"]


def test_a_tar_gives_what_a_zip_gives(http, name):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in {"a/1.png": png(1), "b/2.png": png(2)}.items():
            info = tarfile.TarInfo(path)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    assert answer(upload(http, name, {"t.tgz": buffer.getvalue()}))["classes"] == {"a": 1, "b": 1}


def test_an_upload_with_nothing_readable_is_refused_and_creates_nothing(http, name):
    reply = upload(http, name, {"scan.png": b"%PDF-1.7 not an image"}, label="a")
    assert reply.status_code == 422
    assert "scan.png" in reply.json()["detail"]
    assert http.get(f"/datasets/{name}").status_code == 404


def test_the_same_pixels_in_another_format_are_a_duplicate(http, name):
    reply = answer(upload(http, name, {"1.png": png(1), "1.bmp": png(1, ".bmp")}, label="a"))
    assert (reply["added"], reply["duplicates"]) == (1, 1)


def test_two_labels_for_the_same_pixels_wait_to_be_settled(http, name):
    answer(upload(http, name, {"1.png": png(1)}, label="a"))
    reply = answer(upload(http, name, {"copy.png": png(1)}, label="b"))
    assert (reply["conflicts"], reply["classes"], reply["conflicting"][0]["labels"]) == (1, {}, ["a", "b"])
    (image,) = images(http, name, conflicted=True).values()
    answer(http.patch(f"/datasets/{name}/images/{image['id']}", json={"label": "b"}))
    assert answer(http.get(f"/datasets/{name}"))["classes"] == {"b": 1}


def test_relabelling_replaces_a_stored_label_but_settles_no_contradiction_within_one_upload(http, name):
    answer(upload(http, name, {"1.png": png(1)}, label="a"))
    reply = answer(upload(http, name, {"1.png": png(1)}, label="b", on_conflict="relabel"))
    assert (reply["updated"], reply["classes"]) == (1, {"b": 1})
    torn = {"t.zip": zipped({"a/2.png": png(2), "b/2.png": png(2)})}
    assert answer(upload(http, name, torn, on_conflict="relabel"))["conflicts"] == 1


@pytest.mark.parametrize("order", [1, -1])
def test_pixels_on_both_sides_of_a_split_are_never_trained_on(http, name, order):
    files = [*[("train/a/1.png", png(1)), ("test/a/9.png", png(1))][::order], ("train/b/2.png", png(2))]
    for _ in range(2):
        answer(upload(http, name, {"t.zip": zipped(dict(files))}))
        split = answer(http.get(f"/datasets/{name}"))["splits"]["default"]
        assert (split["train"], split["test"]) == (1, 1)


def test_a_label_table_alone_updates_stored_images_under_any_of_their_names(http, name):
    answer(upload(http, name, {"1.png": png(1), "2.png": png(2), "again.png": png(2)}))
    table = b"file,label,group,split\n1.png,a,p1,train\nagain.png,b,p2,test\nlost.png,a,p3,test\n"
    reply = answer(upload(http, name, {"labels.csv": table}))
    assert (reply["updated"], reply["classes"], reply["skipped"][0]["file"]) == (
        2,
        {"a": 1, "b": 1},
        "lost.png",
    )
    second = images(http, name)["2.png"]
    assert (second["label"], second["group"], second["splits"]) == ("b", "p2", {"default": "test"})


def test_a_name_that_two_images_came_under_is_not_guessed_at(http, name):
    for seed in 1, 2:
        answer(upload(http, name, {"tile.png": png(seed)}, label="a"))
    reply = upload(http, name, {"labels.csv": b"file,label\ntile.png,b\n"})
    assert reply.status_code == 422
    assert "2 different images" in reply.json()["detail"]


def test_more_than_a_thousand_parts_are_accepted_and_listed_in_pages(http, name):
    assert answer(upload(http, name, {f"{n}.png": png(n) for n in range(1100)}, label="a"))["added"] == 1100
    page = answer(http.get(f"/datasets/{name}/images", params={"limit": 30, "offset": 1090}))
    assert (page["total"], len(page["items"])) == (1100, 10)


def test_groups_come_from_a_pattern(http, name):
    files = {"P01_a.png": png(1), "P01_b.png": png(2), "P02_a.png": png(3)}
    answer(upload(http, name, files, label="a", group_pattern=r"(P\d+)"))
    assert list(images(http, name, group="P01")) == ["P01_a.png", "P01_b.png"]


@pytest.mark.parametrize(
    ("options", "cause"), [({"lable": "a"}, "lable"), ({"group_pattern": "("}, "group_pattern")]
)
def test_a_wrong_option_is_named(http, name, options, cause):
    reply = upload(http, name, {"1.png": png(1)}, **options)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_pixels_go_when_the_last_dataset_that_holds_them_does(server, http, name):
    content = png(int(name[5:], 16))
    for dataset in name, f"{name}-2":
        answer(upload(http, dataset, {"1.png": content}, label="a"))
    assert http.delete(f"/datasets/{name}").status_code == 204
    image = images(http, f"{name}-2")["1.png"]
    preview = http.get(f"/datasets/{name}-2/images/{image['id']}/preview").content
    assert (
        cv2.imdecode(np.frombuffer(preview, np.uint8), 0).tobytes()
        == cv2.imdecode(np.frombuffer(content, np.uint8), 0).tobytes()
    )
    (blob,) = server.data.glob(f"blobs/{hashlib.sha256(content).hexdigest()}*")
    assert http.delete(f"/datasets/{name}-2/images/{image['id']}").status_code == 204
    assert not blob.exists()


def test_a_table_sent_alone_keeps_the_stored_spelling_and_ignores_nothing_in_silence(http, name):
    answer(
        upload(http, name, {"t.zip": zipped({"oak/1.png": png(1), "oak/2.png": png(2), "ash/3.png": png(3)})})
    )
    table = {"labels.csv": b"file,label,mask\n1.png,Ash,1_mask.png\n"}
    assert "group_pattern" in upload(http, name, table, group_pattern=r"(\d)").json()["detail"]
    reply = answer(upload(http, name, table))
    assert (reply["classes"], reply["notes"]) == (
        {"ash": 2, "oak": 1},
        ["The label 'Ash' was taken as 'ash'."],
    )
    assert [(each["file"], "mask" in each["reason"]) for each in reply["skipped"]] == [("1.png", True)]


def test_a_pattern_that_curl_mangled_is_explained(http, name):
    mangled = "--------------------------9439d0ded81399c8--\r\n"
    assert "--form-string" in upload(http, name, {"1.png": png(1)}, group_pattern=mangled).json()["detail"]
