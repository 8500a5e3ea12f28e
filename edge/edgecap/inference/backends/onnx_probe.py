"""Whether ONNX Runtime can start here. Where it cannot, it aborts, so a child process tries it."""

import signal
import subprocess
import sys
from pathlib import Path

CPUS = Path("/sys/devices/system/cpu")
# Some releases abort on import, and others in their first session.
_TRIAL = """
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
"""


def has_offline_cores() -> bool:
    try:
        # The `offline` file also lists empty sockets, which do no harm.
        return (CPUS / "online").read_text() != (CPUS / "present").read_text()
    except OSError:
        return False


def find_onnx_fault() -> str | None:
    """Why ONNX Runtime would kill the process that loads it, and the fix. None if it would not."""
    status = subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True).returncode
    if -status not in (signal.SIGABRT, signal.SIGSEGV, signal.SIGILL, signal.SIGBUS):
        return None
    crash = f"{_name()} crashes as it starts ({signal.Signals(-status).name})"
    remedy = (
        "Choose a power mode that keeps every core on (on a Jetson, `sudo nvpmodel`), "
        "or install ONNX Runtime 1.24 or later, which needs Python 3.11"
    )
    if has_offline_cores():
        return f"{crash}, because some CPU cores are offline. {remedy}."
    return f"{crash}. Install it again. If some CPU cores are offline, that is the cause. {remedy}."


def _name() -> str:
    # Imported late, since it takes memory that a running node can do without.
    from importlib.metadata import PackageNotFoundError, version

    try:
        return f"ONNX Runtime {version('onnxruntime')}"
    except PackageNotFoundError:  # Builds for GPUs have other names.
        return "ONNX Runtime"
