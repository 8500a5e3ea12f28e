"""Stretches that stand out from the background. They give a sound its start and its end."""

from dataclasses import dataclass

import numpy as np

from edgecap.acoustics.bands import Background, BandHistory, overshoot_db, to_db
from edgecap.audio.pcm import Samples

# A rise is clear when its peak is this far above the background's threshold.
CLEAR_DB = 10.0
LONGEST_RISE = 80
_LONGEST_PAUSE = 17
_BACKGROUND_STEPS, _LEAST_BACKGROUND_STEPS = 150, 20
# Another sound has come when the bands overshoot a rise's own peaks by this much.
_NEWCOMER_DB = 6.0
# A sound's own steps are within this range of its peak, and have this share of its excess in dB.
_RANGE_DB, _PEAK_SHARE = 24.0, 0.45


@dataclass(eq=False)
class Rise:
    """A loudest step, and the steps around it that are near its level, with short pauses."""

    background: Background
    start: int
    end: int
    peak_db: float
    # It will grow no more. One that is cut off is over although its sound goes on.
    over: bool = False
    cut_off: bool = False
    # How long it was when the model last heard it, and whether it belongs to a sound.
    judged: int = 0
    named: bool = False

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def is_clear(self) -> bool:
        return self.prominence_db >= CLEAR_DB

    @property
    def prominence_db(self) -> float:
        return self.peak_db - self.background.threshold_db


def least_excess_db(background: Background, peak_db: float) -> float:
    """The excess from which a step belongs to a sound that has this peak."""
    return min(max(background.threshold_db, peak_db - _RANGE_DB, _PEAK_SHARE * peak_db), peak_db)


class RiseFinder:
    """Follows one rise at a time. One that goes on is cut off, and becomes background."""

    def __init__(self, bands: BandHistory) -> None:
        self._bands = bands
        self.current: Rise | None = None
        self._searched = bands.end
        # The recent rises that ended by themselves, and so say nothing of the background.
        self._passed: list[tuple[int, int]] = []

    @property
    def calm_since(self) -> int:
        """Where the last rise that ended by itself did so."""
        return self._passed[-1][1] if self._passed else 0

    def advance(self, last: bool) -> list[Rise]:
        """The rises that were going on in the steps since the previous call."""
        rises, now = [], self._bands.end
        while rise := self.current or self._next():
            rises.append(rise)
            # A clear rise that has no name yet may well be how the louder sound begins.
            separable = rise.named or (rise.judged and not rise.is_clear)
            if separable and (newcomer := self._split(rise)):
                self.current = newcomer
                continue
            self._grow(rise, now)
            paused = now - rise.end >= _LONGEST_PAUSE
            rise.cut_off = not paused and now - rise.start >= LONGEST_RISE
            rise.over = paused or rise.cut_off or last
            self.current = None if rise.over else rise
            self._searched = rise.end + _LONGEST_PAUSE if paused else now
            if not paused:
                break
            self._passed = [*self._passed[-9:], (rise.start, rise.end)]
        return rises

    def _grow(self, rise: Rise, until: int) -> None:
        excess = rise.background.excess_db(self._bands.power(rise.start, until))
        peak = int(excess.argmax())
        rise.peak_db = float(excess[peak])
        least = least_excess_db(rise.background, rise.peak_db)
        start = end = -_LONGEST_PAUSE
        for step in (excess >= least).nonzero()[0].tolist():
            if step - end >= _LONGEST_PAUSE:
                if end > peak:
                    break
                start = step
            end = step + 1
        rise.start, rise.end = rise.start + start, rise.start + end

    def _split(self, rise: Rise) -> Rise | None:
        """Ends a rise where its bands come to hold much more than before. Gives the new one."""
        known = self._bands.power(rise.start, self._searched).max(axis=0)
        fresh = self._bands.power(self._searched, self._bands.end)
        overshoot = overshoot_db(to_db(fresh / known))
        if overshoot.max(initial=0) < _NEWCOMER_DB:
            return None
        start = self._searched + int((overshoot >= _NEWCOMER_DB / 2).argmax())
        self._grow(rise, start)
        rise.over = True
        rise.cut_off = rise.end >= start - 1 and rise.length >= _LEAST_BACKGROUND_STEPS
        background = Background.of(self._before(start)) if rise.cut_off else rise.background
        return Rise(background, start, start + 1, 0.0)

    def _next(self) -> Rise | None:
        first, self._searched = self._searched, self._bands.end
        if first >= self._bands.end:
            return None
        background = Background.of(self._before(first))
        excess = background.excess_db(self._bands.power(first, self._bands.end))
        step = int((excess > background.threshold_db).argmax())
        if excess[step] <= background.threshold_db:
            return None
        return Rise(background, first + step, first + step + 1, float(excess[step]))

    def _before(self, step: int) -> Samples:
        if step - self._bands.start < _LEAST_BACKGROUND_STEPS:
            # A recording may begin with a sound, so its quieter half must serve.
            power = self._bands.power(0, self._bands.end)
            return power[np.argsort(to_db(power).sum(axis=1))[: len(power) // 2 + 1]]
        first = max(step - _BACKGROUND_STEPS, self._bands.start)
        power = self._bands.power(first, step)
        if self.calm_since <= first:
            return power
        clear = np.ones(step - first, bool)
        for start, end in self._passed:
            clear[max(start - first, 0) : max(end - first, 0)] = False
        return power[clear] if clear.sum() >= _LEAST_BACKGROUND_STEPS else power
