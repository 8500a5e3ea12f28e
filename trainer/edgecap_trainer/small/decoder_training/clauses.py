"""The clauses that the decoder may write for each sound: our phrases, and people's common ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from edgecap.inference.grammar import IN_TURN, TOGETHER
from edgecap.inference.sounds import SoundSpec
from edgecap_trainer.small.decoder_training.phrases import inflect, progressive
from edgecap_trainer.small.model.mentions import MentionFinder
from edgecap_trainer.small.model.sounds import sounds_and_phrases

_LINK = re.compile(f" (?:{'|'.join([*IN_TURN, *TOGETHER])}) ")
_AUXILIARY = re.compile(r" (is|are)(?= \w+ing\b)")
# A verb in the present tense, after a subject that takes "is" or "are".
_PRESENT = {"is": r"(?!is\b)\w+s", "are": r"(?!are\b)\w+(?<!ing)(?<!s)"}
# What few people wrote may be a slip, and some slips are common.
_LEAST_WRITERS, _MOST_CLAUSES = 8, 8
# Beyond a sound's own words, a clause may have only these, which name no source, place or manner.
_NEUTRAL = {
    *("its", "to", "from", "into", "onto", "on", "by", "off", "up", "a", "an", "the", "is", "are"),
    *("runs", "running", "moves", "moving", "passes", "passing", "drives", "driving", "flying"),
    *("goes", "going", "blows", "blowing", "blares", "blaring", "surface"),
}
# "Flushed" is a form of "flushes" because they share this many letters.
_STEM_LETTERS = 4


def sounds_with_clauses(captions: Iterable[str] = ()) -> tuple[SoundSpec, ...]:
    """With no captions, all the clauses are model-written."""
    table = sounds_and_phrases()
    finder = MentionFinder(list(table))
    peoples = defaultdict(list)
    for clause, writers in Counter(c for text in captions for c in _LINK.split(text)).most_common():
        if writers >= _LEAST_WRITERS and len(mentions := finder.find(clause)) == 1:
            peoples[mentions[0].sound].append(clause)
    sounds = []
    for place, (sound, phrases) in enumerate(table.items()):
        written = [form for p in phrases for form in (inflect(p, participle=False), progressive(p))]
        finite = [*written, *list(_founded(peoples[place], written))[:_MOST_CLAUSES]]
        participles = [inflect(phrase, participle=True) for phrase in phrases]
        participles += [
            _AUXILIARY.sub("", clause) for clause in finite if _AUXILIARY.search(clause)
        ]
        sounds.append(
            msgspec.structs.replace(
                sound,
                clauses=tuple(dict.fromkeys(finite)),
                participles=tuple(dict.fromkeys(participles)),
            )
        )
    return tuple(sounds)


def _founded(clauses: list[str], written: list[str]) -> Iterator[str]:
    """Those with a subject of ours, a verb that agrees with it, and no word that claims more."""
    stems = {word[:_STEM_LETTERS] for clause in written for word in clause.split()}
    subjects = [m for clause in written if (m := re.match(r"(?!there )(.+) (is|are) \w+", clause))]
    for clause in clauses:
        agrees = any(
            re.match(rf"{subject} ({verb} \w+(ing|ed)|{_PRESENT[verb]})\b", clause)
            for subject, verb in (match.groups() for match in subjects)
        )
        founded = all(word in _NEUTRAL or word[:_STEM_LETTERS] in stems for word in clause.split())
        if agrees and founded and clause.split()[-1] not in ("on", "to", "the", "a", "is", "are"):
            yield clause
