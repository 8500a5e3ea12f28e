"""Engines for a graph at fixed shapes: from the cache, or else built on this GPU."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecap.errors import EdgecapError
from edgecap.inference.backends.base import BackendUnavailable
from edgecap.inference.backends.tensorrt.cache import EngineCache
from edgecap.inference.backends.tensorrt.library import Library
from edgecap.inference.bundle import Graph

WORKSPACE_BYTES = 512 * 2**20
# Part of each key. Change it with `_configure`, so that older engines are rebuilt.
_OPTIONS = f"strongly typed, no TF32, one stream, workspace {WORKSPACE_BYTES}"

Shapes = Mapping[str, tuple[int, ...]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedEngine:
    graph: str
    engine: Any
    size: int
    path: Path
    # None for an engine from the cache.
    build_seconds: float | None = None


class Engines:
    def __init__(
        self, library: Library, gpu_name: str, cache: EngineCache, rebuild: bool, must_save: bool
    ) -> None:
        self._library, self._cache = library, cache
        self._rebuild, self._must_save = rebuild, must_save
        self._platform = f"TensorRT {library.version}\n{gpu_name}\n{_OPTIONS}"
        self._timings_key = f"{self._platform}\ntimings"
        try:
            self._runtime = library.api.Runtime(library.logger)
        except TypeError as error:  # How the bindings report a constructor that failed.
            raise BackendUnavailable(library.failure("start").cause) from error
        self.loaded: dict[str, LoadedEngine] = {}

    def get(self, graph: Graph, shapes: Shapes) -> Any:
        key = f"{self._platform}\n{graph.sha256}\n{sorted(shapes.items())}"
        if key not in self.loaded:
            self.loaded[key] = self._from_cache(graph, key) or self._build(graph, shapes, key)
        return self.loaded[key].engine

    def _from_cache(self, graph: Graph, key: str) -> LoadedEngine | None:
        plan = self._read(key)
        engine = None if plan is None else self._runtime.deserialize_cuda_engine(plan)
        if plan is None or engine is None:
            return None
        return LoadedEngine(graph.name, engine, len(plan), self._cache.path(key))

    def _build(self, graph: Graph, shapes: Shapes, key: str) -> LoadedEngine:
        # Only `build-engine` expects the wait.
        level = logging.INFO if self._must_save else logging.WARNING
        log.log(level, "building a TensorRT engine for %s; this can take minutes", graph.name)
        self._library.forget_errors()
        started = time.monotonic()
        try:
            plan, timings = self._compile(graph, shapes)
        except (TypeError, ValueError, RuntimeError) as error:
            raise self._library.failure(f"build {graph.name}", error) from error
        engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise self._library.failure(f"load the engine that it built for {graph.name}")
        self._save({key: plan, self._timings_key: timings})
        seconds = time.monotonic() - started
        return LoadedEngine(graph.name, engine, len(plan), self._cache.path(key), seconds)

    def _save(self, entries: Mapping[str, bytes]) -> None:
        try:
            for key, contents in entries.items():
                self._cache.write(key, contents)
        except OSError as error:
            cause = f"Cannot write engines to {self._cache.folder} ({error.strerror})"
            if self._must_save:
                raise EdgecapError(f"{cause}. Run as its owner, or give --state-dir.") from error
            log.warning("%s, so the next start will build this engine again", cause)

    def _compile(self, graph: Graph, shapes: Shapes) -> tuple[bytes, bytes]:
        """The serialised engine, and the kernel timings that shorten later builds."""
        library, api = self._library, self._library.api
        builder = api.Builder(library.logger)
        # The flag's bit differs between TensorRT 10 and 11.
        network = builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        config = builder.create_builder_config()
        if network is None or config is None:
            raise library.failure("start a build")
        parser = api.OnnxParser(network, library.logger)
        if not parser.parse(graph.data):
            errors = map(parser.get_error, range(parser.num_errors))
            raise library.failure(f"read {graph.name}", *errors)
        inputs = map(network.get_input, range(network.num_inputs))
        if free := [tensor.name for tensor in inputs if -1 in tuple(tensor.shape)]:
            profile = builder.create_optimization_profile()
            for name in shapes.keys() & free:
                profile.set_shape(name, shapes[name], shapes[name], shapes[name])
            if config.add_optimization_profile(profile) < 0:
                raise library.failure(f"fix the shapes of {graph.name}")
        self._configure(config)
        timings = self._attach_timings(config)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise library.failure(f"build {graph.name}")
        return bytes(plan), bytes(timings.serialize() or b"")

    def _configure(self, config: Any) -> None:
        api = self._library.api
        config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        # The graph alone sets the precision, so that the exporter's report holds here too.
        config.clear_flag(api.BuilderFlag.TF32)
        # Extra streams cost memory, and gain nothing on graphs this small.
        config.max_aux_streams = 0

    def _attach_timings(self, config: Any) -> Any:
        for stored in (self._read(self._timings_key) or b"", b""):
            timings = config.create_timing_cache(stored)
            if timings is not None and config.set_timing_cache(timings, ignore_mismatch=False):
                self._library.forget_errors()
                return timings
        raise self._library.failure("start a timing cache")

    def _read(self, key: str) -> bytes | None:
        return None if self._rebuild else self._cache.read(key)
