"""In what order, and in what manner, the chosen sounds were heard."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from edgecap.inference.features import Floats
from edgecap.inference.sounds import (
    BRIEFLY,
    IN_BACKGROUND,
    PLAINLY,
    REPEATEDLY,
    Mention,
    Mentions,
    SoundSpec,
    count_turns,
)

# The level is followed in steps of a fifth of a frame, which is 0.1 s for the shipped model.
_STEPS_PER_FRAME = 5
# Below this the encoder has not heard a sound well enough to say when.
_MIN_PEAK = 0.25
# One sound precedes another if it is the earlier this often, and they overlap less than this.
_EARLIER_SHARE, _MAX_OVERLAP = 0.8, 0.45
_MIN_REPEATS, _REPEAT_DIP_DB, _REPEAT_RANGE_DB = 3, 12.0, 12.0
# A brief sound is over within this many frames, and as many are free of it on either side.
_BRIEF_FRAMES, _CLEAR_FRAMES = 3, 2
_BACKGROUND_DB, _BACKGROUND_FRAMES = 10.0, 4
_TINY = 1e-12


def arrange(
    chosen: Sequence[int], sounds: Sequence[SoundSpec], tracks: Floats, samples: Floats | None
) -> Mentions:
    """`tracks` is [frames, chosen]. Without the window's `samples`, no manner is claimed."""
    peaks = tracks.max(axis=0)
    activity = np.where(peaks >= _MIN_PEAK, tracks / (peaks + _TINY), 1)
    precedes = _precedence(activity)
    turns = [sum(column) for column in zip(*precedes, strict=True)]
    ordered = [bool(turn) or any(row) for turn, row in zip(turns, precedes, strict=True)]
    manners = [PLAINLY] * len(chosen)
    if samples is not None and len(samples) >= _STEPS_PER_FRAME * len(tracks):
        active = (activity > 0.5) & (peaks >= _MIN_PEAK)
        manners = _manners([sounds[sound] for sound in chosen], active, ordered, samples)
    # A sound that goes on throughout comes last: "a door closes then a dog barks as rain falls".
    turns = [turn if placed else max(turns) for turn, placed in zip(turns, ordered, strict=True)]
    places = sorted(
        range(len(chosen)), key=lambda n: (turns[n], not ordered[n], manners[n] == IN_BACKGROUND)
    )
    return count_turns([Mention(chosen[n], turns[n], manners[n]) for n in places])


def _precedence(activity: Floats) -> list[list[bool]]:
    """[first][second]"""
    if activity.shape[1] == 1:
        return [[False]]
    when = activity * activity
    when /= when.sum(axis=0)
    earlier = (when.cumsum(axis=0) - when / 2).T @ when
    overlap = activity.T @ when
    return ((earlier > _EARLIER_SHARE) & (np.maximum(overlap, overlap.T) < _MAX_OVERLAP)).tolist()


def _manners(
    sounds: Sequence[SoundSpec], active: NDArray[np.bool_], ordered: list[bool], samples: Floats
) -> list[int]:
    # Most windows need no levels, and they take a pass over all the samples.
    power = cache(lambda: _powers(samples, len(active)))
    crowd = active.sum(axis=1)
    manners = []
    for sound, own, placed in zip(sounds, active.T, ordered, strict=True):
        others = crowd > own
        # A level belongs to a sound only while no other named sound is active.
        alone = own & ~others
        if not placed and _is_background(power, alone, others):
            manners.append(IN_BACKGROUND)
        elif sound.repeats and alone.any() and _bursts(power(), alone) >= _MIN_REPEATS:
            manners.append(REPEATEDLY)
        elif not sound.brief and _is_brief(own, others):
            manners.append(BRIEFLY)
        else:
            manners.append(PLAINLY)
    return manners


def _powers(samples: Floats, frames: int) -> Floats:
    """[frames, steps], without any offset that the microphone has."""
    steps = _STEPS_PER_FRAME * frames
    blocks = samples[len(samples) % steps :].reshape(steps, -1)
    length = blocks.shape[1]
    power = np.einsum("bs,bs->b", blocks, blocks) - np.einsum("bs->b", blocks) ** 2 / length
    return np.maximum(power / length, _TINY).reshape(frames, _STEPS_PER_FRAME)


def _is_background(
    power: Callable[[], Floats], alone: NDArray[np.bool_], others: NDArray[np.bool_]
) -> bool:
    if np.count_nonzero(alone) < _BACKGROUND_FRAMES or not others.any():
        return False
    return bool(power()[others].mean() > power()[alone].mean() * 10 ** (_BACKGROUND_DB / 10))


def _is_brief(active: NDArray[np.bool_], others: NDArray[np.bool_]) -> bool:
    """Other sounds may hide more of it, and so may the window's edges."""
    (frames,) = active.nonzero()
    if not len(frames) or frames[-1] - frames[0] >= _BRIEF_FRAMES:
        return False
    start, end = frames[0] - _CLEAR_FRAMES, frames[-1] + 1 + _CLEAR_FRAMES
    return bool(start >= 0 and end <= len(active) and not others[start:end].any())


def _bursts(power: Floats, own: NDArray[np.bool_]) -> int:
    """How often the level comes near the sound's highest, after a clear dip."""
    levels = 10 * np.log10(power)
    loud = float(levels[own].max()) - _REPEAT_RANGE_DB
    counted = own.repeat(_STEPS_PER_FRAME).tolist()
    count, low, high = 0, -np.inf, None
    for level, counts in zip(levels.ravel().tolist(), counted, strict=True):
        if high is None:
            low = min(low, level)
            if counts and level >= max(loud, low + _REPEAT_DIP_DB):
                count, high = count + 1, level
        elif level <= (high := max(high, level)) - _REPEAT_DIP_DB:
            low, high = level, None
    return count
