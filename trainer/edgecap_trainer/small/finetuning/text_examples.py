"""The decoder's examples: the user's captions, the model's own, and the two joined."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from edgecap_trainer.captioning import search
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.selection import MAX_SOUNDS, Selection
from edgecap_trainer.small.model.sounds import Mentions

_DRAWN_SCENES = 2500
_CAPTIONING_BATCH = 128
_USER_SHARE, _JOINED_SHARE = 0.15, 0.25
_TOGETHER, _IN_TURN = ("as", "and"), "and then"


class TextExample(NamedTuple):
    mentions: Mentions
    caption: str


def scenes_of(selection: Selection) -> list[Mentions]:
    rows = torch.stack((selection.sounds, selection.turns, selection.named), dim=2).tolist()
    return [tuple(sorted((sound, turn) for sound, turn, named in row if named)) for row in rows]


@torch.no_grad()
def own_lessons(model: SmallModel, heard: Sequence[Mentions], seed: int) -> list[TextExample]:
    """What the model says of the scenes that it has heard, of each sound, and of random scenes."""
    random, sounds = np.random.default_rng(seed), len(model.config.sounds)
    counts = Counter(sound for scene in heard for sound, _ in scene)
    chances = np.array([counts[sound] + 2.0 for sound in range(sounds)])
    scenes = [*filter(None, heard), *(((sound, 0),) for sound in range(sounds))]
    for _ in range(_DRAWN_SCENES):
        size = random.integers(2, MAX_SOUNDS + 1)
        chosen = random.choice(sounds, size, replace=False, p=chances / chances.sum()).tolist()
        times = np.cumsum(random.random(size) < 0.35)
        turns = (times[:, None] > times).sum(axis=1).tolist()
        scenes.append(tuple(sorted(zip(chosen, turns, strict=True))))
    distinct = list(dict.fromkeys(scenes))
    captions: dict[Mentions, str] = {}
    for start in range(0, len(distinct), _CAPTIONING_BATCH):
        batch = distinct[start : start + _CAPTIONING_BATCH]
        written = search.write(model, model.remember(Selection.of(batch)))
        captions.update(zip(batch, written, strict=True))
    return [TextExample(scene, captions[scene]) for scene in scenes if captions[scene]]


class Lessons:
    """`users` has each caption's lessons. `own` is empty for a model that starts from nothing."""

    def __init__(
        self,
        users: Sequence[Sequence[TextExample]],
        own: Sequence[TextExample],
        repeatable: Sequence[str],
    ) -> None:
        self._users, self._own, self._repeatable = users, own, set(repeatable)
        self._short = [lesson for lesson in own if len(lesson.mentions) < MAX_SOUNDS]

    def draw(self, random: np.random.Generator) -> TextExample:
        chance = random.random()
        if self._own and (chance > _USER_SHARE + _JOINED_SHARE or not self._users):
            return self._own[int(random.integers(len(self._own)))]
        lesson = self._from_user(random)
        if chance < _JOINED_SHARE:
            # A new sound will be heard in company that the user's clips lack.
            with_own = self._short and random.random() < 0.85
            other = (
                self._short[random.integers(len(self._short))]
                if with_own
                else self._from_user(random)
            )
            pair = (lesson, other) if random.random() < 0.5 else (other, lesson)
            return self._joined(*pair, random) or lesson
        return lesson

    def _from_user(self, random: np.random.Generator) -> TextExample:
        forms = self._users[int(random.integers(len(self._users)))]
        return forms[int(random.integers(len(forms))) if random.random() < 0.5 else 0]

    def _joined(
        self, first: TextExample, second: TextExample, random: np.random.Generator
    ) -> TextExample | None:
        """One sentence of the two, if the model could write it."""
        in_turn = random.random() < 0.35
        later = ((sound, turn + in_turn * len(first.mentions)) for sound, turn in second.mentions)
        turns = dict((*first.mentions, *later))
        repeats = set(first.caption.split()) & set(second.caption.split()) - self._repeatable
        if repeats or not len(first.mentions) + len(second.mentions) == len(turns) <= MAX_SOUNDS:
            return None
        link = (
            _IN_TURN
            if in_turn
            else _TOGETHER[_TOGETHER[0] in f"{first.caption} {second.caption}".split()]
        )
        return TextExample(tuple(sorted(turns.items())), f"{first.caption} {link} {second.caption}")
