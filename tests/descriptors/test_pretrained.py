import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import PIL.Image
import pytest

from texcost import describe
from texcost.descriptors import backbones
from texcost.descriptors.pretrained import Pretrained
from texcost.errors import InvalidInput
from texcost.imaging.intake import Intake
from texcost.learning.catalogue import parse_method
from texcost.model.recipe import cache_key, resolve_descriptors

needs_extra = pytest.mark.skipif(
    not (os.environ.get("CI") or (find_spec("torch") and find_spec("transformers"))),
    reason="needs pip install 'texcost[deep]'",
)
RGB = np.random.default_rng(0).integers(0, 256, (40, 50, 3), dtype=np.uint8)
SMALL = {"name": "pretrained", "size": 42}
TINY_TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 16}
TINY_CONVOLUTIONS = {"hidden_sizes": [8, 8, 8, 12], "depths": [1, 1, 1, 1]}


@pytest.fixture(autouse=True)
def default_models(monkeypatch):
    monkeypatch.delenv(backbones.SETTING, raising=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(backbones.SETTING, f"{backbones.DEFAULT_MODEL}, {tmp_path}")
    return tmp_path


def save_model(folder, family, options):
    import transformers

    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **options))
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": 0.5, "image_std": 0.5}))
    return Pretrained(model=str(folder))


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("model", ["microsoft/resnet-50", "/", "", "facebook/dinov2-small/.."])
def test_only_listed_models_are_touched(model):
    chosen = Pretrained(model=model)
    for use in chosen.check, lambda: chosen.names(3), lambda: describe(RGB, chosen):
        with pytest.raises(InvalidInput, match=r"not allowed.*TEXCOST_PRETRAINED_MODELS"):
            use()


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(backbones, "_installed", lambda: False)
    with pytest.raises(InvalidInput, match=r"pip install 'texcost\[deep\]'"):
        describe(RGB, "pretrained")


@needs_extra
@pytest.mark.parametrize(("side", "seen"), [(128, 126), (129, 224)])
def test_the_real_model_gives_its_class_token_and_mean_patch_token(side, seen):
    import torch
    import transformers

    pixels = np.random.default_rng(1).integers(0, 256, (side, 100, 3), dtype=np.uint8)
    found = describe(pixels, "pretrained")
    scaled = np.asarray(PIL.Image.fromarray(pixels).resize((seen, seen), PIL.Image.Resampling.BICUBIC)) / 255
    batch = torch.tensor((scaled - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[None]
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small", local_files_only=True)
    with torch.inference_mode():
        tokens = network(batch.float()).last_hidden_state[0].numpy()
    assert found == pytest.approx(np.concatenate([tokens[0], tokens[1:].mean(axis=0)]), abs=2e-3)
    assert len(set(Pretrained().names(3))) == len(found) == 768


@needs_extra
def test_gray_is_seen_as_rgb_and_other_bands_one_by_one():
    red, green = (describe(RGB[..., band], SMALL) for band in (0, 1))
    assert (red == describe(RGB[..., [0, 0, 0]], SMALL)).all()
    both = describe(RGB[..., [0, 1, 0, 1, 0]], SMALL)
    assert (both == np.concatenate([red, green, red, green, red])).all()
    assert len(set(Pretrained().names(5))) == len(both)


@needs_extra
def test_pixels_outside_the_mask_do_not_count():
    disc = np.hypot(*(np.mgrid[:40, :50] - 20)) < 15
    altered = np.where(disc[..., None], RGB, 255 - RGB)
    assert (describe(RGB, SMALL, mask=disc) == describe(altered, SMALL, mask=disc)).all()
    box = np.zeros((40, 50), bool)
    box[5:30, 10:] = True
    assert (describe(RGB, SMALL, mask=box) == describe(RGB[5:30, 10:], SMALL)).all()
    with pytest.raises(InvalidInput, match="mask"):
        describe(RGB, SMALL, mask=np.zeros((40, 50)))


@needs_extra
def test_threads_share_the_model():
    images = [np.roll(RGB, shift, axis=0) for shift in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = np.array(list(pool.map(lambda image: describe(image, SMALL), images)))
    assert together == pytest.approx(np.array([describe(image, SMALL) for image in images]), abs=1e-4)


@needs_extra
@pytest.mark.parametrize(
    ("family", "options", "length"),
    [
        ("vit", TINY_TRANSFORMER, 32),
        ("dinov2_with_registers", TINY_TRANSFORMER, 32),
        ("dinov3_vit", TINY_TRANSFORMER, 32),
        ("resnet", TINY_CONVOLUTIONS, 12),
        ("convnext", TINY_CONVOLUTIONS, 12),
        ("convnextv2", TINY_CONVOLUTIONS, 12),
    ],
)
def test_each_family_loads_from_a_folder(folder, family, options, length):
    chosen = save_model(folder, family, options)
    vector = describe(RGB, chosen)
    assert len(vector) == len(chosen.names(3)) == length
    assert (vector == describe(RGB, chosen)).all()
    assert (vector != describe(255 - RGB, chosen)).any()


@needs_extra
@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("model.safetensors", lambda path: path.rename(path.with_name("pytorch_model.bin")), "has no model"),
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:999]), "cannot be loaded"),
        ("config.json", lambda path: path.write_text("{"), "cannot be read"),
        ("config.json", lambda path: path.write_text('{"model_type": "bert"}'), "of type 'bert'"),
        (
            "config.json",
            lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"num_hidden_layers": 2})),
            "lacks .* of the weights",
        ),
    ],
)
def test_a_spoilt_folder_is_refused_with_the_cause(folder, file, spoil, cause):
    chosen = save_model(folder, "vit", TINY_TRANSFORMER)
    spoil(folder / file)
    with pytest.raises(InvalidInput, match=cause):
        describe(RGB, chosen)


@needs_extra
def test_offline_a_cached_model_is_named_without_torch_and_any_other_is_explained(tmp_path):
    Pretrained().names(3)
    code = (
        "import sys; from texcost.descriptors.catalogue import parse_descriptor;"
        "print(len(parse_descriptor('pretrained').names(3)), 'torch' in sys.modules)"
    )
    assert run_python(code, HF_HUB_OFFLINE="1").stdout == "768 False\n"
    uncached = run_python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "not in the Hugging Face cache and could not be downloaded" in uncached.stderr


@needs_extra
def test_new_weights_under_one_name_are_loaded_and_refused_where_the_old_are_pinned(folder):
    import torch

    torch.manual_seed(0)
    chosen = save_model(folder, "vit", TINY_TRANSFORMER)
    before, files = describe(RGB, chosen), {path: path.read_bytes() for path in sorted(folder.iterdir())}
    intake = Intake(bands=3, depth="uint8", intensity_range={"low": 0, "high": 255})
    (old,) = resolve_descriptors(parse_method("svm"), [chosen], intake, {})
    config, weights, preprocessing = files.values()
    assert old.weights == hashlib.sha256(config + preprocessing + weights).hexdigest()

    save_model(folder, "vit", TINY_TRANSFORMER)
    assert cache_key(intake, chosen.pinned()) != cache_key(intake, old)
    assert (describe(RGB, chosen) != before).all()
    with pytest.raises(InvalidInput, match=f"other weights.*{old.weights[:12]}"):
        describe(RGB, old)

    for path, content in files.items():
        path.write_bytes(content)
    assert (describe(RGB, old) == before).all()
