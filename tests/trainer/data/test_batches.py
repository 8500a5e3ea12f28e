import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap.errors import EdgecapError
from edgecap_trainer.cnn10.model import PAPER_FRONT_END
from edgecap_trainer.data.batches import CaptionBatches, Shuffler
from edgecap_trainer.data.cache import FeatureCache
from edgecap_trainer.data.sets import Clip, Listing, find_data_sets


@given(st.lists(st.integers(1, 99), min_size=1, max_size=300), st.integers(1, 9), st.integers(0, 3))
def test_an_epoch_has_each_example_once_wherever_the_run_began(lengths, size, epoch):
    shuffler = Shuffler(lengths, size, seed=1)
    indices = range(epoch * shuffler.per_epoch, (epoch + 1) * shuffler.per_epoch)
    batches = [shuffler(index) for index in indices]
    assert sorted(n for batch in batches for n in batch) == list(range(len(lengths)))
    assert all(size / 2 <= len(batch) <= size or len(batches) == 1 for batch in batches)
    assert Shuffler(lengths, size, seed=1)(indices[-1]) == batches[-1]


def test_batches_need_little_padding_and_change_each_epoch():
    lengths = np.random.default_rng(0).integers(1300, 2600, 4000)
    shuffler = Shuffler(lengths, 32, seed=0)
    epochs = [{frozenset(shuffler(125 * epoch + n)) for n in range(125)} for epoch in range(2)]
    assert sum(32 * lengths[list(batch)].max() for batch in epochs[0]) < 1.02 * lengths.sum()
    assert not epochs[0] & epochs[1]


def test_a_negative_is_a_caption_of_another_clip(folder, tmp_path):
    cache = FeatureCache(tmp_path, PAPER_FRONT_END)
    clips = cache.check(find_data_sets(folder)[0].listing("train")).clips
    batches = CaptionBatches(clips, cache, 4, seed=0, negatives=True)
    captions = [batches(index).captions for index in range(30)]
    pairs = {pair for c in captions for pair in zip(c.targets, c.negatives, strict=True)}
    assert len(pairs) == 4 * 3 and all(target != negative for target, negative in pairs)
    with pytest.raises(EdgecapError, match="different captions"):
        CaptionBatches(clips[:1], cache, 4, seed=0, negatives=True)


def test_features_do_not_stay_in_memory(folder, tmp_path):
    def peak_bytes(count):
        paths = [shutil.copy(folder / "dog.wav", tmp_path / f"{n}.wav") for n in range(count)]
        cache = FeatureCache(tmp_path / "cache", PAPER_FRONT_END)
        tracemalloc.start()
        clips, _ = cache.check(Listing([Clip(p.name, p, ("a dog",)) for p in paths], []))
        tracemalloc.reset_peak()
        batches = CaptionBatches(clips, cache, 2, seed=0)
        assert sum(len(batches(index).audio.rows) for index in range(count // 2)) == count
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak, cache.load(clips[0]).nbytes

    (few, clip_bytes), (many, _) = peak_bytes(4), peak_bytes(64)
    assert many - few < 60 * clip_bytes / 4
