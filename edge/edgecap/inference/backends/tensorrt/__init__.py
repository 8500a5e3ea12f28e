"""TensorRT 10.3 to 11 on an NVIDIA GPU. docs/operating/jetson.md says how it is tested."""

import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from edgecap.inference.backends.base import Backend, Buffer, Program
from edgecap.inference.backends.tensorrt.cache import EngineCache
from edgecap.inference.backends.tensorrt.cuda import Gpu, GpuBuffer, GpuError
from edgecap.inference.backends.tensorrt.engines import Engines
from edgecap.inference.backends.tensorrt.library import load_library
from edgecap.inference.bundle import Graph

log = logging.getLogger(__name__)


class TensorRTBackend(Backend):
    name = "tensorrt"
    # INT8 comes last: its other layers are FP32, so on a small model it may lose to FP16.
    variants: ClassVar = {"fp16": "fp16", "float": "float", "int8": "int8-tensorrt"}
    pins_shapes = True

    def __init__(
        self, state_dir: Path | None = None, *, rebuild: bool = False, must_save: bool = False
    ) -> None:
        """`rebuild` ignores cached engines; `must_save` makes failing to cache one an error."""
        self._library = load_library()
        self._gpu = Gpu()
        self.description = f"TensorRT {self._library.version} on {self._gpu.name}"
        cache = EngineCache(state_dir)
        self.engines = Engines(self._library, self._gpu.name, cache, rebuild, must_save)
        # By graph, why it runs without a CUDA graph.
        self.capture_failures: dict[str, str] = {}

    def allocate(self, initial: NDArray[Any]) -> GpuBuffer:
        return self._gpu.allocate(initial)

    def bind(
        self,
        graph: Graph,
        inputs: Mapping[str, Buffer],
        outputs: Mapping[str, Buffer] | None = None,
        *,
        upload: Collection[str] = (),
        download: Collection[str] = (),
    ) -> Program:
        shapes = {name: buffer.host.shape for name, buffer in inputs.items()}
        engine = self.engines.get(graph, shapes)
        self._library.forget_errors()
        # A CUDA graph freezes the addresses in a context, so each program has its own.
        context = engine.create_execution_context()
        if context is None:
            raise self._library.failure(f"make a context for {graph.name}")
        given = cast(Mapping[str, GpuBuffer], {**inputs, **(outputs or {})})
        sources, results = self._attach(graph, engine, context, given)

        def enqueue() -> None:
            for name in sources.keys() & upload:
                self._gpu.upload(sources[name])
            if not context.execute_async_v3(self._gpu.stream_handle):
                raise self._library.failure(f"run {graph.name}")
            for name in results.keys() & download:
                self._gpu.download(results[name])

        launch = self._fastest(graph, enqueue)
        # A CUDA graph holds bare addresses, so the program must keep their owners alive.
        return Program(partial(self._run, launch, keep=(context, sources, results)), results)

    def _fastest(self, graph: Graph, enqueue: Callable[[], None]) -> Callable[[], None]:
        """`enqueue` as one CUDA graph, copies included, or as it is where capture fails."""
        # TensorRT finishes setting up in a context's first run, which cannot be captured.
        self._run(enqueue)
        try:
            return self._gpu.capture(enqueue)
        except GpuError as error:
            self.capture_failures[graph.name] = error.cause
            log.info("%s runs without a CUDA graph: %s", graph.name, error.cause)
            return enqueue

    def _run(self, launch: Callable[[], None], keep: object = None) -> None:
        launch()
        self._gpu.wait()

    def _attach(
        self, graph: Graph, engine: Any, context: Any, given: Mapping[str, GpuBuffer]
    ) -> tuple[dict[str, GpuBuffer], dict[str, GpuBuffer]]:
        """Give each tensor of the context a buffer. Returns those of the inputs and the outputs."""
        api, failure = self._library.api, self._library.failure
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        sources, results = {}, {}
        for name in names:
            if engine.get_tensor_mode(name) == api.TensorIOMode.INPUT:
                if name not in given:
                    raise failure(f"bind {graph.name}", f"it has the unknown input {name}")
                if not context.set_input_shape(name, given[name].host.shape):
                    raise failure(f"set the shape of {name} in {graph.name}")
                sources[name] = given[name]
        for name in names:
            shape = tuple(context.get_tensor_shape(name))
            dtype = np.dtype(api.nptype(engine.get_tensor_dtype(name)))
            if -1 in shape:
                raise failure(f"bind {graph.name}", f"the shape of {name} depends on the data")
            buffer = given.get(name) or self.allocate(np.zeros(shape, dtype))
            # Nothing on the GPU would notice a buffer that is too small.
            if (buffer.host.shape, buffer.host.dtype) != (shape, dtype):
                found = f"{buffer.host.dtype} {buffer.host.shape}"
                raise failure(f"bind {graph.name}", f"{name} is {dtype} {shape}, not {found}")
            if not context.set_tensor_address(name, buffer.address):
                raise failure(f"set the address of {name} in {graph.name}")
            if name not in sources:
                results[name] = buffer
        return sources, results
