"""What GDAL, OME and ImageJ record about the bands of a TIFF."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

GDAL_METADATA, GDAL_NODATA = 42112, 42113


def nodata_of(page: Any) -> float | None:
    text = page.tags.valueof(GDAL_NODATA)
    return float(text.replace(",", ".")) if text else None


def gdal_items(page: Any) -> dict[tuple[str, int], str]:
    """By role and sample."""
    text = page.tags.valueof(GDAL_METADATA)
    if not text or "role" not in text:
        return {}
    return {
        (item.attrib["role"].lower(), int(item.attrib["sample"])): item.text or ""
        for item in ElementTree.fromstring(text.strip())
        if item.attrib.keys() >= {"role", "sample"}
    }


def scale_and_offset(items: dict[tuple[str, int], str], bands: int) -> NDArray[np.float64] | None:
    """(2, bands), or None where the stored values are the real ones."""
    scales, offsets = (
        [float(items.get((role, band), default)) for band in range(bands)]
        for role, default in (("scale", 1), ("offset", 0))
    )
    if not all(map(math.isfinite, scales + offsets)) or not all(scales):
        raise ValueError("a band's scale is zero, or its scale or offset is not a number")
    return None if {*scales} == {1} and {*offsets} == {0} else np.array([scales, offsets])


def labels_of(
    file: Any, series: Any, pages: Sequence[int], items: dict[tuple[str, int], str], bands: int
) -> list[str]:
    """Of the bands that those pages of the series hold."""
    if bands == 1:
        return []
    labels = [items.get(("description", band), "") for band in range(bands)]
    if getattr(series, "kind", None) == "ome":
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image")
        if len(images) == len(file.series):
            channels = images[file.series.index(series)].iterfind("{*}Pixels/{*}Channel")
            labels = [channel.get("Name", "") for channel in channels]
    elif file.is_imagej and isinstance(slices := (file.imagej_metadata or {}).get("Labels"), list):
        # Lines after the first hold the header of the file that the slice came from.
        labels = [slices[page].partition("\n")[0] for page in pages if page < len(slices)]
    return labels if len(labels) == bands else []
