"""A model as research code runs it: eager torch, and no key-value cache."""

from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.cost.contenders import BEAM, WholeWindow
from edgecap.inference.features import Floats
from edgecap.inference.spec import SPECIAL_TOKENS, START
from edgecap_trainer.captioning.decoder import Memory
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.captioning.search import repeat_memory


class EagerPeer(WholeWindow):
    def __init__(self, model: CaptionModel) -> None:
        super().__init__(model.front_end)
        self._model = model
        # Ours take their context from the stream. The authors' pad with zeros, which costs less.
        for module in model.modules():
            if isinstance(module, nn.Conv2d) and module.padding == (0, 1):
                module.padding = (1, 1)

    @classmethod
    def load(cls, file: Path) -> "EagerPeer":
        torch.set_num_threads(1)
        return cls(torch.load(file, weights_only=False))

    @torch.no_grad()
    def write(self, features: Floats) -> str:
        model = self._model
        frames = self.timed("encode", model.encode)(torch.from_numpy(features)[None])
        memory = repeat_memory(Memory(frames, torch.ones(frames.shape[:2], dtype=torch.bool)), BEAM)
        tokens = torch.full((BEAM, 1), START)
        scores = torch.tensor([0.0, *[-torch.inf] * (BEAM - 1)])
        # The last step is the one that would choose the end.
        for _ in range(model.rules.max_words + 1):
            tokens, scores = self.timed("step", self._step)(memory, tokens, scores)
        return model.vocabulary.decode(tokens[0, :-1].tolist())

    def _step(self, memory: Memory, tokens: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        totals = scores[:, None] + self._model.decoder(tokens, memory)[:, -1].log_softmax(dim=1)
        totals[:, : len(SPECIAL_TOKENS)] = -torch.inf
        scores, picks = totals.flatten().topk(BEAM)
        parents, words = picks // totals.shape[1], picks % totals.shape[1]
        return torch.cat((tokens[parents], words[:, None]), dim=1), scores
