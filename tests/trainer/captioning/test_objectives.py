"""Each objective is checked for its direction, and for what it must leave untouched."""

import pytest
import torch

from edgecap.inference.spec import END
from edgecap_trainer.captioning import search
from edgecap_trainer.captioning.decoder import Memory
from edgecap_trainer.captioning.objectives import (
    Captions,
    Objective,
    ObjectiveConfig,
    Reward,
    Scst,
    read,
)
from tests.trainer.helpers import random_memory, tiny_model

TARGETS = ["a dog barks", "rain falls and a cat meows"]
REFERENCES = [[text] for text in TARGETS]
CAPTIONS = Captions(TARGETS, REFERENCES, TARGETS[::-1])


def objective(**settings):
    return Objective(ObjectiveConfig(**settings), 16, REFERENCES)


def descend(model, loss_of, memory, steps, rate=0.01):
    optimiser = torch.optim.Adam([*model.decoder.parameters(), *loss_of.parameters()], rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss_of(model, memory, CAPTIONS)["loss"].backward()
        optimiser.step()


@pytest.mark.parametrize("with_bias", [False, True])
def test_cross_entropy_is_the_smoothed_mean_over_real_tokens(with_bias):
    model = tiny_model()
    memory = random_memory(2, torch.zeros(2, len(model.vocabulary)) if with_bias else None)
    each = []
    for index, text in enumerate(TARGETS):
        tokens = torch.tensor(model.vocabulary.encode(text))
        alone = Memory(memory.slots[index, None], memory.mask[index, None])
        chances = model.decoder(tokens[None, :-1], alone)[0].log_softmax(dim=1)
        each += -0.9 * chances[range(len(chances)), tokens[1:]] - 0.1 * chances.mean(dim=1)
    loss = objective()(model, memory, CAPTIONS)["loss"]
    torch.testing.assert_close(loss, torch.stack(each).mean())


def test_cross_entropy_teaches_each_clip_its_caption():
    model, memory = tiny_model(), random_memory(2)
    descend(model, objective(), memory, 40)
    assert search.write(model, memory) == TARGETS


def test_a_barred_word_is_neither_taught_nor_smoothed_towards():
    model = tiny_model()
    dog, bias = model.vocabulary.ids["dog"], torch.zeros(2, len(model.vocabulary))
    bias[:, dog] = -1e4
    loss = objective()(model, random_memory(2, bias), CAPTIONS)["loss"]
    loss.backward()
    assert loss < 5 and model.decoder.output.bias.grad[dog] == 0


def test_padded_audio_changes_no_loss():
    model, memory = tiny_model(), random_memory(2)
    noisy = memory._replace(slots=memory.slots.masked_fill(~memory.mask[..., None], 99))
    combined, losses = objective(contrastive=1, scst=Scst()), []
    for given in (memory, noisy):
        torch.manual_seed(0)
        losses.append(combined(model, given, CAPTIONS))
    torch.testing.assert_close(*losses)


def test_the_loss_is_the_weighted_sum_of_its_parts():
    combined = objective(cross_entropy=2, contrastive=3, scst=Scst(weight=5, samples=4))
    parts = combined(tiny_model(), random_memory(2), CAPTIONS)
    assert parts["scst"] != 0
    expected = 2 * parts["cross_entropy"] + 3 * parts["contrastive"] + 5 * parts["scst"]
    torch.testing.assert_close(parts["loss"], expected)


def test_the_classifier_learns_0_for_a_match_and_1_for_a_mismatch():
    model, memory = tiny_model(), random_memory(2)
    contrastive = objective(cross_entropy=0, contrastive=1)
    descend(model, contrastive, memory, 80)
    for texts, wanted in ((TARGETS, 0), (TARGETS[::-1], 1)):
        # One clip at a time, so that the last position is the caption's own end.
        for index, text in enumerate(texts):
            alone = Memory(memory.slots[index, None], memory.mask[index, None])
            verdict = contrastive.classifier(read(model, alone, [text]).hidden[0, -1]).sigmoid()
            assert verdict.item() == pytest.approx(wanted, abs=0.1)


def test_a_negative_teaches_no_words():
    model, memory, gradients = tiny_model(), random_memory(2), []
    for loss_of in (objective(), objective(contrastive=1)):
        loss = loss_of(model, memory, CAPTIONS)["loss"]
        gradients.append(torch.autograd.grad(loss, model.decoder.output.weight))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("baseline", ["greedy", "samples"])
def test_scst_raises_the_reward(baseline):
    model, memory = tiny_model(), random_memory(2)
    scst = objective(cross_entropy=0, scst=Scst(samples=16, baseline=baseline, guard=False))
    before = scst(model, memory, CAPTIONS)["reward"]
    descend(model, scst, memory, 25)
    assert scst(model, memory, CAPTIONS)["reward"] > before + 0.3


def test_cold_samples_are_the_greedy_caption_and_so_teach_nothing():
    model, memory = tiny_model(), random_memory(2)
    descend(model, objective(), memory, 40)
    cold, warm = (objective(scst=Scst(samples=16, temperature=t)) for t in (0.1, 1))
    assert cold(model, memory, CAPTIONS)["scst"] == 0 != warm(model, memory, CAPTIONS)["scst"]


def test_scst_in_the_papers_form(monkeypatch):
    model, memory = tiny_model(), random_memory(2)
    drawn = ["a dog barks", "cat"]
    tokens = read(model, memory, drawn).tokens
    monkeypatch.setattr(search, "sample", lambda *_: tokens)
    scst = objective(cross_entropy=0, scst=Scst(guard=False))
    expected = 0
    for index, usual in enumerate(search.write(model, memory, None)):
        alone = Memory(memory.slots[index, None], memory.mask[index, None])
        unpadded = tokens[index, None, : tokens[index].tolist().index(END) + 1]
        rewards = [scst.reward.cider.score(t, REFERENCES[index]) for t in (drawn[index], usual)]
        expected -= (rewards[0] - rewards[1]) * search.log_probability(model, alone, unpadded)[0]
    torch.testing.assert_close(scst(model, memory, CAPTIONS)["loss"], expected / (4 + 2))


def test_scst_reaches_every_weight_under_mixed_precision():
    model = tiny_model()
    with torch.autocast("cpu", torch.bfloat16):
        parts = objective(cross_entropy=0, scst=Scst(samples=4))(model, random_memory(2), CAPTIONS)
    parts["loss"].backward()
    assert all(weight.grad is not None for weight in model.decoder.parameters())


@pytest.mark.parametrize(
    "caption", ["a dog barks and a", "a dog barks a dog barks", "a dog barks in the background"]
)
def test_the_guard_is_on_by_default_and_charges_for_each_fault(caption):
    guarded, plain = Reward(REFERENCES, Scst()), Reward(REFERENCES, Scst(guard=False))
    assert guarded(caption, TARGETS[:1]) == guarded.cider.score(caption, TARGETS[:1]) - 1
    assert plain(caption, TARGETS[:1]) == plain.cider.score(caption, TARGETS[:1])


def test_the_guard_allows_a_background_that_people_heard_too():
    guarded, caption = Reward(REFERENCES, Scst()), "a dog barks in the background"
    assert guarded(caption, [caption]) == guarded.cider.score(caption, [caption])
