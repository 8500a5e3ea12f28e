"""The latest samples of a recording, addressed by their place in the whole of it."""

import numpy as np

from edgecap.inference.features import Floats, FrontEnd, log_mel_rows
from edgecap.inference.spec import Framing


class Tape:
    """Holds at least the last `keep` samples, and turns them into the encoder's input."""

    def __init__(self, front_end: FrontEnd, framing: Framing, keep: int, start: int = 0) -> None:
        self._front_end, self._framing = front_end, framing
        self._keep = keep
        self._samples = np.empty(2 * keep, np.float32)
        self.start = self.end = start
        # Once it has ended, the last frames are completed with silence.
        self.ended = False

    def append(self, samples: Floats) -> None:
        """Add at most `keep` samples."""
        held = self.end - self.start
        if held + len(samples) > len(self._samples):
            self._samples[: self._keep] = self._samples[held - self._keep : held]
            self.start, held = self.end - self._keep, self._keep
        self._samples[held : held + len(samples)] = samples
        self.end += len(samples)

    def view(self, start: int, end: int) -> Floats:
        """The part of a span that is still held."""
        return self._samples[max(start - self.start, 0) : max(min(end, self.end) - self.start, 0)]

    def frames_by(self, end: int) -> int:
        """How many frames the first `end` samples give."""
        rows = self._rows_by(end)
        if self.ended:
            return max(-(-rows // self._framing.stride), 1)
        return max((rows - self._framing.right) // self._framing.stride, 0)

    def features(self, first_frame: int, end_frame: int, out: Floats) -> None:
        """Write those frames' rows and their context. Rows outside the recording are silence."""
        front_end, framing = self._front_end, self._framing
        origin = first_frame * framing.stride - framing.left
        first = max(origin, 0)
        end = max(min(end_frame * framing.stride + framing.right, self._rows_by(self.end)), first)
        if end - first < len(out):
            out.fill(front_end.silence_db)
        if end > first:
            start = first * front_end.hop_samples - front_end.lead_samples
            length = (end - first - 1) * front_end.hop_samples + front_end.window_samples
            samples = self._reflected(start, start + length)
            out[first - origin : end - origin] = log_mel_rows(samples, front_end)

    def _rows_by(self, end: int) -> int:
        front_end = self._front_end
        padding = front_end.lead_samples * (2 if self.ended and front_end.centred else 1)
        return max((end + padding - front_end.window_samples) // front_end.hop_samples + 1, 0)

    def _reflected(self, start: int, end: int) -> Floats:
        before, after = max(self.start - start, 0), max(end - self.end, 0)
        if not before and not after:
            return self.view(start, end)
        padded = np.pad(self.view(self.start, self.end), (before, after), mode="reflect")
        return padded[start + before - self.start :][: end - start]
