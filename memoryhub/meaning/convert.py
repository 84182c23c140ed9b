"""Turns a BERT or RoBERTa checkpoint into an ONNX graph with 8-bit weights, without torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

LABELS = ("entailment", "neutral", "contradiction")
INPUTS = ("ids", "types", "mask")
# ONNX Runtime's own operators.
FUSED = "com.microsoft"


def convert(source: Path, target: Path, *, classifier: bool) -> None:
    """Fill `target` with a tokenizer and a graph, which gives a text's unit vector or a pair's odds of LABELS."""
    config = json.loads((source / "config.json").read_bytes())
    kind = config.get("model_type")
    if kind not in ("bert", "roberta") or config.get("hidden_act") != "gelu":
        raise ValueError(f"only BERT and RoBERTa models with GELU are supported, and this one is {kind}")
    weights = {
        name.removeprefix(f"{kind}."): value.astype(np.float32, copy=False)
        for name, value in load_file(source / "model.safetensors").items()
    }
    graph = _Transformer(config, weights)
    model = graph.model(graph.classified() if classifier else graph.pooled())
    # In a file of their own the weights are mapped, so a word's row takes memory only once it is used.
    onnx.save(model, target / "model.onnx", save_as_external_data=True, location="model.onnx.weights")
    onnx.save(_probe(), target / "probe.onnx")
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


def _probe() -> onnx.ModelProto:
    """Multiplies the largest 8-bit numbers. It gives 1, unless the processor's sums overflow."""
    graph, ones = _Transformer({}, {}), np.ones((16, 16), np.float32)
    return graph.model(graph.op("ReduceMean", graph.times(graph.constant(ones), ones / 16)), inputs=())


def _in_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as 8-bit numbers, and its scale."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / 127
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


class _Transformer:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
        self.config, self.weights = config, weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self, result: str, inputs: tuple[str, ...] = INPUTS) -> onnx.ModelProto:
        given = [helper.make_tensor_value_info(n, TensorProto.INT32, ["texts", "tokens"]) for n in inputs]
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "transformer", given, [output], self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)

    def pooled(self) -> str:
        mask = self.op("Unsqueeze", self.op("Cast", "mask", to=TensorProto.FLOAT), np.array([1]))
        total = self.op("MatMul", mask, self.states(first_only=False))
        return self.op("LpNormalization", self.op("Flatten", total))

    def classified(self) -> str:
        labels = {label.lower(): int(at) for at, label in self.config.get("id2label", {}).items()}
        if set(labels) != set(LABELS):
            raise ValueError(
                "the entailment model must have the labels entailment, neutral and contradiction"
            )
        is_bert = self.config["model_type"] == "bert"
        dense, out = (
            ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
        )
        first = self.op("Flatten", self.states(first_only=True))
        hidden = self.op("Tanh", self.op("Gemm", first, *self.parameters(dense), transB=1))
        ordered = (part[[labels[label] for label in LABELS]] for part in self.parameters(out))
        return self.op("Softmax", self.op("Gemm", hidden, *ordered, transB=1))

    def states(self, *, first_only: bool) -> str:
        """A classifier reads only the first token, so its last layer need not work out the others."""
        x, layers = self.embedded(), self.config["num_hidden_layers"]
        for number in range(layers):
            at = f"encoder.layer.{number}"
            seen = self.attended(x, f"{at}.attention.self")
            if first_only and number == layers - 1:
                x, seen = (self.op("Gather", each, np.array([0]), axis=1) for each in (x, seen))
            x = self.added(x, seen, f"{at}.attention.output")
            weight, bias = self.parameters(f"{at}.intermediate.dense")
            x = self.added(x, self.op("BiasGelu", self.times(x, weight), bias, domain=FUSED), f"{at}.output")
        return x

    def embedded(self) -> str:
        words, kinds, places = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "token_type", "position")
        )
        # RoBERTa counts positions from just after its padding id.
        first = self.config["pad_token_id"] + 1 if self.config["model_type"] == "roberta" else 0
        words, scales = _in_bytes(words)
        x = self.op("Cast", self.op("Gather", words, "ids"), to=TensorProto.FLOAT)
        x = self.op("Mul", x, self.op("Gather", scales[:, None], "ids"))
        x = self.op("Add", x, self.op("Gather", kinds, "types"))
        used = self.op("Slice", places[first:], np.array([0]), self.op("Shape", "ids", start=1))
        return self.normed(self.op("Add", x, used), "embeddings")

    def attended(self, x: str, at: str) -> str:
        parts = [self.parameters(f"{at}.{part}") for part in ("query", "key", "value")]
        weight, bias = map(np.concatenate, zip(*parts, strict=True))
        query = self.op("Split", self.times(x, weight), axis=-1)
        self.nodes[-1].output.extend([f"{at}.key", f"{at}.value"])
        inputs = (query, f"{at}.key", f"{at}.value", bias, "mask")
        return self.op(
            "MultiHeadAttention", *inputs, domain=FUSED, num_heads=self.config["num_attention_heads"]
        )

    def added(self, x: str, inner: str, at: str) -> str:
        weight, bias = self.parameters(f"{at}.dense")
        return self.normed(self.op("Add", x, self.op("Add", self.times(inner, weight), bias)), at)

    def normed(self, x: str, at: str) -> str:
        parameters = self.parameters(f"{at}.LayerNorm")
        return self.op("LayerNormalization", x, *parameters, epsilon=self.config["layer_norm_eps"])

    def times(self, x: str, weight: np.ndarray) -> str:
        """A product in 8 bits. Each token has its own scale, so a text's result owes nothing to its batch."""
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        largest = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        small = self.op("QuantizeLinear", self.op("Div", x, largest), step, zero)
        rows, scales = _in_bytes(weight)
        return self.op(
            "Mul", self.op("MatMulIntegerToFloat", small, rows.T, step, scales, zero, domain=FUSED), largest
        )

    def parameters(self, at: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{at}.weight"], self.weights[f"{at}.bias"]

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"{kind}{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name
