"""Which one sound a stretch of audio is, given the chance of each."""

from collections.abc import Collection, Sequence

import numpy as np

from edgecap.inference.features import Floats
from edgecap.inference.sounds import SoundSpec, mistaken_for

# The chances needed by a sound that does not stand out, by one beside another, and to stay open.
STEADY_CHANCE, FURTHER_CHANCE, KEPT_CHANCE = 0.55, 0.7, 0.2
# A kind is at least as likely as any member, and a vague noise fits many sources. Both say less,
# so their chances count for only this much in the ranking.
_KIND_WEIGHT, _VAGUE_WEIGHT, _LAST_RESORT_WEIGHT = 0.4, 0.5, 0.2
# So does that of a sound that was there before the level rose.
_BACKGROUND_WEIGHT = 0.6


class Namer:
    """No sound is named below `min_chance`."""

    def __init__(self, sounds: Sequence[SoundSpec], min_chance: float) -> None:
        self.min_chance = min_chance
        places = {sound.name: place for place, sound in enumerate(sounds)}
        self._sounds, self._mistaken_for = sounds, mistaken_for(sounds)
        self.kinds = np.array([places[sound.kind or sound.name] for sound in sounds])
        self._has_members = np.bincount(self.kinds, minlength=len(sounds)) > 1
        self._specific = np.array([not sound.vague for sound in sounds])
        self._weights = np.where(self._has_members, _KIND_WEIGHT, 1)
        self._weights[~self._specific] *= _VAGUE_WEIGHT
        self._weights[[sound.last_resort for sound in sounds]] *= _LAST_RESORT_WEIGHT
        # A mistaken gunshot alarms no more than a mistaken explosion, so its kind's chance counts.
        self._least = np.array([sound.min_chance for sound in sounds])
        self._vouching = np.where(
            self._least[self.kinds] >= self._least, self.kinds, np.arange(len(sounds))
        )

    def best(
        self, chances: Floats, needed: float, vague: bool, background: Collection[int] = ()
    ) -> int | None:
        """`needed` is the chance that the sound's kind must have. It may be `vague`, or not."""
        ranks = chances * self._weights
        for sound in background:
            ranks[self.kinds == self.kinds[sound]] *= _BACKGROUND_WEIGHT
        ranks *= (chances >= self.min_chance) & (chances[self.kinds] >= needed)
        ranks *= (chances[self._vouching] >= self._least) & (self._specific | vague)
        best = int(ranks.argmax())
        return best if ranks[best] else None

    def apart_from(self, chances: Floats, sounds: Collection[int]) -> Floats:
        """The chances without those of any sound of the same kinds."""
        chances = chances.copy()
        for sound in sounds:
            chances[self.kinds == self.kinds[sound]] = 0
        return chances

    def beside(self, chances: Floats, sounds: Collection[int]) -> Floats:
        """The chances without those of any kind that one of these sounds passes for."""
        kinds = [self._mistaken_for[sound] for sound in sounds if sound in self._mistaken_for]
        return self.apart_from(chances, kinds)

    def is_broad(self, sound: int) -> bool:
        """Whether it names many sources, as "an engine" does."""
        return bool(self._has_members[sound] or not self._specific[sound])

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
