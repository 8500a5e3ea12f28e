"""Which sounds a caption names, given the chance of each."""

from collections.abc import Collection, Sequence

from edgecap.inference.features import Floats
from edgecap.inference.sounds import MAX_SOUNDS, SoundSpec

# A member is named in place of its kind when it has this share of the kind's chance.
_DETAIL_SHARE = 0.4
# A second member of one kind is more often a rival guess than a second source.
_SECOND_MEMBER_CHANCE = 0.85
# A sound of the previous caption counts as this much likelier, so that captions do not flicker.
_HELD_BONUS = 0.12
_CANDIDATES = 8


class Selector:
    def __init__(self, sounds: Sequence[SoundSpec], further_chance: float) -> None:
        self._sounds, self._further = sounds, further_chance
        self._members = {
            place: [member for member, other in enumerate(sounds) if other.kind == sound.name]
            for place, sound in enumerate(sounds)
            if sound.kind is None
        }
        self._kinds = [kind for kind in self._members if not sounds[kind].last_resort]
        self._last_resorts = [kind for kind in self._members if sounds[kind].last_resort]
        self._kind_of = {m: kind for kind, members in self._members.items() for m in members}

    def choose(self, chances: Floats, min_chance: float, held: Collection[int] = ()) -> list[int]:
        """The surest first. Falls back from a sound to its kind, and from that to nothing."""
        actual = chances.tolist()
        favoured = actual.copy()
        for sound in {*held, *(self._kind_of.get(sound, sound) for sound in held)}:
            favoured[sound] += _HELD_BONUS

        def passes(sound: int, needed: float) -> bool:
            own = self._sounds[sound].min_chance
            return actual[sound] >= min_chance and favoured[sound] >= max(needed, own)

        chosen: list[int] = []
        for kind in sorted(self._kinds, key=favoured.__getitem__, reverse=True)[:_CANDIDATES]:
            needed = self._further if chosen else min_chance
            ranked = sorted(self._members[kind], key=favoured.__getitem__, reverse=True)
            clear = [m for m in ranked[:2] if passes(m, max(needed, _DETAIL_SHARE * actual[kind]))]
            if clear:
                both = self._sounds[kind].several and passes(clear[-1], _SECOND_MEMBER_CHANCE)
                chosen += clear if both else clear[:1]
            elif passes(kind, needed):
                chosen.append(kind)
        chosen = chosen or [s for s in self._last_resorts if passes(s, min_chance)][:1]
        return sorted(chosen[:MAX_SOUNDS], key=actual.__getitem__, reverse=True)
