"""Batches of clips of like length. Each is a function of its number, so a run can resume."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgecap.errors import EdgecapError
from edgecap_trainer.captioning.objectives import Captions
from edgecap_trainer.data.cache import FeatureCache
from edgecap_trainer.data.sets import Clip

# This many batches are sorted by length together: little padding, yet new company each epoch.
_POOL_BATCHES = 50


class Audio(NamedTuple):
    # [clips, rows, bands], filled out with silence.
    features: Tensor
    # [clips], the number of real rows.
    rows: Tensor


class Batch(NamedTuple):
    audio: Audio
    captions: Captions


class Shuffler:
    """Deals examples into batches, each once an epoch."""

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int) -> None:
        self.lengths, self.seed = np.asarray(lengths), seed
        self.per_epoch = -(-len(lengths) // batch_size)
        self._epoch = -1
        self._batches: list[NDArray[np.int64]] = []

    def __call__(self, index: int) -> list[int]:
        epoch, position = divmod(index, self.per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._deal(epoch)
        return self._batches[position].tolist()

    def _deal(self, epoch: int) -> list[NDArray[np.int64]]:
        random = np.random.default_rng((self.seed, epoch))
        # Equal sizes, since a last batch of one would upset batch normalisation.
        unsorted = np.array_split(random.permutation(len(self.lengths)), self.per_epoch)
        batches = []
        for start in range(0, self.per_epoch, _POOL_BATCHES):
            group = unsorted[start : start + _POOL_BATCHES]
            pool = np.concatenate(group)
            pool = pool[np.argsort(self.lengths[pool], kind="stable")]
            batches += np.array_split(pool, len(group))
        return [batches[index] for index in random.permutation(len(batches))]


class CaptionBatches:
    """An epoch has each caption of each clip once."""

    def __init__(
        self,
        clips: Sequence[Clip],
        cache: FeatureCache,
        batch_size: int,
        seed: int,
        negatives: bool = False,
    ) -> None:
        if negatives and len({frozenset(clip.captions) for clip in clips}) < 2:
            raise EdgecapError(
                "the contrastive loss needs clips with different captions: add some, or choose "
                "another recipe"
            )
        self.cache, self.seed, self.negatives = cache, seed, negatives
        self.examples = [(clip, caption) for clip in clips for caption in clip.captions]
        lengths = [rows for clip in clips for rows in [cache.rows(clip)] * len(clip.captions)]
        self.shuffler = Shuffler(lengths, batch_size, seed)

    def __call__(self, index: int) -> Batch:
        clips, targets = zip(*(self.examples[n] for n in self.shuffler(index)), strict=True)
        random = np.random.default_rng((self.seed, index, 1))
        negatives = [self._negative(clip, random) for clip in clips] if self.negatives else []
        captions = Captions(targets, [clip.captions for clip in clips], negatives)
        return Batch(load_audio(clips, self.cache), captions)

    def _negative(self, clip: Clip, random: np.random.Generator) -> str:
        """Another clip's caption, and where there is one, a caption that this clip lacks."""
        start, count = int(random.integers(len(self.examples))), len(self.examples)
        others = (self.examples[(start + n) % count][1] for n in range(count))
        return next((text for text in others if text not in clip.captions), self.examples[start][1])


def load_audio(clips: Sequence[Clip], cache: FeatureCache) -> Audio:
    each = [torch.from_numpy(cache.load(clip)) for clip in clips]
    features = torch.nn.utils.rnn.pad_sequence(
        each, batch_first=True, padding_value=cache.front_end.silence_db
    )
    return Audio(features, torch.tensor([len(rows) for rows in each]))


def by_length(
    clips: Sequence[Clip], cache: FeatureCache, batch_size: int
) -> Iterator[tuple[list[Clip], Audio]]:
    """Every clip once, for inference."""
    ordered = sorted(clips, key=cache.rows)
    for start in range(0, len(ordered), batch_size):
        group = ordered[start : start + batch_size]
        yield group, load_audio(group, cache)
