"""Checks each TensorRT run against ONNX Runtime, for `edgecap doctor`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecap.inference.backends.base import Buffer, Program
from edgecap.inference.backends.onnx import OnnxBackend
from edgecap.inference.backends.tensorrt import TensorRTBackend
from edgecap.inference.bundle import Graph

# The largest relative error that counts as rounding. Reasoned from each type, not measured.
TOLERANCES = {"float": 0.002, "fp16": 0.03, "int8": 0.1}
# Masks and barred words are huge, and would hide errors in the values that matter.
_CLIP = 100


class Difference(NamedTuple):
    """How one run differs from ONNX Runtime's."""

    # The largest relative error, and the output that has it.
    error: float
    output: str
    # Whether its whole numbers, the chosen words, differ.
    reordered: bool


class ComparingBackend(TensorRTBackend):
    """Repeats each run on the CPU from the same inputs, so that errors do not add up."""

    def __init__(self, state_dir: Path | None = None) -> None:
        super().__init__(state_dir)
        self._reference = OnnxBackend()
        # By graph, one for each run.
        self.differences: defaultdict[str, list[Difference]] = defaultdict(list)

    def bind(
        self,
        graph: Graph,
        inputs: Mapping[str, Buffer],
        outputs: Mapping[str, Buffer] | None = None,
        *,
        upload: Collection[str] = (),
        download: Collection[str] = (),
    ) -> Program:
        program = super().bind(graph, inputs, outputs, upload=upload, download=download)
        self._fetch(program.outputs)
        reference = self._reference.bind(graph, inputs)

        def run() -> None:
            program.run()
            self._fetch(program.outputs)
            reference.run()
            self.differences[graph.name].append(
                _compare(program.outputs, reference.outputs, download)
            )

        return Program(run, program.outputs)

    def _fetch(self, buffers: Mapping[str, Any]) -> None:
        for buffer in buffers.values():
            self._gpu.download(buffer)
        self._gpu.wait()


def _compare(
    found: Mapping[str, Buffer], expected: Mapping[str, Buffer], results: Collection[str]
) -> Difference:
    floats = {name for name, buffer in found.items() if buffer.host.dtype.kind == "f"}
    reordered = any(
        (found[name].host != expected[name].host).any() for name in found.keys() - floats
    )
    if reordered:
        # Rounding may swap two close words. Their caches then swap too, but not the scores.
        floats.intersection_update(results)
    error, output = max(
        (relative_error(found[name].host, expected[name].host), name) for name in floats
    )
    return Difference(error, output, reordered)


def relative_error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """The size of the difference over that of `expected`, or over 1 if that is smaller."""
    found, expected = (each.astype(np.float64).clip(-_CLIP, _CLIP) for each in (found, expected))
    error = np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), 1)
    return float(np.nan_to_num(error, nan=np.inf))
