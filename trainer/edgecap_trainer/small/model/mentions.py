"""Finds the sounds that a caption mentions, with the order and manner that it claims for them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from edgecap.inference.sounds import MANNERS, Mention, Mentions, SoundSpec, count_turns
from edgecap_trainer.vocabulary import split_words

# These say that one sound comes after another.
SEQUENCE_WORDS = ("then", "followed", "before")
CLAUSE_WORDS = ("and", "as", "while", "with", "over", *SEQUENCE_WORDS)


class MentionFinder:
    def __init__(self, sounds: Sequence[SoundSpec]) -> None:
        choices = "|".join(f"(?P<s{index}>{sound.pattern})" for index, sound in enumerate(sounds))
        breaks, manners = "|".join(CLAUSE_WORDS), "|".join(MANNERS[1:])
        self._pattern = re.compile(
            rf"(?<!\S)(?:(?P<clause>,|(?:{breaks})\b)|(?:(?P<manner>{manners})|{choices})\b)"
        )
        kinds = {sound.kind for sound in sounds}
        self._broad = [sound.vague or sound.name in kinds for sound in sounds]
        self._vague = [sound.vague for sound in sounds]
        self.find = lru_cache(100_000)(self._find)

    def _find(self, caption: str) -> Mentions:
        text = " , ".join(" ".join(split_words(part)) for part in caption.split(","))
        found: dict[int, Mention] = {}
        turn, manner, clause = 0, 0, []
        for match in self._pattern.finditer(f"{text} ,"):
            if match.lastgroup == "manner":
                manner = MANNERS.index(match[0])
            elif match.lastgroup != "clause":
                clause.append(int(str(match.lastgroup)[1:]))
            else:
                specific = [sound for sound in clause if not self._broad[sound]]
                sources = [sound for sound in clause if not self._vague[sound]]
                for sound in specific or sources[:1] or clause[:1]:
                    found.setdefault(sound, Mention(sound, turn, manner))
                turn, manner, clause = turn + (match[0] in SEQUENCE_WORDS), 0, []
        return count_turns(list(found.values()))
