"""Follows a lasting sound by the level of the bands in which it stands out."""

from typing import Literal, NamedTuple

import numpy as np

from edgecap.acoustics.bands import BandHistory, overshoot_db, spectrum_db, to_db
from edgecap.acoustics.rises import Rise, least_excess_db
from edgecap.audio.pcm import Samples

# A clear change of level, and the steps on either side by which it is judged.
_CHANGE_DB, _CHANGE_STEPS = 4.0, 10
# A sound whose background is unknown is over when it has fallen this far below its peak.
_RANGE_DB = 20.0
_CONTINUOUS_SHARE = 0.9
# The overshoot below which two spectra are the same, and below which one's peaks cover another's.
_SAME_DB, _COVER_DB = 2.5, 4.0
_BOTH_WAYS = np.array([[-1], [1]], np.float32)


class Trace(NamedTuple):
    weights: Samples
    least_db: float
    # The most that each band has held.
    peaks: Samples
    # Of a sound without pauses, which may well go on behind a louder one.
    spectrum_db: Samples | None

    @classmethod
    def of_rise(cls, rise: Rise, bands: BandHistory) -> "Trace":
        power, scale = bands.power(rise.start, rise.end), rise.background.weights
        shares = power.mean(axis=0) * scale
        weights = scale * shares * (len(scale) / shares.sum())
        levels = to_db(power @ weights)
        return cls._of(power, weights, levels, least_excess_db(rise.background, levels.max()))

    @classmethod
    def of_steady(cls, power: Samples) -> "Trace":
        # Halfway between the total, which a rumble rules, and all bands alike.
        weights = power.mean(axis=0) ** -0.5
        levels = to_db(power @ weights)
        return cls._of(
            power, weights, levels, max(levels.max() - _RANGE_DB, levels.min() - _CHANGE_DB)
        )

    @classmethod
    def _of(cls, power: Samples, weights: Samples, levels: Samples, least_db: float) -> "Trace":
        continuous = np.mean(levels >= least_db) >= _CONTINUOUS_SHARE
        return cls(weights, least_db, power.max(axis=0), spectrum_db(power) if continuous else None)

    def active(self, power: Samples) -> list[int]:
        """The steps that are loud enough to hold the sound."""
        steps: list[int] = (
            (power @ self.weights >= 10 ** (self.least_db / 10)).nonzero()[0].tolist()
        )
        return steps

    def match(self, power: Samples, active: int) -> Literal["same", "hidden"] | None:
        """Whether audio with that many `active` steps is this sound, or may hide it."""
        if self.spectrum_db is None or active < _CONTINUOUS_SHARE * len(power):
            return None
        differences = spectrum_db(power) - self.spectrum_db
        shortfall, surplus = overshoot_db(differences * _BOTH_WAYS).tolist()
        if shortfall >= _SAME_DB:
            return None
        return "same" if surplus < _SAME_DB else "hidden"

    def widened(self, power: Samples) -> "Trace":
        """So that it covers more of the same sound."""
        return self._replace(peaks=np.maximum(self.peaks, power.max(axis=0)))

    def refreshed(self, power: Samples) -> "Trace":
        """With the spectrum that the sound has now."""
        return self if self.spectrum_db is None else self._replace(spectrum_db=spectrum_db(power))

    def covers(self, power: Samples) -> bool:
        """Whether the audio is, band by band, no louder than this sound has been."""
        return bool(overshoot_db(to_db(power.max(axis=0) / self.peaks)) < _COVER_DB)

    def steepest(self, power: Samples, sign: int) -> int | None:
        """The step at which the level rises (1) or falls (-1) most, if it clearly does."""
        sums = np.cumsum(np.append(0, to_db(power @ self.weights)))
        places = np.arange(1, len(power))
        before = np.maximum(places - _CHANGE_STEPS, 0)
        after = np.minimum(places + _CHANGE_STEPS, len(power))
        change = sign * (
            (sums[after] - sums[places]) / (after - places)
            - (sums[places] - sums[before]) / (places - before)
        )
        return int(places[change.argmax()]) if change.max(initial=0) >= _CHANGE_DB else None
