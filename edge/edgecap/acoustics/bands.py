"""The recent power in a few frequency bands, step by step, and the background that it shows."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgecap.audio.pcm import Samples

STEPS_PER_SECOND = 10
_KEPT_STEPS = 60 * STEPS_PER_SECOND
_BANDS = 16
_ROWS_PER_STEP = 5
_LOW_HZ, _HIGH_HZ = 100, 7500
# About the noise of 16-bit audio, in each band.
_LEAST_POWER = 1e-11
# Bands this far below the strongest hold only what a codec or a filter left there.
_RANGE_DB = 25.0
# A step stands out when it is this far above what this share of the background stays under.
_MARGIN_DB, _USUAL_SHARE = 2.5, 0.85


def to_db(power: Samples) -> Samples:
    return 10 * np.log10(power)


def spectrum_db(power: Samples) -> Samples:
    """Each band's mean level over some steps."""
    return to_db(power.sum(axis=0) / len(power))


def overshoot_db(differences: Samples) -> Samples:
    """The RMS over the bands, in which those that are not above zero count as zero."""
    above = np.maximum(differences, 0)
    return np.sqrt((above * above).sum(axis=-1) / _BANDS)


class Background(NamedTuple):
    # These scale what each band usually stays under to one, and average the bands.
    weights: Samples
    threshold_db: float

    @classmethod
    def of(cls, power: Samples) -> "Background":
        usual = np.sort(power, axis=0)[int(_USUAL_SHARE * len(power))]
        weights = 1 / (_BANDS * np.maximum(usual, usual.max() * 10 ** (-_RANGE_DB / 10)))
        usual_excess = np.sort(power @ weights)[int(_USUAL_SHARE * len(power))]
        return cls(weights, float(to_db(usual_excess)) + _MARGIN_DB)

    def excess_db(self, power: Samples) -> Samples:
        """A siren in a rumble hardly adds to the total, but stands far above its own bands."""
        return to_db(power @ self.weights)


class BandHistory:
    """Steps are counted from the start of the stream. The last minute's are held."""

    def __init__(self, rate: int, first: int) -> None:
        self._rate, self._step_samples = rate, rate // STEPS_PER_SECOND
        self._row = self._step_samples // _ROWS_PER_STEP
        self._power = np.zeros((0, _BANDS), np.float32)
        self.end = first

    @property
    def start(self) -> int:
        return self.end - len(self._power)

    def append(self, samples: Samples) -> None:
        """An incomplete last step is filled up with its own samples."""
        steps = -(-len(samples) // self._step_samples)
        if missing := steps * self._step_samples - len(samples):
            samples = np.pad(samples, (0, missing), mode="symmetric")
        rows = samples.reshape(steps, -1)[:, : _ROWS_PER_STEP * self._row]
        window, bands = _tables(self._row, self._rate)
        spectra = np.fft.rfft(rows.reshape(steps, -1, self._row) * window, norm="forward")
        parts = spectra.astype(np.complex64, copy=False).view(np.float32)
        power = np.einsum("srp,srp->sp", parts, parts) @ bands + np.float32(_LEAST_POWER)
        self._power = np.concatenate([self._power[-_KEPT_STEPS:], power], dtype=np.float32)
        self.end += steps

    def power(self, first: int, last: int) -> Samples:
        """[steps, bands], of the part of the span that is held."""
        return self._power[max(first - self.start, 0) : max(last - self.start, 0)]


@lru_cache(maxsize=4)
def _tables(size: int, rate: int) -> tuple[Samples, Samples]:
    """A window, and the band of the mel scale for each bin's real and imaginary part."""
    edges = np.geomspace(700 + _LOW_HZ, 700 + _HIGH_HZ, _BANDS + 1) - 700
    band = np.searchsorted(edges, np.fft.rfftfreq(size, 1 / rate), "right").repeat(2) - 1
    window = np.hanning(size + 1)[:-1]
    return window.astype(np.float32), (band[:, None] == np.arange(_BANDS)).astype(np.float32)
