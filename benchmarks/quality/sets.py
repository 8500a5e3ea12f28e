"""The development sets, and the words that count as naming their sounds."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from edgecap.audio.decoding import read_audio
from edgecap.inference.features import Floats
from edgecap_trainer.small.encoder_training.catalogue import read_table
from edgecap_trainer.vocabulary import split_words

RATE = 16_000
_ENDINGS = ("", "e", "s", "es", "ed", "ing", "er", "ers", "y")


class Item(NamedTuple):
    name: str
    # Clips of one recording succeed or fail together, so intervals resample recordings.
    recording: str
    # A class, a speaker's sex, or reference captions.
    truth: tuple[str, ...]
    samples: Floats


class Keywords:
    def __init__(self, data: Path) -> None:
        self.forms = {
            row["class"]: {
                stem + ending
                for stem in row["word_stems"].split()
                for ending in (*_ENDINGS, f"{stem[-1]}ing", f"{stem[-1]}ed")
            }
            for row in read_table(data / "keywords.csv")
        }

    def place(self, text: str | None, sound: str) -> int | None:
        """Where the caption first names the class."""
        words = split_words(text or "")
        return next((at for at, word in enumerate(words) if word in self.forms[sound]), None)

    def names(self, text: str | None, sound: str) -> bool:
        return self.place(text, sound) is not None

    def names_another(self, text: str | None, sound: str, classes: set[str]) -> bool:
        words = set(split_words(text or "")) - self.forms[sound]
        return any(words & self.forms[other] for other in classes)


class SoundGroups:
    """Coarse kinds of sound, by which a caption is compared with people's."""

    def __init__(self, data: Path) -> None:
        rows = read_table(data / "sound_groups.csv")
        self._patterns = {row["group"]: re.compile(rf"\b({row['pattern']})\b") for row in rows}

    def named(self, text: str | None) -> set[str]:
        words = " ".join(split_words(text or ""))
        return {group for group, pattern in self._patterns.items() if pattern.search(words)}

    def mentions(self, references: Iterable[str]) -> Counter[str]:
        return Counter(group for text in references for group in self.named(text))


class DevelopmentSets(NamedTuple):
    keywords: Keywords
    groups: SoundGroups
    audiocaps: list[Item]
    esc50: list[Item]
    urban: list[Item]
    voices: list[Item]
    ambiences: dict[str, Item]

    @classmethod
    def read(cls, data: Path) -> "DevelopmentSets":
        clips = (audiocaps(data), esc50(data), urbansound(data), voices(data))
        return cls(Keywords(data), SoundGroups(data), *clips, ambiences(data))


def audiocaps(data: Path) -> list[Item]:
    return [
        _item(data / "audiocaps/dev" / row["file_name"], *(row[f"caption_{n}"] for n in "12345"))
        for row in read_table(data / "audiocaps/dev.csv")
    ]


def esc50(data: Path) -> list[Item]:
    return [
        _item(data / "esc50/audio" / row["filename"], row["category"], recording=row["src_file"])
        for row in read_table(data / "esc50/meta/esc50.csv")
        if row["fold"] == "4"
    ]


def urbansound(data: Path) -> list[Item]:
    folder = data / "urbansound8k/audio/fold3"
    return [
        _item(folder / row["slice_file_name"], row["class"], recording=row["fsID"])
        for row in read_table(data / "urbansound8k/metadata/UrbanSound8K.csv")
        if row["fold"] == "3"
    ]


def voices(data: Path) -> list[Item]:
    return [
        _item(data / "librispeech/audio" / row["file"], row["sex"])
        for row in read_table(data / "librispeech/speakers.csv")
        if int(row["speaker"]) % 5 == 0
    ]


def ambiences(data: Path) -> dict[str, Item]:
    paths = sorted((data / "ambience/blanket").glob("*.opus"))
    return {path.stem: _item(path, path.stem) for path in paths}


def quieter(item: Item) -> Item:
    """20 dB less gain, before a 16-bit converter."""
    steps = np.round(item.samples * 0.1 * 2**15)
    return item._replace(samples=(steps / 2**15).astype(np.float32))


def through_camera(item: Item) -> Item:
    """8 kHz and 8-bit mu-law, as G.711 carries it."""
    narrow = soxr.resample(item.samples, RATE, 8000).clip(-1, 1)
    codes = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256))
    decoded = np.sign(narrow) * np.expm1(codes / 127 * np.log(256)) / 255
    return item._replace(samples=soxr.resample(decoded.astype(np.float32), 8000, RATE))


def _item(path: Path, *truth: str, recording: str | None = None) -> Item:
    samples = read_audio(path.with_suffix(".opus"), RATE)
    return Item(path.stem, recording or path.stem, truth, samples)
