"""The `step` graph: one word for each beam, and the search's bookkeeping.

A step does so little arithmetic that the number of nodes decides its cost, so it is written out
node by node instead of traced. Every export checks it against the torch decoder.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from edgecap.inference.search import BARRED
from edgecap.inference.spec import END
from edgecap_export.onnx_tools import IR_VERSION, OPSET
from edgecap_trainer.captioning.decoder import DecoderLayer
from edgecap_trainer.captioning.model import CaptionModel

# The tensor on which the graph's error is measured.
LOGITS = "logits"


def cache_names(model: CaptionModel) -> tuple[str, ...]:
    layers = range(model.decoder.config.layers)
    return tuple(f"{kind}_{layer}" for layer in layers for kind in ("keys", "values"))


def cache_shape(model: CaptionModel) -> tuple[int, int, int]:
    config = model.decoder.config
    # Binding the three programs of a search may run each once, so three positions is the least.
    return config.heads, max(model.rules.max_words + 1, 3), config.width // config.heads


def audio_names(layer: int) -> tuple[str, str, str]:
    """What `prepare` gives one layer's cross-attention."""
    return f"audio_keys_{layer}", f"audio_bias_{layer}", f"audio_values_{layer}"


def build_step(model: CaptionModel, has_word_bias: bool) -> onnx.ModelProto:
    return _StepGraph(model, has_word_bias).finish()


class _StepGraph:
    def __init__(self, model: CaptionModel, has_word_bias: bool) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._heads, self._positions, self._head_width = cache_shape(model)
        self._width, self._words = model.decoder.config.width, len(model.vocabulary)
        decoder = model.decoder

        for name in ("tokens", "parents"):
            self._state(name, ["beam"], TensorProto.INT64)
        self._state("position", [1], TensorProto.INT64)
        self._state("cursor", ["beam", self._heads, 1, 3], TensorProto.INT64)
        self._state("scores", ["beam", 1])
        self._state("word_costs", ["beam", self._words])
        self._op("Add", "position", [1], output="next_position")
        self._op("Add", "cursor", [0, 0, 1], output="next_cursor")

        embedding = decoder.embedding.weight * math.sqrt(self._width)
        hidden = self._op(
            "Add",
            self._op("Gather", self._constant(embedding, "decoder.embedding"), "tokens"),
            self._op("Gather", decoder.positions[: self._positions], "position"),
        )
        causal = np.triu(np.full((self._positions, self._positions), BARRED, np.float32), 1)
        future = self._op("Gather", causal, "position")
        for index, layer in enumerate(decoder.layers):
            assert isinstance(layer, DecoderLayer)
            hidden = self._norm(
                self._attend_to_words(hidden, layer, index, future), layer.self_norm
            )
            hidden = self._norm(self._attend_to_audio(hidden, index), layer.cross_norm)
            hidden = self._norm(self._feed_forward(hidden, layer, index), layer.final_norm)
        logits = self._linear(hidden, decoder.output, "decoder.output", output=LOGITS)
        if has_word_bias:
            logits = self._op("Add", logits, self._input("word_bias", [self._words]))
        self._extend_beams(logits)

    def finish(self) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "step", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _attend_to_words(self, hidden: str, layer: DecoderLayer, index: int, future: str) -> str:
        attention, prefix = layer.self_attention, f"decoder.layers.{index}.self_attention"
        scale = self._head_width**-0.5
        query, key_value = attention.query, attention.key_value
        joined = self._gemm(
            hidden,
            np.concatenate([_array(query.weight) * scale, _array(key_value.weight)]),
            np.concatenate([_array(query.bias) * scale, _array(key_value.bias)]),
            f"{prefix}.query_key_value",
        )
        by_head = self._op("Reshape", joined, [-1, 3 * self._heads, 1, self._head_width])
        queries, new_keys, new_values = self._op_with_outputs(
            "Split", [by_head, [self._heads] * 3], 3, axis=1
        )
        keys = self._cache(f"keys_{index}", new_keys)
        values = self._cache(f"values_{index}", new_values)
        scores = self._op("MatMul", queries, self._op("Transpose", keys, perm=[0, 1, 3, 2]))
        mixed = self._op("MatMul", self._op("Softmax", self._op("Add", scores, future)), values)
        mixed = self._op("Reshape", mixed, [-1, self._width])
        return self._op("Add", hidden, self._linear(mixed, attention.output, f"{prefix}.output"))

    def _cache(self, name: str, new: str) -> str:
        """Each beam takes over its parent's cache, and adds its own entry."""
        self._state(name, ["beam", self._heads, self._positions, self._head_width])
        inherited = self._op("Gather", name, "parents")
        return self._op("ScatterND", inherited, "cursor", new, output=f"next_{name}")

    def _attend_to_audio(self, hidden: str, index: int) -> str:
        """`prepare` has folded the query and output layers into the keys and values."""
        keys, bias, values = audio_names(index)
        self._input(keys, ["audio_rows", self._width])
        self._input(bias, ["audio_rows"])
        self._input(values, ["audio_rows", self._width])
        scores = self._op("Gemm", hidden, keys, bias, transB=1)
        weights = self._op("Softmax", self._op("Reshape", scores, [0, self._heads, -1]))
        return self._op("Gemm", self._op("Flatten", weights), values, hidden)

    def _feed_forward(self, hidden: str, layer: DecoderLayer, index: int) -> str:
        wide = self._linear(hidden, layer.expand, f"decoder.layers.{index}.expand")
        # GELU, in the form that ONNX Runtime and TensorRT both fuse.
        bell = self._op("Erf", self._op("Div", wide, np.float32(math.sqrt(2))))
        gated = self._op("Mul", wide, self._op("Add", bell, np.float32(1)))
        active = self._op("Mul", gated, np.float32(0.5))
        update = self._linear(active, layer.contract, f"decoder.layers.{index}.contract")
        return self._op("Add", hidden, update)

    def _extend_beams(self, logits: str) -> None:
        totals = self._op("Add", self._op("LogSoftmax", logits), "scores")
        self._op("Gather", totals, END, axis=1, output="endings")
        self._outputs.append(helper.make_tensor_value_info("endings", TensorProto.FLOAT, ["beam"]))

        last_words = self._op("Unsqueeze", "tokens", [1])
        costs = self._op(
            "ScatterElements",
            self._op("Gather", "word_costs", "parents"),
            last_words,
            self._op("Gather", self._input("repeat_costs", [self._words]), last_words),
            axis=1,
            output="next_word_costs",
        )
        candidates = self._op("Reshape", self._op("Add", totals, costs), [1, -1])
        scores, picks = self._op_with_outputs("TopK", [candidates, self._op("Shape", "tokens")], 2)
        self._op("Reshape", scores, [-1, 1], output="next_scores")
        picks = self._op("Reshape", picks, [-1])
        self._op("Div", picks, self._words, output="next_parents")
        self._op("Mod", picks, self._words, output="next_tokens")

    def _linear(self, hidden: str, layer: nn.Linear, name: str, output: str | None = None) -> str:
        return self._gemm(hidden, _array(layer.weight), _array(layer.bias), name, output)

    def _gemm(
        self,
        hidden: str,
        weight: np.ndarray,
        bias: np.ndarray,
        name: str,
        output: str | None = None,
    ) -> str:
        constants = self._constant(weight, f"{name}.weight"), self._constant(bias, f"{name}.bias")
        return self._op("Gemm", hidden, *constants, transB=1, output=output)

    def _norm(self, hidden: str, norm: nn.LayerNorm) -> str:
        return self._op("LayerNormalization", hidden, norm.weight, norm.bias, epsilon=norm.eps)

    def _state(self, name: str, shape: list[int | str], kind: int = TensorProto.FLOAT) -> None:
        self._input(name, shape, kind)
        self._outputs.append(helper.make_tensor_value_info(f"next_{name}", kind, shape))

    def _input(self, name: str, shape: list[int | str], kind: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def _op(self, op: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node. An input is a tensor's name, or else the value of a constant."""
        [name] = self._op_with_outputs(op, list(inputs), 1, **attributes)
        self._nodes[-1].output[0] = output or name
        return output or name

    def _op_with_outputs(
        self, op: str, inputs: list[Any], count: int, **attributes: Any
    ) -> list[str]:
        node = f"{op}_{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{node}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(op, names, outputs, node, **attributes))
        return outputs

    def _constant(self, value: Any, name: str | None = None) -> str:
        array = _array(value) if isinstance(value, Tensor) else np.asarray(value)
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
