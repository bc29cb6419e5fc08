"""A method for each route of the API."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import httpx
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from texcost.client import answering
from texcost.client.answering import Progress
from texcost.client.connection import Connection, ReplyType, given, route
from texcost.client.details import Caller, ModelDetails, Uploaded
from texcost.client.jobs import Pending, watch
from texcost.client.uploading import Uploader
from texcost.costs.reading import read_costs
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput
from texcost.imaging.layout import LayoutOptions
from texcost.imaging.sources import Source, Sources, content_of, name_of, opened, require_mask
from texcost.model.answers import Predictions, Vectors, feature_query
from texcost.named import explain
from texcost.service import replies
from texcost.service.replies import Dataset, DatasetImage, Job, Kind, Role, State

File = str | PathLike[str]
Choice = str | Mapping[str, Any]
"""A method or a descriptor: its name, or an object of options such as {"name": "lbp", "radii": [1]}."""
Costs = str | Mapping[str, Any] | CostSpec | PathLike[str]
"""A stored matrix's name, the costs themselves, or a `Path` to a JSON or CSV file."""


class Client:
    """A texcost server. Safe to share between threads.

    `url` and `key` default to TEXCOST_URL and TEXCOST_API_KEY, and then to the local server and its key.
    A request that is safe to repeat is retried for `patience` seconds. Other options go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        patience: float = 60,
        timeout: float = 600,
        **options: Any,
    ) -> None:
        self._connection = Connection(url, key, patience, timeout, **options)
        self._ask = self._connection.ask
        self._send = self._connection.send
        self._pages = self._connection.pages

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Datasets

    def upload(
        self,
        dataset: str,
        *paths: File,
        frame: int | None = None,
        on_conflict: Literal["report", "relabel"] = "report",
        dry_run: bool = False,
        batch_bytes: int = 32 << 20,
        progress: Progress | None = None,
        **layout: str | int | None,
    ) -> Uploaded:
        """Add folders, archives, images and label tables. Call it again to resume.

        `layout` takes `label`, `label_level`, `label_pattern`, `group`, `group_pattern`, `file_column`,
        `label_column`, `group_column` and `background`. A dry run gives the same result and stores nothing.
        """
        try:
            options = LayoutOptions.model_validate(layout)
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None
        uploader = Uploader(self._connection, dataset, frame, on_conflict, dry_run, batch_bytes)
        return uploader.upload(paths, options, progress)

    def datasets(self) -> list[Dataset]:
        return list(self._pages(Dataset, route("datasets")))

    def dataset(self, name: str) -> Dataset:
        return self._ask(Dataset, "GET", route("datasets", name))

    def delete_dataset(self, name: str) -> None:
        self._send("DELETE", route("datasets", name))

    def images(
        self,
        dataset: str,
        *,
        label: str | None = None,
        group: str | None = None,
        conflicted: bool | None = None,
    ) -> list[DatasetImage]:
        path = route("datasets", dataset, "images")
        return list(self._pages(DatasetImage, path, label=label, group=group, conflicted=conflicted))

    def image(self, dataset: str, id: str) -> DatasetImage:
        return self._ask(DatasetImage, "GET", route("datasets", dataset, "images", id))

    def preview(self, dataset: str, id: str, size: int | None = None) -> bytes:
        """A PNG of at most `size` pixels a side."""
        path = route("datasets", dataset, "images", id, "preview")
        return self._send("GET", path, params={"size": size}).content

    def change_image(self, dataset: str, id: str, **change: str | None) -> DatasetImage:
        """Set `label` or `group`. None clears one, and a label settles a conflict."""
        path = route("datasets", dataset, "images", id)
        return self._ask(DatasetImage, "PATCH", path, json=change, repeatable=True)

    def delete_image(self, dataset: str, id: str) -> None:
        self._send("DELETE", route("datasets", dataset, "images", id))

    # Costs and catalogues

    def put_costs(self, name: str, costs: Mapping[str, Any] | CostSpec | File | bytes) -> replies.CostMatrix:
        """Store costs, or a JSON or CSV file of them, as a new version unless the newest is the same."""
        path = route("cost-matrices", name)
        if isinstance(costs, str | PathLike | bytes):
            return self._ask(replies.CostMatrix, "PUT", path, content=content_of(costs))
        return self._ask(replies.CostMatrix, "PUT", path, json=_plain(costs))

    def cost_matrices(self) -> list[replies.CostMatrixSummary]:
        return list(self._pages(replies.CostMatrixSummary, route("cost-matrices")))

    def cost_matrix(self, name: str) -> replies.CostMatrix:
        return self._ask(replies.CostMatrix, "GET", route("cost-matrices", name))

    def delete_costs(self, name: str) -> None:
        self._send("DELETE", route("cost-matrices", name))

    def cost_grid(self, costs: Costs, classes: Sequence[str]) -> replies.CostGrid:
        """Costs in any form, written out as the whole matrix for these classes."""
        body = _body(costs=costs, classes=classes)
        return self._ask(replies.CostGrid, "POST", route("previews", "costs"), json=body, repeatable=True)

    def descriptors(self) -> list[replies.DescriptorEntry]:
        return list(self._pages(replies.DescriptorEntry, route("descriptors")))

    def methods(self) -> list[replies.Entry]:
        return list(self._pages(replies.Entry, route("methods")))

    # Answers

    def predict(
        self,
        model: str,
        images: Sources,
        *,
        costs: str | None = None,
        masks: Sequence[Source | None] | None = None,
        frame: int | None = None,
        progress: Progress | None = None,
    ) -> Predictions:
        """Decide on paths, folders, files' bytes or RGB arrays. One that cannot be used gets a `Failure`."""
        if not isinstance(costs, str | None):
            raise InvalidInput("Prediction takes a stored cost matrix's name. Store these with put_costs.")
        query = {"costs": costs, "frame": frame}
        return answering.predict(self._connection, model, images, masks, query, progress)

    def features(
        self,
        images: Sources,
        descriptors: Choice | Sequence[Choice] = "lbp",
        *,
        masks: Sequence[Source | None] | None = None,
        colour: str | None = None,
        intensity_range: tuple[float, float] | None = None,
        frame: int | None = None,
    ) -> Vectors:
        query = feature_query(descriptors, colour, intensity_range, frame)
        return answering.describe(self._connection, images, masks, query)

    def preview_file(self, image: Source, size: int | None = None, frame: int | None = None) -> bytes:
        """A PNG of an image as the server reads it."""
        request: dict[str, Any] = {"params": {"size": size, "frame": frame}, "content": content_of(image)}
        return self._send("POST", route("previews"), repeatable=True, **request).content

    # Starting jobs. `options` are the other fields of the route's body, and `idempotency_key`.

    def train(
        self, model: str, dataset: str, *, costs: Costs | None = None, **options: Any
    ) -> Pending[replies.Trained]:
        path = route("models", model, "train")
        return self._start(replies.Trained, path, dataset=dataset, costs=costs, **options)

    def evaluate(
        self, models: str | Sequence[str], dataset: str, *, costs: Costs | None = None, **options: Any
    ) -> Pending[replies.Evaluation]:
        options |= {"models": [models] if isinstance(models, str) else models, "dataset": dataset}
        return self._start(replies.Evaluation, route("evaluations"), costs=costs, **options)

    def compare(
        self, dataset: str, methods: Sequence[Choice], *, costs: Costs | None = None, **options: Any
    ) -> Pending[replies.Compared]:
        options |= {"dataset": dataset, "methods": methods}
        return self._start(replies.Compared, route("comparisons"), costs=costs, **options)

    def export_features(self, dataset: str, **options: Any) -> Pending[replies.Exported]:
        return self._start(replies.Exported, route("datasets", dataset, "features"), **options)

    def map(
        self,
        model: str,
        image: Source,
        *,
        mask: Source | None = None,
        idempotency_key: str | None = None,
        **options: str | int | None,
    ) -> Pending[replies.Mapped]:
        """Decide on the tiles of a large image. `options` are `tile`, `stride`, `costs` and `frame`."""
        with ExitStack() as cleanup:
            parts = {"file": (name_of(image) or "image", cleanup.enter_context(opened(image)))}
            if mask is not None:
                parts["mask"] = "mask", cleanup.enter_context(opened(mask))
                require_mask(image, parts["mask"][1].read(1))
            path = route("models", model, "map")
            return self._submit(replies.Mapped, path, idempotency_key, files=parts, params=options)

    def _start(
        self, kind: type[ReplyType], path: str, idempotency_key: str | None = None, **body: Any
    ) -> Pending[ReplyType]:
        return self._submit(kind, path, idempotency_key, json=_body(**body))

    def _submit(
        self, kind: type[ReplyType], path: str, idempotency_key: str | None, **request: Any
    ) -> Pending[ReplyType]:
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        job = self._ask(Job, "POST", path, headers=headers, repeatable=True, **request)
        return Pending(job, kind, self._connection)

    # Jobs

    def jobs(self, *, state: State | None = None, kind: Kind | None = None) -> Iterator[Job]:
        """Newest first, and without their results. Pages are fetched as they are needed."""
        return self._pages(Job, route("jobs"), state=state, kind=kind)

    def job(self, id: str) -> Job:
        return self._ask(Job, "GET", route("jobs", id))

    def watch(self, id: str) -> Iterator[Job]:
        """The job after each change, until it ends."""
        return watch(self._connection, id)

    def cancel(self, id: str) -> Job:
        return self._ask(Job, "POST", route("jobs", id, "cancel"), repeatable=True)

    def delete_job(self, id: str) -> None:
        """Delete a job that has ended, and its files."""
        self._send("DELETE", route("jobs", id))

    def save_job_file(self, id: str, name: str, destination: File) -> Path:
        return self._connection.download(route("jobs", id, "files", name), destination)

    # Models

    def models(self) -> list[replies.VersionSummary]:
        """Every version of every model."""
        return list(self._pages(replies.VersionSummary, route("models")))

    def model(self, model: str) -> ModelDetails:
        return self._ask(ModelDetails, "GET", route("models", model))

    def promote(self, name: str, version: int) -> ModelDetails:
        return self._ask(ModelDetails, "PUT", route("models", name, "live"), json={"version": version})

    def rescore(self, model: str, costs: Costs) -> replies.Rescored:
        """How the held-out images would be decided under other costs."""
        path, body = route("models", model, "rescore"), _body(costs=costs)
        return self._ask(replies.Rescored, "POST", path, json=body, repeatable=True)

    def export_model(self, model: str, destination: File) -> Path:
        return self._connection.download(route("models", model, "file"), destination)

    def import_model(self, name: str, file: File | bytes, *, promote: bool = False) -> replies.Published:
        path, query = route("models", name, "file"), {"promote": promote}
        return self._ask(replies.Published, "POST", path, params=query, content=content_of(file))

    def delete_model(self, model: str) -> None:
        """`colon@2` deletes that version, and `colon` every version."""
        self._send("DELETE", route("models", model))

    # Keys and operations

    def whoami(self) -> Caller:
        return self._ask(Caller, "GET", route("whoami"))

    def create_key(self, name: str, role: Role) -> replies.NewKey:
        return self._ask(replies.NewKey, "POST", route("keys"), json={"name": name, "role": role})

    def api_keys(self) -> list[replies.Key]:
        return list(self._pages(replies.Key, route("keys")))

    def revoke_key(self, name: str) -> None:
        self._send("DELETE", route("keys", name), repeatable=True)

    def alive(self) -> bool:
        return self._probe("/healthz")

    def ready(self) -> bool:
        return self._probe("/readyz")

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._send("GET", "/metrics").text

    def _probe(self, path: str) -> bool:
        with suppress(httpx.TransportError):
            return self._connection.http.get(path, timeout=10).is_success
        return False


def _body(**fields: Any) -> Any:
    if isinstance(costs := fields.get("costs"), PathLike):
        fields["costs"] = read_costs(content_of(costs))
    return _plain(given(**fields))


def _plain(value: object) -> Any:
    """As JSON has it. NumPy's numbers and arrays are welcome."""
    try:
        plain = to_jsonable_python(value, fallback=lambda each: each.tolist())
        json.dumps(plain, allow_nan=False)
    except (AttributeError, ValueError) as error:
        raise InvalidInput(f"The request cannot be written as JSON: {error}.") from None
    return plain
