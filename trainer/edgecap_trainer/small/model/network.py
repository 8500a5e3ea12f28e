"""The shipped model: a tagger, a choice of sounds, and a decoder that may name only those."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import msgspec
import torch
from torch import Tensor, nn

from edgecap.inference.search import BARRED
from edgecap.inference.spec import END, Framing, Label, SearchRules
from edgecap_trainer.captioning.decoder import Decoder, DecoderConfig
from edgecap_trainer.captioning.model import CaptionModel, Memory
from edgecap_trainer.metrics.fluency import DANGLING_WORDS
from edgecap_trainer.small.model.encoder import BLOCK_ROWS, FRONT_END, Tagger
from edgecap_trainer.small.model.selection import MAX_SOUNDS, Selection, SelectionConfig, Selector
from edgecap_trainer.small.model.sounds import SEQUENCE_WORDS, MentionFinder, Sound
from edgecap_trainer.vocabulary import Vocabulary, split_words

# These need no evidence.
LINKING_WORDS = (
    *("a", "an", "the", "some", "is", "are", "being"),
    *("and", "as", "while", "with", "by", "of", "on", "in"),
)
RULES = SearchRules(
    min_words=2,
    max_words=20,
    # "A train passes as a train horn blows" needs its word twice, and so do two vague sounds.
    repeatable=(*LINKING_WORDS, "train", "something"),
    never_last=tuple(sorted(DANGLING_WORDS | {"before"})),
    min_confidence=0.1,
    evidence_tolerance=0.75,
)


class SmallConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The encoder's outputs are these, which subscribers see as events, then `own_classes`.
    labels: tuple[Label, ...]
    own_classes: tuple[str, ...]
    sounds: tuple[Sound, ...]
    decoder: DecoderConfig
    selection: SelectionConfig = SelectionConfig()
    rules: SearchRules = RULES

    @property
    def classes(self) -> tuple[str, ...]:
        return (*(label.name for label in self.labels), *self.own_classes)


class SmallModel(CaptionModel):
    """The decoder sees which sounds were chosen and in what order, and nothing else.

    So it learns from text alone, through `remember`, and the tagger learns from audio alone.
    """

    architecture = "small"
    config_type = SmallConfig
    config: SmallConfig
    # [sounds, vocabulary]: 1 where a sound permits a word.
    permits: Tensor
    linking: Tensor
    sequencing: Tensor
    # The confidence is a logistic function of the two strongest sounds' evidence.
    calibration: Tensor

    def __init__(self, config: SmallConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.front_end, self.framing = FRONT_END, Framing(BLOCK_ROWS)
        self.rules, self.labels = config.rules, config.labels
        self.tagger = Tagger(len(config.classes))
        self.selector = Selector(config.selection, config.sounds, config.classes)
        self.sound_embedding = nn.Embedding(len(config.sounds), config.decoder.width)
        self.turn_embedding = nn.Embedding(MAX_SOUNDS, config.decoder.width)
        # Tells the decoder how many sounds there are, and is the one slot that is always real.
        self.count_embedding = nn.Embedding(MAX_SOUNDS + 1, config.decoder.width)
        self.decoder = Decoder(config.decoder, len(vocabulary))
        self.register_buffer("permits", torch.zeros(len(config.sounds), len(vocabulary)))
        self.register_buffer("calibration", torch.tensor([4.0, 0.0, -1.0]))
        linking = self._word_mask(LINKING_WORDS)
        linking[END] = 1
        self.register_buffer("linking", linking, persistent=False)
        self.register_buffer("sequencing", self._word_mask(SEQUENCE_WORDS), persistent=False)

    @cached_property
    def mentions(self) -> MentionFinder:
        return MentionFinder(self.config.sounds)

    def encode(self, features: Tensor) -> Tensor:
        return self.tagger.encode(features)

    def scores(self, frames: Tensor, mask: Tensor) -> Tensor:
        """[batch, frames, classes], and zero in padding."""
        return self.tagger(frames, mask).float().sigmoid() * mask[..., None]

    def listen(self, frames: Tensor, mask: Tensor) -> Memory:
        scores = self.scores(frames, mask)
        selection, strengths, standing = self.selector(scores)
        odds = (strengths[:, :2] * self.calibration[:2]).sum(dim=1) + self.calibration[2]
        return self.remember(selection)._replace(
            scores=scores[..., : len(self.labels)],
            evidence=standing,
            confidence=odds.sigmoid() * selection.named[:, 0],
        )

    def remember(self, selection: Selection) -> Memory:
        """What the decoder is told of a selection of sounds."""
        sounds, turns, named = selection
        # Backends may break ties among unnamed sounds differently.
        sounds, turns = sounds * named, turns * named
        real = named.to(self.permits.dtype)
        count = self.count_embedding(real.sum(dim=1, keepdim=True).long())
        slots = torch.cat((count, self.sound_embedding(sounds) + self.turn_embedding(turns)), dim=1)
        mask = torch.cat((torch.ones_like(real[:, :1]), real), dim=1) > 0
        in_turn = (turns * real).amax(dim=1, keepdim=True)
        permitted = (self.permits[sounds] * real[..., None]).sum(dim=1)
        permitted = permitted + self.linking + self.sequencing * in_turn
        return Memory(slots, mask, (1 - permitted.clamp(max=1)) * BARRED)

    def permit(self, sound: int, words: Iterable[str]) -> None:
        """Let captions use `words` whenever this sound is named."""
        allowed = self._word_mask(set(words) - {*SEQUENCE_WORDS}).to(self.permits.device)
        self.permits[sound] = torch.maximum(self.permits[sound], allowed)

    @torch.no_grad()
    def grown(self, captions: Mapping[Sound, Sequence[str]]) -> "SmallModel":
        """A copy that has these sounds, and permits each the words of its captions.

        A new sound comes last, and its new classes become outputs that are silent until trained.
        """
        config = self.config
        new = [sound for sound in captions if sound not in config.sounds]
        classes = dict.fromkeys(c for s in new for c in s.classes if c not in config.classes)
        config = msgspec.structs.replace(
            config, own_classes=(*config.own_classes, *classes), sounds=(*config.sounds, *new)
        )
        texts = [text for each in captions.values() for text in each]
        model = SmallModel(config, self.vocabulary.extended(texts))
        model.name, model.licence = self.name, self.licence
        model.tagger.classify.weight.zero_()
        model.decoder.output.bias.fill_(self.decoder.output.bias.min().item())
        weights = model.state_dict()
        for name, old in self.state_dict().items():
            weights[name][tuple(slice(size) for size in old.shape)] = old
        for sound, each in captions.items():
            model.permit(config.sounds.index(sound), split_words(" ".join(each)))
        return model

    def _word_mask(self, words: Iterable[str]) -> Tensor:
        ids = self.vocabulary.ids
        mask = torch.zeros(len(ids))
        mask[[ids[word] for word in words if word in ids]] = 1
        return mask
