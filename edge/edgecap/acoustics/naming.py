"""Which one sound a stretch of audio is, given the chance of each."""

from collections.abc import Collection, Sequence

import numpy as np

from edgecap.inference.features import Floats
from edgecap.inference.sounds import SoundSpec

# A kind is at least as likely as any member, and a vague noise fits many sources. Both say less,
# so their chances count for only this much in the ranking.
_KIND_WEIGHT, _VAGUE_WEIGHT, _LAST_RESORT_WEIGHT = 0.4, 0.5, 0.2
# So does that of a sound that was there before the level rose.
_BACKGROUND_WEIGHT = 0.6
_GUARD = 1.0


class Namer:
    def __init__(self, sounds: Sequence[SoundSpec]) -> None:
        places = {sound.name: place for place, sound in enumerate(sounds)}
        kinds = {sound.kind for sound in sounds}
        self._sounds = sounds
        self.kinds = np.array([places[sound.kind or sound.name] for sound in sounds])
        self._least = np.array([sound.min_chance for sound in sounds])
        self._weights = np.array(
            [
                (_KIND_WEIGHT if sound.name in kinds else 1)
                * (_VAGUE_WEIGHT if sound.vague else 1)
                * (_LAST_RESORT_WEIGHT if sound.last_resort else 1)
                for sound in sounds
            ]
        )

    def best(self, chances: Floats, needed: float, background: Collection[int] = ()) -> int | None:
        """`needed` is the chance that the sound's kind must have."""
        ranks = chances * self._weights
        ranks *= (chances[self.kinds] >= needed) & (chances >= _GUARD * self._least)
        ranks[list(background)] *= _BACKGROUND_WEIGHT
        return int(ranks.argmax()) if ranks.any() else None

    def further(self, chances: Floats, needed: float, named: Collection[int]) -> int | None:
        """A sound of another kind than those that are `named`. A vague noise may be theirs."""
        chances = np.where(np.isin(self.kinds, self.kinds[list(named)]), 0, chances)
        sound = self.best(chances, needed)
        return None if sound is None or self._sounds[sound].vague else sound

    def alike(self, one: int, other: int) -> bool:
        """Whether the two may be guesses at one source."""
        kind = self.kinds[one]
        if kind != self.kinds[other]:
            return False
        return one == other or kind in (one, other) or not self._sounds[kind].several

    def support(self, chances: Floats, sound: int) -> float:
        """The chance of the sound, or of one that is alike."""
        kind = self.kinds[sound]
        return float(chances[sound if self._sounds[kind].several else kind])
