"""What the model and the level meter make of one unbroken run of audio."""

from typing import NamedTuple

import numpy as np

from edgecap.acoustics.meter import STEPS_PER_SECOND, LevelMeter, decibels
from edgecap.audio.loudness import LEVEL_FLOOR_DBFS, MAX_SAMPLE
from edgecap.audio.pcm import Block, Resampler, Samples
from edgecap.captioner import Captioner
from edgecap.messages import Fault
from edgecap.node.diagnosis import peak_and_fault
from edgecap.results import Caption

# The origin moves by less to follow a crystal's drift, and by more over lost audio.
_JUMP_SECONDS = 0.2


class Hop(NamedTuple):
    caption: Caption
    laeq_dbfs: float
    peak_dbfs: float
    # A fault of the whole window. One hop of zeros is just a pause in a recording.
    fault: Fault | None
    # Add this to the caption's times to place them on the node's clock.
    origin: float
    seconds: float


class Powers(NamedTuple):
    """The level meter's steps from `start` on: a row of mean powers, and one of Fast powers."""

    start: float
    steps: Samples


Finding = Hop | Powers


class Analysis:
    def __init__(self, captioner: Captioner) -> None:
        # When this audio began, on the node's clock.
        self.origin = 0.0
        self.fault: Fault | None = None
        # Samples at the model's rate that have not been captioned.
        self.waiting = 0
        # Seconds into this audio.
        self.captioned_until = self._alive_until = 0.0
        self._clipped_until = -np.inf
        self._captioner = captioner
        self._meter = LevelMeter()
        self._stream = captioner.open_stream()
        self._resampler = Resampler(captioner.sample_rate)
        self._pieces: list[Samples] = [np.zeros(0, np.float32)]
        self._steps_reported = 0
        self._findings: list[Finding] = []

    @property
    def skipped(self) -> int:
        return self._stream.skipped

    @property
    def hop_samples(self) -> int:
        return round(self._captioner.hop * self._captioner.sample_rate)

    def add(self, block: Block, origin: float) -> None:
        samples, rate = block
        if abs(origin - self.origin) > _JUMP_SECONDS:
            self._note_powers()
        self.origin = origin
        if not -MAX_SAMPLE <= samples.min() <= samples.max() <= MAX_SAMPLE:
            samples = np.nan_to_num(samples, posinf=0, neginf=0).clip(-1, 1)
        self._meter.push(samples, rate)
        self._keep(self._resampler.push(samples, rate))

    def end_audio(self) -> None:
        """No more will be added."""
        self._keep(self._resampler.flush())

    def caption(self, hops: int = 1) -> list[Finding]:
        """Takes up to `hops` that are complete, and captions the last of them."""
        hop = self.hop_samples
        if length := min(self.waiting // hop, hops) * hop:
            samples = self._take(length)
            self._note_hop(self._stream.push(samples, newest_only=True)[-1], samples[-hop:])
            self._note_powers()
        return self._take_findings()

    def finish(self) -> list[Finding]:
        """After `end_audio`, and when no whole hop waits."""
        tail = self._take(self.waiting)
        self._meter.finish()
        self._stream.push(tail)
        for caption in self._stream.finish():
            self._note_hop(caption, tail)
        self._note_powers()
        return self._take_findings()

    def cut(self) -> list[Finding]:
        """Ends at once, with the levels of all that was added but no further caption."""
        self._note_powers()
        return self._take_findings()

    def move_to(self, captioner: Captioner) -> None:
        old_rate, rate = self._captioner.sample_rate, captioner.sample_rate
        self._stream, self._captioner = self._stream.move_to(captioner), captioner
        if rate != old_rate:
            self._keep(self._resampler.flush())
            self._resampler = Resampler(rate)
            self._keep(self._resampler.push(self._take(self.waiting), old_rate))

    def _keep(self, samples: Samples) -> None:
        self._pieces.append(samples)
        self.waiting += len(samples)

    def _take(self, length: int) -> Samples:
        samples = np.concatenate(self._pieces)
        self._pieces, self.waiting = [samples[length:]], len(samples) - length
        return samples[:length]

    def _take_findings(self) -> list[Finding]:
        findings, self._findings = self._findings, []
        return findings

    def _note_hop(self, caption: Caption, samples: Samples) -> None:
        seconds = len(samples) / self._captioner.sample_rate
        peak, fault = peak_and_fault(samples)
        laeq = self._meter.levels(caption.end - seconds, caption.end).laeq_dbfs
        if fault == "dead":
            laeq = LEVEL_FLOOR_DBFS
        else:
            self._alive_until = caption.end
        if fault == "clipping":
            self._clipped_until = caption.end
        self.fault = None
        if self._alive_until <= caption.start:
            self.fault = "dead"
        elif self._clipped_until > caption.start:
            self.fault = "clipping"
        self.captioned_until = caption.end
        hop = Hop(caption, laeq, decibels(peak * peak), self.fault, self.origin, seconds)
        self._findings.append(hop)

    def _note_powers(self) -> None:
        first = self._steps_reported
        steps = self._meter.steps(first, int(self._meter.seconds * STEPS_PER_SECOND + 1e-6))
        if count := steps.shape[1]:
            self._findings.append(Powers(self.origin + first / STEPS_PER_SECOND, steps.copy()))
            self._steps_reported += count
