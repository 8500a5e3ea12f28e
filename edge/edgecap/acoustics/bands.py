"""The recent power in a few frequency bands, step by step, and the background that it shows."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgecap.audio.pcm import Samples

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


class Background(NamedTuple):
    # These scale each band's median to one, and average the bands.
    weights: Samples
    threshold_db: float

    @classmethod
    def of(cls, power: Samples) -> "Background":
        median = np.sort(power, axis=0)[len(power) // 2]
        weights = 1 / (_BANDS * np.maximum(median, median.max() * 10 ** (-_RANGE_DB / 10)))
        usual = np.sort(power @ weights)[int(_USUAL_SHARE * len(power))]
        return cls(weights, float(to_db(usual)) + _MARGIN_DB)

    def excess_db(self, power: Samples) -> Samples:
        """A siren in a rumble hardly adds to the total, but stands far above its own bands."""
        return to_db(power @ self.weights)


class BandHistory:
    """Steps are counted from the start of the stream. The last `keep` are held."""

    def __init__(self, step_samples: int, rate: int, keep: int, first: int = 0) -> None:
        self._row, self._rate, self._keep = step_samples // _ROWS_PER_STEP, rate, keep
        self._step_samples = step_samples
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
        spectra = np.abs(np.fft.rfft(rows.reshape(steps, -1, self._row) * window, norm="forward"))
        power = np.einsum("srb,srb->sb", spectra, spectra) @ bands + np.float32(_LEAST_POWER)
        self._power = np.concatenate([self._power[-self._keep :], power], dtype=np.float32)
        self.end += steps

    def power(self, first: int, last: int) -> Samples:
        """[steps, bands], of the part of the span that is held."""
        return self._power[max(first - self.start, 0) : max(last - self.start, 0)]


@lru_cache(maxsize=4)
def _tables(size: int, rate: int) -> tuple[Samples, Samples]:
    """A window, and which band of the mel scale each bin belongs to."""
    edges = np.geomspace(700 + _LOW_HZ, 700 + _HIGH_HZ, _BANDS + 1) - 700
    band = np.searchsorted(edges, np.fft.rfftfreq(size, 1 / rate), "right") - 1
    window = np.hanning(size + 1)[:-1]
    return window.astype(np.float32), (band[:, None] == np.arange(_BANDS)).astype(np.float32)
