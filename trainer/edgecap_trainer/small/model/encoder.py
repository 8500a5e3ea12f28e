"""The shipped model's encoder: half-second blocks of sound to class scores."""

import torch
from torch import Tensor, nn

from edgecap.inference.features import FrontEnd

# The teacher's front end, so that one set of features serves both.
FRONT_END = FrontEnd(
    sample_rate=16_000,
    window_samples=400,
    hop_samples=160,
    fft_size=512,
    bands=64,
    low_hz=125,
    high_hz=7500,
    mel_scale="htk",
    exponent=1,
    floor=1e-5,
    centred=False,
)
BLOCK_ROWS = 50
WIDTH = 320
# A block is scaled to its own peak, but no further than this, so silence still looks like silence.
_QUIETEST_PEAK_DB = -45.0
_RANGE_DB = 72.0
_LEVEL_UNIT_DB = 20.0


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = _convolution(channels, channels)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.convolution(maps)


class _Neighbours(nn.Module):
    """Lets each frame hear the frames `reach` before and after it."""

    def __init__(self, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(3 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        own = self.norm(hidden) * real
        padded = nn.functional.pad(own, (0, 0, self.reach, self.reach))
        around = torch.cat((padded[:, : -2 * self.reach], own, padded[:, 2 * self.reach :]), dim=-1)
        return hidden + self.mix(around).relu()


class Tagger(nn.Module):
    """Blocks are encoded alone, so a stream never encodes audio twice. Context comes afterwards.

    Only differences of level reach the network, which makes it indifferent to microphone gain.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            _convolution(1, 32, stride=2, size=5),
            _convolution(32, 64, stride=2),
            _convolution(64, 96, stride=2),
            _Residual(96),
            _convolution(96, 192, stride=2),
            _Residual(192),
        )
        self.project = nn.Linear(2 * 192 * FRONT_END.bands // 16, WIDTH)
        self.project_norm = nn.LayerNorm(WIDTH)
        self.level = nn.Parameter(torch.randn(WIDTH) * 0.3)
        self.context = nn.ModuleList(_Neighbours(reach) for reach in (1, 2))
        self.norm = nn.LayerNorm(WIDTH)
        self.dropout = nn.Dropout(0.15)
        self.classify = nn.Linear(WIDTH, classes)
        nn.init.constant_(self.classify.bias, -5.0)

    def encode(self, features: Tensor) -> Tensor:
        """[batch, blocks * BLOCK_ROWS, bands] -> [batch, blocks, WIDTH + 1], the level last."""
        blocks = features.reshape(-1, 1, BLOCK_ROWS, FRONT_END.bands)
        peak = blocks.amax(dim=(2, 3), keepdim=True).clamp(min=_QUIETEST_PEAK_DB)
        maps = self.convolutions((blocks - peak).clamp(min=-_RANGE_DB) * (4 / _RANGE_DB) + 2)
        # With channels last, the gradient keeps the layout in which CPUs are fastest.
        maps = maps.permute(0, 2, 3, 1).flatten(2)
        summary = torch.cat((maps.mean(dim=1), maps.amax(dim=1)), dim=1)
        embedding = self.project_norm(self.project(summary)).float()
        frames = torch.cat((embedding, peak.flatten(1) / _LEVEL_UNIT_DB), dim=1)
        return frames.reshape(features.shape[0], -1, WIDTH + 1)

    def in_context(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Frames -> the [batch, frames, WIDTH] vectors that `classify` reads."""
        real = mask[..., None].to(frames.dtype)
        hidden = frames[..., :-1] + (relative_level(frames, mask)[..., None] + 1) * self.level
        for layer in self.context:
            hidden = layer(hidden, real)
        return self.dropout(self.norm(hidden))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Class logits for each frame."""
        return self.classify(self.in_context(frames, mask))


def relative_level(frames: Tensor, mask: Tensor) -> Tensor:
    """Each frame's level against the window's loudest: 0 down to -3, in units of 20 dB."""
    level = torch.where(mask, frames[..., -1], _QUIETEST_PEAK_DB / _LEVEL_UNIT_DB)
    return (level - level.amax(dim=1, keepdim=True)).clamp(min=-3.0)
