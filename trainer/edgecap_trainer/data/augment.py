"""SpecAugment (Park et al. 2019), without time warping."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor
from torchaudio.functional import mask_along_axis_iid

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
        features = audio.features.clone()
        for clip, rows in zip(features, audio.rows.tolist(), strict=True):
            real = clip[:rows]
            real.copy_(torch.where(self._mask(real), real.mean(dim=0), real))
        return Audio(features, audio.rows)

    def _mask(self, clip: Tensor) -> Tensor:
        # torchaudio fills with one value, so it only marks the cells. Its widths exclude the limit.
        marks = torch.zeros_like(clip)[None]
        for _ in range(self.time_masks):
            marks = mask_along_axis_iid(marks, self.max_rows + 1, 1, axis=1, p=_MAX_SHARE_OF_CLIP)
        for _ in range(self.band_masks):
            marks = mask_along_axis_iid(marks, min(self.max_bands, clip.shape[1]) + 1, 1, axis=2)
        return marks[0].bool()
