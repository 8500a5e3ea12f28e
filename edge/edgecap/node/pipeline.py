"""One source's way through the model: from captured blocks to a result for each hop."""

import queue
import time
from typing import NamedTuple

import numpy as np

from edgecap.audio.loudness import MAX_SAMPLE
from edgecap.audio.pcm import Resampler, Samples
from edgecap.captioner import Captioner
from edgecap.messages import Fault
from edgecap.node.capture import LOSS_MEMORY_SECONDS, Capture
from edgecap.node.meter import Levels, Meter
from edgecap.results import Caption

# A node that has fallen further behind catches up in several steps, so its memory is bounded.
_LONGEST_STEP_SECONDS = 60.0
# A resampler may hand over this much more than it was just given.
_RESAMPLER_SECONDS = 0.05
# A stray packet or two is counted in `gaps`, but needs nobody's attention.
_LEAST_LOSS_SECONDS = 0.5


class Hop(NamedTuple):
    caption: Caption
    levels: Levels
    # A fault of the whole window. One hop of zeros is just a pause in a recording.
    fault: Fault | None
    # Add this to the caption's times to place them on the monotonic clock.
    origin: float
    seconds: float


class Pipeline:
    def __init__(self, capture: Capture, captioner: Captioner) -> None:
        self.capture = capture
        self.fault: Fault | None = None
        self.lag = 0.0
        self._captioner = captioner
        self._skipped_before = 0
        self._origin = self._collected_seconds = 0.0
        self._closed = False
        self._begin()

    def _begin(self) -> None:
        self._stream = self._captioner.open_stream()
        self._resampler = Resampler(self._captioner.sample_rate)
        self._meter = Meter(self._captioner.sample_rate)
        self._pieces: list[Samples] = [np.zeros(0, np.float32)]
        self._waiting = 0
        self._ending = False
        # Seconds into this connection's audio.
        self._captioned_until = self._alive_until = 0.0
        self._clipped_until = -np.inf

    @property
    def skipped(self) -> int:
        return self._skipped_before + self._stream.skipped

    @property
    def finished(self) -> bool:
        drained = self.capture.state == "ended" and self.capture.queue.empty() and not self._ending
        return drained or self._closed

    @property
    def problems(self) -> list[str]:
        """Faults of a source that still gives sound, one line for each."""
        if self.finished or self.capture.paused:
            return []
        problems = [self.capture.source.mixer.problem]
        if (lost := self.capture.recently_lost) >= _LEAST_LOSS_SECONDS:
            problems.append(
                f"{lost:.1f} s of audio went missing in the last {LOSS_MEMORY_SECONDS:g} s; "
                "check the source, its network and this machine's load"
            )
        return [problem for problem in problems if problem]

    def step(self) -> Hop | None:
        """Captions the next hop that is complete, or the newest one if the node is behind."""
        while True:
            hop = self._hop_samples
            wanted = hop * self._hops_due()
            self._collect(wanted)
            if length := min(self._waiting, wanted) // hop * hop:
                samples = self._take(length)
                # The meter goes first, while the samples are still in the CPU's cache.
                levels = self._meter.measure(samples[-hop:])
                return self._result(self._stream.push(samples, newest_only=True)[-1], levels, hop)
            if not self._ending:
                return None
            if last := self._finish():
                return last

    def cut(self) -> None:
        """Forgets all the audio so far, for a capture that has been paused."""
        while not self.capture.queue.empty():
            if sound := self.capture.queue.get():
                self._collected_seconds += sound.block.seconds
        self._skipped_before, self.fault, self.lag = self.skipped, None, 0.0
        self._begin()

    def close(self) -> None:
        self._closed = True

    def move_to(self, captioner: Captioner) -> None:
        old_rate, rate = self._captioner.sample_rate, captioner.sample_rate
        self._stream, self._captioner = self._stream.move_to(captioner), captioner
        if rate != old_rate:
            self._add(self._resampler.flush())
            waiting = self._take(self._waiting)
            self._resampler, self._meter = Resampler(rate), Meter(rate)
            self._add(self._resampler.push(waiting, old_rate))

    @property
    def _hop_samples(self) -> int:
        return round(self._captioner.hop * self._captioner.sample_rate)

    def _finish(self) -> Hop | None:
        tail = self._take(self._waiting)
        self._stream.push(tail)
        last = [
            self._result(caption, self._meter.measure(tail), len(tail))
            for caption in self._stream.finish()
        ]
        self._skipped_before = self.skipped
        self._begin()
        return last[0] if last else None

    def _hops_due(self) -> int:
        """Audio that is ahead of the clock, as from a pipe, is never skipped."""
        if not self.capture.follows_clock or not self._captioned_until:
            return 1
        behind = time.monotonic() - self._origin - self._captioned_until
        return max(int(min(behind, _LONGEST_STEP_SECONDS) / self._captioner.hop), 1)

    def _collect(self, wanted: int) -> None:
        while self._waiting < wanted and not self._ending:
            missing = (self._hop_samples - self._waiting) / self._captioner.sample_rate
            self.capture.wake_at = self._collected_seconds + missing - _RESAMPLER_SECONDS
            try:
                sound = self.capture.queue.get_nowait()
            except queue.Empty:
                return
            if sound is None:
                self._add(self._resampler.flush())
                self._ending = True
                return
            (samples, rate), self._origin = sound
            self._collected_seconds += sound.block.seconds
            if not -MAX_SAMPLE <= samples.min() <= samples.max() <= MAX_SAMPLE:
                samples = np.nan_to_num(samples, posinf=0, neginf=0).clip(-1, 1)
            self._add(self._resampler.push(samples, rate))

    def _add(self, samples: Samples) -> None:
        self._pieces.append(samples)
        self._waiting += len(samples)

    def _take(self, length: int) -> Samples:
        samples = np.concatenate(self._pieces)
        self._pieces, self._waiting = [samples[length:]], len(samples) - length
        return samples[:length]

    def _result(self, caption: Caption, levels: Levels, length: int) -> Hop:
        if levels.fault != "dead":
            self._alive_until = caption.end
        if levels.fault == "clipping":
            self._clipped_until = caption.end
        self.fault = None
        if self._alive_until <= caption.start:
            self.fault = "dead"
        elif self._clipped_until > caption.start:
            self.fault = "clipping"
        self._captioned_until = caption.end
        if self.capture.follows_clock:
            self.lag = max(time.monotonic() - self._origin - caption.end, 0.0)
        seconds = length / self._captioner.sample_rate
        return Hop(caption, levels, self.fault, self._origin, seconds)
