"""Captions one window of a buffer. Every stream and clip of a captioner shares one engine."""

import threading
from dataclasses import dataclass
from typing import Any

from edgecap.audio.loudness import level_dbfs, measure
from edgecap.inference.backends.base import Backend
from edgecap.inference.buffer import SampleBuffer
from edgecap.inference.bundle import Graphs, Manifest
from edgecap.inference.describers.base import Describer, Description, Settings, Window
from edgecap.inference.describers.direct import DirectDescriber
from edgecap.inference.describers.selecting import SelectingDescriber
from edgecap.inference.encoder import Encoder
from edgecap.inference.features import Floats
from edgecap.inference.framer import Framer
from edgecap.inference.frames import FrameCache
from edgecap.inference.hearing import REACH_SECONDS, Hearing
from edgecap.results import Caption

MAX_CLIP_SECONDS = 30.0
# Codecs pad a clip, and resampling rounds its length.
_CLIP_SLACK_SECONDS = 0.5
# A detector's stretches are short, and padding them costs time. Where each size needs an engine,
# they share the default window's.
_STRETCH_FRAMES, _PINNED_STRETCH_FRAMES = (4, 11), (20,)


@dataclass
class StreamState:
    """What a stream carries from one window to the next."""

    # The describer's own.
    history: Any
    frames: FrameCache
    # The previous window stopped before this frame.
    end_frame: int = 0


def open_describer(
    backend: Backend, graphs: Graphs, manifest: Manifest, settings: Settings
) -> Describer[Any]:
    kind = SelectingDescriber if manifest.selection else DirectDescriber
    return kind(backend, graphs, manifest, settings)


class Engine:
    def __init__(
        self, backend: Backend, graphs: Graphs, manifest: Manifest, settings: Settings
    ) -> None:
        self.manifest, self.settings = manifest, settings
        self.sample_rate = rate = manifest.front_end.sample_rate
        self.window_samples = round(settings.window * rate)
        self.hop_samples = round(settings.hop * rate)
        self.max_clip_samples = round((MAX_CLIP_SECONDS + _CLIP_SLACK_SECONDS) * rate)
        self.framer = framer = Framer(manifest.front_end, manifest.framing)
        self._pins_shapes = backend.pins_shapes
        self.lock = threading.Lock()
        self._window_frames = framer.frames_in(self.window_samples)
        self._clip_frames = framer.frames_in(self.max_clip_samples) + 1
        self._encoder = graphs.encode and Encoder(
            backend, graphs.encode, manifest, framer.frames_in(self.hop_samples)
        )
        self.describer = open_describer(backend, graphs, manifest, settings)
        self.describer.reserve(self._window_frames)

    @property
    def can_detect(self) -> bool:
        return isinstance(self.describer, SelectingDescriber)

    def new_state(self, start: int = 0) -> StreamState:
        """Its buffer holds what a window or a detector reaches back to, and the next hop."""
        reach = max(self.window_samples, round(REACH_SECONDS * self.sample_rate))
        keep = reach + self.hop_samples + self.framer.context_samples
        return self._state_of(SampleBuffer(keep, start), keep)

    def hearing(self, state: StreamState) -> Hearing:
        """For an engine that `can_detect`."""
        assert isinstance(self.describer, SelectingDescriber)
        rate, least = self.sample_rate, self.settings.min_confidence
        sizes = _PINNED_STRETCH_FRAMES if self._pins_shapes else _STRETCH_FRAMES
        return Hearing(self.describer, self.lock, state.frames, self.framer, rate, least, sizes)

    def caption_clip(self, samples: Floats) -> Caption:
        buffer = _whole(samples)
        audible, energy = measure(buffer.view(0, buffer.end))
        level = level_dbfs(energy, buffer.end)
        if not audible:
            return self.silence(0, buffer.end, level)
        with self.lock:
            window, capacity = self.clip_window(buffer.view(0, buffer.end))
            description = self.describer.describe(window, self.describer.new_history(), capacity)
        return self._caption(0, buffer.end, level, description)

    def clip_window(self, samples: Floats) -> tuple[Window, int]:
        """A whole clip as one window, and the capacity to describe it at. Hold the lock."""
        buffer = _whole(samples)
        count = self.framer.frames_by(buffer, buffer.end)
        capacity = self._window_frames if count <= self._window_frames else self._clip_frames
        self.describer.reserve(capacity)
        return self._state_of(buffer, buffer.end).frames.window(0, count, count), capacity

    def caption_window(self, state: StreamState, start: int, end: int, level: float) -> Caption:
        buffer = state.frames.buffer
        end_frame = self.framer.frames_by(buffer, end)
        if not end_frame:
            # The stream is younger than one frame, so there is nothing to keep yet.
            return self.caption_clip(buffer.view(start, end))
        capacity = self._window_frames
        first_frame = max(min(self.framer.frames_in(start), end_frame - 1), end_frame - capacity)
        # A hop that is shorter than a frame may bring none, yet the sound has not stopped.
        recent = max(end_frame - max(state.end_frame, first_frame), 1)
        state.end_frame = end_frame
        with self.lock:
            window = state.frames.window(first_frame, end_frame, recent)
            description = self.describer.describe(window, state.history, capacity)
        return self._caption(start, end, level, description)

    def silence(self, start: int, end: int, level: float) -> Caption:
        return self._caption(start, end, level, Description())

    def warm_up(self) -> None:
        """For clips that are longer than the window. A node never needs it."""
        with self.lock:
            self.describer.reserve(self._clip_frames)

    def _state_of(self, buffer: SampleBuffer, keep: int) -> StreamState:
        framer, width = self.framer, self.manifest.frame_width
        frames = FrameCache(
            buffer, self._encoder or None, framer.frame_samples, width, framer.frames_in(keep) + 1
        )
        return StreamState(self.describer.new_history(), frames)

    def _caption(self, start: int, end: int, level: float, said: Description) -> Caption:
        rate = self.sample_rate
        return Caption(start / rate, end / rate, level_dbfs=level, **said._asdict())


def _whole(samples: Floats) -> SampleBuffer:
    buffer = SampleBuffer(len(samples))
    buffer.append(samples)
    buffer.ended = True
    return buffer
