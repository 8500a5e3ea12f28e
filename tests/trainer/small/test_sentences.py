"""No choice of sounds may give broken English, from either packaged decoder."""

import numpy as np
import pytest

from edgecap.inference.backends.onnx import OnnxBackend
from edgecap.inference.bundle import SHIPPED_BUNDLE, load_bundle
from edgecap.inference.sounds import Mention
from edgecap.inference.writer import SentenceWriter
from edgecap.tools.pull.assembly import COMMERCIAL_DECODER
from edgecap_trainer.metrics.fluency import find_faults
from edgecap_trainer.small.decoder_training.clauses import sounds_with_clauses
from edgecap_trainer.small.model.mentions import MentionFinder
from edgecap_trainer.small.model.sounds import random_mentions

CHOICES = 3000


@pytest.mark.parametrize("folder", [SHIPPED_BUNDLE, COMMERCIAL_DECODER], ids=lambda path: path.name)
def test_thousands_of_choices_are_read_back_as_they_were_told(folder):
    bundle, random = load_bundle(folder), np.random.default_rng(1)
    sounds = bundle.manifest.selection.sounds
    writer = SentenceWriter(OnnxBackend(), bundle.graphs("int8"), bundle.manifest, sounds, 3, False)
    choices = [(Mention(sound),) for sound in range(len(sounds))]
    choices += [random_mentions(sounds, random) for _ in range(CHOICES)]
    find, shortened = MentionFinder(sounds).find, 0
    for mentions in choices:
        text, said = writer.write(mentions, [mention.sound for mention in mentions])
        assert find(text) == said and not find_faults(text).unfinished, text
        shortened += said != mentions
    assert shortened < 0.02 * len(choices)


def test_the_commercial_decoder_knows_no_clause_of_peoples():
    assert load_bundle(COMMERCIAL_DECODER).manifest.selection.sounds == sounds_with_clauses()
