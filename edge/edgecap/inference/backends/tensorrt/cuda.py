"""The GPU through `cuda-python`: one stream, memory and CUDA graphs, with every status checked."""

import ctypes
import logging
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecap.errors import EdgecapError
from edgecap.inference.backends.base import BackendUnavailable, Buffer

log = logging.getLogger(__name__)


class GpuError(EdgecapError):
    """CUDA or TensorRT refused a call."""

    def __init__(self, cause: str) -> None:
        self.cause = " ".join(cause.split()).rstrip(".")
        super().__init__(f"{self.cause}. Run `edgecap doctor`, or use --backend onnx.")


@dataclass(eq=False)
class GpuBuffer(Buffer):
    """`host` is pinned, and `address` is its twin on the device."""

    address: int


class Gpu:
    """The first GPU that CUDA shows."""

    def __init__(self) -> None:
        try:
            self._cuda = import_module("cuda.bindings.runtime")
        except ImportError as error:
            raise BackendUnavailable(f"cuda-python does not load ({error})") from error
        try:
            if not self._call("cudaGetDeviceCount"):
                raise BackendUnavailable("CUDA finds no GPU")
            device = self._call("cudaGetDeviceProperties", 0)
            self._stream = self._call("cudaStreamCreateWithFlags", self._cuda.cudaStreamNonBlocking)
        except GpuError as error:
            raise BackendUnavailable(f"CUDA finds no usable GPU ({error.cause})") from error
        self._release_with(self, "cudaStreamDestroy", self._stream)
        # A Jetson's power mode can switch multiprocessors off, and engines depend on their number.
        self.name = (
            f"{device.name.decode()} (SM {device.major}.{device.minor}, "
            f"{device.multiProcessorCount} multiprocessors)"
        )
        self.stream_handle = int(self._stream)

    def allocate(self, initial: NDArray[Any]) -> GpuBuffer:
        size = max(initial.nbytes, 1)  # TensorRT wants an address even for an empty tensor.
        pinned = (ctypes.c_byte * size).from_address(self._call("cudaMallocHost", size))
        # Views of the array can outlive the buffer, and each of them keeps `pinned` alive.
        self._release_with(pinned, "cudaFreeHost", ctypes.addressof(pinned))
        host = np.frombuffer(memoryview(pinned), initial.dtype, initial.size).reshape(initial.shape)
        host[...] = initial
        buffer = GpuBuffer(host, self._call("cudaMalloc", size))
        self._release_with(buffer, "cudaFree", buffer.address)
        self.upload(buffer)
        self.wait()
        return buffer

    def upload(self, buffer: GpuBuffer) -> None:
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._copy(buffer.address, buffer.host.ctypes.data, buffer.host.nbytes, kind)

    def download(self, buffer: GpuBuffer) -> None:
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._copy(buffer.host.ctypes.data, buffer.address, buffer.host.nbytes, kind)

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` puts on the stream, and return a call that replays it."""
        try:
            graph = self._record(enqueue)
        except GpuError:
            # Otherwise TensorRT would take the failed capture for an error of its next run.
            self._cuda.cudaGetLastError()
            raise

        def replay() -> None:
            self._call("cudaGraphLaunch", graph, self._stream)

        self._release_with(replay, "cudaGraphExecDestroy", graph)
        return replay

    def _record(self, enqueue: Callable[[], None]) -> Any:
        mode = self._cuda.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self._call("cudaStreamBeginCapture", self._stream, mode)
        graph = None
        try:
            try:
                enqueue()
            finally:
                # The stream is of no use until its capture ends, however that went.
                graph = self._call("cudaStreamEndCapture", self._stream)
            return self._call("cudaGraphInstantiate", graph, 0)
        finally:
            if graph is not None:
                self._call("cudaGraphDestroy", graph)

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        self._call("cudaMemcpyAsync", target, source, size, kind, self._stream)

    def _call(self, name: str, *arguments: Any) -> Any:
        return _checked(self._cuda, name, *arguments)

    def _release_with(self, owner: object, name: str, handle: Any) -> None:
        # At exit the driver frees everything, and may have shut down already.
        weakref.finalize(owner, _release, self._cuda, name, handle).atexit = False


def _checked(cuda: Any, name: str, *arguments: Any) -> Any:
    try:
        status, *results = getattr(cuda, name)(*arguments)
    except RuntimeError as error:  # How cuda-python 12.6 reports a missing driver.
        raise GpuError(f"{name} failed: {error}") from error
    if status != cuda.cudaError_t.cudaSuccess:
        raise GpuError(f"{name} failed: {status.name}")
    return results[0] if results else None


def _release(cuda: Any, name: str, handle: Any) -> None:
    try:
        _checked(cuda, name, handle)
    except GpuError as error:
        log.warning("%s", error.cause)
