"""Real inputs for each graph, with what torch makes of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import onnx
import torch

from edgecap.inference.backends.onnx import open_session
from edgecap.inference.bundle import Manifest
from edgecap.inference.features import Floats
from edgecap.inference.search import BARRED, initial_state, repeat_costs
from edgecap_export.onnx_tools import Arrays, run_each
from edgecap_export.step import LOGITS
from edgecap_export.traced import Encode, Prepare
from edgecap_trainer.captioning.model import CaptionModel, Memory
from edgecap_trainer.captioning.search import repeat_memory

BEAM = 3
_MAX_STEPS = 10
# One clip in this many is kept out of calibration, for measuring the error.
_CHECK_EVERY = 4
# A word this unlikely is as good as barred, so differences beyond it do not count.
_LOWEST_BIAS = -20.0


@dataclass
class ReferenceInput:
    """One graph's inputs. `expected` holds torch's value of each `measured` tensor for `checks`."""

    measured: tuple[str, ...]
    calibration: list[Arrays] = field(default_factory=list)
    checks: list[Arrays] = field(default_factory=list)
    expected: list[Arrays] = field(default_factory=list)
    extremes: list[Arrays] = field(default_factory=list)

    def error(self, graph: onnx.ModelProto, fuse: bool = True) -> float:
        """The worst relative RMS error of a measured tensor. Infinite on a NaN or overflow."""
        tensors = list(dict.fromkeys([*self.measured, *(out.name for out in graph.graph.output)]))
        results = run_each(graph, tensors, [*self.checks, *self.extremes], fuse)
        measured = []
        for result in results:
            if not all(np.isfinite(value).all() for value in result.values()):
                return np.inf
            measured.append({name: result[name] for name in self.measured})
        return max(
            relative_error(
                (result[name] for result in measured[: len(self.checks)]),
                (expected[name] for expected in self.expected),
            )
            for name in self.measured
        )


def relative_error(values: Iterable[np.ndarray], references: Iterable[np.ndarray]) -> float:
    value, reference = (
        np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
        for arrays in (values, references)
    )
    # The floor keeps a tensor that is all but zero from failing on rounding noise.
    scale = max(np.sqrt(np.mean(reference**2)), 1e-3)
    return float(np.sqrt(np.mean((value - reference) ** 2)) / scale)


class ReferenceInputs:
    """Runs clips through the torch model, and through a beam search on the float `step` graph."""

    def __init__(
        self,
        model: CaptionModel,
        manifest: Manifest,
        prepare: onnx.ModelProto,
        step: onnx.ModelProto,
    ) -> None:
        self._model, self._manifest = model, manifest
        self._prepare_graph, self._step_graph = prepare, step
        self._step_session = open_session(step.SerializeToString())
        # A model with class scores may choose its slots and bar words by rank or threshold, where
        # a tiny error changes the result entirely. So it is measured before that, on the scores.
        outputs = [output.name for output in prepare.graph.output]
        smooth = [name for name in outputs if name == "events"] or [
            name for name in outputs if name.startswith(("audio_keys", "audio_values"))
        ]
        self.encode, self.prepare = ReferenceInput(("frames",)), ReferenceInput(tuple(smooth))
        self.step = ReferenceInput((LOGITS,))
        # For each check of `prepare`, torch's outputs and the logits of its first word.
        self._handovers: list[Arrays] = []

    @torch.no_grad()
    def add(self, clips: list[Floats], extremes: list[Floats]) -> None:
        for index, clip in enumerate(clips):
            checked = index % _CHECK_EVERY == 0
            calibrates = not checked or len(clips) < 2 * _CHECK_EVERY
            for trial, feed, expected in self._cases(clip, checked):
                if calibrates:
                    trial.calibration.append(feed)
                if checked:
                    trial.checks.append(feed)
                    trial.expected.append(expected)
        for clip in extremes:
            for trial, feed, _ in self._cases(clip, checked=False):
                trial.extremes.append(feed)

    def handover_error(self) -> float:
        """How well the float `prepare` sets up the first step, and its other outputs.

        The order of the slots does not matter here, and the median forgives a tie at the cut.
        """
        names = [output.name for output in self._prepare_graph.graph.output]
        prepared = list(run_each(self._prepare_graph, names, self.prepare.checks))
        steps = run_each(self._step_graph, [LOGITS], map(self._first_feed, prepared))
        errors = []
        for outputs, step, expected in zip(prepared, steps, self._handovers, strict=True):
            got = outputs | step
            errors.append(
                max(
                    relative_error(*([side[name].clip(_LOWEST_BIAS)] for side in (got, expected)))
                    for name in got.keys() & {LOGITS, "word_bias", "evidence", "confidence"}
                )
            )
        return float(np.median(errors))

    def _cases(
        self, clip: Floats, checked: bool
    ) -> Iterator[tuple[ReferenceInput, Arrays, Arrays]]:
        model = self._model
        features = model.pad(torch.from_numpy(clip)[None])[0]
        frames = Encode(model)(features)["frames"]
        yield self.encode, {"features": features.numpy()}, {"frames": frames.numpy()}

        spans = torch.ones(2, len(frames))
        prepared = {name: value.numpy() for name, value in Prepare(model)(frames, spans).items()}
        yield self.prepare, {"frames": frames.numpy(), "spans": spans.numpy()}, prepared

        memory = repeat_memory(model.listen(frames[None], spans[:1] > 0), BEAM)
        for index, (feed, tokens) in enumerate(self._search(prepared)):
            expected = {LOGITS: self._logits(memory, tokens)} if checked else {}
            if checked and index == 0:
                self._handovers.append(prepared | expected)
            yield self.step, feed, expected

    def _search(self, prepared: Arrays) -> Iterator[tuple[Arrays, np.ndarray]]:
        """Each step's inputs, with every beam's tokens so far."""
        feed = self._first_feed(prepared)
        tokens = feed["tokens"][:, None]
        names = [output.name for output in self._step_session.get_outputs()]
        for _ in range(min(_MAX_STEPS, self._manifest.rules.max_words + 1)):
            yield feed, tokens
            outputs = dict(zip(names, self._step_session.run(names, feed), strict=True))
            if not outputs["next_scores"].max() > BARRED:
                return
            feed = {name: outputs.get(f"next_{name}", value) for name, value in feed.items()}
            tokens = np.column_stack((tokens[feed["parents"]], feed["tokens"]))

    def _first_feed(self, prepared: Arrays) -> Arrays:
        manifest = self._manifest
        memory = {name: prepared[name] for name in manifest.memory}
        return initial_state(manifest, BEAM) | memory | {"repeat_costs": repeat_costs(manifest)}

    def _logits(self, memory: Memory, tokens: np.ndarray) -> np.ndarray:
        unbiased = memory._replace(word_bias=None)
        return self._model.decoder(torch.from_numpy(tokens), unbiased)[:, -1].numpy()
