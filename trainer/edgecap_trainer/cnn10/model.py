"""The papers' model: the CNN10 encoder of PANNs under a Transformer decoder."""

import math
from itertools import pairwise
from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn

from edgecap.inference.features import FrontEnd
from edgecap.inference.spec import Framing, SearchRules
from edgecap_trainer.captioning.decoder import MAX_POSITIONS, Decoder, DecoderConfig, Memory
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.vocabulary import Vocabulary

PAPER_FRONT_END = FrontEnd(
    sample_rate=44_100,
    window_samples=1024,
    hop_samples=512,
    fft_size=1024,
    bands=64,
    low_hz=0,
    high_hz=22_050,
    mel_scale="slaney",
    exponent=2,
    floor=1e-10,
    centred=True,
)
PANNS_FRONT_END = msgspec.structs.replace(
    PAPER_FRONT_END, sample_rate=32_000, hop_samples=320, low_hz=50, high_hz=14_000
)

Size = Annotated[int, msgspec.Meta(ge=1, le=8192)]
_WORDS = range(1, MAX_POSITIONS - 1)


class Cnn10Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    front_end: FrontEnd = PAPER_FRONT_END
    channels: tuple[Size, Size, Size, Size] = (64, 128, 256, 512)
    hidden: Size = 1024
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.2
    decoder: DecoderConfig = DecoderConfig()
    rules: SearchRules = SearchRules()

    def __post_init__(self) -> None:
        front_end, decoder = self.front_end, self.decoder
        if min(decoder.width, decoder.layers, decoder.heads, decoder.feed_forward) < 1:
            raise ValueError("the decoder's sizes must be positive")
        if decoder.width % math.lcm(2, decoder.heads) or not 0 <= decoder.dropout < 1:
            raise ValueError(
                "the decoder needs an even width that its heads divide, and dropout < 1"
            )
        if not self.rules.min_words <= self.rules.max_words or self.rules.max_words not in _WORDS:
            raise ValueError(f"max_words must be at least min_words, and from 1 to {_WORDS[-1]}")
        if not (0 <= self.rules.length_penalty <= 10 and 0 <= self.rules.min_confidence <= 1):
            raise ValueError("length_penalty must be from 0 to 10, and min_confidence from 0 to 1")
        if not 0 < front_end.hop_samples <= front_end.window_samples <= front_end.fft_size:
            raise ValueError("the front end needs 0 < hop_samples <= window_samples <= fft_size")
        if not 0 <= front_end.low_hz < front_end.high_hz <= front_end.sample_rate / 2:
            raise ValueError("the front end needs 0 <= low_hz < high_hz <= sample_rate / 2")
        if front_end.bands < 16 or front_end.floor <= 0:
            raise ValueError("the front end needs 16 bands or more, and a floor above 0")


class ConvBlock(nn.Module):
    """Pads frequency but not time, so a frame is the same wherever its piece of a stream began."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=(0, 1), bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=(0, 1), bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        nn.init.xavier_uniform_(self.conv1.weight)
        nn.init.xavier_uniform_(self.conv2.weight)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.bn1(self.conv1(maps)).relu()
        maps = self.bn2(self.conv2(maps)).relu()
        return nn.functional.avg_pool2d(maps, 2)


class Convolutions(nn.Module):
    """The part of CNN10 that a PANNs checkpoint fills, under the same names."""

    def __init__(self, config: Cnn10Config) -> None:
        super().__init__()
        self.bn0 = nn.BatchNorm2d(config.front_end.bands)
        blocks = (ConvBlock(*sizes) for sizes in pairwise((1, *config.channels)))
        self.conv_block1, self.conv_block2, self.conv_block3, self.conv_block4 = blocks
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, features: Tensor) -> Tensor:
        maps = self.bn0(features[:, None].transpose(1, 3)).transpose(1, 3)
        maps = maps.contiguous(memory_format=torch.channels_last)
        for block in (self.conv_block1, self.conv_block2, self.conv_block3, self.conv_block4):
            maps = self.dropout(block(maps))
        return maps.mean(dim=3).transpose(1, 2)


class Cnn10Model(CaptionModel):
    architecture = "cnn10"
    config_type = Cnn10Config
    config: Cnn10Config

    def __init__(self, config: Cnn10Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.front_end, self.rules = config.front_end, config.rules
        # Each block's two convolutions reach two of its own rows each way: 2 + 4 + 8 + 16.
        self.framing = Framing(stride=16, left=30, right=30)
        self.convolutions = Convolutions(config)
        self.projection = nn.Sequential(
            nn.Linear(config.channels[-1], config.hidden),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.hidden, config.decoder.width),
            nn.ReLU(),
        )
        self.decoder = Decoder(config.decoder, len(vocabulary))

    def encode(self, features: Tensor) -> Tensor:
        return self.projection(self.convolutions(features))

    def listen(self, frames: Tensor, mask: Tensor) -> Memory:
        return Memory(frames, mask)
