"""Model-written captions: the forms of a phrase, and clauses joined into sentences."""

from collections.abc import Sequence

import numpy as np

from edgecap.inference.grammar import IN_TURN, TOGETHER
from edgecap.inference.sounds import IN_BACKGROUND, MANNERS, Mentions, SoundSpec
from edgecap_trainer.metrics.fluency import find_faults

_LINKS_IN_TURN = ("followed by", "followed by", "and then")
_FIRST_LINKS = ("and", "as", "as", "while")
_ATTEMPTS = 4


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


def compose(mentions: Mentions, sounds: Sequence[SoundSpec], random: np.random.Generator) -> str:
    """A sentence for them. It prefers one that does not repeat itself."""
    for _ in range(_ATTEMPTS):
        sentence = _draft(mentions, sounds, random)
        if not find_faults(sentence).repeated:
            break
    return sentence


def _draft(mentions: Mentions, sounds: Sequence[SoundSpec], random: np.random.Generator) -> str:
    words: list[str] = []
    finite = True
    for place, (sound, turn, manner) in enumerate(mentions):
        if place:
            links: Sequence[str] = _FIRST_LINKS if place == 1 else ("and",)
            if turn > mentions[place - 1].turn:
                links = _LINKS_IN_TURN
            elif manner == IN_BACKGROUND:
                links = ("as", "while", "with")
            words.append(_pick(links, random))
            form = {**TOGETHER, **IN_TURN}[words[-1]]
            finite = finite if form is None else form
        words.append(_pick(sounds[sound].clauses if finite else sounds[sound].participles, random))
        words += MANNERS[manner].split()
    return " ".join(words)


def _pick(choices: Sequence[str], random: np.random.Generator) -> str:
    return choices[int(random.integers(len(choices)))]
