"""A stream's latest frames, which its captions and its detections share."""

import numpy as np

from edgecap.inference.buffer import SampleBuffer
from edgecap.inference.describers.base import Window
from edgecap.inference.encoder import Encoder


class FrameCache:
    """Encodes each frame once, when it is first asked for. Holds the last `keep`."""

    def __init__(
        self, buffer: SampleBuffer, encoder: Encoder | None, size: int, width: int, keep: int
    ) -> None:
        self.buffer = buffer
        self._encoder, self._size = encoder, size
        # Frame `n` lies in row `n % keep`, and each row says which frame it has.
        self._rows = np.empty((keep, width), np.float32)
        self._numbers = np.full(keep, -1)

    def window(self, first: int, end: int, recent: int = 1) -> Window:
        """The buffer must still hold the samples of these frames. Hold the engine's lock."""
        numbers = np.arange(first, end)
        places = numbers % len(self._rows)
        frames = self._rows[places]
        (missing,) = (self._numbers[places] != numbers).nonzero()
        if self._encoder and len(missing):
            self._encoder.encode(
                self.buffer, first + int(missing[0]), frames[missing[0] : missing[-1] + 1]
            )
            self._rows[places], self._numbers[places] = frames, numbers
        return Window(frames, recent, self.buffer.view(first * self._size, end * self._size))
