"""The latest samples of a recording, addressed by their place in the whole of it."""

import numpy as np

from edgecap.inference.features import Floats


class SampleBuffer:
    """Holds at least the last `keep` samples."""

    def __init__(self, keep: int, start: int = 0) -> None:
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

    def reflected(self, start: int, end: int) -> Floats:
        """The whole span, mirrored where it passes the ends of what is held."""
        before, after = max(self.start - start, 0), max(end - self.end, 0)
        if not before and not after:
            return self.view(start, end)
        padded = np.pad(self.view(self.start, self.end), (before, after), mode="reflect")
        return padded[start + before - self.start :][: end - start]
