"""The shipped INT8 graphs on emulated CPUs, where ONNX Runtime picks other kernels.

`make check-cpus` installs what these need, and runs them.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgecap
from edgecap.audio.decoding import read_audio

pytestmark = pytest.mark.soak

ARM = Path(__file__).parents[3] / ".tools" / "jetson" / "aarch64"
CAPTION_CLIPS = """
import json, sys, numpy, edgecap
captioner = edgecap.Captioner(backend="onnx", precision="int8", min_confidence=0)
captions = map(captioner.caption, numpy.load(sys.argv[1]).values())
print(json.dumps([[c.text, {e.id: e.score for e in c.recent_events}] for c in captions]))
"""
MULTIPLY = """
import sys, numpy, edgecap.inference.backends.onnx as backend
session = backend.open_session(open(sys.argv[1], "rb").read())
print(session.run(None, {"x": numpy.full((4, 64), 255, numpy.uint8)})[0][0, 0])
"""


def run(cpu, script, file):
    """What the script prints, on that model of CPU or else on this one."""
    command, paths = [sys.executable], [Path(edgecap.__file__).parents[1]]
    if cpu in ("Nehalem", "Haswell"):
        if platform.machine() != "x86_64":
            pytest.skip("this Python is not for x86-64")
        command = ["qemu-x86_64", "-cpu", cpu, sys.executable]
    elif cpu:
        if not ARM.is_dir():
            pytest.skip("there is no Python for Arm: run `make check-cpus`")
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu, ARM / "bin/python"]
        paths.append(ARM / "wheels")
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    # It would name kernels of this CPU, which the emulated one may lack.
    environment.pop("OPENBLAS_CORETYPE", None)
    return json.loads(subprocess.check_output([*command, "-c", script, file], env=environment))


@pytest.fixture(scope="module")
def sounds(clips, tmp_path_factory):
    file = tmp_path_factory.mktemp("cpus") / "sounds.npz"
    np.savez(file, *(read_audio(path, 16_000) for path in clips.values()))
    return file


@pytest.fixture(scope="module")
def native(sounds):
    return run(None, CAPTION_CLIPS, sounds)


# SSE4; AVX2 without VNNI; a Raspberry Pi 4; a Pi 5, with dot products; Arm's matrix products.
@pytest.mark.parametrize("cpu", ["Nehalem", "Haswell", "cortex-a72", "cortex-a76", "max"])
def test_int8_gives_this_cpus_results(sounds, native, cpu):
    emulated = run(cpu, CAPTION_CLIPS, sounds)
    for (_, ours), (_, theirs) in zip(native, emulated, strict=True):
        clear = [name for name, score in ours.items() if score > 0.1]
        assert clear and all(abs(ours[name] - theirs.get(name, 0)) < 0.02 for name in clear)
    # A last bit of rounding may tip one choice between equal words.
    assert sum(a[0] != b[0] for a, b in zip(native, emulated, strict=True)) <= 1


@pytest.mark.parametrize(("weight", "exact"), [(64, True), (127, False)])
def test_the_emulated_avx2_saturates_on_eight_bit_weights_only(tmp_path, weight, exact):
    onnx = pytest.importorskip("onnx")
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 18]>'
        "product (uint8[4, 64] x) => (int32[4, 16] y) { y = MatMulInteger(x, w) }"
    )
    weights = np.full((64, 16), weight, np.int8)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(graph, tmp_path / "product.onnx")
    assert (run("Haswell", MULTIPLY, tmp_path / "product.onnx") == 64 * 255 * weight) == exact
