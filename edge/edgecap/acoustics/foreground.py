"""Names each rise from its own frames, as a new sound or as more of one that is open."""

import numpy as np

from edgecap.acoustics.naming import FURTHER_CHANCE, KEPT_CHANCE, STEADY_CHANCE
from edgecap.acoustics.open_sound import OpenSound
from edgecap.acoustics.rises import CLEAR_DB, LONGEST_RISE, Rise
from edgecap.acoustics.soundscape import FRAME, Judgement, Soundscape

# A younger rise waits for the next stride, and is still announced within 3 s.
_YOUNGEST = 6
# A rise that stands out by less is not worth the model's time.
_LEAST_DB = 1.5
# The chance that a rise needs if it barely stands out, and if it is clear.
_FAINT_CHANCE, _CLEAR_CHANCE = 0.8, 0.25
# A name that is less sure is judged again when its rise is over. Naming takes this much of a rise.
_SURE_CHANCE, _LONGEST_JUDGED = 0.95, 50
# An open sound is a rival of the best guess when it has this share of its chance.
_RIVAL_SHARE = 0.5
# A loud sound's own ups and downs invite new guesses at it, and those shorter than this are wild.
_BRIEF = 15
# A stream has no known background for this long.
_OPENING = 40


def track_rise(scape: Soundscape, rise: Rise) -> None:
    """For a rise that has begun, grown or ended."""
    owner = next((sound for sound in scape.sounds if sound.rise is rise), None)
    if owner is None:
        young = not rise.over and scape.bands.end - rise.start < _YOUNGEST
        if not young and rise.length > rise.judged and rise.prominence_db >= _LEAST_DB:
            owner = _explain(scape, rise)
    elif rise.over and not owner.trace and _is_doubtful(owner, rise):
        first = owner.start if owner.start >= rise.start - _OPENING else rise.start
        scape.learn(owner, scape.judge(first, min(first + _LONGEST_JUDGED, rise.end)))
    rise.named |= owner is not None
    if owner and not owner.trace:
        owner.extend(rise, scape.bands)


def _is_doubtful(sound: OpenSound, rise: Rise) -> bool:
    """A name must not rest on a sound's first moment, however sure it was."""
    hasty = rise.judged < min(_BRIEF, rise.length // 2)
    return rise.length > rise.judged and (hasty or sound.score < _SURE_CHANCE)


def _explain(scape: Soundscape, rise: Rise) -> OpenSound | None:
    power, lasting = scape.bands.power(rise.start, rise.end), scape.lasting
    covering = [sound for sound in lasting if sound.trace and sound.trace.covers(power)]
    loud = [sound for sound in covering if sound.rise and not sound.misses]
    brief = bool(loud) and rise.length < _BRIEF
    if brief and all(rise.end - sound.heard_until < LONGEST_RISE for sound in loud):
        return None
    rise.judged = rise.length
    judgement = scape.judge(max(rise.start, rise.end - _LONGEST_JUDGED), rise.end)
    needed = np.interp(rise.prominence_db, (0, CLEAR_DB), (_FAINT_CHANCE, _CLEAR_CHANCE))
    best = scape.namer.best(
        judgement.chances,
        max(float(needed), FURTHER_CHANCE if loud else 0),
        vague=rise.is_clear and not loud,
        background=[sound.sound for sound in lasting],
    )
    fitting = [
        s for s in scape.sounds if _is_more_of(scape, s, s in covering, rise, judgement, best)
    ]
    if owner := max(fitting, key=lambda sound: judgement.chances[sound.sound], default=None):
        owner.adopt(rise, power)
        scape.learn(owner, judgement)
    elif best is not None and not brief:
        owner = scape.begin(best, _true_start(scape, best, rise.start), rise.end, judgement)
        owner.rise = rise
    for sound in lasting:
        if not scape.still_holds(sound, judgement):
            sound.miss(scape.bands, rise.start, newcomer=True)
    return owner


def _is_more_of(
    scape: Soundscape,
    sound: OpenSound,
    covered: bool,
    rise: Rise,
    judgement: Judgement,
    best: int | None,
) -> bool:
    namer, chances = scape.namer, judgement.chances
    is_rival = best is not None and bool(chances[sound.sound] >= _RIVAL_SHARE * chances[best])
    if sound.trace and not covered:
        # A chainsaw is an engine, but not the engine that was idling far below it.
        distant = not sound.rise and rise.start - sound.start >= LONGEST_RISE
        if distant and rise.is_clear and namer.is_broad(sound.sound):
            return False
        if best is None:
            return False
        if not namer.alike(best, sound.sound):
            # A weak guess beside a sound that is still heard is a variation of that sound.
            going_on = sound.stood_clear and not sound.misses
            return going_on and is_rival and chances[best] < STEADY_CHANCE
        return best == sound.sound or sound.chances[best] >= KEPT_CHANCE
    if sound.score < _FAINT_CHANCE and rise.start - _BRIEF <= sound.start <= rise.start:
        # That was a guess at the first moment of this sound.
        return True
    if best is None:
        return namer.support(chances, sound.sound) >= STEADY_CHANCE
    return (is_rival and sound.rise is not None) or namer.alike(best, sound.sound)


def _true_start(scape: Soundscape, sound: int, start: int) -> int:
    """A sound with which the stream begins has been its own background, and rises late."""
    before = start - start % FRAME
    if not scape.began < before <= scape.began + _OPENING or scape.sounds:
        return start
    earlier = scape.judge(scape.began, before).chances
    return scape.began if scape.namer.support(earlier, sound) >= KEPT_CHANCE else start
