"""The choice of layers, on a graph small enough to plant faults in."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgecap_export.mixed_precision import Reducer
from edgecap_export.onnx_tools import IR_VERSION, OPSET, run_each
from edgecap_export.reference_inputs import ReferenceInput


def chain(first, second):
    """x -> first -> second -> y"""
    nodes = [
        helper.make_node("MatMul", ["x", "first.weight"], ["hidden"], "first"),
        helper.make_node("Abs", ["hidden"], ["active"], "abs"),
        helper.make_node("MatMul", ["active", "second.weight"], ["y"], "second"),
    ]
    weights = {"first.weight": first, "second.weight": second}
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", len(first)])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", second.shape[1]])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def reducer(input_scales=1.0, extreme=1.0):
    """The first layer undoes `input_scales`, so in float they change nothing."""
    random = np.random.default_rng(0)
    scales = np.broadcast_to(input_scales, 8)
    # Half precision holds these exactly, so all of its error comes from the values that flow.
    first, second = (random.normal(size=shape).astype(np.float16) for shape in ((8, 32), (32, 128)))
    graph = chain(first / scales[:, None], second)
    calibration, checks = (
        [{"x": (random.uniform(-1, 1, (200, 8)) * scales).astype(np.float32)}] for _ in range(2)
    )
    extremes = [{"x": np.full((1, 8), extreme, np.float32)}]
    expected = list(run_each(graph, ["y"], checks))
    return Reducer(graph, ReferenceInput(("y",), calibration, checks, expected, extremes), {})


@pytest.mark.parametrize("variant", ["fp16", "int8", "int8-tensorrt"])
def test_harmless_layers_are_all_reduced(variant):
    reduced = reducer().reduce(variant, 0.2)
    assert reduced.kept_in_float == ()
    assert 1e-5 < reduced.error < 0.03


@pytest.mark.parametrize("variant", ["int8", "int8-tensorrt"])
def test_a_layer_that_loses_too_much_stays_in_float(variant):
    reduced = reducer(input_scales=[1000, *[1] * 7]).reduce(variant, 0.2)
    assert reduced.kept_in_float == ("first",)
    assert reduced.error < 0.03


def test_a_layer_that_could_overflow_fp16_stays_in_float():
    assert reducer(extreme=600).reduce("fp16", 0.02).kept_in_float == ("second",)


def test_an_output_that_is_not_finite_has_infinite_error():
    assert reducer(extreme=np.inf).reduce("float", 0.001).error == np.inf
