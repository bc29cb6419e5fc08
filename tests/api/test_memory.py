"""What a request may make the server hold."""

import io
import socket
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile

from benchmarks.server import Server, answer, eventually
from tests.imaging.image_files import noise, pillow
from texcost.cli.swatches import swatch_png

MIB = 1 << 20
SMALL = swatch_png("worn", 0)
FILE_PART = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n%b\r\n'
END = b"--cut--\r\n"
FORM = {"Content-Type": "multipart/form-data; boundary=cut"}


def sparse_tiff(shape, depth):
    """Zeros, in a small file: every tile is the same few bytes."""
    tile = zlib.compress(bytes(512 * 512 * shape[2] * np.dtype(depth).itemsize))
    tiles = iter([tile] * (-(-shape[0] // 512) * -(-shape[1] // 512)))
    options = {"tile": (512, 512), "compression": "zlib", "photometric": "minisblack", "planarconfig": 1}
    tifffile.imwrite(file := io.BytesIO(), tiles, shape=shape, dtype=depth, **options)
    return file.getvalue()


def gray_png(side, seed=0):
    return pillow(np.tile(noise(10, 10, seed=seed), (side // 10, side // 10)), "PNG")


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {"max_image_bytes": 8 * MIB, "max_bytes_in_flight": 8 * MIB, "upload_silence_seconds": 1.5}
    with Server(tmp_path_factory.mktemp("tight"), "--no-jobs", **limits) as server:
        yield server


@contextmanager
def unfinished(server, path, length, method="POST", kind=FORM["Content-Type"], extra=""):
    """A connection on which the headers have been sent."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        headers = f"Host: test\r\nAuthorization: Bearer {server.key}\r\nContent-Type: {kind}\r\n{extra}"
        connection.sendall(
            f"{method} /api/v1{path} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def spooled(server):
    """The sizes of the temporary files that the server has open."""
    descriptors = Path(f"/proc/{server.process.pid}/fd").iterdir()
    sizes = []
    for descriptor in descriptors:
        try:
            if str(descriptor.readlink()).startswith(f"{server.data}/spool/#"):
                sizes.append(descriptor.stat().st_size)
        except FileNotFoundError:
            continue
    return sizes


@pytest.mark.parametrize(
    "path", ["/features", "/previews", "/models/fabric/predict", "/datasets/huge/images"]
)
def test_gigabytes_of_pixels_are_refused_from_the_header(http, fabric, path):
    # Were its pixels decoded, the last tile would be found damaged.
    file = sparse_tiff((10_000, 10_000, 16), "f4")[:-9] + bytes(9)
    reply = http.post(path, files={"file": ("huge.tif", file)})
    assert reply.status_code in (413, 422) and "TEXCOST_MAX_IMAGE_BYTES" in reply.json()["detail"]


@pytest.mark.parametrize("path", ["/features", "/datasets/parts/images"])
def test_many_parts_share_one_spool_file_and_little_memory(server, path):
    process, part = psutil.Process(server.process.pid), FILE_PART % bytes(1_000_000)
    before = process.memory_info().rss
    with unfinished(server, path, 101 * len(part)) as connection:
        for _ in range(100):
            connection.sendall(part)
        eventually(lambda: sum(spooled(server)) > 95_000_000, 20)
        assert len(spooled(server)) == 1 and process.memory_info().rss - before < 30 * MIB
    eventually(lambda: not spooled(server), 20)


def test_spooled_parts_keep_their_own_bytes(http, fabric):
    files = [swatch_png("worn", seed) for seed in range(3)]

    def ask(parts):
        return answer(http.post("/features", files=[("file", each) for each in parts]))

    padded = [file + bytes(700_000) for file in files]
    assert ask(padded) == ask(files) != ask(files[::-1])


def test_each_of_over_a_thousand_files_may_have_an_empty_mask(http, fabric):
    parts = [("file", ("a.png", SMALL))] + [("file", ("b.txt", b"?"))] * 1000 + [("mask", (None, ""))] * 1001
    predictions = answer(http.post(f"/models/{fabric}/predict", files=parts))["predictions"]
    assert len(predictions) == 1001 and "label" in predictions[0]


def test_a_form_that_is_cut_off_is_refused(http):
    reply = http.post("/features", content=FILE_PART % SMALL + FILE_PART % SMALL, headers=FORM)
    assert reply.status_code == 400 and "last boundary" in reply.json()["detail"]


def test_text_fields_are_limited_together(http):
    fields = [("descriptor", (None, "x" * 1_000_000))] * 9
    assert http.post("/features", files=[("file", SMALL), *fields]).status_code == 413


def test_a_vector_of_millions_is_refused_before_its_names_are_made(http):
    lbp = '{"name": "lbp", "mapping": "none", "neighbours": 16, "radii": [%d]}'
    reply = http.post("/features", content=SMALL, params={"descriptor": [lbp % n for n in range(1, 31)]})
    assert reply.status_code == 413 and "shorter descriptors" in reply.json()["detail"]


def test_large_json_bodies_take_turns(server, http):
    grid, expect = {"costs": {"default": 1}, "classes": ["a", "b"]}, "Expect: 100-continue\r\n"

    def ask(text):
        return http.post("/previews/costs", content=text, headers={"Content-Type": "application/json"})

    with unfinished(server, "/previews/costs", 16 * MIB, kind="application/json", extra=expect) as first:
        assert first.recv(12) == b"HTTP/1.1 100"
        assert ask(" " * 70_000).status_code == 503
        answer(http.post("/previews/costs", json=grid))
    eventually(lambda: ask(" " * 70_000).status_code == 422, 20)


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ({"mistakes": [{"true": "a", "predicted": "b"}] * 2}, "mistakes.0.cost"),
        ({"classes": ["a", "b"], "matrix": [["", ""], ["", ""]]}, "matrix.0.0"),
        (dict.fromkeys(range(10_001)), "10,000 members"),
    ],
)
def test_validation_stops_at_the_first_of_many_faults(http, costs, words):
    """An error takes hundreds of times the bytes of its cause."""
    detail = http.post("/previews/costs", json={"costs": costs, "classes": ["a", "b"]}).json()["detail"]
    assert words in detail and detail.count("costs.") <= 1


def test_a_silent_body_is_timed_out_and_removed_but_a_slow_one_is_not(tight):
    body = FILE_PART % SMALL + END
    with (
        unfinished(tight, "/datasets/d/images", 9 * MIB) as upload,
        unfinished(tight, "/features", 9 * MIB, kind="image/png") as bare,
        unfinished(tight, "/cost-matrices/c", 99, "PUT", "application/json") as costs,
        unfinished(tight, "/models/m/train", 99, kind="application/json") as training,
        unfinished(tight, "/features", len(body)) as slow,
    ):
        upload.sendall(FILE_PART % bytes(3 * MIB))
        bare.sendall(bytes(3 * MIB))
        eventually(lambda: len(spooled(tight)) == 2, 20)
        for byte in range(8):
            slow.sendall(body[byte : byte + 1])
            time.sleep(0.25)
        slow.sendall(body[8:])
        assert slow.recv(12) == b"HTTP/1.1 200"
        for connection in upload, bare, costs, training:
            reply = connection.makefile("rb").read()
            assert reply.startswith(b"HTTP/1.1 408") and b"TEXCOST_UPLOAD_SILENCE_SECONDS" in reply
        assert not spooled(tight)


@pytest.mark.parametrize(
    "files",
    [
        {"file": gray_png(1200)},
        {"file": gray_png(600), "mask": pillow(np.tri(600, dtype=bool), "PNG")},
        {"file": SMALL + bytes(3 * MIB)},
        {"file": SMALL, "mask": gray_png(2000)},
    ],
    ids=["pixels", "masked", "file", "mask"],
)
def test_the_limit_counts_all_that_an_image_holds(tight, files):
    reply = tight.http.post("/features", files=files)
    assert reply.status_code in (413, 422) and "TEXCOST_MAX_IMAGE_BYTES" in reply.json()["detail"]


def test_large_images_wait_for_the_budget_on_every_route_and_small_ones_pass(tight):
    from tests.service.test_budget import holding
    from texcost.service.memory import MemoryBudget

    http, image, mask = tight.http, gray_png(500), pillow(np.tri(500, dtype=bool), "PNG")
    answer(http.post("/datasets/d/images", files={"file": ("a/stored.png", gray_png(500, seed=1))}))
    stored = answer(http.get("/datasets/d/images"))["items"][0]["id"]
    with ThreadPoolExecutor(16) as threads:
        with holding(MemoryBudget(tight.data / "memory", 8 * MIB), 8 * MIB):
            replies = [
                threads.submit(http.post, "/features", files={"file": image, "mask": mask}),
                threads.submit(http.post, "/previews", content=image),
                threads.submit(http.post, "/datasets/d/images", files={"file": ("a/new.png", image)}),
                threads.submit(http.get, f"/datasets/d/images/{stored}/preview"),
            ]
            eventually(lambda: len(list((tight.data / "memory").iterdir())) == 5, 20)
            answer(http.post("/features", content=SMALL))
            assert not any(reply.done() for reply in replies)
        parts = [("file", image), ("file", image), ("mask", mask), ("mask", mask)]
        replies += [threads.submit(http.post, "/features", files=parts) for _ in range(12)]
        assert [reply.result().status_code for reply in replies] == [200] * 16
    assert not list((tight.data / "memory").iterdir())
