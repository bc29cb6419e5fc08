import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.server import eventually
from tests.imaging.image_files import noise
from texcost.descriptors.extraction import extract
from texcost.errors import Busy, LimitExceeded
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.memory import CLAIM, description_bytes, hold, hold_file
from texcost.model.answering import FeatureOptions, Submitted
from texcost.model.pool import auto_descriptors
from texcost.service import prediction
from texcost.service.memory import MemoryBudget
from texcost.service.settings import Settings

TOTAL = 1000
take = partial(hold, limits=ImagingLimits(), what="It")


@pytest.fixture
def budget(tmp_path):
    return MemoryBudget(tmp_path, TOTAL)


@contextmanager
def holding(budget, size):
    held, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=budget.run, args=[lambda: (take(size), held.set(), done.wait())])
    thread.start()
    held.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_work_that_grows_never_deadlocks_or_passes_the_total(budget):
    held, totals = {}, []

    def work(number):
        try:
            for size in np.random.default_rng(number).integers(10, 500, 2).cumsum().tolist():
                take(size)
                held[number] = size
                totals.append(sum(held.copy().values()))
                threading.Event().wait(0.002)
            return number
        finally:
            held.pop(number, None)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: budget.run(partial(work, n)), range(40))) == list(range(40))
    assert TOTAL / 2 < max(totals) <= TOTAL and not list(budget.folder.iterdir())


def test_a_spent_budget_is_busy_but_for_small_work(tmp_path):
    budget = MemoryBudget(tmp_path, TOTAL, patience_seconds=0.05)
    with holding(budget, 900):
        budget.run(partial(take, 100))
        with pytest.raises(Busy, match="TEXCOST_MAX_BYTES_IN_FLIGHT"):
            budget.run(partial(take, 101))
        with holding(budget, 100):
            budget.run(partial(take, 7))
    budget.run(partial(take, TOTAL))


def test_small_work_passes_large_work_that_is_stuck(budget, monkeypatch):
    monkeypatch.setattr("texcost.service.memory._TURN_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as thread:
        with holding(budget, 500):
            large = thread.submit(budget.run, partial(take, 900))
            eventually(lambda: len(list(budget.folder.iterdir())) == 2, 20)
            budget.run(partial(take, 100))
            assert not large.done()
        large.result()


def test_another_process_holds_its_share_until_it_is_killed(tmp_path):
    budget = MemoryBudget(tmp_path, TOTAL, patience_seconds=0.05)
    script = (
        "import pathlib, sys; from texcost.service.memory import CLAIM, MemoryBudget;"
        "work = lambda: (CLAIM.get().reserve(900), print(flush=True), input());"
        "MemoryBudget(pathlib.Path(sys.argv[1]), 1000).run(work)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(Busy):
            budget.run(partial(take, 200))
        other.kill()
    budget.run(partial(take, 200))
    assert not list(tmp_path.iterdir()) and CLAIM.get() is None


def test_a_stored_image_is_not_refused_by_a_lower_limit(budget):
    work = partial(hold, 5 * TOTAL, ImagingLimits(max_image_bytes=TOTAL), "It")
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_IMAGE_BYTES"):
        budget.run(work)
    budget.run(work, stored=True)


def test_the_defaults_take_an_uncompressed_colour_photo_of_50_megapixels(tmp_path):
    settings, (rows, columns) = Settings.model_construct(), (6144, 8192)

    def work():
        hold_file(rows * columns * 3, settings)
        Request(settings).check_size(rows, columns, 3)

    MemoryBudget(tmp_path, settings.max_bytes_in_flight).run(work)
    assert description_bytes((rows, columns), 3, 3, masked=False) <= settings.max_image_bytes


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("shape", [(500, 500), (500, 500, 3), (300, 300, 16), (2, 50_000, 3)])
def test_the_estimate_covers_what_the_descriptors_of_auto_allocate(shape, masked):
    inside = np.zeros(shape[:2], bool)
    inside[:20, :20] = inside[-20:, -20:] = True
    image = Image(noise(*shape), inside if masked else None)
    descriptors = auto_descriptors(image.bands, shape[0], shape[0])
    extract(image, descriptors)
    tracemalloc.start()
    extract(image, descriptors)
    peak = tracemalloc.get_traced_memory()[1] + image.pixels.nbytes
    tracemalloc.stop()
    # Histograms and the like take up to this much, whatever the size.
    assert peak - 500_000 < description_bytes(shape[:2], image.bands, image.bands, masked) < 3 * peak


def test_a_request_stops_once_its_time_is_used_up(budget, monkeypatch):
    monkeypatch.setattr(prediction, "monotonic", partial(next, iter([0, 601])))
    service = SimpleNamespace(settings=Settings.model_construct(), memory=budget)
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_REQUEST_SECONDS"):
        prediction.describe(service, [Submitted(None, None)], FeatureOptions())
