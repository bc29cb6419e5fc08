"""The application factory."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

import texcost
from texcost import console
from texcost.api import (
    catalogues,
    costs,
    datasets,
    jobs,
    keys,
    maps,
    models,
    operations,
    prediction,
    previews,
    problems,
    submissions,
)
from texcost.api.gate import Gate
from texcost.api.lanes import Lane
from texcost.api.receiving import Bodies
from texcost.api.routing import Context
from texcost.costs.spec import CostSpec
from texcost.service.core import Service
from texcost.service.keys import Keyring
from texcost.service.process import compile_kernels, on_stop_signal

_DESCRIPTION = """Upload labelled images, say what each mistake costs, and get the decisions that cost least.

Press **Authorize** and paste an API key. The examples use what `texcost serve --demo` creates."""


def create_app(service: Service) -> FastAPI:
    """The database must be migrated."""
    cores, waiting = service.settings.cores, service.settings.max_waiting_requests
    context = Context(
        service,
        Bodies(service.settings),
        ingest=Lane("upload", 2, waiting),
        submission=Lane("submission", 2, waiting),
        prediction=Lane("prediction", max(cores, 2), waiting),
        pricing=Lane("pricing", 2, waiting),
    )

    def get_ready() -> None:
        compile_kernels(service)
        # What is loaded by now stays. Searching it for cycles took a seventh of an upload's time.
        gc.freeze()
        context.ready.set()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # uvicorn tells an application of its end only after waiting for the requests that are open.
        on_stop_signal(service.stopping.set, then_as_before=True)
        threading.Thread(target=get_ready, daemon=True).start()
        yield

    app = FastAPIOffline(
        title="texcost",
        version=texcost.__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/assets",
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = context
    # Routes are tried in order, so the busiest come first.
    for module in prediction, datasets, costs, submissions, maps, jobs, models, catalogues, keys, operations:
        app.include_router(module.router)
    for router in previews.router, operations.probes, console.router:
        app.include_router(router)
    problems.install(app)
    app.add_middleware(Gate, keyring=Keyring(service))
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]
    return app


def _completed(schema: dict[str, Any]) -> dict[str, Any]:
    """Add what FastAPI cannot see: the gate's key, and bodies that routes parse or render themselves."""
    components = schema["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = problems.Problem.model_json_schema()
    costs_schema = CostSpec.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] = costs_schema.pop("$defs", {}) | {"CostSpec": costs_schema} | components["schemas"]
    return schema | {"security": [{"key": []}]}
