"""What the exported graphs are made of, and that the runtime gives torch's results with them."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, numpy_helper

from edgecap import Captioner
from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel
from edgecap_export.tensorrt_rules import check_graph
from edgecap_trainer.captioning.search import write


def graphs_of(bundle, variant):
    return [onnx.load_from_string(graph.data) for graph in bundle.graphs(variant)]


def in_torch(model, samples, beam):
    features = torch.from_numpy(log_mel(samples, model.front_end))[None]
    with torch.no_grad():
        frames = model.encode(model.pad(features))
        memory = model.listen(frames, torch.ones(frames.shape[:2], dtype=torch.bool))
        return write(model, memory, beam)[0]


@pytest.mark.parametrize("beam", [1, 3, 8])
@pytest.mark.parametrize("seconds", [0.05, 1.3, 5, 14])
def test_the_runtime_gives_torchs_results(exported, toy_model, clips, beam, seconds):
    captioner = Captioner(exported[0].folder, precision="float", beam=beam)
    texts = []
    for path in clips.values():
        rate = captioner.sample_rate
        samples = np.resize(read_audio(path, rate)[rate // 4 :], round(seconds * rate))
        samples += np.random.default_rng(0).normal(0, 1e-3, len(samples))
        # Where the rules allow no sentence, torch's search gives an empty one.
        texts.append(in_torch(toy_model, samples, beam) or None)
        assert captioner.caption(samples).text == texts[-1]
    assert any(texts)


@pytest.mark.parametrize("variant", ["float", "fp16", "int8-tensorrt"])
def test_gpu_variants_obey_tensorrts_rules(exported, variant):
    assert [check_graph(graph) for graph in graphs_of(exported[0], variant)] == [[], [], []]


def test_cpu_weights_cannot_saturate_without_vnni(exported):
    for graph in graphs_of(exported[0], "int8"):
        weights = [t for t in graph.graph.initializer if t.data_type == TensorProto.INT8]
        largest = max(np.abs(numpy_helper.to_array(t).astype(int)).max() for t in weights)
        # AVX2 adds two products of a uint8 and a weight in 16 bits.
        assert 32 < largest <= np.iinfo(np.int16).max // (2 * 255)


@pytest.mark.parametrize("variant", ["fp16", "int8", "int8-tensorrt"])
def test_a_models_own_pooling_stays_in_float(exported, toy_model, variant):
    _, prepare, _ = graphs_of(exported[0], variant)
    constants = {t.name: numpy_helper.to_array(t) for t in prepare.graph.initializer}
    read = [
        constants[node.input[1]]
        for node in prepare.graph.node
        if node.op_type == "MatMul" and node.input[1] in constants
    ]
    assert any(np.array_equal(matrix, toy_model.pooling) for matrix in read)
    assert not any(
        np.array_equal(m, toy_model.decoder.layers[0].cross_attention.key_value.weight.detach().T)
        for m in read
    )


def test_a_table_of_whole_numbers_is_stored_in_bytes_for_the_cpu(exported, toy_model):
    _, prepare, _ = graphs_of(exported[0], "int8")
    tables = [numpy_helper.to_array(tensor) for tensor in prepare.graph.initializer]
    assert [t.dtype for t in tables if np.array_equal(t, toy_model.permits)] == [np.uint8]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_extreme_input_stays_finite(exported, precision):
    captioner = Captioner(exported[0].folder, precision=precision)
    loud = np.random.default_rng(0).choice([-1.0, 1.0], 2 * captioner.sample_rate)
    for samples in (loud, np.concatenate([loud[:50], np.zeros_like(loud)])):
        caption = captioner.caption(samples)
        assert caption.text and 0 < caption.confidence <= 1


def test_graphs_hold_no_paths_of_the_exporting_machine(exported):
    for file in exported[0].folder.glob("*.onnx"):
        assert b".py" not in b"".join(
            node.SerializeToString() for node in onnx.load(file).graph.node
        )
