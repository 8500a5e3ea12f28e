"""Prints a column of the table in docs/using/fine-tuning.md: python -m benchmarks.finetune"""

import csv
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.quality import scoring, sets
from benchmarks.quality.scoring import Texts
from benchmarks.quality.sets import RATE, Item
from edgecap import Captioner
from edgecap.audio.decoding import read_audio

_HELD_OUT_ONE_IN = 3


class NewSound(NamedTuple):
    files: str
    # A caption names the sound if it matches this.
    words: str
    # Model-written. Clips take them in turn.
    captions: tuple[str, ...]


# Neither AudioSet's 527 classes nor the shipped model has any of these.
CASES = {
    "yawn": [
        NewSound(
            "noise-of-life/yawn-*",
            r"yawn",
            ("Someone yawns.", "A person yawns.", "A tired person is yawning."),
        )
    ],
    "kitchen": [
        NewSound(
            "kitchen20/sweep_*",
            r"broom",
            ("A broom sweeps the floor.", "Someone sweeps with a broom."),
        ),
        NewSound(
            "kitchen20/peel_*",
            r"vegetable",
            ("Someone peels a vegetable.", "A vegetable is being peeled."),
        ),
        NewSound(
            "kitchen20/stove-burner_*",
            r"burner",
            ("A gas burner is lit.", "Someone lights a gas burner."),
        ),
    ],
}


def recording_of(path: Path) -> str:
    """Kitchen20 cuts several clips from a recording, and numbers their fold and place."""
    return re.sub(r"_\d-|-[A-Z]-\d+$", "", path.stem)


def write_folder(data: Path, sounds: list[NewSound], folder: Path) -> list[Item]:
    """Makes the user's folder. Returns the clips of every third recording, which it lacks."""
    rows, held_out = [("file_name", "caption_1")], []
    for sound in sounds:
        paths = sorted((data / "extra").glob(sound.files))
        unseen = sorted(set(map(recording_of, paths)))[1::_HELD_OUT_ONE_IN]
        for number, path in enumerate(p for p in paths if recording_of(p) not in unseen):
            shutil.copy(path, folder)
            rows.append((path.name, sound.captions[number % len(sound.captions)]))
        held_out += [
            Item(path.stem, recording_of(path), (sound.words,), read_audio(path, RATE))
            for path in paths
            if recording_of(path) in unseen
        ]
    with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return held_out


def timed(*arguments: object) -> str:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = time.monotonic(), cpu_seconds()
    command = [sys.executable, "-m", "edgecap", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return f"{time.monotonic() - wall:.0f} s ({cpu_seconds() - cpu:.0f} s of CPU)"


def measures(
    before: Captioner, after: Captioner, held_out: list[Item], data: Path
) -> Iterator[tuple[str, str]]:
    def named(items: list[Item], texts: Texts) -> str:
        found = scoring.judged(items, texts, lambda words, text: bool(re.search(words, text)))
        return found.percent()

    esc50, dev = sets.esc50(data), sets.audiocaps(data)
    yield "Held-out clips", str(len(held_out))
    yield "New sound named, before", named(held_out, scoring.write(before, held_out))
    yield "New sound named, after", named(held_out, scoring.write(after, held_out))
    others = np.random.default_rng(0).permutation(len(esc50))
    in_company = [
        item._replace(samples=np.concatenate([_full_scale(esc50[other]), _full_scale(item)]))
        for item, other in zip(held_out, others, strict=False)
    ]
    following = named(in_company, scoring.write(after, in_company))
    yield "The same, when it follows a clip of ESC-50", following
    old_esc50, new_esc50 = (scoring.write(captioner, esc50) for captioner in (before, after))
    old_dev, new_dev = (scoring.write(captioner, dev) for captioner in (before, after))
    any_new = ("|".join({item.truth[0] for item in held_out}),)
    unrelated = [item._replace(truth=any_new) for item in (*esc50, *dev)]
    wrongly = named(unrelated, [*new_esc50, *new_dev])
    yield "Wrongly named in ESC-50 fold 4 and `audiocaps/dev`", wrongly

    old, new = (scoring.cider(dev, texts) for texts in (old_dev, new_dev))
    yield "CIDEr-D on `audiocaps/dev`, before", f"{np.mean(old.values):.3f}"
    yield "Its change", new.minus(old).number()
    keywords = sets.Keywords(data)
    old, new = (scoring.named(esc50, texts, keywords) for texts in (old_esc50, new_esc50))
    yield "Change in sounds named, ESC-50 fold 4", new.minus(old).points()


def _full_scale(item: Item) -> np.ndarray:
    return item.samples / max(np.abs(item.samples).max(), 1e-6)


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--case", type=click.Choice(list(CASES)), default="yawn")
def main(data: Path, case: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clips, run, bundle = (Path(scratch, name) for name in ("clips", "run", "bundle"))
        clips.mkdir()
        held_out = write_folder(data, CASES[case], clips)
        rows = [
            ("Training clips", str(len(list(clips.glob("*.opus"))))),
            ("`edgecap train`", timed("train", "finetune", "--data", clips, "--out", run)),
            (
                "`edgecap export --precision int8`",
                timed("export", run, "--out", bundle, "--precision", "int8"),
            ),
            *measures(Captioner(), Captioner(bundle), held_out, data),
        ]
    click.echo(f"| | `{case}` |\n| --- | --- |")
    for name, value in rows:
        click.echo(f"| {name} | {value} |")


if __name__ == "__main__":
    main()
