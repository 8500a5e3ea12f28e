"""The sounds that the shipped model names, and how to find them in a caption."""

import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from edgecap_trainer.vocabulary import split_words

# These say that one sound comes after another.
SEQUENCE_WORDS = ("then", "followed", "before")
CLAUSE_WORDS = ("and", "as", "while", "with", "over", *SEQUENCE_WORDS)

# Each sound's index, with how many of the others come clearly before it. Sorted by index.
Mentions = tuple[tuple[int, int], ...]


class Sound(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    # The encoder's outputs that stand for it. The strongest counts.
    classes: tuple[str, ...]
    # A regular expression for the whole words that mention it.
    pattern: str
    # The broader sound to name instead, when this one has under `detail` times its evidence.
    kind: str | None = None
    detail: float = 0.5
    # Beside a kind's strongest member, another needs this share of its evidence. At 1 only the
    # strongest is named, since the rest are usually other guesses at the same sound.
    company: float = 1.0
    # Scales the evidence, so that a source wins over a mere description of its noise.
    weight: float = 1.0
    # With less evidence it is never named. This is high where a mistake would alarm someone.
    floor: float = 0.0
    # A noise that many sources make: "an engine hums" mentions an engine, and no hum besides.
    vague: bool = False
    # A harmless sound that passes for this one. This one is named only with clearly more evidence.
    mimic: str | None = None


class MentionFinder:
    def __init__(self, sounds: Sequence[Sound]) -> None:
        choices = "|".join(f"(?P<s{index}>{sound.pattern})" for index, sound in enumerate(sounds))
        breaks = "|".join(CLAUSE_WORDS)
        self._pattern = re.compile(rf"(?<!\S)(?:(?P<clause>,|(?:{breaks})\b)|(?:{choices})\b)")
        kinds = {sound.kind for sound in sounds}
        self._broad = [sound.vague or sound.name in kinds for sound in sounds]
        self._vague = [sound.vague for sound in sounds]
        self.find = lru_cache(100_000)(self._find)

    def _find(self, caption: str) -> Mentions:
        """The sounds of a caption, in the order that its words claim for them."""
        text = " , ".join(" ".join(split_words(part)) for part in caption.split(","))
        turns: dict[int, int] = {}
        turn, clause = 0, []
        for match in self._pattern.finditer(f"{text} ,"):
            if match.lastgroup != "clause":
                clause.append(int(str(match.lastgroup)[1:]))
                continue
            specific = [sound for sound in clause if not self._broad[sound]]
            sources = [sound for sound in clause if not self._vague[sound]]
            for sound in specific or sources[:1] or clause[:1]:
                turns.setdefault(sound, turn)
            turn, clause = turn + (match[0] in SEQUENCE_WORDS), []
        return tuple(
            (sound, sum(other < turns[sound] for other in turns.values()))
            for sound in sorted(turns)
        )
