"""Tiny models with random weights, whose captions still depend on the sound."""

import torch
from torch import nn

from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel
from edgecap.inference.spec import SearchRules
from edgecap_trainer.captioning.decoder import DecoderConfig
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


class Biased(Cnn10Model):
    """Biases its words by what it hears, through a product and a table of its own."""

    def __init__(self, config, vocabulary):
        super().__init__(config, vocabulary)
        self.register_buffer("pooling", torch.randn(16, len(vocabulary)) / 4)
        self.register_buffer("permits", torch.rand(16, len(vocabulary)).round())

    def listen(self, frames, mask):
        memory = super().listen(frames, mask)
        heard = (frames * mask[..., None]).amax(dim=1)
        bias = heard @ self.pooling + self.permits[heard.topk(3).indices].sum(dim=1)
        return memory._replace(word_bias=bias)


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
