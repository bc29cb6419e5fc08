"""Outlines that come in a later upload than their images."""

import posixpath
from collections import defaultdict
from dataclasses import replace
from functools import partial

from texcost.imaging.annotations import OUTLINE, Annotation
from texcost.imaging.layout import Layout
from texcost.imaging.outlines import Outlines, looks_drawn
from texcost.imaging.uploads import Entry, SetAside
from texcost.service.core import Service
from texcost.storage import datasets


def without_late_outlines(service: Service, dataset_id: int, layout: Layout) -> Layout:
    """Sets aside the files that outline a stored image of the same folder."""
    sent = {file.entry.path: file.entry for file in layout.files}
    folders = defaultdict(list)
    for path, entry in sent.items():
        folders[posixpath.dirname(path)].append(entry)
    # An outline is smaller than a picture, so most uploads cost one look for each folder.
    smallest = {folder: min(entries, key=lambda entry: entry.size) for folder, entries in folders.items()}
    suspect = {folder for folder, entry in smallest.items() if looks_drawn(entry, service.settings)}
    if not suspect:
        return layout
    with service.database.read() as connection:
        images = datasets.all_images(connection, dataset_id)
    stored = {
        image.file: Entry(image.file, 0, partial(service.blobs.get, image.blob), None)
        for image in images
        if posixpath.dirname(image.file) in suspect and image.file not in sent
    }
    if not stored:
        return layout
    entries = [*stored.values(), *(entry for folder in suspect for entry in folders[folder])]
    found = set(Outlines(entries, service.settings).beside_their_images(stored))
    return replace(
        layout,
        files=[file for file in layout.files if file.entry.path not in found],
        skipped=[
            *layout.skipped,
            *(SetAside(path, Annotation(sent[path], OUTLINE).reason) for path in sorted(found)),
        ],
    )
