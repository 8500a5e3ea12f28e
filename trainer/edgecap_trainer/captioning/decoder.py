"""The papers' Transformer decoder: post-norm, GELU and sinusoidal positions."""

import math
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn

MAX_POSITIONS = 128


class DecoderConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: int = 128
    layers: int = 2
    heads: int = 4
    feed_forward: int = 2048
    dropout: float = 0.2


class Memory(NamedTuple):
    """What the decoder is told of a batch of windows."""

    # [batch, slots, width], for it to attend to.
    slots: Tensor
    # [batch, slots], true where a slot is real.
    mask: Tensor
    # [batch, vocabulary], added to the logits: it bars words for which there is no evidence.
    word_bias: Tensor | None = None


class KeysValues(NamedTuple):
    """Each is [batch, heads, positions, head width]."""

    keys: Tensor
    values: Tensor


class Attention(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * config.width)
        self.output = nn.Linear(config.width, config.width)

    def project(self, source: Tensor) -> KeysValues:
        keys, values = self.key_value(source).chunk(2, dim=-1)
        return KeysValues(self._split_heads(keys), self._split_heads(values))

    def forward(self, hidden: Tensor, source: KeysValues, visible: Tensor) -> Tensor:
        queries = self._split_heads(self.query(hidden))
        mixed = nn.functional.scaled_dot_product_attention(queries, *source, attn_mask=visible)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _split_heads(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class DecoderLayer(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.self_attention = Attention(config)
        self.cross_attention = Attention(config)
        self.expand = nn.Linear(config.width, config.feed_forward)
        self.contract = nn.Linear(config.feed_forward, config.width)
        self.self_norm = nn.LayerNorm(config.width)
        self.cross_norm = nn.LayerNorm(config.width)
        self.final_norm = nn.LayerNorm(config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, hidden: Tensor, audio: KeysValues, audio_mask: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        words = self.self_attention.project(hidden)
        if past is not None:
            words = KeysValues(*(torch.cat(pair, dim=2) for pair in zip(past, words, strict=True)))
        new, total = hidden.shape[1], words.keys.shape[2]
        causal = torch.ones(new, total, dtype=torch.bool, device=hidden.device).tril(total - new)
        hidden = self.self_norm(hidden + self.dropout(self.self_attention(hidden, words, causal)))
        heard = self.cross_attention(hidden, audio, audio_mask[:, None, None])
        hidden = self.cross_norm(hidden + self.dropout(heard))
        update = self.contract(nn.functional.gelu(self.expand(hidden)))
        return self.final_norm(hidden + self.dropout(update)), words


class Decoder(nn.Module):
    positions: Tensor

    def __init__(self, config: DecoderConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        nn.init.normal_(self.embedding.weight, std=config.width**-0.5)
        self.register_buffer("positions", sinusoids(MAX_POSITIONS, config.width), persistent=False)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.layers))
        self.output = nn.Linear(config.width, vocabulary_size)

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        """[batch, length] tokens -> [batch, length, vocabulary] logits for each next word."""
        hidden, _ = self.advance(tokens, self.prepare(memory), memory.mask)
        return self.logits(hidden, memory.word_bias)

    def prepare(self, memory: Memory) -> list[KeysValues]:
        """Each layer's view of the audio, computed once for a caption."""
        return [layer.cross_attention.project(memory.slots) for layer in self._layers()]

    def advance(
        self,
        tokens: Tensor,
        audio: list[KeysValues],
        audio_mask: Tensor,
        cache: list[KeysValues] | None = None,
    ) -> tuple[Tensor, list[KeysValues]]:
        """Read `tokens` after those in `cache`. Returns their vectors and the longer cache."""
        start = cache[0].keys.shape[2] if cache else 0
        hidden = self.embedding(tokens) * math.sqrt(self.config.width)
        hidden = self.dropout(hidden + self.positions[start : start + tokens.shape[1]])
        longer = []
        for index, layer in enumerate(self.layers):
            hidden, words = layer(hidden, audio[index], audio_mask, cache[index] if cache else None)
            longer.append(words)
        return hidden, longer

    def logits(self, hidden: Tensor, word_bias: Tensor | None) -> Tensor:
        logits = self.output(hidden)
        return logits if word_bias is None else logits + word_bias[:, None]

    def _layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.layers if isinstance(layer, DecoderLayer)]


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack((angles.sin(), angles.cos()), dim=-1).flatten(1)
