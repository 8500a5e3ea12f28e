"""A board on which importing ONNX Runtime aborts, staged with a package that does so."""

import subprocess
import sys

import pytest

from edgecap.inference.backends import onnx_probe
from tests import standin

# The stand-in for TensorRT needs the real ONNX Runtime, so it takes that before the staging.
ON_THE_BOARD = """
import pathlib, sys
board, clip, backend = sys.argv[1:]
sys.path.remove(board)
import tensorrt
del sys.modules["onnxruntime"]
sys.path.insert(0, board)

from edgecap.inference.backends import onnx_probe
onnx_probe.CPUS = pathlib.Path(board)

import edgecap, edgecap.cli.build_engine, edgecap.cli.listen, edgecap.tools.doctor
try:
    captioner = edgecap.Captioner(backend=backend, state_dir=board)
except edgecap.EdgecapError as error:
    sys.exit(str(error))
print(captioner.backend, captioner.caption(clip).text, "torch" in sys.modules)
"""


@pytest.fixture
def board(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text(
        "import os, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nos.abort()"
    )
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "online").write_text("0-3\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(onnx_probe, "CPUS", tmp_path)
    standin.install(monkeypatch)
    return tmp_path


def caption(board, clip, backend):
    command = [sys.executable, "-c", ON_THE_BOARD, board, clip, backend]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_sound_install_has_no_fault():
    assert onnx_probe.find_onnx_fault() is None


def test_the_fault_names_the_cause_and_the_fix(board):
    assert "because some CPU cores are offline. Choose a power mode" in onnx_probe.find_onnx_fault()
    (board / "online").write_text("0-5\n")
    assert "Install it again" in onnx_probe.find_onnx_fault()


def test_tensorrt_needs_neither_onnx_runtime_nor_torch(board, clips):
    result = caption(board, clips["dog"], "auto")
    assert result.returncode == 0, result.stderr
    backend, *words, has_torch = result.stdout.split()
    assert (backend, has_torch) == ("tensorrt", "False")
    assert "dog" in " ".join(words)


@pytest.mark.parametrize("backend", ["onnx", "auto"])
def test_the_cpu_is_refused_with_the_cause(board, clips, monkeypatch, backend):
    monkeypatch.setenv("EDGECAP_TEST_GPU_FAILING", "cudaGetDeviceCount")
    result = caption(board, clips["dog"], backend)
    assert result.returncode == 1
    assert "cores are offline" in result.stderr
    assert ("no usable GPU" in result.stderr) == (backend == "auto")
