"""Turns a BERT, RoBERTa or DeBERTa-v3 checkpoint into an ONNX graph with 8-bit weights, without torch."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto
from safetensors import safe_open

from memoryhub.meaning import tokens
from memoryhub.meaning.graph import FUSED, Graph, overflow_probe, quantized

LABELS = ("entailment", "neutral", "contradiction")
INPUTS = ("ids", "types", "mask")


def convert(source: Path, target: Path, *, classifier: bool) -> None:
    """Fill `target` with a tokenizer and a graph, which gives a text's unit vector or a pair's odds of LABELS."""
    config = json.loads((source / "config.json").read_bytes())
    kind = config.get("model_type")
    if kind not in ARCHITECTURES or config.get("hidden_act") != "gelu":
        raise ValueError(f"only BERT, RoBERTa and DeBERTa-v3 with GELU are supported, and this one is {kind}")
    graph = ARCHITECTURES[kind](source)
    model = graph.model(graph.classified() if classifier else graph.pooled(), INPUTS)
    # In a file of their own the weights are mapped, so a word's row takes memory only once it is used.
    onnx.save(model, target / "model.onnx", save_as_external_data=True, location="model.onnx.weights")
    onnx.save(overflow_probe(), target / "probe.onnx")
    tokens.convert(source / "tokenizer.json", target)


class Bert(Graph):
    projections = ("query", "key", "value")
    head = ("pooler.dense", "classifier")

    def __init__(self, source: Path) -> None:
        super().__init__()
        self.config = json.loads((source / "config.json").read_bytes())
        self.heads: int = self.config["num_attention_heads"]
        self._file = safe_open(source / "model.safetensors", "numpy")
        stored = self._file.keys()
        self._names = {re.sub(r"^(bert|roberta|deberta)\.", "", name): name for name in stored}

    def weight(self, at: str) -> np.ndarray:
        return self._file.get_tensor(self._names[f"{at}.weight"]).astype(np.float32)

    def parameters(self, at: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weight(at), self._file.get_tensor(self._names[f"{at}.bias"]).astype(np.float32)

    def pooled(self) -> str:
        mask = self.op("Unsqueeze", self.op("Cast", "mask", to=TensorProto.FLOAT), [1])
        total = self.op("MatMul", mask, self.states(first_only=False))
        return self.op("LpNormalization", self.op("Flatten", total))

    def classified(self) -> str:
        labels = {label.lower(): int(at) for at, label in self.config.get("id2label", {}).items()}
        if set(labels) != set(LABELS):
            raise ValueError(
                "the entailment model must have the labels entailment, neutral and contradiction"
            )
        dense, out = self.head
        first = self.op("Flatten", self.states(first_only=True))
        hidden = self.head_activation(self.op("Gemm", first, *self.parameters(dense), transB=1))
        ordered = (part[[labels[label] for label in LABELS]] for part in self.parameters(out))
        return self.op("Softmax", self.op("Gemm", hidden, *ordered, transB=1))

    def head_activation(self, x: str) -> str:
        return self.op("Tanh", x)

    def states(self, *, first_only: bool) -> str:
        """A classifier reads only the first token, so its last layer need not work out the others."""
        x, layers = self.normed(self.embedded(), "embeddings"), self.config["num_hidden_layers"]
        for number in range(layers):
            at = f"encoder.layer.{number}"
            seen = self.attended(x, f"{at}.attention.self")
            if first_only and number == layers - 1:
                x, seen = (self.op("Gather", each, [0], axis=1) for each in (x, seen))
            x = self.added(x, seen, f"{at}.attention.output")
            weight, bias = self.parameters(f"{at}.intermediate.dense")
            x = self.added(x, self.op("BiasGelu", self.times(x, weight), bias, domain=FUSED), f"{at}.output")
        return x

    def embedded(self) -> str:
        kinds = self.op("Gather", self.weight("embeddings.token_type_embeddings"), "types")
        places = self.op("Slice", self.positions(), [0], self.op("Shape", "ids", start=1))
        return self.op("Add", self.op("Add", self.words(), kinds), places)

    def positions(self) -> np.ndarray:
        return self.weight("embeddings.position_embeddings")

    def words(self) -> str:
        table = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        size = table.get_shape()[0]
        # A multilingual table is worked through in blocks, since a whole copy would take a gigabyte.
        blocks = [quantized(table[start : min(start + 4096, size)]) for start in range(0, size, 4096)]
        rows, scales = map(np.concatenate, zip(*blocks, strict=True))
        x = self.op("Cast", self.op("Gather", rows, "ids"), to=TensorProto.FLOAT)
        return self.op("Mul", x, self.op("Gather", scales[:, None], "ids"))

    def projected(self, x: str, at: str) -> list[str]:
        """The queries, the keys and the values."""
        parts = [self.parameters(f"{at}.{part}") for part in self.projections]
        weight, bias = map(np.concatenate, zip(*parts, strict=True))
        return self.thirds(self.op("Add", self.times(x, weight), bias))

    def attended(self, x: str, at: str) -> str:
        inputs = (*self.projected(x, at), "", "mask")
        return self.op("MultiHeadAttention", *inputs, domain=FUSED, num_heads=self.heads)

    def added(self, x: str, inner: str, at: str) -> str:
        weight, bias = self.parameters(f"{at}.dense")
        return self.normed(self.op("Add", x, self.op("Add", self.times(inner, weight), bias)), at)

    def normed(self, x: str, at: str) -> str:
        parameters = self.parameters(f"{at}.LayerNorm")
        return self.op("LayerNormalization", x, *parameters, epsilon=self.config["layer_norm_eps"])


class Roberta(Bert):
    head = ("classifier.dense", "classifier.out_proj")

    def positions(self) -> np.ndarray:
        """RoBERTa counts positions from just after its padding id."""
        return super().positions()[self.config["pad_token_id"] + 1 :]


class Deberta(Bert):
    """Tokens carry no position. Each attention score has two more terms, for the distance between its tokens."""

    projections = ("query_proj", "key_proj", "value_proj")
    # The options that set version 3 apart from the earlier models of the same type.
    options = {"position_biased_input": False, "share_att_key": True, "norm_rel_ebd": "layer_norm"}

    def __init__(self, source: Path) -> None:
        super().__init__(source)
        if self.config.get("conv_kernel_size") or not self.options.items() <= self.config.items():
            raise ValueError("of the DeBERTa models, only version 3 is supported")
        self.length = self.op("Shape", "ids", start=1)

    def head_activation(self, x: str) -> str:
        return self.op("Gelu", x, domain=FUSED)

    def embedded(self) -> str:
        return self.words()

    def attended(self, x: str, at: str) -> str:
        query, key, value = self.projected(x, at)
        # The three terms share one scale.
        scale = (3 * self.config["hidden_size"] / self.heads) ** -0.5
        steps = np.arange(1 - tokens.MAX_TOKENS, tokens.MAX_TOKENS + 1)
        by_query = self.distance_scores(query, scale * self.distances(-steps, f"{at}.key_proj"))
        by_key = self.distance_scores(key, scale * self.distances(steps, f"{at}.query_proj"))
        bias = self.op("Add", by_query, self.op("Transpose", by_key, perm=[0, 1, 3, 2]))
        inputs = (query, key, value, "", "mask", bias)
        return self.op("MultiHeadAttention", *inputs, domain=FUSED, num_heads=self.heads, scale=scale)

    def distances(self, steps: np.ndarray, projection: str) -> np.ndarray:
        """For each head, a vector for each of these distances. Long ones share buckets on a log scale."""
        buckets = self.config["position_buckets"]
        exact, longest = buckets // 2, self.config["max_position_embeddings"] - 1
        size = np.maximum(np.abs(steps), exact)
        far = np.ceil(np.log(size / exact) / np.log(longest / exact) * (exact - 1)) + exact
        rows = np.where(size > exact, np.sign(steps) * far, steps).astype(int) + buckets
        table = self.weight("encoder.rel_embeddings")[rows]
        table -= table.mean(axis=1, keepdims=True)
        table /= np.sqrt(table.var(axis=1, keepdims=True) + self.config["layer_norm_eps"])
        gain, shift = self.parameters("encoder.LayerNorm")
        weight, bias = self.parameters(projection)
        vectors = (table * gain + shift) @ weight.T + bias
        return vectors.reshape(len(steps), self.heads, -1).swapaxes(0, 1)

    def distance_scores(self, x: str, distances: np.ndarray) -> str:
        """At [text, head, i, j], token i's product with the vector for the distance j - i."""
        length, middle = self.length, [tokens.MAX_TOKENS]
        used = self.op(
            "Slice", distances, self.op("Sub", middle, length), self.op("Add", middle, length), [1]
        )
        by_head = self.op("Transpose", self.op("Reshape", x, [0, 0, self.heads, -1]), perm=[0, 2, 1, 3])
        scores = self.op("FusedMatMul", by_head, used, domain=FUSED, transB=1)
        # Read back in rows that are one shorter, each row moves one place against the row above it.
        flat = self.op(
            "Slice", self.op("Reshape", scores, [0, 0, -1]), self.op("Sub", length, [1]), [-1], [2]
        )
        shifted = self.op("Reshape", flat, self.op("Concat", [0, 0], length, [-1], axis=0))
        return self.op("Slice", shifted, [0], length, [3])


ARCHITECTURES = {"bert": Bert, "roberta": Roberta, "xlm-roberta": Roberta, "deberta-v2": Deberta}
