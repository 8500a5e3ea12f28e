"""Prints the table of docs/developing/methods.md: python -m benchmarks.methods

The shipped model's decoder learns AudioCaps' captions from the AudioSet labels of their clips, and
is judged on clips that it has not seen. Clotho is the data set to transfer from.
"""

import copy
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from benchmarks.quality.estimates import Sample
from edgecap.inference.sounds import Mention, Mentions
from edgecap.inference.spec import SearchRules
from edgecap_trainer.captioning.decoder import Memory
from edgecap_trainer.captioning.objectives import Captions, Objective, ObjectiveConfig, Scst
from edgecap_trainer.cnn10.pretrained import embed_with_word2vec
from edgecap_trainer.data.batches import Shuffler
from edgecap_trainer.data.tables import read_captions
from edgecap_trainer.metrics.cider import cider_d
from edgecap_trainer.metrics.fluency import Faults, find_faults
from edgecap_trainer.small.decoder_training.texts import Text
from edgecap_trainer.small.encoder_training.catalogue import read_table
from edgecap_trainer.small.model.mentions import MentionFinder
from edgecap_trainer.small.model.network import SmallConfig, SmallModel
from edgecap_trainer.small.model.sounds import sounds_and_phrases
from edgecap_trainer.small.training import SmallRecipe
from edgecap_trainer.training.loop import Hardware, Plan, Task, fit
from edgecap_trainer.training.recipe import parse, read_settings
from edgecap_trainer.vocabulary import Vocabulary, split_words

BASE = "Cross-entropy"
_MIN_WORD_COUNT = 25
_SPLITS = ("validation", "test")
_HELD_OUT_ONE_IN = 20
_REFERENCES = 10
_WORD2VEC_CAPTIONS = 15_000


class Schedule(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float


SOURCE = Schedule(steps=200, batch_size=64, learning_rate=3e-3)
TARGET = Schedule(steps=300, batch_size=48, learning_rate=3e-3)
FURTHER = Schedule(steps=150, batch_size=16, learning_rate=6e-4)
_GUARDED = Scst(samples=4, temperature=0.6, baseline="samples", fault_cost=0.25)
FURTHER_OBJECTIVES = {
    "+ SCST": ObjectiveConfig(cross_entropy=0, scst=replace(_GUARDED, guard=False)),
    "+ guarded SCST": ObjectiveConfig(cross_entropy=0, scst=_GUARDED),
    "+ as many steps of cross-entropy": ObjectiveConfig(),
}


class UnmaskedModel(SmallModel):
    """No word is barred, as in the papers, or the model could not make the faults at all."""

    def remember(self, choices: Sequence[Mentions]) -> Memory:
        return super().remember(choices)._replace(word_bias=None)


class Writing(Task):
    def __init__(self, model: SmallModel, objective: Objective) -> None:
        super().__init__()
        self.model, self.objective = model, objective

    def losses(self, batch: tuple[list[Mentions], Captions]) -> dict[str, Tensor]:
        return self.objective(self.model, self.model.remember(batch[0]), batch[1])


@cache
def labelled(labels: str) -> Mentions:
    """The sounds that a clip's labels stand for, without the kinds of those that are there."""
    classes, sounds = set(labels.split(";")), enumerate(sounds_and_phrases())
    found = {place: sound for place, sound in sounds if classes.intersection(sound.classes)}
    kinds = {sound.kind for sound in found.values()}
    return tuple(Mention(place) for place, sound in found.items() if sound.name not in kinds)


class Experiment:
    def __init__(self, data: Path, split: str) -> None:
        sounds = tuple(sounds_and_phrases())
        rows = read_table(data / "audiocaps/train_labelled.csv")
        texts = [Text(row["caption"], labelled(row["labels"])) for row in rows]
        self.test = texts[_SPLITS.index(split) :: _HELD_OUT_ONE_IN]
        self.target = [t for n, t in enumerate(texts) if n % _HELD_OUT_ONE_IN >= len(_SPLITS)]
        clotho = read_captions(data / "clotho/clotho_captions_development.csv")
        # Clotho has no labels, so the sounds that a caption mentions stand in for them.
        find = MentionFinder(sounds).find
        self.source = [
            Text(caption, tuple(sorted(Mention(m.sound) for m in find(caption))))
            for clip in clotho
            for caption in clip.captions
        ]
        seen = (text.caption for text in (*self.source, *self.target))
        self._vocabulary = Vocabulary().extended(seen, _MIN_WORD_COUNT)
        self._config = SmallConfig(
            labels=(),
            own_classes=tuple(dict.fromkeys(name for sound in sounds for name in sound.classes)),
            sounds=sounds,
            # No caption is seen twice, so dropout would only cost time.
            decoder=replace(parse(read_settings("small"), SmallRecipe).decoder, dropout=0),
            rules=SearchRules(max_words=20),
            has_encoder=False,
        )
        corpus = [[text.caption] for text in self.target]
        self._further = {
            name: Objective(config, self._config.decoder.width, corpus)
            for name, config in FURTHER_OBJECTIVES.items()
        }

    def untrained(self, seed: int) -> SmallModel:
        torch.manual_seed(seed)
        return UnmaskedModel(self._config, self._vocabulary)

    def models(self, seed: int, pretrained: SmallModel) -> Iterator[tuple[str, SmallModel]]:
        """Each method is added to the base alone. Stages of one length see the same batches."""
        start = self.untrained(seed)
        base = trained(start, self.target, TARGET, seed)
        yield BASE, base
        yield "+ transfer", trained(pretrained, self.target, TARGET, seed)
        for name, objective in self._further.items():
            yield name, trained(base, self.target, FURTHER, seed, objective)
        known = self._vocabulary.ids
        texts = [" ".join(w for w in split_words(t.caption) if w in known) for t in self.target]
        embed_with_word2vec(start, texts[:_WORD2VEC_CAPTIONS], skip_gram=False, seed=seed)
        torch.manual_seed(seed)
        contrastive = Objective(ObjectiveConfig(contrastive=1), start.decoder.config.width)
        yield "+ CL4AC", trained(start, self.target, TARGET, seed, contrastive)

    def judge(self, model: SmallModel) -> np.ndarray:
        """[measures, clips]: CIDEr-D, each fault, and any of them."""
        captions = model.describe([text.mentions for text in self.test])
        scores = cider_d(captions, [[text.caption] for text in self.test])
        return np.vstack((scores, _faults(captions)))


def trained(
    start: SmallModel,
    texts: list[Text],
    stage: Schedule,
    seed: int,
    objective: Objective | None = None,
) -> SmallModel:
    plain = Objective(ObjectiveConfig(), start.decoder.config.width)
    task = Writing(copy.deepcopy(start), objective or plain)
    plan = Plan(
        stage.steps, stage.learning_rate, stage.steps // 10, "linear", clip_norm=2, seed=seed
    )
    with tempfile.TemporaryDirectory() as folder:
        fit(task, _batches(texts, stage, seed), plan, Path(folder, "stage"), Hardware("cpu"))
    return task.model


def _batches(
    texts: list[Text], stage: Schedule, seed: int
) -> Callable[[int], tuple[list[Mentions], Captions]]:
    lengths = [len(text.caption.split()) for text in texts]
    # A later stage must not begin with the captions that the base has just learnt.
    shuffler = Shuffler(lengths, stage.batch_size, seed + stage.steps)
    alike = defaultdict(list)
    for text in texts:
        alike[text.mentions].append(text.caption)

    def batch(index: int) -> tuple[list[Mentions], Captions]:
        random = Random(f"{seed} {index}")
        targets, scenes = zip(*(texts[place] for place in shuffler(index)), strict=True)
        # A training clip has one caption, so SCST's references are those of the same sounds.
        references = [random.choices(alike[scene], k=_REFERENCES) for scene in scenes]
        # Neighbours have only their length in common, so each is the next one's negative.
        return list(scenes), Captions(targets, references, [*targets[1:], targets[0]])

    return batch


def _faults(captions: Sequence[str]) -> np.ndarray:
    faults = np.array([find_faults(caption) for caption in captions]).T
    return np.vstack((faults, faults.any(axis=0)))


def table(results: dict[str, np.ndarray], human: Sequence[str]) -> Iterator[str]:
    """`results` has [seeds, measures, clips] for each method."""
    titles = [name.capitalize() for name in Faults._fields]
    yield f"| | CIDEr-D | Gain | {' | '.join(titles)} | Any fault | Change in it |"
    yield "| --- " * (len(titles) + 5) + "|"
    for name, values in results.items():
        cider, *faults = values.mean(axis=2).T
        changes = (values - results[BASE]).mean(axis=0)
        gain, *_, damage = (Sample(list(row), list(map(str, range(len(row))))) for row in changes)
        cells = [
            f"{cider.mean():.3f} ± {cider.std(ddof=1):.3f}",
            "" if name == BASE else gain.number(),
            *(f"{100 * rate.mean():.1f} ± {100 * rate.std(ddof=1):.1f} %" for rate in faults),
            "" if name == BASE else damage.points(),
        ]
        yield f"| {name} | {' | '.join(cells)} |"
    rates = (f"{100 * rate:.1f} %" for rate in _faults(human).mean(axis=1))
    yield f"| People's captions | | | {' | '.join(rates)} | |"


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--seeds", type=click.IntRange(min=2), default=3)
@click.option("--split", type=click.Choice(_SPLITS), default="test")
def main(data: Path, seeds: int, split: str) -> None:
    torch.set_num_threads(1)
    experiment = Experiment(data, split)
    # Like the papers' PANNs encoder, one pretrained model serves every seed.
    pretrained = trained(experiment.untrained(seeds), experiment.source, SOURCE, seeds)
    results: dict[str, list[np.ndarray]] = {}
    for seed in range(seeds):
        for name, model in experiment.models(seed, pretrained):
            results.setdefault(name, []).append(experiment.judge(model))
            click.echo(f"seed {seed}, {name}: {results[name][-1].mean(axis=1).round(3)}", err=True)
    human = [text.caption for text in experiment.test]
    for line in table({name: np.stack(each) for name, each in results.items()}, human):
        click.echo(line)
    click.echo(
        f"\n{seeds} seeds, {len(experiment.test)} clips, {time.process_time():.0f} s of CPU."
    )


if __name__ == "__main__":
    main()
