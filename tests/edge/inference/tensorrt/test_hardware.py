"""Real TensorRT on a real GPU. These skip anywhere else.

EDGECAP_TEST_MODEL names a bundle to test in place of the shipped one.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgecap import Captioner
from edgecap.config import load_config
from edgecap.inference.backends.base import BackendUnavailable
from edgecap.inference.backends.tensorrt import TensorRTBackend
from edgecap.inference.bundle import SHIPPED_BUNDLE, load_bundle
from edgecap.tools.doctor import check_up

MODEL = os.environ.get("EDGECAP_TEST_MODEL", str(SHIPPED_BUNDLE))


@pytest.fixture(scope="module")
def state_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hardware")
    try:
        TensorRTBackend(folder)
    except BackendUnavailable as error:
        pytest.skip(f"needs a GPU: {error}")
    return folder


@pytest.mark.parametrize("precision", TensorRTBackend.variants)
def test_each_engine_agrees_with_onnx_runtime(state_dir, clips, precision):
    if TensorRTBackend.variants[precision] not in load_bundle(MODEL).manifest.variants:
        pytest.skip(f"the bundle has no {precision} graphs for TensorRT")
    settings = {"model.path": MODEL, "model.backend": "tensorrt", "model.precision": precision}
    config = load_config(None, settings | {"state_dir": str(state_dir)})
    findings = list(check_up(config.with_inputs([str(clips["dog"])])))
    assert any(finding.check == "gpu" for finding in findings)
    assert [finding for finding in findings if finding.status == "fail"] == []


def test_float_gives_the_cpus_captions_from_any_thread(state_dir, clips):
    gpu, cpu = (
        Captioner(MODEL, backend=name, precision="float", state_dir=state_dir)
        for name in ("tensorrt", "onnx")
    )
    with ThreadPoolExecutor(4) as pool:
        found = [caption.text for caption in pool.map(gpu.caption, clips.values())]
    assert found == [cpu.caption(path).text for path in clips.values()]


def test_engines_from_the_cache_give_the_same_captions(state_dir, clips):
    first, second = TensorRTBackend(state_dir), TensorRTBackend(state_dir)
    captions = [Captioner(MODEL, backend=each).caption(clips["dog"]) for each in (first, second)]
    assert all(loaded.build_seconds is None for loaded in second.engines.loaded.values())
    assert captions[0].text == captions[1].text
