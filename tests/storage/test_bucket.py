import io

import pytest

from benchmarks.backends import moto_s3
from texcost.storage.bucket import open_bucket


@pytest.fixture(params=["folder", "file", "s3"])
def bucket(request, tmp_path, monkeypatch):
    if request.param != "s3":
        folder = tmp_path / "new folder"
        yield open_bucket(folder.as_uri() if request.param == "file" else str(folder))
        return
    with moto_s3("textures") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield open_bucket("s3://textures/prefix")


def test_every_kind_of_bucket_behaves_alike(bucket):
    small, large = {str(number): bytes([number]) for number in range(20)}, bytes(range(256)) * 50_000
    (file := io.BytesIO()).write(large)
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
