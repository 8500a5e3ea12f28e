"""The decoder's stages: it learns from text alone to put a selection of sounds into words."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgecap_trainer.captioning import search
from edgecap_trainer.captioning.model import Memory
from edgecap_trainer.captioning.objectives import Captions, Objective, ObjectiveConfig, Reward, Scst
from edgecap_trainer.metrics.cider import cider_d
from edgecap_trainer.metrics.fluency import fault_rates
from edgecap_trainer.small.decoder_training.texts import Texts, sounds_of
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.selection import Selection
from edgecap_trainer.small.model.sounds import Mentions
from edgecap_trainer.small.muon import Muon
from edgecap_trainer.training.loop import Plan, Task

# In CIDEr-D. Each is more than a caption could gain by the fault.
_WRONG_SOUNDS_COST, _WRONG_ORDER_COST, _GRAMMAR_COST = 3.0, 2.0, 1.5
_VALIDATION_TEXTS = 1000


class FaithfulReward(Reward):
    """Also charges for bad grammar, and for other sounds or order than the first reference's."""

    def __init__(self, texts: Texts, config: Scst) -> None:
        super().__init__(([text.caption] for text in texts.train), config)
        self._find, self._grammar = texts.finder.find, texts.grammar

    def __call__(self, caption: str, references: Sequence[str]) -> float:
        said, meant = self._find(caption), self._find(references[0])
        wrong = _WRONG_ORDER_COST if sounds_of(said) == sounds_of(meant) else _WRONG_SOUNDS_COST
        cost = wrong * (said != meant) + _GRAMMAR_COST * (not self._grammar.accepts(caption))
        return super().__call__(caption, references[1:]) - cost


class Wording(Task):
    def __init__(self, model: SmallModel, texts: Texts, config: ObjectiveConfig) -> None:
        super().__init__()
        self.model, self._texts = model, texts
        self.objective = Objective(config, model.decoder.config.width)
        if config.scst:
            self.objective.reward = FaithfulReward(texts, config.scst)

    def losses(self, batch: Captions) -> dict[str, Tensor]:
        memory = self._remember([self._texts.finder.find(text) for text in batch.targets])
        return self.objective(self.model, memory, batch)

    def validate(self) -> dict[str, float]:
        """Against held-out captions, from the sounds that each of them mentions."""
        texts = self._texts.held_out[:_VALIDATION_TEXTS]
        if not texts:
            return {}
        captions = search.write(self.model, self._remember([text.mentions for text in texts]))
        cider = float(np.mean(cider_d(captions, [[text.caption] for text in texts])))
        pairs = zip(captions, texts, strict=True)
        faithful = np.mean([self._texts.finder.find(c) == text.mentions for c, text in pairs])
        grammatical = np.mean([self._texts.grammar.accepts(caption) for caption in captions])
        scores = {"cider_d": cider, "faithful": float(faithful), "grammatical": float(grammatical)}
        return {"score": math.prod(scores.values()), **scores, **fault_rates(captions)}

    def optimiser(self, plan: Plan, fused: bool) -> torch.optim.Optimizer:
        weights = {n: w for n, w in self.named_parameters() if not n.startswith("model.tagger.")}
        hidden = {name for name, w in weights.items() if ".layers." in name and w.ndim > 1}
        groups = [
            {"params": [w for name, w in weights.items() if name in hidden], "orthogonal": True},
            {"params": [w for name, w in weights.items() if name not in hidden], "weight_decay": 0},
        ]
        return Muon(groups, plan.weight_decay)

    def _remember(self, scenes: Sequence[Mentions]) -> Memory:
        return self.model.remember(Selection.of(scenes, self.model.permits.device))
