"""ONNX Runtime on the CPU. It is imported on first use, since the import can abort."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgecap.errors import EdgecapError
from edgecap.inference.backends.base import Backend, Buffer, Program
from edgecap.inference.backends.onnx_probe import find_onnx_fault, has_offline_cores
from edgecap.inference.bundle import Graph

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_FATAL_ONLY = 4


class OnnxBackend(Backend):
    name = "onnx"
    variants: ClassVar = {"int8": "int8", "float": "float", "fp16": "fp16"}
    pins_shapes = False

    def __init__(self, threads: int = 1) -> None:
        _load_onnxruntime()
        self._threads = threads
        self._sessions: dict[Graph, InferenceSession] = {}

    def load(self, graph: Graph) -> Graph:
        """A session has its own copy of the weights."""
        emptied = replace(graph, data=b"")
        if emptied not in self._sessions:
            with _naming_errors(graph):
                self._sessions[emptied] = open_session(graph.data, self._threads)
        return emptied

    def allocate(self, initial: NDArray[Any]) -> Buffer:
        return Buffer(np.array(initial, order="C"))

    def bind(
        self,
        graph: Graph,
        inputs: Mapping[str, Buffer],
        outputs: Mapping[str, Buffer] | None = None,
        *,
        upload: Collection[str] = (),
        download: Collection[str] = (),
    ) -> Program:
        session = self._sessions[self.load(graph)]
        with _naming_errors(graph):
            # Only a run tells the shapes of the outputs.
            results = session.run(None, {name: buffer.host for name, buffer in inputs.items()})
        names = [output.name for output in session.get_outputs()]
        bound = dict(zip(names, map(self.allocate, results), strict=True)) | dict(outputs or {})
        binding = session.io_binding()
        for name, buffer in inputs.items():
            binding.bind_input(name, *_location(buffer))
        for name, buffer in bound.items():
            binding.bind_output(name, *_location(buffer))
        # The binding holds bare addresses, so it must keep the buffers alive.
        binding.buffers = (*inputs.values(), *bound.values())
        return Program(partial(session.run_with_iobinding, binding), bound)


def open_session(model: bytes, threads: int = 1, fuse_int8: bool = True) -> "InferenceSession":
    """Without `fuse_int8`, quantised layers are rounded as written but computed in float."""
    onnxruntime = _load_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # A node is idle between hops, and spinning workers would burn that time.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_quant_qdq", "0" if fuse_int8 else "1")
    # Each session would hold on to an arena of its own.
    options.enable_cpu_mem_arena = False
    session = onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        # The fused kernel is slower than the two that it replaces.
        disabled_optimizers=["SkipLayerNormFusion"],
    )
    # It keeps the file only in order to fall back on other providers.
    session.disable_fallback()
    session._model_bytes = None
    return session


@contextmanager
def _naming_errors(graph: Graph) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = " ".join(str(error).split())
        raise EdgecapError(
            f"ONNX Runtime cannot run {graph.name} ({cause}). Export the model again."
        ) from error


def _load_onnxruntime() -> ModuleType:
    # On Arm, releases up to 1.23.2 abort with cores offline (microsoft/onnxruntime#24092).
    if "onnxruntime" not in sys.modules and has_offline_cores() and (fault := find_onnx_fault()):
        raise EdgecapError(fault)
    import onnxruntime

    return onnxruntime


def _location(buffer: Buffer) -> tuple[str, int, type, tuple[int, ...], int]:
    return "cpu", 0, buffer.host.dtype.type, buffer.host.shape, buffer.host.ctypes.data
