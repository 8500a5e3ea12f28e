"""Tiny models with random weights, whose captions still depend on the sound."""

import torch
from torch import nn

from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel
from edgecap.inference.spec import Label, SearchRules
from edgecap_trainer.captioning.decoder import DecoderConfig
from edgecap_trainer.captioning.model import Memory
from edgecap_trainer.cnn10.model import PANNS_FRONT_END, Cnn10Config, Cnn10Model
from edgecap_trainer.vocabulary import Vocabulary, split_words

WORDS = split_words(
    "a the and as dog bell rain siren wind car barks rings falls wails blows passes"
)
RULES = SearchRules(min_words=2, max_words=7, repeatable=("a", "the"), never_last=("a", "and"))
CONFIG = Cnn10Config(
    front_end=PANNS_FRONT_END,
    channels=(4, 8, 8, 8),
    hidden=16,
    decoder=DecoderConfig(width=16, heads=2, feed_forward=32),
    rules=RULES,
)


class Tagging(Cnn10Model):
    """Gives every optional part of a memory, and picks its slots by rank."""

    labels = tuple(Label(f"/toy/{word}", word.title()) for word in WORDS[4:10])

    def __init__(self, config, vocabulary):
        super().__init__(config, vocabulary)
        self.classify = nn.Linear(16, len(self.labels))
        self.sounds = nn.Embedding(len(self.labels), 16)
        self.register_buffer("pooling", torch.rand(len(self.labels), len(self.labels)).softmax(0))
        self.register_buffer("words", torch.randn(len(self.labels), len(vocabulary)))
        self.register_buffer("permits", torch.rand_like(self.words).round())

    def listen(self, frames, mask):
        scores = self.classify(frames).sigmoid() * mask[..., None]
        evidence = scores.amax(dim=1) @ self.pooling
        strength, sounds = evidence.topk(3)
        slots = self.sounds(sounds) * strength[..., None]
        word_bias = evidence @ self.words + self.permits[sounds].sum(dim=1)
        return Memory(slots, strength >= 0, word_bias, scores, evidence, strength[:, 0])


def features_of(paths, front_end=PANNS_FRONT_END):
    return [log_mel(read_audio(path, front_end.sample_rate), front_end) for path in paths]


@torch.no_grad()
def make(kind, features):
    torch.manual_seed(1)
    model = kind(CONFIG, Vocabulary(WORDS))
    model.name, model.licence = "toy", "MIT"
    for module in model.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=1.5 * module.in_features**-0.5)
        elif isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model.train().encode(torch.stack([torch.from_numpy(clip[:400]) for clip in features]))
    return model.eval()
