"""Frozen Hugging Face vision models: which may be used, where their files are, and how they are run.

Only `Backbone` imports torch, which takes seconds and is an optional extra.
"""

import hashlib
import json
import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes
from texcost.errors import InvalidInput

DEFAULT_MODEL = "facebook/dinov2-small"
SETTING = "TEXCOST_PRETRAINED_MODELS"

# Each family lays out its output in its own way, so a model of any other is refused, not guessed at.
_TRANSFORMERS = ("dinov2", "dinov2_with_registers", "dinov3_vit", "vit")
_CONVOLUTIONAL = ("convnext", "convnextv2", "resnet")

_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")

_LOADING = threading.Lock()
_LOADED: dict[str, "Backbone"] = {}


def check_model(model: str) -> None:
    """Refuse a model that the operator has not listed, and any model if the extra is missing."""
    listed = os.environ.get(SETTING, DEFAULT_MODEL).split(",")
    if not model or model not in map(str.strip, listed):
        raise InvalidInput(
            f"The pretrained model {model!r} is not allowed here. Choose one that {SETTING} lists "
            f"(by default {DEFAULT_MODEL}), or have it added to that comma-separated setting."
        )
    if not _installed():
        raise InvalidInput(
            "The pretrained descriptor needs torch and transformers. "
            "Install them where texcost runs, with: pip install 'texcost[deep]'"
        )


@cache
def _installed() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers"))


@dataclass(frozen=True)
class Layout:
    """What a model's two JSON files say of its input and output."""

    family: str
    width: int
    """The length of a token, or the channels of the last feature map."""
    patch: int | None
    """The side of a transformer's patches, or None for a convolutional model."""
    mean: tuple[float, ...]
    deviation: tuple[float, ...]


def read_layout(model: str) -> Layout:
    paths = [_model_file(model, name) for name in _FILES[:2]]
    try:
        config, preprocessing = (json.loads(path.read_bytes()) for path in paths)
        family = config.get("model_type")
        if family in _TRANSFORMERS + _CONVOLUTIONAL and config.get("num_channels", 3) == 3:
            tokens = family in _TRANSFORMERS
            normalised = preprocessing.get("do_normalize", True)
            return Layout(
                family=family,
                width=int(config["hidden_size"] if tokens else config["hidden_sizes"][-1]),
                patch=int(config["patch_size"]) if tokens else None,
                mean=tuple(np.broadcast_to(preprocessing["image_mean"] if normalised else 0.0, 3)),
                deviation=tuple(np.broadcast_to(preprocessing["image_std"] if normalised else 1.0, 3)),
            )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"The config.json or preprocessor_config.json of the pretrained model {model!r} "
            f"cannot be read ({error!r:.200}). Save or download the model again."
        ) from error
    raise InvalidInput(
        f"The pretrained model {model!r} is of type {family!r}. "
        f"Choose an RGB model of one of these types: {', '.join(_TRANSFORMERS + _CONVOLUTIONAL)}."
    )


def weights_hash(model: str) -> str:
    """The SHA-256 of the model's files as they are now, one after another."""
    paths = tuple(_model_file(model, name) for name in _FILES)
    marks = tuple((each.st_ino, each.st_size, each.st_ctime_ns) for each in map(Path.stat, paths))
    return _hash_files(paths, marks)


@lru_cache(64)
def _hash_files(paths: tuple[Path, ...], _marks: object) -> str:
    """`_marks` change when a file does, so that it is read again only then."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _model_file(model: str, name: str) -> Path:
    """The file in a local folder or in the Hub's cache. The network is used only to fill that cache."""
    if Path(model).is_dir() or Path(model).is_absolute():
        if not (path := Path(model, name)).is_file():
            raise InvalidInput(
                f"The pretrained model's folder {model!r} has no {name}. Copy that file into it."
            )
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache has a folder per commit, and all of a model's files must come from one.
    commit = None if name == "config.json" else _model_file(model, "config.json").parent.name
    try:
        cached = try_to_load_from_cache(model, name, revision=commit)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name, revision=commit))
    except Exception as error:  # The Hub's client raises its HTTP library's errors as well as its own.
        raise InvalidInput(
            f"The file {name} of the pretrained model {model!r} is not in the Hugging Face cache and could "
            f"not be downloaded ({type(error).__name__}). Check that the model has that file. With no "
            "network, copy the cache from a connected machine, or put the model in a folder and list that "
            f"folder in {SETTING}."
        ) from error


class Backbone:
    """A loaded model. Running it changes nothing, so threads share one."""

    def __init__(self, model: str) -> None:
        self.layout = read_layout(model)
        self.weights = weights_hash(model)
        folder = _model_file(model, "model.safetensors").parent

        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        vit = self.layout.family == "vit"
        try:
            network, loading = transformers.AutoModel.from_pretrained(
                folder,
                local_files_only=True,
                use_safetensors=True,
                trust_remote_code=False,
                # A config may name an attention kernel to fetch from the Hub, which is remote code too.
                attn_implementation="sdpa" if self.layout.patch else "eager",
                dtype=torch.float32,
                output_loading_info=True,
                **({"add_pooling_layer": False} if vit else {}),
            )
        except Exception as error:  # torch, safetensors and transformers share no narrower base.
            raise InvalidInput(
                f"The pretrained model {model!r} cannot be loaded ({error!r:.200}). "
                "Save or download the model again."
            ) from error
        # transformers fills in missing weights at random, and only logs it.
        if missing := sorted(loading["missing_keys"]):
            raise InvalidInput(
                f"The model.safetensors of the pretrained model {model!r} lacks {len(missing)} of the "
                f"weights that its config.json calls for, such as {missing[0]}. Save or download it again."
            )
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        # TF32 convolutions would put a GPU's features too far from a CPU's for a model to use both.
        torch.backends.cudnn.allow_tf32 = False
        self._network = network.to(self._device).eval()
        self._options = {"interpolate_pos_encoding": True} if vit else {}

    def __call__(self, pixels: Bytes) -> tuple[NDArray[Any], NDArray[Any]]:
        """The class token or pooled features of (side, side, 3) pixels, and a (rows, columns, width) map."""
        import torch

        scaled = ((pixels / 255 - self.layout.mean) / self.layout.deviation).transpose(2, 0, 1)
        batch = torch.from_numpy(np.ascontiguousarray(scaled[None], np.float32)).to(self._device)
        with torch.inference_mode():
            output = self._network(pixel_values=batch, **self._options)
        last = output.last_hidden_state[0].cpu().numpy()
        if self.layout.patch is None:
            return output.pooler_output.cpu().numpy().ravel(), last.transpose(1, 2, 0)
        # Register tokens, where a model has them, lie between the class token and the patches.
        across = len(pixels) // self.layout.patch
        return last[0], last[-across * across :].reshape(across, across, -1)


def load_backbone(model: str) -> Backbone:
    """The model that its files now hold. A process that has loaded other weights loads these instead."""
    with _LOADING:
        if model not in _LOADED or _LOADED[model].weights != weights_hash(model):
            _LOADED[model] = Backbone(model)
        return _LOADED[model]
