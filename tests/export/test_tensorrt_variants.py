"""Each GPU variant that the exporter writes, through the TensorRT backend on the stand-in."""

import pytest

pytest.importorskip("torch")

from edgecap import Captioner
from edgecap.inference.backends.onnx import OnnxBackend
from edgecap.inference.backends.tensorrt import TensorRTBackend
from tests import standin


class SameGraphsOnCpu(OnnxBackend):
    variants = TensorRTBackend.variants


@pytest.mark.parametrize("precision", TensorRTBackend.variants)
def test_it_gives_the_onnx_backends_captions(exported, monkeypatch, tmp_path, clips, precision):
    standin.install(monkeypatch)
    bundle, _ = exported

    def captions(backend):
        captioner = Captioner(bundle.folder, backend=backend, precision=precision, min_confidence=0)
        return [caption.text for path in clips.values() for caption in captioner.stream(path)]

    found = captions(TensorRTBackend(tmp_path))
    assert len(set(found)) > 1
    assert found == captions(SameGraphsOnCpu())
