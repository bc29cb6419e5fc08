import re

import pytest

from benchmarks.server import KEY, answer

ROLES = ["predict", "train", "admin"]
OPEN = {"healthz", "readyz"}
FOR_ADMINS = {"create_key", "list_keys", "revoke_key"}
FOR_EVERY_KEY = {
    *("predict", "compute_features", "map_image", "preview_file", "rescore", "whoami", "metrics"),
    *("list_descriptors", "list_methods", "list_costs", "get_costs", "list_models", "get_model"),
    *("preview_costs", "list_jobs", "get_job", "job_events", "cancel_job", "delete_job", "get_job_file"),
}


@pytest.fixture(scope="module")
def clients(server, http):
    keys = {
        role: answer(http.post("/keys", json={"name": f"walk-{role}", "role": role}))["key"] for role in ROLES
    }
    return {role: server.client(key) for role, key in {**keys, None: None, "stranger": "guess"}.items()}


def test_every_route_admits_exactly_the_roles_it_should(server, clients):
    paths = answer(clients[None].get(f"{server.url}/openapi.json"))["paths"]
    assert len(paths) > 25
    for path, operations in paths.items():
        for method, operation in operations.items():
            route = operation["operationId"]
            least = 2 if route in FOR_ADMINS else 0 if route in FOR_EVERY_KEY else 1
            for role, client in clients.items():
                status = client.request(method, server.url + re.sub(r"{\w+}", "absent", path)).status_code
                refusal = 401 if role not in ROLES else 403 if ROLES.index(role) < least else None
                assert (status if status in (401, 403) else None) == (None if route in OPEN else refusal), (
                    route,
                    role,
                )
                assert status < 500


def test_a_key_that_only_predicts_sees_no_other_jobs_and_no_training_files(clients, http, fabric):
    job = answer(http.get("/jobs"))["items"][0]
    assert answer(clients["predict"].get("/jobs"))["total"] == 0
    assert clients["predict"].get(f"/jobs/{job['id']}").status_code == 404
    assert ".png" not in clients["predict"].get(f"/models/{fabric}").text


def test_a_revoked_key_stops_working_and_no_key_is_stored_or_logged(server, http, name):
    key = answer(http.post("/keys", json={"name": name, "role": "predict"}))["key"]
    client = server.client(key)
    assert answer(client.get("/whoami")) == {"name": name, "role": "predict"}
    assert http.delete(f"/keys/{name}").status_code == 204
    assert client.get("/whoami").status_code == 401
    assert http.post("/keys", json={"name": name, "role": "admin"}).status_code == 409
    written = b"".join(path.read_bytes() for path in [server.log, *server.data.glob("texcost.db*")])
    assert key.encode() not in written + http.get("/keys").content
    assert KEY.encode() not in written


def test_the_reference_needs_no_key_and_no_other_host(server, clients):
    page = clients[None].get(f"{server.url}/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert all(asset.startswith("/") and clients[None].get(server.url + asset).is_success for asset in assets)


def test_every_reference_in_the_schema_resolves(server, http):
    reply = http.get(f"{server.url}/openapi.json")
    assert set(re.findall(r'"#/([^"]+)"', reply.text)) <= {
        f"components/schemas/{n}" for n in reply.json()["components"]["schemas"]
    }


@pytest.mark.parametrize(
    ("path", "status", "cause"), [("/nothing", 404, "/docs"), ("/datasets/a%20b", 422, "letters")]
)
def test_errors_are_problem_documents_that_carry_the_request_id(http, path, status, cause):
    reply = http.get(path, headers={"X-Request-ID": "trace-7"})
    assert reply.headers["content-type"] == "application/problem+json"
    assert (reply.json()["status"], reply.json()["request_id"]) == (status, "trace-7")
    assert cause in reply.json()["detail"]


def test_no_route_ignores_an_option_in_its_url(server, http):
    for path, operations in answer(http.get(f"{server.url}/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            if operation["operationId"] not in OPEN:
                reply = http.request(method, server.url + re.sub(r"{\w+}", "absent", path) + "?version=2")
                assert reply.status_code == 422 and "'version'" in reply.json()["detail"], (method, path)
