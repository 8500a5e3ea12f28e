"""Backends run graphs, and know nothing of captions."""

from collections.abc import Collection
from pathlib import Path

from edgecap.errors import EdgecapError
from edgecap.inference.backends.base import Backend, BackendUnavailable
from edgecap.inference.backends.onnx import OnnxBackend

BACKENDS = ("auto", "onnx", "tensorrt")
PRECISIONS = ("auto", "int8", "fp16", "float")


def open_backend(name: str, threads: int = 1, state_dir: Path | None = None) -> tuple[Backend, str]:
    """The backend, and why it was chosen."""
    reason = "as requested"
    if name != "onnx":
        try:
            from edgecap.inference.backends.tensorrt import TensorRTBackend

            backend = TensorRTBackend(state_dir)
            return backend, reason if name == "tensorrt" else "TensorRT and a GPU are present"
        except BackendUnavailable as error:
            if name == "tensorrt":
                raise EdgecapError(
                    f"The TensorRT backend cannot run here: {error}. "
                    "See docs/operating/jetson.md, or use --backend onnx."
                ) from error
            reason = str(error)
    try:
        return OnnxBackend(threads), reason
    except EdgecapError as error:
        if name == "onnx":
            raise
        raise EdgecapError(f"{error} The GPU cannot be used either: {reason}.") from error


def choose_precision(
    backend: Backend | type[Backend], wanted: str, variants: Collection[str]
) -> str:
    """Settle "auto", given the variants that a bundle has."""
    usable = [precision for precision, name in backend.variants.items() if name in variants]
    if wanted in usable:
        return wanted
    if wanted == "auto" and usable:
        return usable[0]
    other = f"Use --precision {' or '.join(usable)}, or export" if usable else "Export"
    raise EdgecapError(
        f"The model bundle has no {wanted} graphs for the {backend.name} backend. "
        f"{other} it again with `edgecap export`."
    )
