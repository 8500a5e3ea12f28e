"""Batches for fine-tuning: the user's clips under changing conditions, and what is rehearsed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgecap_trainer.data.batches import Audio, Shuffler
from edgecap_trainer.data.cache import FeatureCache
from edgecap_trainer.data.sets import Clip
from edgecap_trainer.small.encoder_training.mixing import through_microphone
from edgecap_trainer.small.finetuning.text_examples import TextExample, TextExamples
from edgecap_trainer.small.model.encoder import BLOCK_ROWS
from edgecap_trainer.training.recipe import FinetuneRecipe

_UNCHANGED_SHARE, _BACKGROUND_SHARE = 0.3, 0.35
# A background's peak, against the clip's.
_BACKGROUND_DB = (-28, -6)


class FinetuneBatch(NamedTuple):
    audio: Audio
    # [clips]: which of the user's clips these are, and whether another sound was mixed in.
    clips: Tensor
    mixed: Tensor
    examples: list[TextExample]


class FinetuneBatches:
    """`backgrounds` is [clips, rows, bands] of features, and may be empty."""

    def __init__(
        self,
        clips: Sequence[Clip],
        cache: FeatureCache,
        backgrounds: np.ndarray,
        examples: TextExamples,
        recipe: FinetuneRecipe,
    ) -> None:
        self._clips, self._cache, self._backgrounds = clips, cache, backgrounds
        self._examples, self._recipe = examples, recipe
        lengths = [cache.rows(clip) for clip in clips]
        # By time rather than by count, so that long clips do not make a run longer.
        rows = recipe.batch_seconds * cache.front_end.sample_rate / cache.front_end.hop_samples
        size = max(2, round(rows / (np.mean(lengths) + BLOCK_ROWS)))
        self._shuffler = Shuffler(lengths, size, recipe.seed)

    def __call__(self, index: int) -> FinetuneBatch:
        random = np.random.default_rng((self._recipe.seed, index, 1))
        clips = self._shuffler(index)
        each, mixed = zip(*(self._vary(self._clips[clip], random) for clip in clips), strict=True)
        features = torch.nn.utils.rnn.pad_sequence(
            list(each), batch_first=True, padding_value=self._cache.front_end.silence_db
        )
        audio = Audio(features, torch.tensor([len(rows) for rows in each]))
        examples = [self._examples.draw(random) for _ in range(self._recipe.batch_captions)]
        return FinetuneBatch(audio, torch.tensor(clips), torch.tensor(mixed), examples)

    def _vary(self, clip: Clip, random: np.random.Generator) -> tuple[Tensor, bool]:
        """The clip at another offset within its blocks, perhaps over a background."""
        features = torch.from_numpy(self._cache.load(clip))
        chance = random.random()
        if chance < _UNCHANGED_SHARE:
            return features[random.integers(min(BLOCK_ROWS, len(features) // 10) + 1) :], False
        margins = random.integers(BLOCK_ROWS, size=2).tolist()
        power = torch.nn.functional.pad(_power(features), (0, 0, *margins))
        mixed = len(self._backgrounds) > 0 and chance > 1 - _BACKGROUND_SHARE
        if mixed:
            background = self._backgrounds[random.integers(len(self._backgrounds))]
            background = np.roll(background, random.integers(len(background)), axis=0)
            gain = 10 ** (random.uniform(*_BACKGROUND_DB) / 10)
            power += gain * _power(torch.from_numpy(np.resize(background, power.shape)).float())
        return through_microphone(power, random), mixed


def _power(decibels: Tensor) -> Tensor:
    """With a peak of one."""
    return 10 ** ((decibels - decibels.max()) / 10)
