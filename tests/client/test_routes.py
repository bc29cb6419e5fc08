"""The client against the real server."""

import re
import subprocess
import sys

import httpx
import numpy as np
import pytest

import texcost
from texcost import errors
from texcost.cli.swatches import COSTS, archive, swatch_png
from texcost.client import JobFailed, details
from texcost.model.answers import Failure

TREE = {"method": "cs-tree", "descriptors": {"name": "lbp", "radii": [1]}, "split": "default"}


@pytest.fixture(scope="module")
def schema(server, http):
    return http.get(f"{server.url}/openapi.json").json()


def test_a_journey_through_every_route(server, schema, name, tmp_path):
    requests = []
    client = texcost.Client(server.url, server.key, event_hooks={"request": [requests.append]})
    assert client.alive() and client.ready() and "texcost" in client.metrics()
    assert "lbp" in [each.name for each in client.descriptors()]
    assert "auto" in [each.name for each in client.methods()]

    (packed := tmp_path / "fabric.zip").write_bytes(archive(12))
    assert client.upload(name, packed).added == 48
    assert client.dataset(name) in client.datasets()
    image = client.images(name, label="worn")[0]
    assert client.change_image(name, image.id, group="g") == client.image(name, image.id) != image
    assert (
        client.preview(name, image.id, 16)[:4] == client.preview_file(swatch_png("worn", 0))[:4] == b"\x89PNG"
    )
    client.delete_image(name, image.id)

    assert client.put_costs(name, COSTS) == client.cost_matrix(name)
    assert name in [each.name for each in client.cost_matrices()]
    assert client.cost_grid({"default": np.int64(2)}, ["a", "b"]).matrix == [[0, 2], [2, 0]]

    seen = []
    first = client.train(name, name, costs=name, **TREE).result(seen.append)
    assert (first.version, first.live, seen[-1].state) == (1, True, "succeeded")
    assert client.job(seen[0].id) == seen[-1]
    assert seen[0].id in [each.id for each in client.jobs(kind="train")]
    assert client.rescore(name, COSTS).held_out.cost == pytest.approx(first.cost)
    assert not client.import_model(name, client.export_model(name, tmp_path / "m.texcost")).live
    assert client.promote(name, 2) == client.model(name)
    assert [each.live for each in client.models() if each.name == name].count(True) == 1

    pixels = texcost.read_image(swatch_png("worn", 99)).pixels
    decided = client.predict(name, pixels).predictions[0]
    assert client.features(pixels).images[0].values == pytest.approx(texcost.describe(pixels))
    started = (
        client.map(name, np.tile(pixels, (1, 2)), mask=np.tile(np.arange(128) < 64, (64, 1))),
        client.evaluate([f"{name}@1", f"{name}@2"], name, split="default"),
        client.compare(name, ["cs-tree"], protocol="splits"),
        client.export_features(name, format="npz"),
    )
    mapped, evaluation, comparison, _ = (each.result() for each in started)
    assert [tile.probabilities for tile in mapped.tiles] == [pytest.approx(decided.probabilities)]
    assert evaluation.differences[0].difference == 0
    assert comparison.splits == ["default"]
    assert len(np.load(started[3].save("features.npz", tmp_path / "f.npz"))["labels"]) == 47
    with pytest.raises(errors.Conflict, match="already succeeded"):
        client.cancel(started[0].job.id)
    client.delete_job(started[0].job.id)
    with pytest.raises(errors.NotFound):
        client.job(started[0].job.id)

    assert client.whoami().role == "admin"
    created = client.create_key(name, "predict")
    with texcost.Client(server.url, created.key) as other:
        assert other.whoami().name == name
    client.revoke_key(name)
    assert [bool(each.revoked_at) for each in client.api_keys() if each.name == name] == [True]
    for delete in client.delete_model, client.delete_costs, client.delete_dataset:
        delete(name)

    client.close()
    called = "\n".join(f"{request.method.lower()} {request.url.path}" for request in requests)
    routes = [f"{method} {path}" for path, methods in schema["paths"].items() for method in methods]
    assert not [r for r in routes if not re.search(f"(?m)^{re.sub('{.*?}', '[^/]+', r)}$", called)]


@pytest.mark.parametrize("kind", [details.ModelDetails, details.Caller])
def test_the_clients_own_types_have_the_servers_fields(schema, kind):
    assert set(kind.model_fields) == set(schema["components"]["schemas"][kind.__name__]["properties"])


def test_batches_of_predictions_keep_their_order_and_their_version(server, client, fabric, name, tmp_path):
    (good := tmp_path / 'a "b"\\.png').write_bytes(swatch_png("worn", 99))
    model = client.export_model(fabric, tmp_path / "m.texcost")
    client.import_model(name, model)
    reply = client.predict(
        name,
        [*[b"cut"] * 64, good, *[b"cut"] * 63, good],
        progress=lambda done, _: done == 128 and client.import_model(name, model, promote=True),
    )
    assert [at for at, each in enumerate(reply.predictions) if not isinstance(each, Failure)] == [64, 128]
    assert (reply.version, client.model(name).version, reply.predictions[64].file) == (1, 2, str(good))
    with pytest.raises(errors.Unreadable, match="not an image"):
        client.predict(name, [b"cut"] * 65)


def test_a_lost_reply_neither_doubles_a_job_nor_loses_an_upload(server, client, name, tmp_path):
    class LosesEveryOtherReply(httpx.HTTPTransport):
        posts = 0

        def handle_request(self, request):
            response = super().handle_request(request)
            self.posts += request.method == "POST"
            if request.method == "POST" and self.posts % 2:
                response.close()
                raise httpx.ReadError("lost")
            return response

    (packed := tmp_path / "fabric.zip").write_bytes(archive(4))
    with texcost.Client(server.url, server.key, transport=LosesEveryOtherReply()) as unlucky:
        assert sum(unlucky.upload(name, packed).classes.values()) == 16
        assert unlucky.export_features(name).result().images == 16
    assert [job.subject for job in client.jobs(kind="features")].count(name) == 1


def test_a_cancelled_job_raises(client, fabric):
    pending = client.compare(fabric, ["cs-ensemble"], protocol={"repeats": 20})
    client.cancel(pending.job.id)
    with pytest.raises(JobFailed, match="was cancelled"):
        pending.result()


def test_using_the_client_loads_no_server_and_no_learner(server, fabric):
    script = """if True:
        import sys, numpy, texcost
        client = texcost.Client(*sys.argv[1:3])
        client.model(sys.argv[3]), client.predict(sys.argv[3], numpy.eye(64, dtype="uint8"))
        print(*{"fastapi", "sqlalchemy", "numba", "sklearn", "torch"} & set(sys.modules), end="")"""
    command = [sys.executable, "-c", script, server.url, server.key, fabric]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == ""
