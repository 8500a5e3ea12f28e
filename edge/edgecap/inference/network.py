"""A bundle's three graphs, bound to a backend."""

from typing import NamedTuple

import numpy as np

from edgecap.inference.backends.base import Backend, Buffer, Program
from edgecap.inference.buffer import Tape
from edgecap.inference.bundle import Graphs, Manifest
from edgecap.inference.features import Floats
from edgecap.inference.search import BeamSearch
from edgecap.results import Event

MAX_EVENTS = 8
MIN_EVENT_SCORE = 0.1
MIN_RECENT_EVENT_SCORE = 0.05
# Encoding more at once would take more memory, and save little time.
_MAX_PIECE_ROWS = 400


class Encoder:
    """Turns audio into frames, in pieces of bounded size."""

    def __init__(self, backend: Backend, graphs: Graphs, manifest: Manifest, usual: int) -> None:
        self._backend, self._graph, self._manifest = backend, graphs.encode, manifest
        longest = max(_MAX_PIECE_ROWS // manifest.framing.stride, 1)
        self._piece = min(usual, longest) if backend.pins_shapes else longest
        self._programs: dict[int, tuple[Buffer, Program]] = {}
        self._program(min(usual, longest))

    def encode(self, tape: Tape, first: int, out: Floats) -> None:
        """Fill `out` with the tape's frames from `first` on."""
        for done in range(0, len(out), self._piece):
            count = min(self._piece, len(out) - done)
            features, program = self._program(self._piece if self._backend.pins_shapes else count)
            tape.features(first + done, first + done + count, features.host)
            program.run()
            out[done : done + count] = program.outputs["frames"].host[:count]

    def _program(self, frames: int) -> tuple[Buffer, Program]:
        if frames not in self._programs:
            framing = self._manifest.framing
            rows = framing.left + frames * framing.stride + framing.right
            shape = (rows, self._manifest.front_end.bands)
            features = self._backend.allocate(np.zeros(shape, np.float32))
            program = self._backend.bind(
                self._graph, {"features": features}, upload=["features"], download=["frames"]
            )
            self._programs[frames] = features, program
        return self._programs[frames]


class Heard(NamedTuple):
    """What `prepare` says of a window. A model may give none of it."""

    events: tuple[Event, ...]
    recent_events: tuple[Event, ...]
    # Valid until the next window is prepared.
    evidence: Floats | None
    confidence: float | None


class WindowDecoder:
    """`prepare` and `step` for windows of up to `capacity` frames."""

    def __init__(
        self, backend: Backend, graphs: Graphs, manifest: Manifest, capacity: int, beam: int
    ) -> None:
        self.capacity = capacity
        self._labels = [(label.id, label.name) for label in manifest.labels]
        inputs = {
            "frames": backend.allocate(np.zeros((capacity, manifest.frame_width), np.float32)),
            "spans": backend.allocate(np.ones((2, capacity), np.float32)),
        }
        self._frames, self._spans = inputs["frames"].host, inputs["spans"].host
        self._extent = (capacity, capacity)
        self._prepare = backend.bind(
            graphs.prepare, inputs, upload=inputs, download=("events", "evidence", "confidence")
        )
        outputs = self._prepare.outputs
        self._results = {name: buffer.host for name, buffer in outputs.items()}
        memory = {name: outputs[name] for name in manifest.memory}
        self.search = BeamSearch(backend, graphs.step, manifest, memory, beam)

    def prepare(self, frames: Floats, recent: int) -> Heard:
        """Take in a window, whose last `recent` frames are new. `search` then writes about it."""
        count = len(frames)
        self._frames[:count] = frames
        if self._extent != (count, recent):
            self._extent = (count, recent)
            self._frames[count:] = 0
            self._spans[:] = 0
            self._spans[0, :count] = self._spans[1, count - recent : count] = 1
        self._prepare.run()
        scores, confidence = self._results.get("events"), self._results.get("confidence")
        return Heard(
            *(((), ()) if scores is None else self._events(scores)),
            self._results.get("evidence"),
            None if confidence is None else confidence.item(),
        )

    def _events(self, scores: Floats) -> tuple[tuple[Event, ...], tuple[Event, ...]]:
        # No class scores more in the recent frames than in the whole window.
        (found,) = (scores[0] >= MIN_RECENT_EVENT_SCORE).nonzero()
        labels = [self._labels[index] for index in found.tolist()]
        window, recent = scores.take(found, axis=1).tolist()
        return (
            _ranked(window, labels, MIN_EVENT_SCORE, MAX_EVENTS),
            _ranked(recent, labels, MIN_RECENT_EVENT_SCORE, None),
        )


def _ranked(
    scores: list[float], labels: list[tuple[str, str]], floor: float, limit: int | None
) -> tuple[Event, ...]:
    strongest = sorted(zip(scores, labels, strict=True), reverse=True)[:limit]
    return tuple([Event(*label, score) for score, label in strongest if score >= floor])
