"""Captions one window of a tape. Every stream and clip of a captioner shares one engine."""

import threading
from dataclasses import dataclass

import numpy as np

from edgecap.audio.loudness import level_dbfs, measure
from edgecap.inference.backends.base import Backend
from edgecap.inference.buffer import Tape
from edgecap.inference.bundle import Graphs, Manifest
from edgecap.inference.features import Floats
from edgecap.inference.network import Encoder, Heard, WindowDecoder
from edgecap.inference.search import Sentence
from edgecap.results import Caption, Event

MAX_CLIP_SECONDS = 30.0
# Codecs pad a clip, and resampling rounds its length.
_CLIP_SLACK_SECONDS = 0.5


@dataclass(frozen=True)
class Settings:
    window: float
    hop: float
    beam: int
    min_confidence: float
    steady: bool


@dataclass
class Scene:
    """What a stream carries from one window to the next."""

    # The previous window's frames, which stop before `end_frame`.
    frames: Floats
    end_frame: int = 0
    # The last sentence, and the decisions behind it: its evidence, rounded to 0 or 1.
    sentence: Sentence | None = None
    evidence: Floats | None = None


class Engine:
    def __init__(
        self, backend: Backend, graphs: Graphs, manifest: Manifest, settings: Settings
    ) -> None:
        self.manifest, self.settings = manifest, settings
        self.sample_rate = rate = manifest.front_end.sample_rate
        self.window_samples = round(settings.window * rate)
        self.hop_samples = round(settings.hop * rate)
        self.max_clip_samples = round((MAX_CLIP_SECONDS + _CLIP_SLACK_SECONDS) * rate)
        self._frame_samples = manifest.framing.stride * manifest.front_end.hop_samples
        self._backend, self._graphs = backend, graphs
        self._lock = threading.Lock()
        self._encoder = Encoder(backend, graphs, manifest, self._frames_in(self.hop_samples))
        self._window_decoder = self._bind(self._frames_in(self.window_samples))
        self._clip_decoder: WindowDecoder | None = None

    def new_scene(self) -> Scene:
        return Scene(np.empty((0, self.manifest.frame_width), np.float32))

    def new_tape(self, start: int = 0) -> Tape:
        """A tape that is long enough for a window with its context, and for the next hop."""
        front_end, framing = self.manifest.front_end, self.manifest.framing
        rows = framing.left + 2 * framing.stride + framing.right
        context = rows * front_end.hop_samples + front_end.window_samples
        return Tape(front_end, framing, self.window_samples + self.hop_samples + context, start)

    def caption_clip(self, samples: Floats) -> Caption:
        tape = Tape(self.manifest.front_end, self.manifest.framing, len(samples))
        tape.append(samples)
        tape.ended = True
        audible, energy = measure(tape.view(0, tape.end))
        level = level_dbfs(energy, tape.end)
        if not audible:
            return self.silence(0, tape.end, level)
        count = tape.frames_by(tape.end)
        with self._lock:
            fits = count <= self._window_decoder.capacity
            decoder = self._window_decoder if fits else self._long_decoder()
            fields = self._describe(decoder, tape, self.new_scene(), 0, count)
        return Caption(0.0, tape.end / self.sample_rate, *fields, level)

    def caption_window(
        self, tape: Tape, scene: Scene, start: int, end: int, level: float
    ) -> Caption:
        end_frame = tape.frames_by(end)
        if not end_frame:
            # The stream is younger than one frame, so there is nothing to keep yet.
            return self.caption_clip(tape.view(start, end))
        decoder = self._window_decoder
        first_frame = max(min(self._frames_in(start), end_frame - 1), end_frame - decoder.capacity)
        with self._lock:
            fields = self._describe(decoder, tape, scene, first_frame, end_frame)
        return Caption(start / self.sample_rate, end / self.sample_rate, *fields, level)

    def silence(self, start: int, end: int, level: float) -> Caption:
        return Caption(start / self.sample_rate, end / self.sample_rate, None, None, (), (), level)

    def warm_up(self) -> None:
        with self._lock:
            self._long_decoder()

    def _long_decoder(self) -> WindowDecoder:
        """For clips that are longer than the window. A node never needs it."""
        if self._clip_decoder is None:
            self._clip_decoder = self._bind(self._frames_in(self.max_clip_samples) + 1)
        return self._clip_decoder

    def _describe(
        self, decoder: WindowDecoder, tape: Tape, scene: Scene, first: int, end: int
    ) -> tuple[str | None, float | None, tuple[Event, ...], tuple[Event, ...]]:
        kept = max(scene.end_frame - first, 0)
        frames = np.empty((end - first, self.manifest.frame_width), np.float32)
        frames[:kept] = scene.frames[len(scene.frames) - kept :]
        self._encoder.encode(tape, first + kept, frames[kept:])
        scene.frames, scene.end_frame = frames, end
        # A hop that is shorter than a frame may bring none, yet the sound has not stopped.
        heard = decoder.prepare(frames, recent=max(len(frames) - kept, 1))
        text, confidence = self._say(decoder, heard, scene)
        return text, confidence, heard.events, heard.recent_events

    def _say(
        self, decoder: WindowDecoder, heard: Heard, scene: Scene
    ) -> tuple[str, float] | tuple[None, None]:
        threshold = self.settings.min_confidence
        if heard.confidence is not None and heard.confidence < threshold:
            return None, None
        if not self._unchanged(scene, heard.evidence):
            scene.sentence = decoder.search.write()
            scene.evidence = None if heard.evidence is None else heard.evidence.round()
        if scene.sentence is None:
            return None, None
        confidence = scene.sentence.probability if heard.confidence is None else heard.confidence
        return (scene.sentence.text, confidence) if confidence >= threshold else (None, None)

    def _unchanged(self, scene: Scene, evidence: Floats | None) -> bool:
        if not self.settings.steady or evidence is None or scene.evidence is None:
            return False
        return np.abs(evidence - scene.evidence).max() <= self.manifest.rules.evidence_tolerance

    def _bind(self, capacity: int) -> WindowDecoder:
        return WindowDecoder(
            self._backend, self._graphs, self.manifest, capacity, self.settings.beam
        )

    def _frames_in(self, samples: int) -> int:
        return -(-samples // self._frame_samples)
