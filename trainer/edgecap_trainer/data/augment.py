"""SpecAugment (Park et al. 2019), without time warping."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor

from edgecap_trainer.data.batches import Audio

Count = Annotated[int, msgspec.Meta(ge=0, le=1000)]
# So that the masks of a long clip's recipe do not erase a short one.
_MAX_SHARE_OF_CLIP = 0.2


class SpecAugment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    time_masks: Count = 2
    max_rows: Count = 64
    band_masks: Count = 2
    max_bands: Count = 8

    def __call__(self, audio: Audio) -> Audio:
        """Masked cells take the mean of their band over the clip. Padding stays silent."""
        features, rows = audio
        _, length, bands = features.shape
        real = (torch.arange(length, device=rows.device) < rows[:, None])[..., None]
        longest = (rows * _MAX_SHARE_OF_CLIP).long().clamp(max=self.max_rows)
        all_bands = torch.full_like(rows, bands)
        in_time = _stripes(self.time_masks, longest, rows, length)
        in_bands = _stripes(self.band_masks, all_bands.clamp(max=self.max_bands), all_bands, bands)
        means = (features * real).sum(dim=1, keepdim=True) / rows[:, None, None]
        masked = (in_time[:, :, None] | in_bands[:, None, :]) & real
        return Audio(torch.where(masked, means, features), rows)


def _stripes(count: int, widest: Tensor, extent: Tensor, size: int) -> Tensor:
    """[clips, size], true in `count` stripes of up to `widest` that lie within `extent`."""
    draws = torch.rand(2, len(extent), count, 1, device=extent.device)
    widths = (draws[0] * (widest[:, None, None] + 1)).long()
    starts = (draws[1] * (extent[:, None, None] - widths + 1)).long()
    places = torch.arange(size, device=extent.device)
    return ((places >= starts) & (places < starts + widths)).any(dim=1)
