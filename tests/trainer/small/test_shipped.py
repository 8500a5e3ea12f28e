"""The shipped checkpoint, and the shipped bundle beside it."""

import numpy as np
import pytest
import torch

from edgecap import Captioner
from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel
from edgecap.inference.search import BARRED
from edgecap_trainer.captioning import search
from edgecap_trainer.checkpoint import SHIPPED_RUN, load_model
from edgecap_trainer.metrics.fluency import find_faults
from edgecap_trainer.small.decoder_training.phrases import sounds_and_phrases
from edgecap_trainer.small.model.selection import Selection

RATE = 16_000


@pytest.fixture(scope="module")
def model():
    return load_model(SHIPPED_RUN).requires_grad_(False)


def hear(model, samples):
    frames = model.encode(torch.from_numpy(log_mel(samples, model.front_end))[None])
    return model.listen(frames, torch.ones(frames.shape[:2], dtype=torch.bool))


def test_the_runtime_hears_and_says_what_the_trained_model_does(model, clips):
    captioner = Captioner(precision="float", backend="onnx")
    columns = {label.id: column for column, label in enumerate(model.labels)}
    for path in clips.values():
        samples = read_audio(path, RATE)[: 4 * RATE]
        memory, caption = hear(model, samples), captioner.caption(samples)
        assert caption.text == search.write(model, memory)[0]
        assert caption.confidence == pytest.approx(memory.confidence.item(), abs=2e-3)
        strongest = caption.events[0]
        peak = memory.scores[0, :, columns[strongest.id]].max().item()
        assert strongest.score == pytest.approx(peak, abs=2e-3)


def test_the_checkpoint_has_the_sounds_that_the_recipe_would_give_it(model):
    assert model.config.sounds == tuple(sounds_and_phrases())


def test_gain_does_not_change_what_is_heard(model, clips):
    samples = read_audio(clips["siren"], RATE)[: 4 * RATE]
    loud, quiet = (hear(model, samples * gain).scores for gain in (1.0, 0.1))
    torch.testing.assert_close(loud, quiet, atol=0.01, rtol=0)


def test_each_sound_is_worded_as_itself(model):
    scenes = [((sound, 0),) for sound in range(len(model.config.sounds))]
    captions = search.write(model, model.remember(Selection.of(scenes)))
    assert [model.mentions.find(caption) for caption in captions] == scenes
    assert not any(find_faults(caption).unfinished for caption in captions)


def test_pairs_are_worded_in_their_order(model):
    random = np.random.default_rng(0)
    pairs = [random.choice(len(model.config.sounds), 2, replace=False) for _ in range(100)]
    scenes = [tuple(sorted([(int(first), 0), (int(second), 1)])) for first, second in pairs]
    captions = search.write(model, model.remember(Selection.of(scenes)))
    right = [model.mentions.find(c) == scene for c, scene in zip(captions, scenes, strict=True)]
    assert sum(right) >= 90


def test_rain_cannot_be_given_a_person_or_an_order(model):
    memory = model.remember(Selection.of([model.mentions.find("rain falls")]))
    costs = dict(zip(model.vocabulary.tokens, memory.word_bias[0].tolist(), strict=True))
    assert costs["rain"] == 0
    assert {costs[word] for word in ("woman", "someone", "screams", "siren", "then")} == {BARRED}
