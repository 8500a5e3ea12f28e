"""The captions that the decoder learns from, and the words that each sound permits."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecap_trainer.captioning.objectives import Captions
from edgecap_trainer.metrics.fluency import find_faults
from edgecap_trainer.small.decoder_training.grammar import Grammar
from edgecap_trainer.small.decoder_training.phrases import compose, inflect, sounds_and_phrases
from edgecap_trainer.small.encoder_training.catalogue import read_table
from edgecap_trainer.small.model.network import LINKING_WORDS, SmallConfig, SmallModel
from edgecap_trainer.small.model.selection import MAX_SOUNDS
from edgecap_trainer.small.model.sounds import SEQUENCE_WORDS, MentionFinder, Mentions
from edgecap_trainer.vocabulary import Vocabulary, split_words

_HELD_OUT_ONE_IN = 25
_MAX_WORDS = 18
# A word of people's must be this common in their captions of a sound alone, to be permitted.
_PERMITTED_SHARE, _PERMITTED_COUNT = 0.025, 6
# The decoder is never told a number, a distance, a loudness, an age or a language.
_ASIDES = re.compile(
    r" in the (distance|background|foreground)| (nearby|close by|twice|(several|multiple) times)"
    r"| young| in a foreign language| (loud|loudly|softly|heavily|continuously|repeatedly)\b"
)
# Beyond its own words, a sound may permit only these, which name no source, place or manner.
_NEUTRAL = {
    *("something", "its", "their", "to", "from", "into", "onto", "off", "up", "down", "around"),
    *("runs", "running", "moves", "moving", "passes", "passing", "drives", "driving", "flying"),
    *("goes", "going", "makes", "making", "blows", "blowing", "blares", "blaring", "ringing"),
    *("sound", "sounds", "noise", "noises", "surface", "engine", "vehicle", "shut", "shuts"),
}
# "Flushed" is a form of "flushes" because they share this many letters.
_STEM_LETTERS = 4
_REFERENCES = 6
_WRITTEN_SHARE = 0.45


class Text(NamedTuple):
    caption: str
    mentions: Mentions


class Texts:
    """AudioCaps' training captions, and Clotho's for development and validation."""

    def __init__(self, data: Path) -> None:
        self.finder = MentionFinder(list(sounds_and_phrases()))
        self.train: list[Text] = []
        self.held_out: list[Text] = []
        for clip, caption in _human_captions(data):
            text = Text(_ASIDES.sub("", " ".join(split_words(caption))), self.finder.find(caption))
            if 0 < len(text.mentions) <= MAX_SOUNDS:
                held_out = zlib.crc32(clip.encode()) % _HELD_OUT_ONE_IN == 0
                (self.held_out if held_out else self.train).append(text)
        self.by_sounds: dict[tuple[int, ...], list[str]] = defaultdict(list)
        # The captions that mention these sounds and others besides.
        self.among_others: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for text in self.train:
            sounds = sounds_of(text.mentions)
            self.by_sounds[sounds].append(text.caption)
            for size in range(1, len(sounds)):
                for some in combinations(sounds, size):
                    self.among_others[some].append(text.caption)
        self.grammar = Grammar(text.caption for text in self.train)
        self.permits = [self._permitted(sound) for sound in range(len(sounds_and_phrases()))]
        self.lessons = [text for text in self.train if self._is_lesson(text)]

    def untrained_model(self, config: SmallConfig) -> SmallModel:
        words = {*LINKING_WORDS, *SEQUENCE_WORDS}.union(*self.permits)
        model = SmallModel(config, Vocabulary(sorted(words)))
        for sound, permitted in enumerate(self.permits):
            model.permit(sound, permitted)
        return model

    def _permitted(self, sound: int) -> set[str]:
        captions = self.by_sounds.get((sound,), [])
        counts = Counter(word for caption in captions for word in set(caption.split()))
        least = max(_PERMITTED_COUNT, _PERMITTED_SHARE * len(captions))
        common = {word for word, count in counts.items() if count >= least}
        phrases = list(sounds_and_phrases().values())[sound]
        written = " ".join(inflect(p, participle=form) for p in phrases for form in (False, True))
        stems = {word[:_STEM_LETTERS] for word in written.split()}
        founded = {word for word in common if word in _NEUTRAL or word[:_STEM_LETTERS] in stems}
        return founded | {*written.split()}

    def _is_lesson(self, text: Text) -> bool:
        """Whether the model could, and should, have written it."""
        words = text.caption.split()
        in_turn = SEQUENCE_WORDS if any(turn for _, turn in text.mentions) else ()
        permitted = set().union(*(self.permits[sound] for sound, _ in text.mentions))
        permitted = permitted - {*SEQUENCE_WORDS} | {*LINKING_WORDS, *in_turn}
        faults = find_faults(text.caption)
        fluent = self.grammar.accepts(text.caption) and not (faults.repeated or faults.unfinished)
        return fluent and len(words) <= _MAX_WORDS and permitted.issuperset(words)


class TextBatches:
    """People's captions for natural wording, and written ones for every other set of sounds.

    Each target is also its own first reference. The others describe the same sounds, alone or with
    more: people usually hear something that the encoder missed.
    """

    def __init__(self, texts: Texts, size: int, seed: int) -> None:
        self._texts, self._size, self._seed = texts, size, seed
        counts = Counter(sound for text in texts.train for sound, _ in text.mentions)
        chances = np.array([counts[sound] + 300 for sound in range(len(texts.permits))]) ** 0.5
        self._chances = chances / chances.sum()

    def __call__(self, index: int) -> Captions:
        random = np.random.default_rng((self._seed, index))
        targets = [self._target(random) for _ in range(self._size)]
        return Captions(targets, [[text, *self._references(text, random)] for text in targets])

    def _target(self, random: np.random.Generator) -> str:
        lessons = self._texts.lessons
        if lessons and random.random() > _WRITTEN_SHARE:
            return lessons[random.integers(len(lessons))].caption
        count = random.choice(MAX_SOUNDS, p=(0.3, 0.45, 0.25)) + 1
        turns: list[list[int]] = []
        for sound in random.choice(len(self._chances), count, replace=False, p=self._chances):
            if not turns or random.random() < 0.35:
                turns.append([])
            turns[-1].append(sound)
        return compose(turns, random)

    def _references(self, target: str, random: np.random.Generator) -> list[str]:
        mentions = self._texts.finder.find(target)
        alone, with_more = (
            _some(captions.get(sounds_of(mentions), []), random)
            for captions in (self._texts.by_sounds, self._texts.among_others)
        )
        order = sorted({turn for _, turn in mentions})
        turns = [[sound for sound, turn in mentions if turn == each] for each in order]
        written = (compose(turns, random) for _ in range(_REFERENCES - len(alone)))
        return [*alone, *with_more, *written]


def _some(captions: list[str], random: np.random.Generator) -> list[str]:
    picks = random.choice(len(captions), min(len(captions), _REFERENCES), replace=False)
    return [captions[pick] for pick in picks]


def sounds_of(mentions: Mentions) -> tuple[int, ...]:
    return tuple(sound for sound, _ in mentions)


def _human_captions(data: Path) -> Iterator[tuple[str, str]]:
    for row in read_table(data / "audiocaps/train_labelled.csv"):
        yield row["youtube_id"], row["caption"]
    for split in ("development", "validation"):
        for row in read_table(data / f"clotho/clotho_captions_{split}.csv"):
            yield from ((row["file_name"], row[f"caption_{n}"]) for n in range(1, 6))
