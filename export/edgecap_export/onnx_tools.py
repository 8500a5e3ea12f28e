"""Small operations on ONNX models."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper

from edgecap.inference.backends.onnx import open_session

Arrays = dict[str, NDArray[Any]]

# The newest that JetPack 6 (TensorRT 10.3, ONNX Runtime 1.23) is known to read.
OPSET, IR_VERSION = 18, 10


def ancestors(model: onnx.ModelProto, tensors: Iterable[str]) -> set[str]:
    """The names of the nodes on which any of `tensors` depends."""
    needed, nodes = set(tensors), set()
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.add(node.name)
    return nodes


def copied(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def strip_metadata(model: onnx.ModelProto) -> None:
    """The tracer notes stack traces, which hold the paths of the machine that it ran on."""
    graph = model.graph
    tensors = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    parts: list[Any] = [model, graph, *graph.node, *tensors]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")


def run_each(
    model: onnx.ModelProto, tensors: Sequence[str], feeds: Iterable[Arrays], fuse: bool = True
) -> Iterator[Arrays]:
    """The values of any tensors in the graph, outputs or not, for each feed."""
    probed = copied(model)
    outputs = {output.name for output in model.graph.output}
    probed.graph.output.extend(
        helper.make_empty_tensor_value_info(name) for name in tensors if name not in outputs
    )
    session = open_session(probed.SerializeToString(), fuse_int8=fuse)
    for feed in feeds:
        yield dict(zip(tensors, session.run(tensors, feed), strict=True))
