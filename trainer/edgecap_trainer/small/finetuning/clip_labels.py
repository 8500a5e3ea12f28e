"""What a user's captions teach: which sounds each clip has, and the words for those sounds."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import torch
from torch import Tensor

from edgecap.errors import EdgecapError
from edgecap.inference.sounds import MAX_SOUNDS, Mention, SoundSpec
from edgecap_trainer.data.sets import Clip
from edgecap_trainer.small.finetuning import discovery
from edgecap_trainer.small.finetuning.discovery import Clause, NewSound
from edgecap_trainer.small.finetuning.text_examples import TextExample
from edgecap_trainer.small.model.mentions import SEQUENCE_WORDS
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.sounds import taught_sound
from edgecap_trainer.training.recipe import FinetuneRecipe

# In a smaller set, one clip in this many is enough for a word.
_SMALL_SET_ONE_IN = 8


class Targets(NamedTuple):
    """Each is [clips, sounds] of booleans. Of a sound that is in neither, nothing is known."""

    present: Tensor
    absent: Tensor


class _Reading(NamedTuple):
    clause: Clause
    # What a perfect encoder would select for it: one new sound, or else the known ones.
    sounds: tuple[int, ...]
    is_new: bool


class ClipLabels:
    def __init__(self, model: SmallModel, clips: Sequence[Clip], recipe: FinetuneRecipe) -> None:
        self._clips, self._known = clips, model.config.sounds
        texts = dict.fromkeys(text for clip in clips for text in clip.captions)
        clauses = {text: discovery.split_clauses(text, model) for text in texts}
        by_clip = [[c for text in clip.captions for c in clauses[text]] for clip in clips]
        min_clips = min(recipe.min_clips, -(-len(clips) // _SMALL_SET_ONE_IN))
        if recipe.sounds is None:
            self._found = discovery.discover(by_clip, min_clips, model)
        else:
            self._found = discovery.declare(recipe.sounds, by_clip)
        self._spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for word in (word for each in by_clip for clause in each for word in clause.words):
            self._spellings[discovery.stem(word)][word] += 1
        # Alert rules find an event by its name in any case.
        names = (*model.config.classes, *(sound.name for sound in self._known))
        self._taken = set(map(str.lower, names))
        self.new_sounds: dict[NewSound, SoundSpec] = {}
        for found, name in zip(self._found, recipe.sounds or [""] * len(self._found), strict=True):
            self._add(found, name)
        self.sounds = (*self._known, *self.new_sounds.values())
        self._places = {sound.name: place for place, sound in enumerate(self.sounds)}
        self._readings = {text: [self._read(c) for c in each] for text, each in clauses.items()}

        # A word that one clip uses would otherwise be said of every sound like that clip's.
        counts = Counter(w for each in by_clip for w in {w for c in each for w in c.unexplained})
        rare = {word for word, count in counts.items() if count < min_clips}
        barred = set() if recipe.from_scratch else rare
        self.captions = [t for clip in clips for t in clip.captions if self._teaches(t, barred)]

    def wording(self) -> dict[SoundSpec, list[str]]:
        """For `SmallModel.grown`: the clauses whose words each sound is to permit."""
        clauses: dict[SoundSpec, list[str]] = {sound: [] for sound in self.new_sounds.values()}
        for readings in (self._readings[text] for text in dict.fromkeys(self.captions)):
            # A clause without a sound belongs to the one before it.
            sounds = next(reading.sounds for reading in readings if reading.sounds)
            for reading in readings:
                sounds = reading.sounds or sounds
                for sound in (kin for own in sounds for kin in self._new_family(own) or [own]):
                    clauses.setdefault(self.sounds[sound], []).append(
                        " ".join(reading.clause.words)
                    )
        return clauses

    def examples(self) -> list[list[TextExample]]:
        """For each caption, the selections that should lead to it. The first is the perfect one."""
        forms = {text: self._examples(text) for text in set(self.captions)}
        return [forms[text] for text in self.captions]

    def targets(self) -> Targets:
        present = torch.zeros(len(self._clips), len(self.sounds), dtype=torch.bool)
        possible = present.clone()
        kinds = torch.tensor([[s.kind == kind.name for kind in self.sounds] for s in self.sounds])
        for row, clip in enumerate(self._clips):
            for reading in (r for text in clip.captions for r in self._readings[text]):
                present[row, list(reading.sounds)] = True
                possible[row, list(reading.clause.known)] = True
        possible |= present
        # "Someone speaks" leaves open whether a man does. "A man speaks" does not.
        unspecified = possible & ~_related(possible, kinds)
        possible |= _related(unspecified, kinds.T) | _related(possible, kinds)
        classes = [set(sound.classes) for sound in self.sounds]
        overlaps = torch.tensor([[bool(own & other) for other in classes] for own in classes])
        return Targets(present | _related(present, kinds), ~_related(possible, overlaps))

    def _add(self, found: NewSound, name: str, kind: str | None = None) -> None:
        if not found.clips:
            raise EdgecapError(f"no caption has the words of the recipe's sound {name!r}: fix them")
        name = wanted = name or self._spellings[found.stems[0]].most_common(1)[0][0]
        for number in range(2, len(self._taken) + 3):
            if name.lower() not in self._taken:
                break
            name = f"{kind} {wanted}" if kind and number == 2 else f"{wanted} {number}"
        self._taken.add(name.lower())
        stems = found.stems if found.declared else found.stems[:1]
        pattern = "|".join(re.escape(word) for each in stems for word in self._spellings[each])
        self.new_sounds[found] = taught_sound(name, pattern, kind)
        for variant in found.variants:
            self._add(variant, "", name)

    def _read(self, clause: Clause) -> _Reading:
        found = discovery.owner(clause, self._found)
        if found is None:
            return _Reading(clause, clause.known, False)
        found = next((each for each in found.variants if each.stems[0] in clause.telling), found)
        return _Reading(clause, (self._places[self.new_sounds[found].name],), True)

    def _teaches(self, caption: str, rare: set[str]) -> bool:
        readings = self._readings[caption]
        unfounded = any(rare.intersection(r.clause.unexplained) for r in readings if not r.is_new)
        return not unfounded and 0 < len(self._turns(readings)) <= MAX_SOUNDS

    def _examples(self, caption: str) -> list[TextExample]:
        readings = self._readings[caption]
        # The encoder may not settle on a variant, and may hear the beep in "a forklift beeps" too.
        unsettled = [
            r._replace(sounds=self._new_family(r.sounds[0])[-1:]) if r.is_new else r
            for r in readings
        ]
        doubled = [r._replace(sounds=(*r.sounds, *r.clause.known)) for r in readings]
        forms = dict.fromkeys(
            tuple(starmap(Mention, self._turns(each).items()))
            for each in (readings, unsettled, doubled)
        )
        text = " ".join(word for reading in readings for word in reading.clause.words)
        return [TextExample(mentions, text) for mentions in forms if len(mentions) <= MAX_SOUNDS]

    def _turns(self, readings: list[_Reading]) -> dict[int, int]:
        """For each sound, how many others the caption puts before it."""
        turns: dict[int, int] = {}
        turn = 0
        for reading in readings:
            turn += reading.clause.words[0] in SEQUENCE_WORDS
            for sound in reading.sounds:
                turns.setdefault(sound, turn)
        # The encoder selects one sound of a family.
        for sound in list(turns):
            family = self._new_family(sound)
            rivals = [other for other in turns if other in family and other != family[-1]]
            if rivals and sound != rivals[0]:
                del turns[sound]
        return {sound: sum(other < own for other in turns.values()) for sound, own in turns.items()}

    def _new_family(self, place: int) -> tuple[int, ...]:
        """A new sound's variants, and then the sound. Nothing for a known one."""
        if place < len(self._known):
            return ()
        kind = self.sounds[place].kind or self.sounds[place].name
        variants = (self._places[s.name] for s in self.new_sounds.values() if s.kind == kind)
        return (*variants, self._places[kind])


def _related(sounds: Tensor, relation: Tensor) -> Tensor:
    return sounds.float() @ relation.float() > 0
