"""Follows a lasting sound by the level of the bands in which it stands out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgecap.acoustics.bands import BandHistory, to_db
from edgecap.acoustics.rises import Rise
from edgecap.audio.pcm import Samples

_CHANGE_DB = 4.0
# A sound whose background is unknown is over when it has fallen this far below its peak.
_RANGE_DB = 20.0
_CONTINUOUS_SHARE = 0.9
_LOUD_SHARE = 0.9
# Two spectra are the same when their bands differ by less than this on average.
_SAME_SPECTRUM_DB = 2.0
# A change of level is judged by this many steps on either side.
_CHANGE_STEPS = 10


@dataclass(eq=False)
class Trace:
    weights: Samples
    least_db: float
    peak_db: float
    # It has no pauses, so it may well go on behind a louder sound.
    continuous: bool
    # Its usual level and spectrum, when the model last heard it in the clear.
    usual_db: float = 0.0
    spectrum_db: Samples | None = None

    @classmethod
    def of_rise(cls, rise: Rise, bands: BandHistory) -> "Trace":
        power, scale = bands.power(rise.start, rise.end), rise.background.weights
        shares = power.mean(axis=0) * scale
        weights = scale * shares * (len(scale) / shares.sum())
        return cls._of(power, weights, rise.least_at)

    @classmethod
    def of_steady(cls, power: Samples) -> "Trace":
        # Halfway between the total, which a rumble rules, and all bands alike.
        return cls._of(power, power.mean(axis=0) ** -0.5, lambda peak_db: peak_db - _RANGE_DB)

    @classmethod
    def _of(cls, power: Samples, weights: Samples, least: Callable[[float], float]) -> "Trace":
        levels = to_db(power @ weights)
        peak_db = float(levels.max())
        continuous = np.mean(levels >= least(peak_db)) >= _CONTINUOUS_SHARE
        trace = cls(weights, least(peak_db), peak_db, bool(continuous))
        trace.remember(power)
        return trace

    def levels(self, power: Samples) -> Samples:
        return to_db(power @ self.weights)

    def remember(self, power: Samples) -> None:
        self.usual_db, self.spectrum_db = self._loud_db(power), to_db(power.mean(axis=0))

    def is_unchanged(self, power: Samples) -> bool:
        difference = np.abs(to_db(power.mean(axis=0)) - self.spectrum_db)
        return bool(difference.mean() < _SAME_SPECTRUM_DB) and not self.has_fallen(power)

    def covers(self, power: Samples) -> bool:
        """Whether the audio is no louder than this sound has been."""
        return bool(self.levels(power).max() < self.peak_db + _CHANGE_DB)

    def has_fallen(self, power: Samples) -> bool:
        return self._loud_db(power) < self.usual_db - _CHANGE_DB

    def steepest(self, power: Samples, sign: int) -> int | None:
        """The step at which the level rises (1) or falls (-1) most, if it clearly does."""
        sums = np.cumsum(np.append(0, self.levels(power)))
        places = np.arange(1, len(power))
        before, after = (
            np.maximum(places - _CHANGE_STEPS, 0),
            np.minimum(places + _CHANGE_STEPS, len(power)),
        )
        change = sign * (
            (sums[after] - sums[places]) / (after - places)
            - (sums[places] - sums[before]) / (places - before)
        )
        return int(places[change.argmax()]) if change.max(initial=0) >= _CHANGE_DB else None

    def _loud_db(self, power: Samples) -> float:
        return float(np.sort(self.levels(power))[int(_LOUD_SHARE * len(power))])
