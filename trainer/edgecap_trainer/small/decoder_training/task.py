"""The decoder's stages: it learns from text alone to put a selection of sounds into words."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgecap.inference.grammar import is_faithful
from edgecap_trainer.captioning.objectives import Captions, Objective, ObjectiveConfig, Reward, Scst
from edgecap_trainer.metrics.cider import cider_d
from edgecap_trainer.small.decoder_training.texts import Texts
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.sounds import random_mentions
from edgecap_trainer.small.muon import Muon
from edgecap_trainer.training.loop import Plan, Task

# In CIDEr-D. It is more than a caption could gain by the fault.
_UNFAITHFUL_COST = 3.0
_VALIDATION_TEXTS, _VALIDATION_CHOICES = 1000, 500


class FaithfulReward(Reward):
    """Also charges for a sentence that the runtime would reject. The target comes first."""

    def __init__(self, texts: Texts, config: Scst) -> None:
        super().__init__(([text.caption] for text in texts.train), config)
        self._texts = texts

    def __call__(self, caption: str, references: Sequence[str]) -> float:
        faithful = is_faithful(caption, self._texts.finder.find(references[0]), self._texts.sounds)
        return super().__call__(caption, references[1:]) - _UNFAITHFUL_COST * (not faithful)


class Wording(Task):
    def __init__(self, model: SmallModel, texts: Texts, config: ObjectiveConfig) -> None:
        super().__init__()
        self.model, self._texts = model, texts
        self.objective = Objective(config, model.decoder.config.width)
        if config.scst:
            self.objective.reward = FaithfulReward(texts, config.scst)

    def losses(self, batch: Captions) -> dict[str, Tensor]:
        memory = self.model.remember([self._texts.finder.find(text) for text in batch.targets])
        return self.objective(self.model, memory, batch)

    def validate(self) -> dict[str, float]:
        """On random choices of sounds, and on those that held-out captions mention."""
        sounds, random = self._texts.sounds, np.random.default_rng(0)
        choices = [random_mentions(sounds, random) for _ in range(_VALIDATION_CHOICES)]
        pairs = zip(self.model.describe(choices), choices, strict=True)
        faithful = float(np.mean([is_faithful(*pair, sounds) for pair in pairs]))
        if not (texts := self._texts.held_out[:_VALIDATION_TEXTS]):
            return {"score": faithful, "faithful": faithful}
        captions = self.model.describe([text.mentions for text in texts])
        cider = float(np.mean(cider_d(captions, [[text.caption] for text in texts])))
        return {"score": cider * faithful, "cider_d": cider, "faithful": faithful}

    def optimiser(self, plan: Plan, fused: bool) -> torch.optim.Optimizer:
        weights = {n: w for n, w in self.named_parameters() if not n.startswith("model.tagger.")}
        hidden = {name for name, w in weights.items() if ".layers." in name and w.ndim > 1}
        groups = [
            {"params": [w for name, w in weights.items() if name in hidden], "orthogonal": True},
            {"params": [w for name, w in weights.items() if name not in hidden], "weight_decay": 0},
        ]
        return Muon(groups, plan.weight_decay)
