import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from safetensors.numpy import save_file

from memoryhub.meaning.loader import Loader

WORDS = ["[UNK]", "tea", "coffee"]


def tiny_model(folder, *, labels=("contradiction", "entailment", "neutral"), kind="bert"):
    """A one-layer BERT with random weights, in the hub's layout."""
    folder.mkdir()
    rng, width = np.random.default_rng(len(folder.name)), 8
    layer = "encoder.layer.0"
    dense = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
    dense += [f"{layer}.{part}.dense" for part in ("attention.output", "intermediate", "output")]
    shapes = {f"{name}.weight": (width, width) for name in [*dense, "pooler.dense"]}
    shapes |= {f"{name}.bias": (width,) for name in [*dense, "pooler.dense"]}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (width,), f"{name}.LayerNorm.bias": (width,)}
    for name, rows in (("word", len(WORDS)), ("position", 512), ("token_type", 2)):
        shapes[f"embeddings.{name}_embeddings.weight"] = (rows, width)
    shapes |= {"classifier.weight": (len(labels), width), "classifier.bias": (len(labels),)}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": kind, "hidden_act": "gelu", "num_hidden_layers": 1, "num_attention_heads": 2}
    config |= {"vocab_size": len(WORDS), "layer_norm_eps": 1e-12, "id2label": dict(enumerate(labels))}
    (folder / "config.json").write_text(json.dumps(config))
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)


def python(code, **environment):
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment)


def test_folders_load_and_each_is_its_own_embedding_space(tmp_path):
    one, other = tiny_model(tmp_path / "one"), tiny_model(tmp_path / "other")
    loader = Loader(one, one, cache=tmp_path / "cache")
    assert loader.status.state == "idle"
    first, second = loader.wait(), Loader(other, one, cache=tmp_path / "cache").wait()
    assert loader.status.state == "ready"
    assert first.dimensions == 8
    assert first.entail([("tea", "coffee")]).sum() == pytest.approx(1)
    blob = first.pack(first.embed_query("tea"))
    assert first.unpack([blob])[1].all()
    assert not second.unpack([blob])[1].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"kind": "t5"}, "this one is t5"), ({"labels": ("yes", "no")}, "must have the labels")],
)
def test_an_unsuitable_model_fails_with_its_cause(tmp_path, options, cause):
    folder = tiny_model(tmp_path / "model", **options)
    loader = Loader(folder, folder, cache=tmp_path / "cache", first_pause=3600)
    assert loader.wait() is None
    assert loader.status.state == "failed"
    assert cause in loader.status.error


def test_a_failed_loader_tries_again_by_itself(tmp_path):
    folder = tmp_path / "model"
    loader = Loader(str(folder), str(folder), cache=tmp_path / "cache", first_pause=0.02)
    assert loader.wait() is None
    assert loader.status.error == f"Could not load {folder}: there is no such folder"
    tiny_model(tmp_path / "arriving")
    (tmp_path / "arriving").rename(folder)
    deadline = time.monotonic() + 30
    while loader.status.state != "ready" and time.monotonic() < deadline:
        time.sleep(0.01)
    assert loader.wait().dimensions == 8


def test_the_similarity_model_serves_while_the_other_is_missing(tmp_path):
    loader = Loader(tiny_model(tmp_path / "one"), str(tmp_path / "none"), cache=tmp_path, first_pause=3600)
    assert loader.wait() is None
    assert loader.status.can_search
    assert loader.embedder.embed(["tea"]).shape == (1, 8)


def test_processes_that_start_together_recover_from_a_killed_conversion(tmp_path):
    folder, cache = tiny_model(tmp_path / "model"), tmp_path / "cache"
    Loader(folder, folder, cache=cache).wait()
    converted = sorted(path for path in cache.iterdir() if path.is_dir())
    for path in converted:
        (path / "model.onnx").write_bytes(b"half")
        path.rename(path.with_suffix(".partial"))
    code = f"""
from pathlib import Path
from memoryhub.meaning.loader import Loader
assert Loader({folder!r}, {folder!r}, cache=Path({str(cache)!r})).wait()"""
    assert [process.wait(60) for process in [python(code) for _ in range(3)]] == [0, 0, 0]
    assert sorted(path for path in cache.iterdir() if path.is_dir()) == converted


def test_cached_models_load_without_the_hub_and_a_busy_thread_does_not_spoil_the_exit(models):
    code = """
import sys, threading, time
from memoryhub.meaning import fidelity, loader, pairs, ranking, tombstones
assert "onnxruntime" not in sys.modules and "django" not in sys.modules
models = loader.Loader().wait()
assert "huggingface_hub" not in sys.modules
def work():
    while True:
        models.embed(["Drinks tea."])
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)"""
    assert python(code, HF_HUB_OFFLINE="1").wait(60) == 0


def test_the_runtime_does_not_start_its_telemetry(tmp_path):
    """With it on, the runtime leaves a device id in the home folder."""
    folder, home = tiny_model(tmp_path / "model"), tmp_path / "home"
    home.mkdir()
    code = f"""
from pathlib import Path
from memoryhub.meaning.loader import Loader
assert Loader({folder!r}, {folder!r}, cache=Path({str(tmp_path / "cache")!r})).wait()"""
    elsewhere = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "ORT_DISABLE_TELEMETRY": "0", "CI": ""}
    assert python(code, **elsewhere).wait(60) == 0
    assert list(home.iterdir()) == []
