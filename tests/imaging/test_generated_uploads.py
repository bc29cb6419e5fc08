"""Whatever is uploaded, and however, the dataset is the intended one or the upload is refused whole."""

import io
import os
import tempfile
import zipfile
from collections import Counter

import pytest

from tests.imaging.generated_uploads import Scenario
from texcost.errors import InvalidInput, NotFound
from texcost.imaging.layout import Layout, LayoutOptions, lay_out
from texcost.imaging.uploads import Upload, unpack
from texcost.service.batch import in_batches, write_batch
from texcost.service.core import Service
from texcost.service.ingest import IngestOptions, ingest
from texcost.service.keys import Caller
from texcost.service.settings import Settings
from texcost.storage import datasets

SEEDS = int(os.environ.get("TEXCOST_TEST_UPLOADS", "150"))


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)  # A service moves it.
    service = Service(Settings(data_dir=tmp_path))
    service.database.migrate()
    return service


def stored(service, name):
    """None where there is no such dataset."""
    with service.database.read() as connection:
        try:
            images = datasets.all_images(connection, datasets.find(connection, name).id)
        except NotFound:
            return None
    assert not any(image.rivals or image.mask_blob for image in images)
    return {image.file: (image.label, image.group, dict(image.splits)) for image in images}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return Upload("upload.zip", file)


def send(service, name, files, options, way):
    def post(parts, **options):
        ingest(service, name, parts, IngestOptions(**options), Caller("test", "admin"))

    loose = {
        path: data for path, data in files.items() if way == "parts" or (way == "beside" and "/" not in path)
    }
    parts = [Upload(path, io.BytesIO(data)) for path, data in loose.items()]
    if packed := {path: data for path, data in files.items() if path not in loose}:
        parts.append(zipped(packed))
    if way != "batches":
        post(parts, **options)
        return
    classes = {label for label, _, _ in (stored(service, name) or {}).values() if label}
    with unpack(parts, service.settings, service.settings.spool) as unpacked:
        layout = lay_out(unpacked, LayoutOptions(**options), classes)
        assert not layout.rows
        for batch in in_batches(layout.files, 5, 1 << 20):
            write_batch(Layout(batch, [], None, {}, []), file := io.BytesIO())
            post([Upload("batch.zip", file)])


def outcomes(service, seed):
    scenario, name = Scenario(seed), f"upload-{seed}"
    for files, options, samples in scenario.visits():
        before, way = stored(service, name), scenario.random.choice(["zip", "parts", "beside", "batches"])
        try:
            send(service, name, files, options, way)
        except InvalidInput:
            assert stored(service, name) == before, f"seed {seed}"
            yield "refused"
            return
        images, meant = stored(service, name), scenario.spellings.get
        found = {
            path: (meant(label, label), meant(group), splits)
            for path, (label, group, splits) in images.items()
        }
        assert found == scenario.intended(samples), f"seed {seed}"
        for column in 0, 1:
            assert len({row[column] for row in images.values()}) == len(
                {row[column] for row in found.values()}
            )
        yield "accepted"


def test_an_upload_gives_the_intended_dataset_or_stores_nothing(service):
    counts = Counter(outcome for seed in range(SEEDS) for outcome in outcomes(service, seed))
    assert counts["accepted"] > 5 * counts["refused"] > 0
