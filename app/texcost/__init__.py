"""Cost-sensitive texture classification. Each name is imported on first use, so this import is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from texcost.client import Client
    from texcost.descriptors.extraction import describe
    from texcost.imaging.image import Image
    from texcost.imaging.reading import read_image
    from texcost.model.pipeline import Model

    __version__: str

__all__ = ["Client", "Image", "Model", "__version__", "describe", "read_image"]

_MODULES = {
    "Client": "texcost.client",
    "Image": "texcost.imaging.image",
    "Model": "texcost.model.pipeline",
    "describe": "texcost.descriptors.extraction",
    "read_image": "texcost.imaging.reading",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        value = import_module("importlib.metadata").version("texcost")
    elif name in _MODULES:
        value = getattr(import_module(_MODULES[name]), name)
    else:
        raise AttributeError(f"module 'texcost' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
