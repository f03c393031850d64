"""Builds an int8 ONNX graph from a BERT, RoBERTa or DeBERTa-v3 checkpoint, without torch.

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
_BLOCK = 64
# For each family, the names of its classifier's two layers and the activation between them.
_CLASSIFIERS = {
    "bert": ("pooler.dense", "Tanh", "classifier"),
    "roberta": ("classifier.dense", "Tanh", "classifier.out_proj"),
    "deberta": ("pooler.dense", "Gelu", "classifier"),
}


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> None:
        self.weights = weights
        self.config = config
        self.heads = config["num_attention_heads"]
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

    def normalized(self, name: str, value: str) -> str:
        weight, bias = (self.constant(self.weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return self.apply("LayerNormalization", value, weight, bias, epsilon=self.config["layer_norm_eps"])

    def embedded(self) -> str:
        first_position = self.config["pad_token_id"] + 1 if "roberta" in self.config["model_type"] else 0
        tokens = self.look_up(self.weights["embeddings.word_embeddings.weight"], "tokens")
        types = self.look_up(self.weights["embeddings.token_type_embeddings.weight"], "types")
        positions = self.look_up(self.weights["embeddings.position_embeddings.weight"][first_position:], "positions")
        return self.apply("Add", self.apply("Add", tokens, types), positions)

    def attention(self, name: str, state: str) -> str:
        parts = [self.dense(f"{name}.{part}", state) for part in ("query", "key", "value")]
        return self.apply("MultiHeadAttention", *parts, num_heads=self.heads, domain=_CONTRIB)


class _DebertaGraph(_Graph):
    """DeBERTa adds no position to a token. Instead, attention weighs the distance between each two tokens."""

    def embedded(self) -> str:
        buckets, longest = self.config["position_buckets"], self.config["max_position_embeddings"]
        distance, near = np.subtract.outer(np.arange(longest), np.arange(longest)), buckets // 2
        # Each near distance has an embedding of its own. Far ones share theirs, on a logarithmic scale.
        far = np.ceil(np.log(np.maximum(abs(distance), 1) / near) / np.log((longest - 1) / near) * (near - 1)) + near
        table = np.where(abs(distance) <= near, distance, far * np.sign(distance)) + buckets
        positions = self.apply("Squeeze", "positions", self.constant(np.array([0])))
        rows = self.apply("Gather", self.constant(table.clip(0, 2 * buckets - 1).astype(np.int64)), positions)
        pairs = self.apply("Gather", rows, positions, axis=1)
        self._from_query = self.apply("Expand", pairs, self.constant(np.array([1, self.heads, 1, 1])))
        self._from_key = self.apply("Transpose", self._from_query, perm=[0, 1, 3, 2])
        return self.look_up(self.weights["embeddings.word_embeddings.weight"], "tokens")

    def attention(self, name: str, state: str) -> str:
        query, key, value = (self.dense(f"{name}.{part}_proj", state) for part in ("query", "key", "value"))
        scale = (3 * self.config["hidden_size"] / self.heads) ** -0.5
        by_query = self._scores(query, f"{name}.key_proj", self._from_query, scale)
        by_key = self._scores(key, f"{name}.query_proj", self._from_key, scale)
        bias = self.apply("Add", by_query, self.apply("Transpose", by_key, perm=[0, 1, 3, 2]))
        inputs = query, key, value, "", "", bias
        return self.apply("MultiHeadAttention", *inputs, num_heads=self.heads, scale=scale, domain=_CONTRIB)

    def dense(self, name: str, value: str) -> str:
        """Quantized in blocks: a few of DeBERTa's activations are so large that one scale would erase the rest."""
        outputs, inputs = self.weights[f"{name}.weight"].shape
        blocks = self.weights[f"{name}.weight"].reshape(outputs, -1, _BLOCK)
        scale = np.maximum(np.abs(blocks).max(axis=2), 1e-8) / 127
        quantized = self.constant((np.round(blocks / scale[..., None]) + 128).astype(np.uint8))
        sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.apply("MatMulNBits", value, quantized, self.constant(scale), **sizes, domain=_CONTRIB)
        return self.apply("Add", product, self.constant(self.weights[f"{name}.bias"]))

    def _scores(self, tokens: str, projection: str, pairs: str, scale: float) -> str:
        """Each token's score for its distance to each other token."""
        raw = self.weights["encoder.rel_embeddings.weight"]
        normal = (raw - raw.mean(axis=1, keepdims=True)) / raw.std(axis=1, keepdims=True)
        distances = normal * self.weights["encoder.LayerNorm.weight"] + self.weights["encoder.LayerNorm.bias"]
        projected = (distances @ self.weights[f"{projection}.weight"].T + self.weights[f"{projection}.bias"]) * scale
        table = self.constant(projected.reshape(len(raw), self.heads, -1).transpose(1, 2, 0))
        split = self.apply("Reshape", tokens, self.constant(np.array([0, 0, self.heads, -1])))
        every = self.apply("MatMul", self.apply("Transpose", split, perm=[0, 2, 1, 3]), table)
        return self.apply("GatherElements", every, pairs, axis=3)


def write_graph(checkpoint: Path, target: Path) -> None:
    """Its output is the model's logits or, for a bare encoder, the token states pooled as it was trained."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    family = config.get("model_type", "").removeprefix("xlm-").removesuffix("-v2")
    if family not in _CLASSIFIERS or not (checkpoint / "model.safetensors").exists():
        raise DeskmateError("That embedder is not a BERT or RoBERTa model in safetensors. Choose one that is.")
    weights = {
        name.removeprefix(f"{family}."): array.astype(np.float32, copy=False)
        for name, array in load_file(checkpoint / "model.safetensors").items()
    }
    graph = (_DebertaGraph if family == "deberta" else _Graph)(weights, config)

    state = graph.normalized("embeddings", graph.embedded())
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        attended = graph.dense(f"{layer}.attention.output.dense", graph.attention(f"{layer}.attention.self", state))
        state = graph.normalized(f"{layer}.attention.output", graph.apply("Add", attended, state))
        widened = graph.apply("Gelu", graph.dense(f"{layer}.intermediate.dense", state), domain=_CONTRIB)
        narrowed = graph.dense(f"{layer}.output.dense", widened)
        state = graph.normalized(f"{layer}.output", graph.apply("Add", narrowed, state))

    first_token = graph.apply("Gather", state, graph.constant(np.array(0)), axis=1)
    pooling = checkpoint / "1_Pooling/config.json"
    if config["architectures"][0].endswith("ForSequenceClassification"):
        pooler, activation, head = _CLASSIFIERS[family]
        domain = _CONTRIB if activation == "Gelu" else None
        output = graph.exact_dense(head, graph.apply(activation, graph.exact_dense(pooler, first_token), domain=domain))
    elif config["architectures"][0].endswith("ForQuestionAnswering"):
        output = graph.dense("qa_outputs", state)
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
