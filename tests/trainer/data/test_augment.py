import torch

from edgecap_trainer.data.augment import SpecAugment
from edgecap_trainer.data.batches import Audio


def test_masks_are_stripes_within_their_limits_and_the_real_rows():
    torch.manual_seed(0)
    audio = Audio(torch.randn(64, 1000, 64), torch.tensor([1000, 50] * 32))
    changed = SpecAugment()(audio).features != audio.features
    long, short = changed[::2], changed[1::2]
    rows, bands = long.all(dim=2), long.all(dim=1)
    assert long.equal(rows[:, :, None] | bands[:, None, :])
    assert 64 < rows.sum(dim=1).max() <= 128 and 8 < bands.sum(dim=1).max() <= 16
    assert not short[:, 50:].any() and short.all(dim=2).sum(dim=1).max() <= 20
