"""Model-written captions: a phrase for each sound, joined into sentences."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from edgecap_trainer.small.model.network import RULES
from edgecap_trainer.small.model.sounds import Sound

_TOGETHER = ("and", "as", "as", "while")
_IN_TURN = ("followed by", "followed by", "and then")
_ATTEMPTS = 12


@cache
def sounds_and_phrases() -> dict[Sound, list[str]]:
    tables = msgspec.toml.decode(Path(__file__).with_name("sounds.toml").read_bytes())
    phrases = {name: table.pop("phrases") for name, table in tables.items()}
    return {
        msgspec.convert({"name": name, **table}, Sound): phrases[name]
        for name, table in tables.items()
    }


def inflect(phrase: str, *, participle: bool) -> str:
    forms = (word.split("|")[-1 if participle else 0] for word in phrase.split())
    return " ".join(form for form in forms if form != "-")


def progressive(phrase: str) -> str:
    """ "A dog is barking", which spares a sentence a second "barks"."""
    words = []
    for word in phrase.split():
        finite, _, participle = word.partition("|")
        if not participle or participle == "-" or finite in ("is", "are"):
            words.append(finite)
            continue
        if not {"is", "are"} & {*words}:
            words.append("is" if finite.endswith("s") and not finite.endswith("ss") else "are")
        words.append(participle)
    return " ".join(words)


def compose(turns: Sequence[Sequence[int]], random: np.random.Generator) -> str:
    """A sentence in which each turn's sounds are heard together, and the turns one by one.

    It avoids the repeats that the search forbids: a decoder that expects them loses its grammar.
    """
    for attempt in range(_ATTEMPTS):
        sentence = _draft(turns, random, progressive_share=0.5 if attempt > 1 else 0.0)
        once_only = [word for word in sentence.split() if word not in (RULES.repeatable or ())]
        if len(once_only) == len(set(once_only)):
            break
    return sentence


def _draft(
    turns: Sequence[Sequence[int]], random: np.random.Generator, progressive_share: float
) -> str:
    phrases = list(sounds_and_phrases().values())
    words: list[str] = []
    participle = False
    for turn in turns:
        if words:
            words.append(_pick(_IN_TURN, random))
            participle = words[-1] == "followed by"
        for place, sound in enumerate(turn):
            if place:
                first_link = place == 1 and not participle
                words.append(_pick(_TOGETHER, random) if first_link else "and")
            phrase = _pick(phrases[sound], random)
            ongoing = not participle and random.random() < progressive_share
            words.append(progressive(phrase) if ongoing else inflect(phrase, participle=participle))
    return " ".join(words)


def _pick(choices: Sequence[str], random: np.random.Generator) -> str:
    return choices[int(random.integers(len(choices)))]
