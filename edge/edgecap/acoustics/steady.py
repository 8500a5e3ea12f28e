"""Looks at audio in which nothing stood out, to find sounds such as rain and to check on others."""

import numpy as np

from edgecap.acoustics.bands import spectrum_db
from edgecap.acoustics.naming import FURTHER_CHANCE, STEADY_CHANCE
from edgecap.acoustics.open_sound import OpenSound
from edgecap.acoustics.soundscape import FRAME, SLACK, Judgement, Soundscape
from edgecap.acoustics.traces import Trace
from edgecap.audio.pcm import Samples

_LONGEST_LOOK, _SHORTEST_LOOK = 20, 15
# The time between looks while the spectrum changes, by this many dB on average, and otherwise.
_SOON, _CHANGED_DB, _LATE = 80, 3.0, 300


class SteadyWatch:
    def __init__(self, scape: Soundscape) -> None:
        self._scape, self._looked = scape, scape.began
        self._spectrum = np.zeros(1, np.float32)
        # A sound that one look has heard, and the next must confirm.
        self._candidate: int | None = None

    def advance(self, calm_since: int, last: bool) -> None:
        """Looks if it is time to. Nothing has stood out from `calm_since` on."""
        scape, now = self._scape, self._scape.bands.end
        # What is known to be over must not be heard again.
        over = [s.end for s in scape.sounds if not s.trace or s.end <= now - _SHORTEST_LOOK]
        first = max(now - _LONGEST_LOOK, scape.began, calm_since, *over)
        first += -first % FRAME
        if now - first < (1 if first == scape.began else _SHORTEST_LOOK):
            return
        power = scape.bands.power(first, now)
        if self._is_due(power, last):
            self._looked, self._spectrum = now, spectrum_db(power)
            judgement = scape.judge(first, now)
            for sound in scape.sounds:
                self._check(sound, judgement, power)
            self._find(judgement, power)

    def _is_due(self, power: Samples, last: bool) -> bool:
        scape, now = self._scape, self._scape.bands.end
        waited = now - self._looked
        # The first looks come after 2, 4, 8 and 16 s.
        if self._candidate is not None or waited >= min(self._looked - scape.began, _LATE):
            return True
        if any(self._looked < sound.end + _SHORTEST_LOOK <= now for sound in scape.lasting):
            return True
        if waited < _SOON:
            return last
        if any(sound.heard_until <= now - _SOON for sound in scape.lasting):
            return True
        return bool(np.abs(spectrum_db(power) - self._spectrum).mean() >= _CHANGED_DB)

    def _check(self, sound: OpenSound, judgement: Judgement, power: Samples) -> None:
        scape, (chances, first, now) = self._scape, judgement
        if sound.end <= first:
            # After a loud engine, an engine that is heard is the distant traffic.
            passed = sound.stood_clear and scape.namer.is_broad(sound.sound)
            if chances[sound.sound] >= STEADY_CHANCE and not passed:
                # It has become quieter, or was the loud part of the background all along.
                sound.become_steady(power, now)
        elif not scape.still_holds(sound, judgement):
            sound.miss(scape.bands, now, newcomer=False)
        elif not any(s.start > sound.start and s.end > first for s in scape.sounds):
            scape.learn(sound, judgement)
            sound.trace = sound.trace and sound.trace.refreshed(power)

    def _find(self, judgement: Judgement, power: Samples) -> None:
        """A new sound must be heard by two looks, unless the stream begins with it."""
        scape, namer, candidate = self._scape, self._scape.namer, self._candidate
        while True:
            alone = all(s.misses or s.end <= judgement.first for s in scape.sounds)
            unnamed = namer.apart_from(judgement.chances, [sound.sound for sound in scape.sounds])
            best = namer.best(unnamed, STEADY_CHANCE if alone else FURTHER_CHANCE, vague=False)
            self._candidate = best
            if best is None:
                break
            confirmed = candidate is not None and namer.alike(best, candidate)
            if not confirmed and judgement.first > scape.began:
                return
            self._begin(best, judgement, Trace.of_steady(power))
        # The first looks are too short to rule out a faint sound.
        if judgement.last > scape.began + _SOON:
            scape.explained_until = max(scape.explained_until, judgement.first)

    def _begin(self, sound: int, judgement: Judgement, trace: Trace) -> None:
        """It started where the level rose, or else as early as it can have."""
        scape, (_, first, last) = self._scape, judgement
        over = [other.end for other in scape.sounds if other.end <= first]
        earliest = min(max(scape.explained_until, scape.bands.start, *over), first)
        power = scape.bands.power(earliest, last)
        active = trace.active(power)
        onset = trace.steepest(power[: first - earliest + SLACK], 1) if earliest < first else None
        delay = max(active[0], onset or 0)
        # A recorder or a codec may fade in.
        start = earliest if delay < FRAME else earliest + delay
        scape.begin(sound, start, earliest + active[-1] + 1, judgement).trace = trace
