"""Retries, errors and keys. Every reply here comes from a mock, and no socket is opened."""

import httpx
import pytest

from texcost import Client, errors
from texcost.client import JobFailed, ServerError, Unreachable

URL = "http://texcost.invalid"
JOB = {
    **dict.fromkeys(("stage", "result", "error", "started_at", "finished_at")),
    "id": "j",
    "kind": "train",
    "subject": "m",
    "state": "queued",
    "step": 0,
    "steps": 0,
    "progress": 0,
    "created_at": "2025-01-01T00:00:00Z",
    "created_by": "me",
    "curve": [],
}
ME = httpx.Response(200, json={"name": "me", "role": "admin"})


def problem(status, **headers):
    return httpx.Response(status, json={"detail": "Because.", "request_id": "r1"}, headers=headers)


@pytest.fixture(autouse=True)
def pauses(monkeypatch, tmp_path):
    """Time passes only in sleep. The data folder holds the key "local"."""
    slept = []
    clock = type("Clock", (), {"sleep": slept.append, "monotonic": lambda: sum(slept)})
    for module in "connection", "jobs":
        monkeypatch.setattr(f"texcost.client.{module}.time", clock)
    monkeypatch.delenv("TEXCOST_API_KEY", raising=False)
    monkeypatch.setenv("TEXCOST_DATA_DIR", str(tmp_path))
    (tmp_path / "api-key").write_text("local\n")
    return slept


def scripted(*replies, url=URL, key="k", **options):
    """A client that meets these replies and faults in turn, and the list of its requests."""
    requests = []

    def handle(request):
        requests.append(request)
        if isinstance(reply := replies[min(len(requests), len(replies)) - 1], Exception):
            raise reply
        return reply

    return Client(url, key, transport=httpx.MockTransport(handle), **options), requests


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (401, errors.Unauthorized),
        (403, errors.Forbidden),
        (404, errors.NotFound),
        (409, errors.Conflict),
        (413, errors.LimitExceeded),
        (422, errors.InvalidInput),
        (500, ServerError),
    ],
)
def test_a_problem_is_raised_as_its_kind_and_not_retried(status, kind):
    client, requests = scripted(problem(status))
    with pytest.raises(kind, match="Because") as caught:
        client.whoami()
    assert (caught.value.status, caught.value.request_id, len(requests)) == (status, "r1", 1)


def test_retry_after_is_honoured_until_patience_ends(pauses):
    client, _ = scripted(problem(503, **{"Retry-After": "4"}), patience=11)
    with pytest.raises(errors.Busy):
        client.create_key("a", "predict")
    assert len(pauses) == 2
    assert min(pauses) >= 4


def test_a_job_start_is_retried_under_one_idempotency_key():
    client, requests = scripted(httpx.ReadError("lost"), httpx.Response(502), httpx.Response(202, json=JOB))
    for _ in range(2):
        client.train("m", "d")
    first, *retries, another = (request.headers["idempotency-key"] for request in requests)
    assert retries == [first, first]
    assert another != first


@pytest.mark.parametrize("fault", [httpx.ReadError("lost"), httpx.Response(504), httpx.Response(503)])
def test_an_import_that_may_have_happened_is_not_repeated(fault):
    client, requests = scripted(fault)
    with pytest.raises((Unreachable, ServerError)):
        client.import_model("m", b"model")
    assert len(requests) == 1


def test_a_server_is_waited_for_only_if_it_was_there(pauses):
    refused = httpx.ConnectError("refused")
    client, _ = scripted(refused, ME, refused, refused, ME)
    with pytest.raises(Unreachable, match="Is it running"):
        client.whoami()
    assert not pauses
    assert client.whoami() == client.whoami()
    assert len(pauses) == 2


def test_a_job_is_followed_across_a_broken_stream():
    queued, failed = httpx.Response(200, json=JOB), JOB | {"state": "failed", "error": "No disk."}
    client, _ = scripted(queued, queued, httpx.ReadError("restart"), httpx.Response(200, json=failed))
    with pytest.raises(JobFailed, match="Job j failed: No disk"):
        client.train("m", "d").result()


def test_a_broken_download_leaves_the_old_file(tmp_path):
    def cut_off():
        yield b"half"
        raise httpx.ReadError("lost")

    (file := tmp_path / "m.texcost").write_bytes(b"old")
    with pytest.raises(Unreachable):
        scripted(httpx.Response(200, content=cut_off()), patience=0)[0].export_model("m", file)
    assert file.read_bytes() == b"old"


@pytest.mark.parametrize(
    "reply",
    [httpx.Response(200, html="<p>"), httpx.Response(404), httpx.Response(307, headers={"Location": "/x"})],
)
def test_another_kind_of_server_is_named_as_such(reply):
    client, requests = scripted(reply)
    with pytest.raises(ServerError, match="Check the URL"):
        client.whoami()
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("host", "is_sent"),
    [
        *((host, True) for host in ("127.0.0.1:1", "localhost", "[::1]")),
        *(
            (host, False)
            for host in ("texcost.invalid", "127.0.0.1.invalid", "localhost.invalid", "192.0.2.1")
        ),
    ],
)
def test_the_data_folders_key_goes_only_to_loopback(host, is_sent):
    client, requests = scripted(ME, url=f"http://{host}", key=None)
    client.whoami()
    assert requests[0].headers.get("authorization") == ("Bearer local" if is_sent else None)


def test_the_environment_gives_the_url_and_the_key(monkeypatch):
    monkeypatch.setenv("TEXCOST_URL", f"{URL}/behind/api/v1/")
    monkeypatch.setenv("TEXCOST_API_KEY", "mine")
    client, requests = scripted(ME, url=None, key=None)
    client.whoami()
    assert requests[0].url == f"{URL}/behind/api/v1/whoami"
    assert requests[0].headers["authorization"] == "Bearer mine"


@pytest.mark.parametrize("name", ["", "..", "a/images", "a\n"])
def test_a_name_cannot_reach_another_route(name):
    client, requests = scripted(ME)
    with pytest.raises(errors.InvalidInput, match="not a name"):
        client.delete_image("d", name)
    assert not requests
