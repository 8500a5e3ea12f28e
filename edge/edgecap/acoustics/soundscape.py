"""The sounds that are open in a stream, and what each new judgement of the model does to them."""

from collections.abc import Callable
from typing import NamedTuple

from edgecap.acoustics.bands import BandHistory
from edgecap.acoustics.meter import LevelMeter
from edgecap.acoustics.naming import FURTHER_CHANCE, KEPT_CHANCE, STEADY_CHANCE, Namer
from edgecap.acoustics.open_sound import OpenSound
from edgecap.inference.features import Floats

# The model hears whole frames of this many steps.
FRAME = 5
SLACK = 10
# Thunder that was heard within this many steps explains a bang: a storm has pauses.
_RECENT = 600


class Judgement(NamedTuple):
    """Each sound's chance in the steps from `first` up to `last`."""

    chances: Floats
    first: int
    last: int


class Soundscape:
    """`chances` asks the model about a span of steps. Sounds are numbered on from `count`."""

    def __init__(
        self,
        bands: BandHistory,
        meter: LevelMeter,
        namer: Namer,
        chances: Callable[[int, int], Floats],
        count: int,
    ) -> None:
        self.bands, self.namer, self.count = bands, namer, count
        self.sounds: list[OpenSound] = []
        self.began = bands.end
        # No steady sound that is found from now on can have started before this.
        self.explained_until = bands.end
        self._meter, self._chances = meter, chances
        # When each sound was last heard in a detection that has ended.
        self._ended_at: dict[int, int] = {}

    @property
    def lasting(self) -> list[OpenSound]:
        return [sound for sound in self.sounds if sound.trace]

    def follow(self, first: int) -> None:
        """Moves the lasting sounds on through the steps from `first` on."""
        for sound in self.lasting:
            masked = self.is_masked(sound, first - 2 * SLACK)
            sound.follow(self.bands.power(first, self.bands.end), first, masked)

    def is_masked(self, sound: OpenSound, since: int) -> bool:
        return any(s.rise and s.start > sound.start and s.end > since for s in self.sounds)

    def judge(self, first: int, last: int) -> Judgement:
        around = [sound for sound, end in self._ended_at.items() if end > first - _RECENT]
        around += [sound.sound for sound in self.sounds]
        return Judgement(self.namer.beside(self._chances(first, last), around), first, last)

    def begin(self, sound: int, start: int, end: int, judgement: Judgement) -> OpenSound:
        self.count += 1
        begun = OpenSound(self.count, sound, min(start, end - 1), end, self._meter)
        begun.add_chances(judgement.chances, judgement.last - judgement.first)
        self.sounds.append(begun)
        return begun

    def learn(self, sound: OpenSound, judgement: Judgement) -> None:
        """Adds a judgement of a sound to what is known of it, which may give it a better name."""
        namer = self.namer
        sound.add_chances(judgement.chances, judgement.last - judgement.first)
        sound.confirm(judgement.last)
        others = [s.sound for s in self.sounds if namer.kinds[s.sound] != namer.kinds[sound.sound]]
        own = namer.apart_from(sound.chances, others)
        best = namer.best(own, 0, vague=sound.stood_clear)
        # A lasting sound that has been sure keeps its kind. Another has joined or replaced it.
        settled = sound.trace and sound.score >= FURTHER_CHANCE
        if best is not None and (not settled or namer.alike(best, sound.sound)):
            sound.sound = best

    def still_holds(self, sound: OpenSound, judgement: Judgement) -> bool:
        """By the model or, for a sound that stood clear, by a spectrum that has not changed."""
        needed = STEADY_CHANCE if sound.misses else KEPT_CHANCE
        if self.namer.support(judgement.chances, sound.sound) >= needed:
            sound.confirm(judgement.last)
            return True
        return sound.stood_clear and sound.heard_until >= judgement.last - SLACK

    def take_ended(self, everything: bool) -> list[OpenSound]:
        ended = [sound for sound in self.sounds if everything or sound.is_over(self.bands.end)]
        for sound in ended:
            sound.close()
            self.sounds.remove(sound)
            self._ended_at[sound.sound] = sound.end
            self.explained_until = max(self.explained_until, sound.end)
        return ended
