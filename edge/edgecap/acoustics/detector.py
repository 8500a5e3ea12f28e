"""Turns a stream into detections. Levels say when a sound is there, and the model says what it is.

A sound that stands out is found as a rise, and named from the rise's frames alone. One that does
not, such as rain, is found by a look at the latest audio every few seconds.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgecap.acoustics.bands import BandHistory
from edgecap.acoustics.meter import Exposure, LevelMeter
from edgecap.acoustics.naming import Namer
from edgecap.acoustics.rises import LONGEST_RISE, STEPS_PER_FRAME, Rise, RiseFinder
from edgecap.acoustics.traces import Trace
from edgecap.audio.losses import LostAudio
from edgecap.audio.loudness import measure
from edgecap.audio.pcm import Block, Samples, resampled
from edgecap.inference.features import Floats
from edgecap.inference.hearing import Hearing
from edgecap.results import Detection

# The detector runs this often, whatever the hop. With the last frame's delay of 0.5 s, a start
# is announced within 3 s.
STRIDE_SECONDS = 2.0

# Spans are in steps of 0.1 s.
_HISTORY = 600
# A sound that comes again within this is the same detection, as in a bout of barks.
_BOUT_GAP = 50
_LOOK_EVERY, _LOOK_LENGTH, _SHORTEST_LOOK = 80, 35, 15
# A continuous sound whose level holds is kept for this long after the model last heard it.
_PATIENCE = 300
_SLACK = 10
# A rise needs the first chance if it barely stands out, and the second from this many dB on.
_FAINT_CHANCE, _CLEAR_CHANCE, _CLEAR_DB = 0.8, 0.25, 10.0
# The chances needed by a sound that does not stand out, by one beside another, and to stay open.
_STEADY_CHANCE, _FURTHER_CHANCE, _KEPT_CHANCE = 0.55, 0.7, 0.2
# A rise belongs to an open sound that has this share of the best guess's chance.
_RIVAL_SHARE = 0.5


@dataclass(eq=False)
class OpenSound:
    number: int
    sound: int
    chance: float
    start: int
    end: int
    trace: Trace
    # The rise that began it, if it stood out. While that grows, the name may change.
    rise: Rise | None
    # Its trace moves its end on. Otherwise only rises do.
    lasting: bool
    # Where the model last heard it, whether it has failed to since, and until when it could not.
    heard: tuple[int, int] = (0, 0)
    missed: bool = False
    masked_until: int = 0
    # Its sound up to `settled`, which the meter will forget, and up to the end of `heard`.
    settled: int = 0
    exposure: Exposure = Exposure()  # noqa: RUF009 (immutable)
    heard_exposure: Exposure = Exposure()  # noqa: RUF009 (immutable)


class Detector:
    """Listens from the end of the hearing's buffer on, and numbers sounds on from `count`."""

    def __init__(self, hearing: Hearing, meter: LevelMeter, count: int = 0) -> None:
        self.hearing, self.count = hearing, count
        self._meter, self._namer = meter, Namer(hearing.sounds)
        self._step = step_samples = hearing.sample_rate // 10
        self._steps_per_second = hearing.sample_rate / step_samples
        self._began = self._next_look = hearing.buffer.end // step_samples // 20 * 20
        self._bands = BandHistory(step_samples, hearing.sample_rate, _HISTORY, self._began)
        self._rises = RiseFinder(self._bands)
        self._open: list[OpenSound] = []
        self._news: list[Detection] = []
        # A sound that one look has heard and the next must confirm, and how early it may start.
        self._unconfirmed: int | None = None
        self._unheard_until = self._began

    def advance(self) -> list[Detection]:
        """The starts and ends in the whole strides that the buffer has gained."""
        buffer, news = self.hearing.buffer, []
        while (end := (self._bands.end + 20) * self._step) <= buffer.end:
            news += self._advance(buffer.view(self._bands.end * self._step, end), False)
        return news

    def finish(self) -> list[Detection]:
        buffer = self.hearing.buffer
        end = buffer.end if buffer.ended else 0
        return self._advance(buffer.view(self._bands.end * self._step, end), True)

    def _advance(self, samples: Samples, last: bool) -> list[Detection]:
        measure(samples)
        if len(samples):
            self._listen(samples, last)
        for sound in list(self._open):
            if last or self._bands.end - sound.end >= _BOUT_GAP:
                self._close(sound)
            elif (old := min(self._bands.start, sound.end)) > sound.settled:
                sound.exposure, sound.settled = self._exposure(sound, old), old
        news, self._news = self._news, []
        return news

    def _listen(self, samples: Samples, last: bool) -> None:
        before = self._bands.end
        self._bands.append(samples)
        for sound in self._open:
            if sound.lasting:
                self._follow(sound, before)
        for rise in self._rises.advance():
            self._explain(rise)
        for sound in self._open:
            sound.lasting |= bool(sound.rise and sound.rise.cut_off)
        fading = any(s.lasting and s.end < before for s in self._open)
        if last or fading or self._bands.end >= self._next_look:
            self._look(last)

    def _follow(self, sound: OpenSound, first: int) -> None:
        levels = sound.trace.levels(self._bands.power(first, self._bands.end))
        if len(active := np.flatnonzero(levels >= sound.trace.least_db)):
            sound.end = first + int(active[-1]) + 1

    def _explain(self, rise: Rise) -> None:
        """Names a rise, as more of a sound that is open or as a new one."""
        if (chances := self._chances(rise.start, rise.end)) is None:
            return
        power = self._bands.power(rise.start, rise.end)
        needed = np.interp(rise.prominence_db, (0, _CLEAR_DB), (_FAINT_CHANCE, _CLEAR_CHANCE))
        lasting = [sound for sound in self._open if sound.lasting]
        # A loud sound's own ups and downs invite new guesses at it.
        if any(s.rise and s.trace.covers(power) for s in lasting):
            needed = max(needed, _FURTHER_CHANCE)
        best = self._namer.best(chances, float(needed), [sound.sound for sound in lasting])
        owner = self._owner(rise, chances, best) or self._resumed(rise, chances, best)
        if owner is None and best is not None:
            trace = Trace.of_rise(rise, self._bands)
            owner = self._begin(best, chances, rise.start, rise.end, trace, rise)
        if owner is None:
            return
        if not owner.lasting:
            owner.end = rise.end
        if owner.rise is rise:
            owner.trace = Trace.of_rise(rise, self._bands)
        self._note_heard(owner, rise.start, rise.end)
        for sound in lasting:
            if sound is not owner:
                self._check(sound, chances, rise.start, rise.end)
        if rise.end - rise.start >= _LOOK_LENGTH:
            self._add_further(chances, rise.start, rise.end)

    def _owner(self, rise: Rise, chances: Floats, best: int | None) -> OpenSound | None:
        """The sound that this rise began, renamed now that more of it has been heard."""
        owner = next((s for s in self._open if s.rise is rise and not s.lasting), None)
        if owner is None or best is None:
            return owner
        if not self._namer.alike(best, owner.sound) and rise.start > owner.start + _SLACK:
            # A louder sound has taken the rise over.
            owner.lasting = owner.trace.continuous and owner.end >= rise.start - _SLACK
            owner.rise = replace(rise)
            return None
        if not any(s.lasting and s.sound == best for s in self._open):
            owner.sound, owner.chance = best, float(chances[best])
        return owner

    def _resumed(self, rise: Rise, chances: Floats, best: int | None) -> OpenSound | None:
        """The open sound that a rise is more of."""
        power = self._bands.power(rise.start, rise.end)

        def explains(sound: OpenSound) -> bool:
            if best is None:
                return self._namer.support(chances, sound.sound) >= _STEADY_CHANCE
            if sound.lasting and best != sound.sound and not sound.trace.covers(power):
                # A chainsaw is an engine, but not the engine that was idling far below it.
                return bool(best == self._namer.kinds[sound.sound])
            rival = chances[sound.sound] >= _RIVAL_SHARE * chances[best]
            return self._namer.alike(best, sound.sound) or bool(rival and sound.rise)

        return max(filter(explains, self._open), key=lambda s: chances[s.sound], default=None)

    def _look(self, last: bool) -> None:
        now = self._bands.end
        early = now - self._began <= LONGEST_RISE
        # What is known to be over must not be heard again.
        over = [s.end for s in self._open if not s.lasting or s.end <= now - _SHORTEST_LOOK]
        first = max([self._began if early else now - _LOOK_LENGTH, *over])
        first += -first % STEPS_PER_FRAME
        if now - first < (1 if first == self._began else _SHORTEST_LOOK):
            return
        self._next_look = now if early else now + _LOOK_EVERY
        if (chances := self._chances(first, now)) is None:
            chances = np.zeros(len(self.hearing.sounds), np.float32)
        best = self._namer.best(chances, _STEADY_CHANCE)
        for sound in list(self._open):
            if sound.end > first:
                if best is not None and first == self._began and len(self._open) == 1:
                    sound.sound, sound.chance = best, float(chances[best])
                self._check(sound, chances, first, now)
            elif chances[sound.sound] >= _STEADY_CHANCE:
                # It has become quieter, or was the loud part of the background all along.
                sound.trace = Trace.of_steady(self._bands.power(first, now))
                sound.lasting, sound.end = True, now
                self._note_heard(sound, first, now)
        if lasting := [sound.sound for sound in self._open if sound.lasting]:
            best = self._namer.further(chances, _FURTHER_CHANCE, lasting)
        confirmed = self._unconfirmed is not None and best is not None
        if best is None:
            self._unconfirmed, self._unheard_until = None, first
        elif first == self._began or (confirmed and self._namer.alike(best, self._unconfirmed)):
            self._begin_steady(best, chances, self._unheard_until, first, now)
            self._unconfirmed, self._unheard_until = None, first
        else:
            self._unconfirmed, self._next_look = best, now

    def _check(self, sound: OpenSound, chances: Floats, first: int, last: int) -> None:
        """Whether a lasting sound is still there. Closes it when it is clearly not."""
        power, trace = self._bands.power(first, last), sound.trace
        masked = any(s.rise and s.start > sound.start and s.end > first for s in self._open)
        if self._namer.support(chances, sound.sound) >= _KEPT_CHANCE:
            self._note_heard(sound, first, last)
            if not masked:
                trace.remember(power)
        elif trace.continuous and trace.is_unchanged(power):
            self._note_heard(sound, first, last)
        else:
            sound.missed = True
            if masked and trace.continuous:
                sound.masked_until = last
            unheard = last - max(sound.heard[1], sound.masked_until)
            patience = _PATIENCE if trace.continuous and not trace.has_fallen(power) else _BOUT_GAP
            if unheard >= patience:
                self._close(sound)

    def _add_further(self, chances: Floats, first: int, last: int) -> None:
        named = [sound.sound for sound in self._open]
        if (further := self._namer.further(chances, _FURTHER_CHANCE, named)) is not None:
            self._begin_steady(further, chances, first, first, last)

    def _begin_steady(
        self, sound: int, chances: Floats, earliest: int, first: int, last: int
    ) -> None:
        """For a sound that was heard from `first` to `last`, and is not older than `earliest`."""
        trace = Trace.of_steady(self._bands.power(first, last))
        earliest = max(earliest, self._bands.start)
        power = self._bands.power(earliest, last)
        active = np.flatnonzero(trace.levels(power) >= trace.least_db)
        onset = trace.steepest(power[: first - earliest + _SLACK], 1) if earliest < first else 0
        start = earliest + max(int(active[0]), onset or 0)
        begun = self._begin(sound, chances, start, earliest + int(active[-1]) + 1, trace, None)
        self._note_heard(begun, first, last)

    def _begin(
        self, sound: int, chances: Floats, start: int, end: int, trace: Trace, rise: Rise | None
    ) -> OpenSound:
        self.count += 1
        chance = float(chances[sound])
        begun = OpenSound(
            self.count, sound, chance, start, end, trace, rise, not rise, settled=start
        )
        self._open.append(begun)
        event, text = self.hearing.words(sound, chance)
        self._news.append(Detection(begun.number, self._seconds(start), None, event, text))
        return begun

    def _note_heard(self, sound: OpenSound, first: int, last: int) -> None:
        sound.heard, sound.missed = (first, last), False
        if sound.lasting:
            sound.heard_exposure = self._exposure(sound, last)

    def _close(self, sound: OpenSound) -> None:
        self._open.remove(sound)
        end, (heard_from, heard_until) = sound.end, sound.heard
        if sound.missed and end > heard_until:
            fall = None
            if heard_from >= self._bands.start:
                power = self._bands.power(heard_from, min(end + _SLACK, heard_until + _LOOK_EVERY))
                fall = sound.trace.steepest(power, -1)
            end = max(heard_until if fall is None else heard_from + fall, sound.start + 1)
        exposure = sound.heard_exposure if end < sound.settled else self._exposure(sound, end)
        if sound.lasting:
            self._unheard_until = max(self._unheard_until, end)
        event, text = self.hearing.words(sound.sound, sound.chance)
        span = self._seconds(sound.start), self._seconds(end)
        self._news.append(Detection(sound.number, *span, event, text, *exposure.levels))

    def _chances(self, first: int, last: int) -> Floats | None:
        return self.hearing.chances(first * self._step, last * self._step)

    def _exposure(self, sound: OpenSound, end: int) -> Exposure:
        span = self._seconds(sound.settled), self._seconds(end)
        return sound.exposure.plus(self._meter.exposure(*span))

    def _seconds(self, step: int) -> float:
        return min(
            step / self._steps_per_second, self.hearing.buffer.end / self.hearing.sample_rate
        )


def detect(hearing: Hearing, blocks: Iterable[Block]) -> Iterator[Detection]:
    """The starts and ends in a whole recording. LostAudio comes after the last of them."""
    meter, buffer = LevelMeter(), hearing.buffer
    detector, loss = Detector(hearing, meter), None

    def metered() -> Iterator[Block]:
        for samples, rate in blocks:
            size = round(STRIDE_SECONDS * rate)
            for start in range(0, len(samples), size):
                meter.push(samples[start : start + size], rate)
                yield Block(samples[start : start + size], rate)

    try:
        for samples in resampled(metered(), hearing.sample_rate):
            buffer.append(samples)
            yield from detector.advance()
    except LostAudio as error:
        loss = error
    meter.finish()
    buffer.ended = True
    yield from detector.finish()
    if loss:
        raise loss
