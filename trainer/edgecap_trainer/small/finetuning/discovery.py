"""Finds the sounds that a model lacks, from the words of captions that it cannot explain."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gensim.parsing.porter import PorterStemmer
from gensim.parsing.preprocessing import STOPWORDS

from edgecap_trainer.small.model.mentions import CLAUSE_WORDS
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.vocabulary import split_words

MAX_NEW_SOUNDS = 100
# Words that go with any sound, and so tell none from another.
_GENERIC = (STOPWORDS - {"call", "computer", "cry", "fire", "mill"}) | {
    *CLAUSE_WORDS,
    *("audible", "background", "distance", "distant", "faint", "heard", "loud", "makes"),
    *("making", "near", "nearby", "noise", "noises", "outside", "people", "person", "quiet"),
    *("somebody", "sound", "sounds"),
}
# One set of clips lies within another if this share of it does.
_MOSTLY = 0.8

stem = cache(PorterStemmer().stem)


class Clause(NamedTuple):
    """A part of a caption that is about one thing. It starts with the word that links it."""

    words: tuple[str, ...]
    # The model's own sounds that it mentions.
    known: tuple[int, ...]
    # Stems of its telling words, in order, and of those that the known sounds do not account for.
    telling: tuple[str, ...]
    unexplained: tuple[str, ...]


@dataclass(eq=False)
class NewSound:
    # The first stem names it. Any of them, where unexplained, makes a clause this sound's.
    stems: list[str]
    clips: set[int]
    # Variants that a further word tells apart: "kestrel" and "bittern" among "calls".
    variants: list["NewSound"] = field(default_factory=list)
    # The user named its words, so they count even where a known sound would explain them.
    declared: bool = False

    def claims(self, clause: Clause) -> bool:
        words = map(stem, clause.words) if self.declared else clause.unexplained
        return any(word in self.stems for word in words)


def split_clauses(caption: str, model: SmallModel) -> list[Clause]:
    groups: list[list[str]] = []
    for part in caption.split(","):
        groups.append([])
        for word in split_words(part):
            if word in CLAUSE_WORDS:
                groups.append([])
            groups[-1].append(word)
    return [_read_clause(tuple(words), model) for words in groups if words]


def _read_clause(words: tuple[str, ...], model: SmallModel) -> Clause:
    known = tuple(mention.sound for mention in model.mentions.find(" ".join(words)))
    telling = [word for word in words if word not in _GENERIC and not _is_adverb(word)]
    permitted, ids = model.permits[list(known)].any(dim=0), model.vocabulary.ids

    def explained(word: str) -> bool:
        return bool(model.mentions.find(word) or (word in ids and permitted[ids[word]]))

    unexplained = (word for word in telling if not explained(word))
    return Clause(words, known, tuple(map(stem, telling)), tuple(map(stem, unexplained)))


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and not word.endswith("fly")


def owner(clause: Clause, sounds: Iterable[NewSound]) -> NewSound | None:
    """Of the sounds that claim a clause, the rarest, which is the most specific."""
    claimants = (sound for sound in sounds if sound.claims(clause))
    return min(claimants, key=lambda sound: len(sound.clips), default=None)


def declare(words: Mapping[str, Sequence[str]], clips: Sequence[list[Clause]]) -> list[NewSound]:
    """The sounds that a recipe lists, each with the words that mean it."""
    sounds = []
    for each in words.values():
        sound = NewSound([stem(word) for word in split_words(" ".join(each))], set(), declared=True)
        sound.clips = {n for n, clauses in enumerate(clips) if any(map(sound.claims, clauses))}
        sounds.append(sound)
    return sounds


def discover(clips: Sequence[list[Clause]], min_clips: int, model: SmallModel) -> list[NewSound]:
    """`clips` has the clauses of all of each clip's captions. Common words are taken first."""
    uses: dict[str, list[tuple[int, Clause]]] = defaultdict(list)
    for clip, clauses in enumerate(clips):
        for clause in clauses:
            for word in dict.fromkeys(clause.unexplained):
                uses[word].append((clip, clause))
    clips_with = {word: {clip for clip, _ in places} for word, places in uses.items()}
    familiar = set(map(stem, model.vocabulary.tokens))
    # These clips would teach nothing at all, so one is enough to make a sound.
    nameless = {n for n, clauses in enumerate(clips) if not any(c.known for c in clauses)}
    sounds: list[NewSound] = []
    for word in sorted(uses, key=lambda word: (-len(clips_with[word]), word in familiar)):
        unclaimed = {clip for clip, clause in uses[word] if not owner(clause, sounds)}
        alone = not any(clause.known for _, clause in uses[word])
        wider = next((s for s in sounds if _within(clips_with[word], s.clips)), None)
        if wider and (alone or _within(wider.clips, clips_with[word])):
            wider.stems.append(word)
        elif (len(unclaimed) >= min_clips or unclaimed & nameless) and len(sounds) < MAX_NEW_SOUNDS:
            sounds.append(NewSound([word], clips_with[word]))
            nameless -= clips_with[word]
    room = MAX_NEW_SOUNDS - len(sounds)
    for sound in sounds:
        owned = [(n, c) for n in sorted(sound.clips) for c in clips[n] if owner(c, sounds) is sound]
        sound.variants = _variants(owned, min_clips)[:room]
        room -= len(sound.variants)
    return sounds


def _variants(owned: list[tuple[int, Clause]], min_clips: int) -> list[NewSound]:
    """Words that divide a sound's clips among them."""
    clips_with: dict[str, set[int]] = defaultdict(set)
    for clip, clause in owned:
        for word in clause.telling:
            clips_with[word].add(clip)
    everywhere = {clip for clip, _ in owned}
    variants, taken = [], set[int]()
    for word, clips in sorted(clips_with.items(), key=lambda item: -len(item[1])):
        if len(clips - taken) >= max(min_clips, len(clips) / 2) and clips != everywhere:
            variants.append(NewSound([word], clips))
            taken |= clips
    # One word that some clips lack divides nothing: their captions may just be shorter.
    return variants if len(variants) > 1 else []


def _within(inner: set[int], outer: set[int]) -> bool:
    return len(inner & outer) >= _MOSTLY * len(inner)
