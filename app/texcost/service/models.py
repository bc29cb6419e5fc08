"""Model versions: listing, promoting, deleting, importing and exporting them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from texcost.errors import Conflict, NotFound
from texcost.model.archive import pack, unpack
from texcost.model.manifest import Manifest
from texcost.model.pipeline import Model
from texcost.model.provenance import fingerprints
from texcost.service import costs, erasure
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts, CostChoice
from texcost.service.keys import Caller
from texcost.service.replies import Promotion, Published, Rescored, Version, VersionSummary
from texcost.service.vocabulary import Page, Paging, Request, split_reference
from texcost.storage import datasets, versions
from texcost.storage.blobs import key_of
from texcost.storage.database import Record
from texcost.storage.scrubbing import request_scrub


class ModelDetails(Manifest, Version):
    versions: list[VersionSummary]
    """Every version of this name."""
    promotions: list[Promotion]
    """Who made which version live, and when. The first is in force."""


class LiveChoice(Request):
    version: int = Field(ge=1, lt=10**9)


class RescoreRequest(Request):
    costs: CostChoice


@dataclass(frozen=True)
class Loaded:
    name: str
    version: int
    sha256: str
    model: Model

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


def load(service: Service, reference: str) -> Loaded:
    """The live version is looked up every time. The file is read only the first time."""
    with service.database.read() as connection:
        name, version, blob = versions.find_model(connection, *split_reference(reference))
    return Loaded(name, version, blob, service.model_in(blob))


def live_costs(service: Service, name: str) -> tuple[ChosenCosts, str] | None:
    """The live version's costs, at the newest version of their name, and its reference."""
    try:
        with service.database.read() as connection:
            row = versions.model_details(connection, name, None)
    except NotFound:
        return None
    manifest, newest = Manifest.model_validate_json(row.manifest), None
    # An imported model's costs were named on another server.
    if manifest.costs_name and row.job_id:
        with suppress(NotFound):
            newest = costs.choose(service, split_reference(manifest.costs_name)[0])
    return newest or ChosenCosts(spec=manifest.costs, name=None), f"{name}@{row.version}"


def get(service: Service, reference: str, caller: Caller) -> ModelDetails:
    with service.database.read() as connection:
        row = versions.model_details(connection, *split_reference(reference))
        others = versions.model_versions(connection, row.name)
        promotions = versions.promotions_of(connection, row.name)
    manifest = Manifest.model_validate_json(row.manifest)
    if not caller.may("train"):
        manifest = manifest.without_file_names()
    return ModelDetails(
        **dict(manifest),
        **_version(row),
        versions=[_summary(other) for other in others],
        promotions=promotions,
    )


def listed(service: Service, paging: Paging) -> Page[VersionSummary]:
    with service.database.read() as connection:
        rows, total = versions.all_models(connection, paging.limit, paging.offset)
    return Page[VersionSummary](items=[_summary(row) for row in rows], total=total)


def promote(service: Service, name: str, choice: LiveChoice, caller: Caller) -> ModelDetails:
    with service.database.write() as connection:
        versions.find_model(connection, name, choice.version)
        versions.promote(connection, name, choice.version, caller.name)
    return get(service, f"{name}@{choice.version}", caller)


def delete(service: Service, reference: str) -> None:
    """One version, or with a bare name all of them and the model's jobs."""
    name, version = split_reference(reference)
    with service.database.write() as connection:
        # A model whose first training is under way has no version yet.
        if version is not None or not erasure.forget_model(connection, name):
            versions.find_model(connection, name, version)
        if version is not None and version == versions.find_model(connection, name, None).version:
            raise Conflict(
                f"{reference} is the live version. Make another one live first, "
                f"or delete '{name}' to remove every version."
            )
        versions.remove_model(connection, name, version)
        request_scrub(connection)
    service.store.purge()


def rescore(service: Service, reference: str, request: RescoreRequest) -> Rescored:
    """How the held-out images would be decided under other costs."""
    model, chosen = load(service, reference).model, costs.choose(service, request.costs)
    assert chosen is not None
    return Rescored(held_out=model.rescore(chosen.spec), dearest_mistake=chosen.spec.dearest_mistake())


def export(service: Service, reference: str) -> tuple[str, Iterator[bytes]]:
    """A file name, and the file."""
    with service.database.read() as connection:
        row = versions.model_details(connection, *split_reference(reference))
        may_name_groups = versions.trained_groups(connection, row.blob) is None
    file_name = f"{row.name}-{row.version}.texcost"
    if may_name_groups:
        manifest, arrays = unpack(service.blobs.get(row.blob), service.settings.max_model_bytes)
        if len(arrays["trained_on"]) > manifest.report.images:
            # Format 1 mixed the groups' hashes with the images'. Only those known to be an image's stay.
            with service.database.read() as connection:
                known = fingerprints(datasets.all_digests(connection))
            arrays["trained_on"] = np.intersect1d(arrays["trained_on"], known)
            return file_name, iter([pack(manifest, arrays)])
    return file_name, service.blobs.stream(row.blob)


def import_file(service: Service, name: str, data: bytes, make_live: bool, caller: Caller) -> Published:
    manifest, blob = Model.load(data, max_bytes=service.settings.max_model_bytes).manifest, key_of(data)
    with service.store.write_with({blob: data}) as connection:
        return publish(connection, name, manifest, blob, make_live, caller.name)


def publish(
    connection: Connection,
    name: str,
    manifest: Manifest,
    blob: str,
    make_live: bool,
    by: str,
    **origin: object,
) -> Published:
    """Add a version. The first goes live, and a later one only when asked."""
    scores = manifest.report.held_out
    summary = {
        "method": manifest.method.name,
        "classes": len(manifest.classes),
        "images": manifest.report.images,
        **{figure: getattr(scores, figure, None) for figure in ("cost", "cost_interval", "accuracy")},
    }
    version = versions.add_model(
        connection, name, by, blob=blob, summary=summary, manifest=manifest.model_dump_json(), **origin
    )
    if make_live or not versions.promotions_of(connection, name):
        versions.promote(connection, name, version, by)
    live = versions.find_model(connection, name, None).version
    return Published(model=name, version=version, sha256=blob, live=live == version, live_version=live)


def _version(row: Record) -> dict[str, Any]:
    return {name: getattr(row, "blob" if name == "sha256" else name) for name in Version.model_fields}


def _summary(row: Record) -> VersionSummary:
    return VersionSummary(**_version(row), **row.summary)
