"""Writing captions in torch, a batch at a time, under the rules that the runtime follows."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from edgecap.inference.search import BARRED
from edgecap.inference.spec import END, PAD, SPECIAL_TOKENS, START
from edgecap_trainer.captioning.decoder import KeysValues, Memory
from edgecap_trainer.captioning.model import CaptionModel


class Rules:
    """A model's `SearchRules`, as masks over its vocabulary."""

    def __init__(self, model: CaptionModel, device: torch.device) -> None:
        rules, ids = model.rules, model.vocabulary.ids
        self.min_words, self.max_words = max(rules.min_words, 1), rules.max_words

        def mask_of(words: tuple[str, ...]) -> Tensor:
            mask = torch.zeros(len(ids), dtype=torch.bool, device=device)
            mask[[ids[word] for word in words if word in ids]] = True
            return mask

        self.special = mask_of(SPECIAL_TOKENS)
        self.never_last = mask_of(rules.never_last)
        self.once_only = None if rules.repeatable is None else ~mask_of(rules.repeatable)

    def barred(self, tokens: Tensor) -> Tensor:
        """[batch, length] tokens from the start -> [batch, vocabulary], what may not come next."""
        words = tokens.shape[1] - 1
        barred = (self.special | (words >= self.max_words)).repeat(len(tokens), 1)
        if self.once_only is not None:
            barred |= torch.zeros_like(barred).scatter_(1, tokens, True) & self.once_only
        barred[:, END] = self.never_last[tokens[:, -1]] | (words < self.min_words)
        return barred

    def choices(self, logits: Tensor, tokens: Tensor) -> Tensor:
        """Logits for one who cannot go back, and so must end when nothing else is allowed."""
        barred = self.barred(tokens)
        barred[:, END] &= ~barred.all(dim=1)
        return logits.float().masked_fill(barred, -math.inf)


class _Reader:
    """Feeds the decoder one token at a time."""

    def __init__(self, model: CaptionModel, memory: Memory) -> None:
        self.decoder, self.mask, self.word_bias = model.decoder, memory.mask, memory.word_bias
        self.audio = model.decoder.prepare(memory)
        self.cache: list[KeysValues] | None = None

    def logits(self, tokens: Tensor) -> Tensor:
        hidden, self.cache = self.decoder.advance(tokens[:, -1:], self.audio, self.mask, self.cache)
        return self.decoder.logits(hidden, self.word_bias)[:, 0].float()

    def keep(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.word_bias = None if self.word_bias is None else self.word_bias[rows]
        self.audio = [KeysValues(keys[rows], values[rows]) for keys, values in self.audio]
        self.cache = [KeysValues(keys[rows], values[rows]) for keys, values in self.cache or ()]


def write(model: CaptionModel, memory: Memory, beam: int | None = 3) -> list[str]:
    """A caption for each window: the runtime's at this beam width, or with None the greedy one."""
    tokens = greedy(model, memory) if beam is None else beam_search(model, memory, beam)
    return to_text(model, tokens)


def to_text(model: CaptionModel, tokens: Tensor) -> list[str]:
    return [model.vocabulary.decode(row) for row in tokens.tolist()]


def greedy(model: CaptionModel, memory: Memory) -> Tensor:
    """[batch, length] tokens: the start, the likeliest word each time, the end, then padding."""
    return _unroll(model, memory, lambda logits: logits.argmax(dim=1))


def sample(model: CaptionModel, memory: Memory, temperature: float = 1.0) -> Tensor:
    """As `greedy`, with each word drawn from the model's distribution."""
    return _unroll(model, memory, lambda logits: _draw(logits / temperature))


def log_probability(
    model: CaptionModel, memory: Memory, tokens: Tensor, temperature: float = 1.0
) -> Tensor:
    """[batch], with gradients: the log of the chance that `sample` gives these tokens."""
    with without_dropout(model.decoder):
        logits = model.decoder(tokens[:, :-1], memory)
    rules = Rules(model, tokens.device)
    total = torch.zeros(len(tokens), device=tokens.device)
    for length, step in enumerate(logits.unbind(dim=1), start=1):
        chances = (rules.choices(step, tokens[:, :length]) / temperature).log_softmax(dim=1)
        chosen = chances.gather(1, tokens[:, length, None])[:, 0]
        total = total + torch.where(tokens[:, length] == PAD, 0.0, chosen)
    return total


@torch.no_grad()
def beam_search(model: CaptionModel, memory: Memory, beam: int) -> Tensor:
    """The runtime's search. A row is all padding if the rules allow no caption."""
    device, clips = memory.slots.device, len(memory.slots)
    rules, penalty = Rules(model, device), model.rules.length_penalty
    best = torch.full((clips, rules.max_words + 2), PAD, device=device)
    best_rank = torch.full((clips,), -math.inf, device=device)
    # One row for each beam of each clip that is still being searched.
    active = torch.arange(clips, device=device)
    tokens = torch.full((clips, 1), START, device=device)
    scores = torch.zeros(clips, 1, device=device)
    with without_dropout(model.decoder):
        reader = _Reader(model, memory)
        for words in range(rules.max_words + 1):
            chances = reader.logits(tokens).log_softmax(dim=1)
            chances = chances.masked_fill(rules.barred(tokens), -math.inf)
            totals = scores[..., None] + chances.unflatten(0, scores.shape)
            first_rows = torch.arange(len(active), device=device) * scores.shape[1]

            ending, ended = totals[..., END].max(dim=1)
            rank = ending / (words + 1) ** penalty
            better = (rank > best_rank[active]) & (ending > BARRED)
            best_rank[active[better]] = rank[better]
            best[active[better], : words + 1] = tokens[(first_rows + ended)[better]]
            best[active[better], words + 1] = END

            totals[..., END] = -math.inf
            scores, picks = totals.flatten(1).topk(min(beam, totals[0].numel()))
            hopeful = scores[:, 0] / (words + 2) ** penalty > best_rank[active]
            if not hopeful.any():
                break
            active, scores, picks = active[hopeful], scores[hopeful], picks[hopeful]
            parents = (first_rows[hopeful, None] + picks // chances.shape[1]).flatten()
            tokens = torch.cat((tokens[parents], picks.reshape(-1, 1) % chances.shape[1]), dim=1)
            reader.keep(parents)
    return best


def repeat_memory(memory: Memory, times: int) -> Memory:
    """What the decoder needs of each window, `times` times in a row."""
    slots, mask, word_bias = memory
    return Memory(
        slots.repeat_interleave(times, dim=0),
        mask.repeat_interleave(times, dim=0),
        None if word_bias is None else word_bias.repeat_interleave(times, dim=0),
    )


@contextmanager
def without_dropout(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(was_training)


@torch.no_grad()
def _unroll(model: CaptionModel, memory: Memory, choose: Callable[[Tensor], Tensor]) -> Tensor:
    device, clips = memory.slots.device, len(memory.slots)
    rules = Rules(model, device)
    tokens = torch.full((clips, rules.max_words + 2), PAD, device=device)
    tokens[:, 0] = START
    active = torch.arange(clips, device=device)
    length = 1
    # Autocast would keep the weights that it rounds here, cut off from their gradients.
    rounding = torch.autocast(
        device.type, enabled=torch.is_autocast_enabled(device.type), cache_enabled=False
    )
    with without_dropout(model.decoder), rounding:
        reader = _Reader(model, memory)
        while len(active):
            so_far = tokens[active, :length]
            chosen = choose(rules.choices(reader.logits(so_far), so_far))
            tokens[active, length] = chosen
            length += 1
            going_on = chosen != END
            if not going_on.all():
                active = active[going_on]
                reader.keep(going_on)
    return tokens[:, :length]


def _draw(logits: Tensor) -> Tensor:
    """One random number for each row, where `torch.multinomial` takes one for each word."""
    edges = logits.softmax(dim=1).cumsum(dim=1)
    points = (1 - torch.rand(len(edges), 1, device=edges.device)) * edges[:, -1:]
    return torch.searchsorted(edges, points)[:, 0]
