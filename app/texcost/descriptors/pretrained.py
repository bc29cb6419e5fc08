"""Features from a frozen vision model."""

from typing import ClassVar, Literal, Self

import cv2
import numpy as np
import PIL.Image
from pydantic import Field

from texcost.arrays import Bytes, Floats
from texcost.descriptors.backbones import DEFAULT_MODEL, check_model, load_backbone, read_layout, weights_hash
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import Planes, band_names
from texcost.errors import InvalidInput


class Pretrained(Descriptor):
    """The class token and the mean patch token of a frozen Hugging Face vision model.

    A convolutional model gives its pooled features. The whole image is resized to a square, with no crop.
    Gray and RGB images take one pass, and other images one for each band. Needs the `deep` extra.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Oquab et al. (2024). DINOv2: learning robust visual features without supervision. "
        "Transactions on Machine Learning Research."
    )

    name: Literal["pretrained"] = "pretrained"
    model: str = Field(
        default=DEFAULT_MODEL,
        max_length=500,
        description="A Hugging Face model or a local folder, exactly as TEXCOST_PRETRAINED_MODELS lists it.",
    )
    size: int | None = Field(
        default=None,
        ge=32,
        le=1024,
        description="The side in pixels that images are resized to, rounded to whole patches. "
        "By default 224, or 126 for images up to 128 pixels.",
    )
    weights: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="The hash that the model's files must have. By default, that of the files now installed.",
    )

    @classmethod
    def warm_up_variants(cls) -> list[Self]:
        return []

    def check(self) -> None:
        check_model(self.model)
        if self.weights is not None and self.weights != (found := weights_hash(self.model)):
            raise InvalidInput(
                f"The pretrained model {self.model!r} has other weights here (hash {found[:12]}) than these "
                f"features were made with ({self.weights[:12]}). Put those weights back, or train again "
                "without the option 'weights'."
            )

    def pinned(self) -> Self:
        self.check()
        return self.model_copy(update={"weights": self.weights or weights_hash(self.model)})

    def names(self, bands: int) -> list[str]:
        self.check()
        layout = read_layout(self.model)
        views = ["rgb"] if bands == 3 else band_names(bands)
        parts = ["class", "patch"] if layout.patch else ["pooled"]
        return [
            f"pretrained.{view}.{part}_{n}" for view in views for part in parts for n in range(layout.width)
        ]

    def least_size(self) -> int:
        return 1

    def _compute(self, planes: Planes) -> Floats:
        self.check()
        backbone = load_backbone(self.model)
        shape = planes.rows, planes.columns
        window, mask = _window(planes.mask.reshape(shape)) if planes.mask.size else (np.s_[:, :], None)
        patch = backbone.layout.patch
        side = self.size or (126 if max(shape) <= 128 else 224)
        side = max(round(side / patch), 1) * patch if patch else side
        bands = [
            _square(planes[name].reshape(shape)[window], mask, side) for name in band_names(planes.bands)
        ]
        parts = []
        for view in [bands] if planes.bands == 3 else [[band] * 3 for band in bands]:
            summary, feature_map = backbone(np.dstack(view))
            parts.append(summary)
            if patch:
                parts.append(np.average(feature_map, axis=(0, 1), weights=_coverage(mask, len(feature_map))))
        return np.concatenate(parts, dtype=np.float64)


def _window(mask: Bytes) -> tuple[tuple[slice, slice], Bytes | None]:
    """The mask's bounding box, and the mask within it, or None where it fills the box."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        raise InvalidInput("The mask leaves no pixel for the pretrained descriptor. Widen the mask.")
    window = np.s_[top : top + height, left : left + width]
    return window, None if mask[window].all() else mask[window]


def _square(plane: Bytes, mask: Bytes | None, side: int) -> Bytes:
    if mask is not None:
        # Every output of the network depends on every pixel, so those outside must not reach it.
        plane = np.where(mask, plane, np.uint8(round(plane.mean(where=mask.view(bool)))))
    return np.asarray(PIL.Image.fromarray(plane).resize((side, side), PIL.Image.Resampling.BICUBIC))


def _coverage(mask: Bytes | None, across: int) -> Floats:
    """(across, across), the share of each patch that lies inside the mask."""
    if mask is None:
        return np.ones((across, across))
    shares = PIL.Image.fromarray(mask).convert("F").resize((across, across), PIL.Image.Resampling.BOX)
    return np.asarray(shares, np.float64)
