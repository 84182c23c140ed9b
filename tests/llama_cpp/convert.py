"""A small chat model from the hub, as the GGUF file that llama.cpp reads. llama.cpp's own converter needs torch."""

import json
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download
from platformdirs import user_cache_path

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def _tensors(folder):
    """numpy has no bfloat16, which is the upper half of a float32."""
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        assert tensor["dtype"] == "BF16"
        halves = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32)
        yield name, (halves << 16).view(np.float32).reshape(tensor["shape"])


def _interleaved(weights, heads):
    """The hub's models rotate the two halves of a head against each other, and llama.cpp neighbouring pairs."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer, config, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def converted(name):
    """The file's path. It is made once, and kept in the user's cache folder."""
    path = user_cache_path("memoryhub-tests", ensure_exists=True) / f"{name.replace('/', '--')}.gguf"
    if path.exists():
        return path
    folder = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    draft = path.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, weights in _tensors(folder):
        if "q_proj" in source_name:
            weights = _interleaved(weights, config["num_attention_heads"])
        elif "k_proj" in source_name:
            weights = _interleaved(weights, config["num_key_value_heads"])
        target_name = names.get_name(source_name, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(target_name, weights)
        else:
            writer.add_tensor(target_name, gguf.quantize(weights, QUANTISATION), raw_dtype=QUANTISATION)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return draft.rename(path)
