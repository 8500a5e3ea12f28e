"""The decoder's examples: the user's captions, the model's own, and the two joined."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecap.inference.sounds import MAX_SOUNDS, Mention, Mentions, count_turns
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.sounds import random_mentions

_DRAWN_CHOICES = 2500
_USER_SHARE, _JOINED_SHARE = 0.15, 0.25
_TOGETHER, _IN_TURN = ("as", "and"), "and then"


class TextExample(NamedTuple):
    mentions: Mentions
    caption: str


def own_examples(model: SmallModel, heard: Sequence[Mentions], seed: int) -> list[TextExample]:
    """What the model says of the sounds that it has heard, of each sound, and of random ones."""
    random, sounds = np.random.default_rng(seed), model.config.sounds
    counts = Counter(mention.sound for mentions in heard for mention in mentions)
    shares = np.array([counts[sound] + 2.0 for sound in range(len(sounds))])
    choices = [*filter(None, heard), *((Mention(sound),) for sound in range(len(sounds)))]
    choices += [
        random_mentions(sounds, random, shares / shares.sum()) for _ in range(_DRAWN_CHOICES)
    ]
    examples = map(TextExample, choices, model.describe(choices))
    return [example for example in examples if example.caption]


class TextExamples:
    """`users` has each caption's examples. `own` is empty for a model that starts from nothing."""

    def __init__(
        self,
        users: Sequence[Sequence[TextExample]],
        own: Sequence[TextExample],
        repeatable: Sequence[str],
    ) -> None:
        self._users, self._own, self._repeatable = users, own, set(repeatable)
        self._short = [example for example in own if len(example.mentions) < MAX_SOUNDS]

    def draw(self, random: np.random.Generator) -> TextExample:
        chance = random.random()
        if self._own and (chance > _USER_SHARE + _JOINED_SHARE or not self._users):
            return self._own[int(random.integers(len(self._own)))]
        example = self._from_user(random)
        if chance < _JOINED_SHARE:
            # A new sound will be heard in company that the user's clips lack.
            with_own = self._short and random.random() < 0.85
            other = (
                self._short[random.integers(len(self._short))]
                if with_own
                else self._from_user(random)
            )
            pair = (example, other) if random.random() < 0.5 else (other, example)
            return self._joined(*pair, random) or example
        return example

    def _from_user(self, random: np.random.Generator) -> TextExample:
        forms = self._users[int(random.integers(len(self._users)))]
        return forms[int(random.integers(len(forms))) if random.random() < 0.5 else 0]

    def _joined(
        self, first: TextExample, second: TextExample, random: np.random.Generator
    ) -> TextExample | None:
        """One sentence of the two, if the model could write it."""
        in_turn = random.random() < 0.35
        last_turn = first.mentions[-1].turn
        later = (m._replace(turn=m.turn + last_turn + in_turn) for m in second.mentions)
        mentions = count_turns([*first.mentions, *later])
        repeats = set(first.caption.split()) & set(second.caption.split()) - self._repeatable
        if repeats or not len(mentions) == len({m.sound for m in mentions}) <= MAX_SOUNDS:
            return None
        used = f"{first.caption} {second.caption}".split()
        link = _IN_TURN if in_turn else _TOGETHER[_TOGETHER[0] in used]
        return TextExample(mentions, f"{first.caption} {link} {second.caption}")
