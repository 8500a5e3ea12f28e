"""What every captioning model offers to the training loop and the exporter."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import msgspec
from torch import Tensor, nn

from edgecap.inference.features import FrontEnd
from edgecap.inference.spec import Framing, Label, SearchRules
from edgecap_trainer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from edgecap_trainer.captioning.decoder import Decoder


class Memory(NamedTuple):
    """What a model heard in a batch of windows. Models without class scores give the first two."""

    # [batch, slots, width], for the decoder to attend to.
    slots: Tensor
    # [batch, slots], true where a slot is real.
    mask: Tensor
    # [batch, vocabulary], added to the logits: it bars words for which there is no evidence.
    word_bias: Tensor | None = None
    # [batch, frames, labels], from 0 to 1.
    scores: Tensor | None = None
    # [batch, decisions], from 0 to 1, and over a half for yes. A caption holds until one reverses.
    evidence: Tensor | None = None
    # [batch], the calibrated chance that the caption names a sound that is there.
    confidence: Tensor | None = None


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
    decoder: "Decoder"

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
