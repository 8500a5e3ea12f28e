"""EffB2-Transformer (Xu et al. 2024, arXiv 2407.14329), with random weights."""

import torch
from torch import Tensor, nn

from edgecap.inference.features import FrontEnd
from edgecap.inference.spec import Framing, SearchRules
from edgecap_trainer.captioning.decoder import Decoder, DecoderConfig, Memory
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.vocabulary import Vocabulary

WORDS = 4981
FRONT_END = FrontEnd(
    sample_rate=16_000,
    window_samples=512,
    hop_samples=160,
    fft_size=512,
    bands=64,
    low_hz=0,
    high_hz=8000,
    mel_scale="htk",
    exponent=2,
    floor=1e-10,
    centred=True,
)
DECODER = DecoderConfig(width=256, layers=2, heads=4, feed_forward=1024)
# EfficientNet-B2 (Tan and Le 2019): each stage's expansion, kernel, stride, channels and blocks.
_STAGES = (
    (1, 3, 1, 16, 2),
    (6, 3, 2, 24, 3),
    (6, 5, 2, 48, 3),
    (6, 3, 2, 88, 4),
    (6, 5, 1, 120, 4),
    (6, 5, 2, 208, 5),
    (6, 3, 1, 352, 2),
)
_STEM, _HEAD = 32, 1408


def _convolution(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, size: int, stride: int) -> None:
        super().__init__()
        wide, squeezed = inputs * expansion, inputs // 4
        expand = [*_convolution(inputs, wide), nn.SiLU()] if expansion > 1 else []
        self.filter = nn.Sequential(
            *expand, *_convolution(wide, wide, size, stride, wide), nn.SiLU()
        )
        self.excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(wide, squeezed, 1),
            nn.SiLU(),
            nn.Conv2d(squeezed, wide, 1),
            nn.Sigmoid(),
        )
        self.project = nn.Sequential(*_convolution(wide, outputs))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        wide = self.filter(maps)
        narrow = self.project(wide * self.excite(wide))
        return maps + narrow if self.residual else narrow


class EffB2Model(CaptionModel):
    """Each block pools over the whole window, so no frame can be kept for the next caption."""

    def __init__(self, vocabulary: Vocabulary, rules: SearchRules) -> None:
        super().__init__()
        self.vocabulary, self.rules = vocabulary, rules
        self.front_end, self.framing = FRONT_END, Framing(stride=32)
        layers, channels = [*_convolution(1, _STEM, 3, 2), nn.SiLU()], _STEM
        for expansion, size, stride, outputs, blocks in _STAGES:
            for block in range(blocks):
                step = 1 if block else stride
                layers.append(_InvertedResidual(channels, outputs, expansion, size, step))
                channels = outputs
        self.convolutions = nn.Sequential(*layers, *_convolution(channels, _HEAD), nn.SiLU())
        self.projection = nn.Sequential(
            nn.Linear(_HEAD, DECODER.width), nn.ReLU(), nn.LayerNorm(DECODER.width)
        )
        self.decoder = Decoder(DECODER, len(vocabulary))

    def encode(self, features: Tensor) -> Tensor:
        maps = self.convolutions(torch.transpose(features, 1, 2)[:, None].contiguous())
        return self.projection(maps.mean(dim=2).transpose(1, 2))

    def listen(self, frames: Tensor, mask: Tensor) -> Memory:
        return Memory(frames, mask)
