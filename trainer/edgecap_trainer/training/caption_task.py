"""Learning to caption from audio and text, as a task for the training loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from edgecap_trainer.captioning import search
from edgecap_trainer.captioning.decoder import Memory
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.captioning.objectives import Objective
from edgecap_trainer.data.augment import SpecAugment
from edgecap_trainer.data.batches import Audio, Batch, by_length
from edgecap_trainer.data.cache import FeatureCache
from edgecap_trainer.data.sets import Clip
from edgecap_trainer.metrics.cider import cider_d
from edgecap_trainer.metrics.fluency import fault_rates
from edgecap_trainer.metrics.java import spice
from edgecap_trainer.training.loop import Task
from edgecap_trainer.training.recipe import ValidationConfig

_INFERENCE_BATCH = 16


@dataclass(frozen=True)
class Validation:
    clips: Sequence[Clip]
    cache: FeatureCache
    config: ValidationConfig

    def scores(self, model: CaptionModel) -> dict[str, float]:
        if not self.clips:
            return {}
        beam = self.config.beam if self.config.search == "beam" else None
        captions = caption_clips(model, self.clips, self.cache, beam)
        references = [clip.captions for clip in self.clips]
        scores = {"cider_d": float(np.mean(cider_d(captions, references)))}
        if self.config.choose_by == "spider":
            scores["spider"] = (scores["cider_d"] + spice(captions, references)) / 2
        return {"score": scores[self.config.choose_by], **scores, **fault_rates(captions)}


class CaptionTask(Task):
    def __init__(
        self,
        model: CaptionModel,
        objective: Objective,
        augment: SpecAugment,
        validation: Validation,
    ) -> None:
        super().__init__()
        self.model, self.objective = model, objective
        self.augment, self.validation = augment, validation

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        memory = hear(self.model, self.augment(batch.audio))
        return self.objective(self.model, memory, batch.captions)

    def validate(self) -> dict[str, float]:
        return self.validation.scores(self.model)

    def train(self, mode: bool = True) -> "CaptionTask":
        super().train(mode)
        for module in self.modules():
            # Frozen layers keep their statistics as well as their weights.
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self


def encode(model: CaptionModel, audio: Audio) -> tuple[Tensor, Tensor]:
    """Frames, and the mask of the real ones."""
    frames = model.encode(model.pad(audio.features))
    starts = torch.arange(frames.shape[1], device=frames.device) * model.framing.stride
    return frames, starts < audio.rows[:, None]


def hear(model: CaptionModel, audio: Audio) -> Memory:
    return model.listen(*encode(model, audio))


@torch.no_grad()
def caption_clips(
    model: CaptionModel, clips: Sequence[Clip], cache: FeatureCache, beam: int | None
) -> list[str]:
    device = next(model.parameters()).device
    captions: dict[Clip, str] = {}
    for group, (features, rows) in by_length(clips, cache, _INFERENCE_BATCH):
        memory = hear(model, Audio(features.to(device), rows.to(device)))
        captions.update(zip(group, search.write(model, memory, beam), strict=True))
    return [captions[clip] for clip in clips]
