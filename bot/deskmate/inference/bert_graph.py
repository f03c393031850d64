"""Builds an int8 ONNX graph from a BERT or RoBERTa checkpoint, without torch.

The graph takes one text, so it has no padding and no mask. That is also what keeps results repeatable:
activations are quantized per call, and in a batch a text's score would depend on its neighbours.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from deskmate.errors import DeskmateError

_CONTRIB = "com.microsoft"
# Seven bits, not eight: AVX2 adds pairs of products in 16 bits, which full-range weights overflow.
_WEIGHT_RANGE = 63


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float) -> None:
        self.weights = weights
        self.epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def look_up(self, table: NDArray[Any], indices: str) -> str:
        rows = self.apply("Gather", self.constant(table.astype(np.float16)), indices)
        return self.apply("Cast", rows, to=TensorProto.FLOAT)

    def dense(self, name: str, value: str) -> str:
        weight = self.weights[f"{name}.weight"].T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-8) / _WEIGHT_RANGE
        quantized = self.constant(np.round(weight / scale).astype(np.int8))
        bias = self.constant(self.weights[f"{name}.bias"])
        return self.apply("DynamicQuantizeMatMul", value, quantized, self.constant(scale), "", bias, domain=_CONTRIB)

    def exact_dense(self, name: str, value: str) -> str:
        weight, bias = (self.constant(self.weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self.apply("Gemm", value, weight, bias, transB=1)

    def normalized_sum(self, name: str, left: str, right: str) -> str:
        weight, bias = (self.constant(self.weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return self.apply("LayerNormalization", self.apply("Add", left, right), weight, bias, epsilon=self.epsilon)


def write_graph(checkpoint: Path, target: Path) -> None:
    """Its output is the classifier's logits or, for a bare encoder, the token states pooled as it was trained."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    family = config.get("model_type", "").removeprefix("xlm-")
    if family not in ("bert", "roberta") or not (checkpoint / "model.safetensors").exists():
        raise DeskmateError("That embedder is not a BERT or RoBERTa model in safetensors. Choose one that is.")
    weights = {
        name.removeprefix(f"{family}."): array for name, array in load_file(checkpoint / "model.safetensors").items()
    }
    graph = _Graph(weights, config["layer_norm_eps"])

    first_position = config["pad_token_id"] + 1 if family == "roberta" else 0
    tokens = graph.look_up(weights["embeddings.word_embeddings.weight"], "tokens")
    types = graph.look_up(weights["embeddings.token_type_embeddings.weight"], "types")
    positions = graph.look_up(weights["embeddings.position_embeddings.weight"][first_position:], "positions")
    state = graph.normalized_sum("embeddings", graph.apply("Add", tokens, types), positions)

    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = [graph.dense(f"{layer}.attention.self.{part}", state) for part in ("query", "key", "value")]
        attended = graph.apply("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"], domain=_CONTRIB)
        attended = graph.dense(f"{layer}.attention.output.dense", attended)
        state = graph.normalized_sum(f"{layer}.attention.output", attended, state)
        widened = graph.apply("Gelu", graph.dense(f"{layer}.intermediate.dense", state), domain=_CONTRIB)
        state = graph.normalized_sum(f"{layer}.output", graph.dense(f"{layer}.output.dense", widened), state)

    first_token = graph.apply("Gather", state, graph.constant(np.array(0)), axis=1)
    pooling = checkpoint / "1_Pooling/config.json"
    if config["architectures"][0].endswith("ForSequenceClassification"):
        pooler, head = (
            ("classifier.dense", "classifier.out_proj") if family == "roberta" else ("pooler.dense", "classifier")
        )
        output = graph.exact_dense(head, graph.apply("Tanh", graph.exact_dense(pooler, first_token)))
    elif pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"):
        output = first_token
    else:
        output = graph.apply("ReduceMean", state, axes=[1], keepdims=0)

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, [1, "length"])
        for name in ("tokens", "types", "positions")
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, family, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=8,
    )
    onnx.save(model, target)
