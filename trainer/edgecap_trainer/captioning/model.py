"""What every captioning model offers to the training loop and the exporter."""

from abc import ABC, abstractmethod
from typing import ClassVar

import msgspec
from torch import Tensor, nn

from edgecap.inference.features import FrontEnd
from edgecap.inference.spec import Framing, Label, SearchRules
from edgecap_trainer.captioning.decoder import Decoder, Memory
from edgecap_trainer.vocabulary import Vocabulary


class CaptionModel(nn.Module, ABC):
    """features -> `encode` -> frames -> `listen` -> memory -> `decoder` -> words.

    A subclass is built as `Model(config, vocabulary)`, which is all that a checkpoint needs.
    """

    architecture: ClassVar[str]
    config_type: ClassVar[type[msgspec.Struct]]

    # A bundle carries both, and every message carries the name.
    name: str = "edgecap-custom"
    licence: str = "The weights inherit the terms of the data that they were trained on."
    config: msgspec.Struct
    vocabulary: Vocabulary
    front_end: FrontEnd
    framing: Framing
    rules: SearchRules
    labels: tuple[Label, ...] = ()
    decoder: Decoder

    @abstractmethod
    def encode(self, features: Tensor) -> Tensor:
        """[batch, left + n * stride + right, bands] in dB -> [batch, n, frame width].

        A frame depends on its own rows and context alone, so a stream can be encoded in pieces.
        """

    @abstractmethod
    def listen(self, frames: Tensor, mask: Tensor) -> Memory:
        """Sum up windows of frames. `mask` is true for real frames; padding follows them."""

    def pad(self, features: Tensor) -> Tensor:
        """Surround [batch, rows, bands] with silence, as the runtime does a whole recording."""
        right = self.framing.right + -features.shape[1] % self.framing.stride
        return nn.functional.pad(
            features, (0, 0, self.framing.left, right), value=self.front_end.silence_db
        )
