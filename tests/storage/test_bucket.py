import io

import pytest

from benchmarks.backends import moto_s3
from texcost.errors import InvalidInput
from texcost.storage.bucket import OUTAGES, open_bucket


@pytest.fixture
def s3(monkeypatch):
    with moto_s3("textures") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.fixture(params=["folder", "file", "s3"])
def bucket(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3")
        return open_bucket("s3://textures/prefix")
    folder = tmp_path / "new folder"
    return open_bucket(folder.as_uri() if request.param == "file" else str(folder))


def test_a_misspelt_bucket_is_noticed_before_any_upload(s3):
    with pytest.raises(OUTAGES, match="texturs"):
        open_bucket("s3://texturs").check()


def test_credentials_in_the_url_are_refused_without_being_shown(s3):
    with pytest.raises(InvalidInput, match="AWS_ACCESS_KEY_ID") as refusal:
        open_bucket("s3://me:swordfish@textures")
    assert "swordfish" not in str(refusal.value)


def test_every_kind_of_bucket_behaves_alike(bucket):
    small, large = {str(number): bytes([number]) for number in range(20)}, bytes(range(256)) * 50_000
    (file := io.BytesIO()).write(large)
    bucket.check()
    bucket.put(small | {"large": file})
    assert list(bucket.read(list(small))) == list(small.values())
    assert b"".join(bucket.stream("large")) == large
    with bucket.as_file("large") as path:
        assert path.read_bytes() == large
    bucket.delete(["large", "never written"])
    for use in (
        lambda name: list(bucket.read([name])),
        bucket.stream,
        lambda name: bucket.as_file(name).__enter__(),
    ):
        with pytest.raises(FileNotFoundError):
            use("large")
