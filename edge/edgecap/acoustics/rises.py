"""Stretches that stand out from the background. They give a sound its start and its end."""

from dataclasses import dataclass

import numpy as np

from edgecap.acoustics.bands import Background, BandHistory, to_db
from edgecap.audio.pcm import Samples

# A frame of the model has this many steps, so a step is 0.1 s. All spans here are in steps.
STEPS_PER_FRAME = 5
_LONGEST_PAUSE = 17
LONGEST_RISE = 80
_BACKGROUND_STEPS = 150
_LEAST_BACKGROUND_STEPS = 20
# A sound's own steps are within this range of its peak, and have this share of its excess in dB.
_RANGE_DB, _PEAK_SHARE = 24.0, 0.45


@dataclass(eq=False)
class Rise:
    """A loudest step, and the steps around it that are near its level, with short pauses."""

    background: Background
    # The first step that stood out. A much louder one may come and leave `start` after it.
    origin: int
    start: int = 0
    end: int = 0
    peak_db: float = 0.0
    # It was still going on when it had to make way for the next.
    cut_off: bool = False

    def least_at(self, peak_db: float) -> float:
        """The excess from which a step belongs to a sound that has this peak."""
        least = max(self.background.threshold_db, peak_db - _RANGE_DB, _PEAK_SHARE * peak_db)
        return min(least, peak_db)

    @property
    def prominence_db(self) -> float:
        return self.peak_db - self.background.threshold_db

    def measure(self, bands: BandHistory) -> None:
        excess = self.background.excess_db(bands.power(self.origin, bands.end))
        peak = int(excess.argmax())
        self.peak_db = float(excess[peak])
        own = np.flatnonzero(excess >= self.least_at(self.peak_db))
        runs = np.split(own, np.flatnonzero(np.diff(own) > _LONGEST_PAUSE) + 1)
        run = next(run for run in runs if run[-1] >= peak)
        self.start, self.end = self.origin + int(run[0]), self.origin + int(run[-1]) + 1


class RiseFinder:
    """Follows one rise at a time. One that goes on is cut off, and becomes background."""

    def __init__(self, bands: BandHistory) -> None:
        self._bands = bands
        self.current: Rise | None = None
        self._searched = bands.end
        # The recent rises that ended by themselves, and so say nothing of the background.
        self._passed: list[tuple[int, int]] = []

    def advance(self) -> list[Rise]:
        """The rises that have begun or grown in the steps since the last call."""
        bands, grown = self._bands, []
        while rise := self.current or self._next():
            before = rise.start, rise.end
            rise.measure(bands)
            if (rise.start, rise.end) != before:
                grown.append(rise)
            self.current = None
            if bands.end - rise.end >= _LONGEST_PAUSE:
                self._passed = [*self._passed[-9:], (rise.start, rise.end)]
                self._searched = rise.end + _LONGEST_PAUSE
            elif bands.end >= min(rise.start, rise.origin + LONGEST_RISE) + LONGEST_RISE:
                self._searched, rise.cut_off = bands.end, True
            else:
                self.current = rise
                break
        return grown

    def _next(self) -> Rise | None:
        first, self._searched = self._searched, self._bands.end
        if first >= self._bands.end:
            return None
        background = Background.of(self._before(first))
        excess = background.excess_db(self._bands.power(first, self._bands.end))
        (above,) = np.nonzero(excess > background.threshold_db)
        return Rise(background, first + int(above[0])) if len(above) else None

    def _before(self, step: int) -> Samples:
        if step - self._bands.start < _LEAST_BACKGROUND_STEPS:
            # A recording may begin with a sound, so its quieter half must serve.
            power = self._bands.power(0, self._bands.end)
            return power[np.argsort(to_db(power).sum(axis=1))[: len(power) // 2 + 1]]
        first = max(step - _BACKGROUND_STEPS, self._bands.start)
        power, clear = self._bands.power(first, step), np.ones(step - first, bool)
        for start, end in self._passed:
            clear[max(start - first, 0) : max(end - first, 0)] = False
        return power[clear] if clear.sum() >= _LEAST_BACKGROUND_STEPS else power
