"""Whether a microphone seems broken."""

import numpy as np

from edgecap.audio.pcm import Samples
from edgecap.messages import Fault

# A third of one step of 16-bit audio. The quietest working microphone swings more.
_DEAD_SWING = 1e-5
_CLIPPED_SAMPLE = 0.98
_CLIPPED_SHARE = 0.01


def diagnose(samples: Samples) -> Fault | None:
    return peak_and_fault(samples)[1] if np.isfinite(samples).all() else "dead"


def peak_and_fault(samples: Samples) -> tuple[float, Fault | None]:
    low, high = float(samples.min()), float(samples.max())
    peak = max(high, -low)
    if high - low < _DEAD_SWING:
        return peak, "dead"
    if peak >= _CLIPPED_SAMPLE and np.mean(np.abs(samples) >= _CLIPPED_SAMPLE) > _CLIPPED_SHARE:
        return peak, "clipping"
    return peak, None
