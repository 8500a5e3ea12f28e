"""What a captioner is trained to do: cross-entropy, SCST and CL4AC, in any mixture."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from edgecap.inference.spec import END, PAD
from edgecap_trainer.captioning import search
from edgecap_trainer.captioning.decoder import MAX_POSITIONS, Memory
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.metrics.cider import CiderD
from edgecap_trainer.metrics.fluency import find_faults

Weight = Annotated[float, msgspec.Meta(ge=0, le=1000)]
# A word whose bias is lower than this cannot be written, so it is not taught either.
_BARRING_BIAS = -15.0


class Captions(NamedTuple):
    """The text that goes with a batch, one entry for each window."""

    targets: Sequence[str]
    # For SCST: all of the clip's captions.
    references: Sequence[Sequence[str]] = ()
    # For CL4AC: a caption of some other clip.
    negatives: Sequence[str] = ()


class Scst(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With `guard = false`, the defaults are the paper's form."""

    weight: Weight = 1.0
    samples: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1
    # Below 1, samples stay near the caption that search would write, which a short run needs.
    temperature: Annotated[float, msgspec.Meta(ge=0.1, le=2)] = 1.0
    # What a sample must beat: the greedy caption, or the mean of its clip's other samples.
    baseline: Literal["greedy", "samples"] = "greedy"
    guard: bool = True
    # What each fault of fluency costs under the guard, in CIDEr-D.
    fault_cost: Weight = 1.0

    def __post_init__(self) -> None:
        if self.baseline == "samples" and self.samples < 2:
            raise ValueError('baseline = "samples" needs `samples` of 2 or more')


class ObjectiveConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The loss is the weighted sum of its parts."""

    cross_entropy: Weight = 1.0
    label_smoothing: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1
    contrastive: Weight = 0.0
    scst: Scst | None = None

    def __post_init__(self) -> None:
        if not (self.cross_entropy or self.contrastive or (self.scst and self.scst.weight)):
            raise ValueError("every weight is 0, so there is nothing to learn")


class Objective(nn.Module):
    """`corpus` holds each training clip's captions. Only SCST reads it."""

    def __init__(
        self, config: ObjectiveConfig, width: int, corpus: Iterable[Sequence[str]] = ()
    ) -> None:
        super().__init__()
        self.config = config
        self.classifier = nn.Linear(width, 1) if config.contrastive else None
        self.reward = Reward(corpus, config.scst) if config.scst else None

    def forward(self, model: CaptionModel, memory: Memory, captions: Captions) -> dict[str, Tensor]:
        """The "loss", and its parts for the log."""
        config, parts = self.config, {}
        loss = torch.zeros((), device=memory.slots.device)
        if config.cross_entropy or config.contrastive:
            true = read(model, memory, captions.targets)
        if config.cross_entropy:
            parts["cross_entropy"] = cross_entropy(model, memory, true, config.label_smoothing)
            loss = loss + config.cross_entropy * parts["cross_entropy"]
        if self.classifier is not None:
            false = read(model, memory, captions.negatives)
            parts["contrastive"] = contrastive(self.classifier, true, false)
            loss = loss + config.contrastive * parts["contrastive"]
        if config.scst and self.reward:
            parts["scst"], parts["reward"] = self_critical(
                model, memory, captions.references, self.reward, config.scst
            )
            loss = loss + config.scst.weight * parts["scst"]
        return {"loss": loss, **parts}


class Reading(NamedTuple):
    """Padded captions, and the decoder's vector at each of their tokens."""

    tokens: Tensor
    hidden: Tensor


def read(model: CaptionModel, memory: Memory, captions: Sequence[str]) -> Reading:
    rows = [[*model.vocabulary.encode(text)[:-1][: MAX_POSITIONS - 1], END] for text in captions]
    longest = max(map(len, rows))
    padded = [row + [PAD] * (longest - len(row)) for row in rows]
    tokens = torch.tensor(padded, device=memory.slots.device)
    hidden, _ = model.decoder.advance(tokens, model.decoder.prepare(memory), memory.mask)
    return Reading(tokens, hidden)


def cross_entropy(
    model: CaptionModel, memory: Memory, reading: Reading, label_smoothing: float
) -> Tensor:
    """The mean over real tokens. Barred words are neither taught nor smoothed towards."""
    targets, bias = reading.tokens[:, 1:], memory.word_bias
    taught = targets != PAD
    if bias is not None:
        taught &= bias.gather(1, targets) > _BARRING_BIAS
    logits = model.decoder.logits(reading.hidden[:, :-1][taught], None).float()
    if bias is None:
        return nn.functional.cross_entropy(logits, targets[taught], label_smoothing=label_smoothing)
    clips = taught.nonzero()[:, 0]
    chances = (logits + bias[clips]).log_softmax(dim=1)
    spread = -(bias.detach().softmax(dim=1)[clips] * chances).sum(dim=1).mean()
    exact = nn.functional.nll_loss(chances, targets[taught])
    return (1 - label_smoothing) * exact + label_smoothing * spread


def contrastive(classifier: nn.Module, true: Reading, false: Reading) -> Tensor:
    """CL4AC's classifier loss, for a true pair (y = 0) plus its negative (y = 1)."""
    matched, mismatched = (
        classifier(hidden[tokens == END]).float() for tokens, hidden in (true, false)
    )
    return nn.functional.softplus(matched).mean() + nn.functional.softplus(-mismatched).mean()


class Reward:
    """CIDEr-D. Under the guard, the end counts as a word and faults of fluency are charged for."""

    def __init__(self, corpus: Iterable[Sequence[str]], config: Scst) -> None:
        self.cider = CiderD(corpus, count_end=config.guard)
        self.fault_cost = config.fault_cost if config.guard else 0.0

    def __call__(self, caption: str, references: Sequence[str]) -> float:
        score = self.cider.score(caption, references)
        if not self.fault_cost:
            return score
        repeated, unfinished, background = find_faults(caption)
        # The phrase is good English. It is a fault only as padding, where people did not use it.
        padding = background and not _mostly_background(references)
        return score - self.fault_cost * (repeated + unfinished + padding)


def _mostly_background(references: Sequence[str]) -> bool:
    return sum(find_faults(text).background for text in references) > len(references) / 2


def self_critical(
    model: CaptionModel,
    memory: Memory,
    references: Sequence[Sequence[str]],
    reward: Reward,
    config: Scst,
) -> tuple[Tensor, Tensor]:
    """SCST's loss for each sampled token, and the samples' mean reward."""

    def rewards_of(tokens: Tensor) -> Tensor:
        each = len(tokens) // len(references)
        texts = enumerate(search.to_text(model, tokens))
        rewards = [reward(text, references[row // each]) for row, text in texts]
        return torch.tensor(rewards, device=tokens.device).reshape(-1, each)

    repeated = search.repeat_memory(memory, config.samples)
    samples = search.sample(model, repeated, config.temperature)
    rewards = rewards_of(samples)
    if config.baseline == "greedy":
        baseline = rewards_of(search.greedy(model, memory))
    else:
        baseline = (rewards.sum(dim=1, keepdim=True) - rewards) / (config.samples - 1)
    chances = search.log_probability(model, repeated, samples, config.temperature)
    gains = (rewards - baseline).flatten() * chances
    return -gains.sum() / (samples[:, 1:] != PAD).sum(), rewards.mean()
