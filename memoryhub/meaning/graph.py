"""Builds ONNX graphs whose large weights and products are in 8 bits."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The domain of ONNX Runtime's own operators.
FUSED = "com.microsoft"

# A node's input is the name of an earlier result, a constant, or a list of whole numbers.
Input = str | np.ndarray | list[int]


def quantized(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as 8-bit numbers, and its scale."""
    rows = rows.astype(np.float32, copy=False)
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / 127
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self, result: str, inputs: tuple[str, ...]) -> onnx.ModelProto:
        given = [helper.make_tensor_value_info(n, TensorProto.INT32, ["texts", "tokens"]) for n in inputs]
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "transformer", given, [output], self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)

    def op(self, kind: str, *inputs: Input, domain: str = "", **attributes: object) -> str:
        result = f"{kind}{len(self.nodes)}"
        node = helper.make_node(kind, [self.name(each) for each in inputs], [result], domain=domain)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return result

    def name(self, value: Input) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def thirds(self, x: str) -> list[str]:
        """The three equal parts of the last axis."""
        first = self.op("Split", x, axis=-1)
        self.nodes[-1].output.extend([f"{first}.second", f"{first}.third"])
        return list(self.nodes[-1].output)

    def times(self, x: str, weight: np.ndarray) -> str:
        """A product in 8 bits. Each token has its own scale, so a text's result owes nothing to its batch."""
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        largest = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        small = self.op("QuantizeLinear", self.op("Div", x, largest), step, zero)
        rows, scales = quantized(weight)
        product = self.op("MatMulIntegerToFloat", small, rows.T, step, scales, zero, domain=FUSED)
        return self.op("Mul", product, largest)


def overflow_probe() -> onnx.ModelProto:
    """Multiplies the largest 8-bit numbers. It gives 1, unless the processor's sums overflow."""
    graph, ones = Graph(), np.ones((16, 16), np.float32)
    return graph.model(graph.op("ReduceMean", graph.times(graph.name(ones), ones / 16)), inputs=())
