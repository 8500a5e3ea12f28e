"""A pretrained AudioSet tagger, which scores a whole window at once."""

import logging

import numpy as np
import soxr

from edgecap.errors import EdgecapError
from edgecap.inference.backends.base import Backend
from edgecap.inference.backends.onnx import OnnxBackend
from edgecap.inference.bundle import Graph
from edgecap.inference.features import Floats, mel_rows
from edgecap.inference.spec import TaggerSpec

log = logging.getLogger(__name__)

AUDIOSET_CLASSES = 527
_SMALLEST_SCORE = 1e-7


class AudioSetTagger:
    """Takes samples at `sample_rate`. Runs on `backend` if the graph allows, or else on the CPU."""

    def __init__(
        self, backend: Backend, graph: Graph, spec: TaggerSpec, sample_rate: int, threads: int = 1
    ) -> None:
        self._spec, self._rate = spec, sample_rate
        self._length = round(spec.seconds * sample_rate)
        if not isinstance(backend, OnnxBackend) and spec.tensorrt:
            try:
                self._bind(backend, graph)
                return
            except EdgecapError as error:
                log.warning(
                    "the tagger runs on the CPU, since %s refused it: %s", backend.name, error
                )
        self._bind(backend if isinstance(backend, OnnxBackend) else OnnxBackend(threads), graph)

    def _bind(self, backend: Backend, graph: Graph) -> None:
        spec = self._spec
        self.backend = backend.name
        self._input = backend.allocate(self._graph_input(np.zeros(self._length, np.float32)))
        self._program = backend.bind(
            graph, {spec.input: self._input}, upload=[spec.input], download=[spec.output]
        )
        self.class_count = self._program.outputs[spec.output].host.size

    def scores(self, samples: Floats) -> Floats:
        """From 0 to 1, on the scale that the calibration expects."""
        log_odds = self._spec.gain * self.log_odds(samples) + self._spec.shift
        return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))

    def log_odds(self, samples: Floats) -> Floats:
        """On the tagger's own scale. Of long audio, each class's best over the pieces."""
        pieces = max(round(len(samples) / self._length + 0.4), 1)
        starts = np.linspace(0, max(len(samples) - self._length, 0), pieces).astype(int)
        # Taggers learn on clips of one length, and score a short one better when it is repeated.
        outputs = [self._run(np.resize(samples[start:], self._length)) for start in starts]
        best = np.nan_to_num(np.max(outputs, axis=0))
        if self._spec.scores == "logits":
            return best
        chances = best.clip(_SMALLEST_SCORE, 1 - 1e-6)
        return np.log(chances / (1 - chances))

    def _run(self, piece: Floats) -> Floats:
        self._input.host[:] = self._graph_input(piece)
        self._program.run()
        return self._program.outputs[self._spec.output].host.ravel().copy()

    def _graph_input(self, samples: Floats) -> Floats:
        spec, spectrogram = self._spec, self._spec.spectrogram
        if spec.sample_rate != self._rate:
            samples = soxr.resample(samples, self._rate, spec.sample_rate)
        if spectrogram is None:
            return samples[None]
        front_end = spectrogram.front_end
        samples = samples[1:] - np.float32(spectrogram.pre_emphasis) * samples[:-1]
        padding = (front_end.lead_samples, front_end.lead_samples if front_end.centred else 0)
        mel = mel_rows(np.pad(samples, padding, mode="reflect"), front_end)
        rows = (np.log(mel + front_end.floor) - spectrogram.mean) / spectrogram.deviation
        rows = rows.T if spectrogram.bands_first else rows
        return rows[None, None] if spectrogram.channel_axis else rows[None]
