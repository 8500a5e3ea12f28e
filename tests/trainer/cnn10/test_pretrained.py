import random

import pytest
import torch
from torch.nn import functional

from edgecap.errors import EdgecapError
from edgecap_trainer.cnn10.model import PANNS_FRONT_END, Cnn10Config, Cnn10Model
from edgecap_trainer.cnn10.pretrained import embed_with_word2vec, load_panns, with_vocabulary
from edgecap_trainer.vocabulary import Vocabulary
from tests.trainer.helpers import random_memory, same_weights, tiny_model


def run_as_panns(weights, features):
    """Cnn10's convolutions as published, which pad every layer with zeros."""

    def normalise(maps, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(maps, *(weights[f"{name}.{part}"] for part in parts))

    maps = normalise(features[:, None].transpose(1, 3), "bn0").transpose(1, 3)
    for block in range(1, 5):
        for layer in (1, 2):
            kernel = weights[f"conv_block{block}.conv{layer}.weight"]
            maps = functional.conv2d(maps, kernel, padding=1)
            maps = normalise(maps, f"conv_block{block}.bn{layer}").relu()
        maps = functional.avg_pool2d(maps, 2)
    return maps.mean(dim=3).transpose(1, 2)


@torch.no_grad()
def test_panns_weights_compute_what_they_do_in_panns_away_from_the_edges(panns):
    model = Cnn10Model(Cnn10Config(front_end=PANNS_FRONT_END), Vocabulary()).eval()
    load_panns(model, panns)
    features = 20 * torch.randn(1, 96, 64) - 30
    ours = model.convolutions(model.pad(features))
    theirs = run_as_panns(torch.load(panns)["model"], features)
    assert ours.shape == theirs.shape
    torch.testing.assert_close(ours[:, 2:-2], theirs[:, 2:-2], atol=1e-3, rtol=1e-3)


def test_another_network_is_refused(panns):
    with pytest.raises(EdgecapError, match="does not fit this model at conv_block1"):
        load_panns(tiny_model(), panns)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    torch.save({"model": Payload()}, tmp_path / "panns.pth")
    with pytest.raises(EdgecapError, match="more than tensors"):
        load_panns(tiny_model(), tmp_path / "panns.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("skip_gram", [False, True])
def test_word2vec_puts_words_of_like_use_together_and_is_repeatable(skip_gram):
    choose = random.Random(0).choice
    kinds = (
        ("dog hound", "barks growls", "loudly fiercely"),
        ("rain hail", "falls pours", "on off"),
    )
    captions = [" ".join(choose(s.split()) for s in choose(kinds)) for _ in range(2000)]
    models = [tiny_model(" ".join(sum(kinds, ()))) for _ in range(2)]
    for model in models:
        embed_with_word2vec(model, captions, skip_gram, seed=0)
    ids, table = model.vocabulary.ids, model.decoder.embedding.weight
    assert (
        table[ids["dog"]] @ table[ids["hound"]] > 0.8 > 0 > table[ids["dog"]] @ table[ids["hail"]]
    )
    assert same_weights(*models)


def test_new_words_leave_the_old_ones_as_they_were():
    model, memory, tokens = tiny_model(), random_memory(1), torch.tensor([[1, 4, 5]])
    grown = with_vocabulary(model, model.vocabulary.extended(["a zebra brays"])).eval()
    logits = grown.decoder(tokens, memory)
    assert logits.shape[-1] == len(model.vocabulary) + 2
    torch.testing.assert_close(logits[..., :-2], model.decoder(tokens, memory))
