"""Chooses, by measurement, which layers of a graph keep full precision."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import onnx

from edgecap_export import precisions
from edgecap_export.layers import Layer, find_layers
from edgecap_export.precisions import Ranges
from edgecap_export.reference_inputs import ReferenceInput


class Precision(NamedTuple):
    convert: Callable[[onnx.ModelProto, Sequence[Layer], Ranges], onnx.ModelProto] | None
    # The relative RMS error against torch above which the export fails.
    tolerance: float
    for_tensorrt: bool


PRECISIONS = {
    "float": Precision(None, 0.001, True),
    "fp16": Precision(precisions.to_fp16, 0.02, True),
    "int8": Precision(precisions.to_cpu_int8, 0.2, False),
    "int8-tensorrt": Precision(precisions.to_tensorrt_int8, 0.2, True),
}
# Layers go back to float while the error is above this share of the tolerance,
_GOAL = 0.25
# if each causes this share of the squared error,
_MIN_BLAME = 0.15
# and as long as they hold no more than this share of the graph's weights.
_MAX_FLOAT_WEIGHTS = 0.1


class Reduced(NamedTuple):
    graph: onnx.ModelProto
    error: float
    kept_in_float: tuple[str, ...]


class Reducer:
    """Makes one float graph's variants."""

    def __init__(
        self, graph: onnx.ModelProto, trial: ReferenceInput, linears: Mapping[bytes, str]
    ) -> None:
        self._graph, self._trial = graph, trial
        self._layers = find_layers(graph, trial.measured, linears)

    def reduce(self, variant: str, tolerance: float) -> Reduced:
        layers = self._layers
        if variant == "fp16":
            extremes = precisions.measure_ranges(self._graph, layers, self._trial.extremes)
            for ranges in (self._ranges, extremes):
                layers = [layer for layer in layers if precisions.fits_fp16(layer, ranges)]
        elif variant != "float":
            layers = [layer for layer in layers if precisions.gains_from_int8(layer)]
        best = self._try(variant, layers)
        goal = _GOAL * tolerance
        if best.error <= goal or variant == "float":
            return best
        spare = _MAX_FLOAT_WEIGHTS * sum(layer.weights for layer in self._layers)
        alone = [
            (self._try(variant, [layer]).error, layer) for layer in layers if layer.weights <= spare
        ]
        for error, layer in sorted(alone, key=lambda pair: -pair[0]):
            if best.error <= goal or error**2 < _MIN_BLAME * best.error**2:
                break
            if layer.weights <= spare:
                rest = [other for other in layers if other is not layer]
                if (attempt := self._try(variant, rest)).error < best.error:
                    best, layers, spare = attempt, rest, spare - layer.weights
        return best

    def _try(self, variant: str, layers: list[Layer]) -> Reduced:
        precision = PRECISIONS[variant]
        if precision.convert is None:
            return Reduced(self._graph, self._trial.error(self._graph), ())
        graph = precision.convert(self._graph, layers, self._ranges)
        measured = precisions.rounded_as_fp16(graph) if variant == "fp16" else graph
        # TensorRT's form has 8-bit weights, which this CPU's integer kernels might saturate on.
        error = self._trial.error(measured, fuse=not precision.for_tensorrt)
        kept = tuple(layer.name for layer in self._layers if layer not in layers)
        return Reduced(graph, error, kept)

    @cached_property
    def _ranges(self) -> Ranges:
        return precisions.measure_ranges(self._graph, self._layers, self._trial.calibration)
