"""Each hop's A-weighted level and peak, and whether the microphone seems broken."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgecap.audio.loudness import LEVEL_FLOOR_DBFS
from edgecap.audio.pcm import Samples
from edgecap.messages import Fault

# A third of one step of 16-bit audio. The quietest working microphone swings more.
_DEAD_SWING = 1e-5
_CLIPPED_SAMPLE = 0.98
_CLIPPED_SHARE = 0.01
_FADE_SECONDS = 0.125
_FFT_STEP = 2048
# NumPy transforms four short rows at once, in half the time of one long one.
_ROWS = 4
# IEC 61672-1
_POLES_HZ = (20.599, 20.599, 107.65, 737.86, 12194.2, 12194.2)


class Levels(NamedTuple):
    laeq_dbfs: float
    peak_dbfs: float
    fault: Fault | None


class Meter:
    """Weights the bins of a spectrum, since a digital A filter is 6 dB out at 6.3 kHz.

    Cut sharply, a rumble would leak into bins that weigh 40 dB more. So each hop fades out as
    the next fades in, with gains whose squares sum to one: every sample counts exactly once.
    """

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._previous = np.zeros(0, np.float32)

    def measure(self, hop: Samples) -> Levels:
        low, high = float(hop.min()), float(hop.max())
        fade = min(round(_FADE_SECONDS * self._rate), len(hop) // 2)
        previous, self._previous = self._previous, hop[len(hop) - fade :].copy()
        fault = _fault(hop, low, high)
        peak = _decibels(max(low * low, high * high))
        if fault == "dead":
            return Levels(LEVEL_FLOOR_DBFS, peak, fault)
        length, rise = len(previous) + len(hop), len(previous) or fade
        stride, gains = _rows(length, rise, fade)
        spare = np.zeros(stride * (len(gains) - 1) + gains.shape[1] - length, np.float32)
        samples = np.concatenate([previous, hop, spare], dtype=np.float32)
        samples -= samples.sum() / np.float32(length)
        rows = np.ndarray(gains.shape, np.float32, samples, strides=(4 * stride, 4))
        weighted = np.abs(np.fft.rfft(rows * gains, norm="forward"))
        weighted *= _weights(gains.shape[1], self._rate)
        energy = float(np.einsum("ij,ij", weighted, weighted))
        return Levels(_decibels(energy / (length - (rise + fade) / 2)), peak, fault)


def diagnose(samples: Samples) -> Fault | None:
    if not np.isfinite(samples).all():
        return "dead"
    return _fault(samples, float(samples.min()), float(samples.max()))


def _fault(samples: Samples, low: float, high: float) -> Fault | None:
    if high - low < _DEAD_SWING:
        return "dead"
    if max(high, -low) < _CLIPPED_SAMPLE:
        return None
    return "clipping" if np.mean(np.abs(samples) >= _CLIPPED_SAMPLE) > _CLIPPED_SHARE else None


def _decibels(power: float) -> float:
    return max(10 * math.log10(power), LEVEL_FLOOR_DBFS) if power > 0 else LEVEL_FLOOR_DBFS


@lru_cache(maxsize=4)
def _rows(length: int, rise: int, fade: int) -> tuple[int, Samples]:
    """How far apart the rows of a hop start, and their gains. Rows fade into each other too."""
    count = _ROWS if length - fade >= _ROWS * fade else 1
    stride = -(-(length - fade) // count)
    whole = np.ones(length, np.float32)
    whole[:rise] *= _ramp(rise)
    whole[length - fade :] *= _ramp(fade)[::-1]
    gains = np.zeros((count, -(-(stride + fade) // _FFT_STEP) * _FFT_STEP), np.float32)
    for index, row in enumerate(gains):
        part = whole[index * stride :][: stride + fade]
        row[: len(part)] = part
    gains[1:, :fade] *= _ramp(fade)
    gains[:-1, stride : stride + fade] *= _ramp(fade)[::-1]
    return stride, gains


def _ramp(length: int) -> Samples:
    phase = (np.arange(length) + 0.5) / max(length, 1) * (np.pi / 2)
    return np.sin(np.pi / 2 * np.sin(phase) ** 2).astype(np.float32)


@lru_cache(maxsize=4)
def _weights(size: int, rate: int) -> Samples:
    """The A curve's gain for each bin, scaled so that the sum of squares is an energy."""
    squares = np.append(np.fft.rfftfreq(size, 1 / rate), 1000.0) ** 2
    gain = squares**4 / np.prod([squares + pole**2 for pole in _POLES_HZ], axis=0)
    return np.sqrt(gain[:-1] / gain[-1] * 2 * size).astype(np.float32)
