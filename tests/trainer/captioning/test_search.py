from collections import Counter
from itertools import product

import pytest
import torch

from edgecap.inference.spec import END, START
from edgecap_trainer.captioning import search
from edgecap_trainer.captioning.decoder import Memory
from tests.trainer.helpers import random_memory, tiny_model

RULES = {"min_words": 2, "max_words": 4, "repeatable": ("a",), "never_last": ("a", "and")}
WRITERS = [search.greedy, search.sample, lambda *given: search.beam_search(*given, beam=3)]


def row(memory, index):
    return Memory(*(None if part is None else part[index : index + 1] for part in memory))


@pytest.mark.parametrize("writer", WRITERS)
def test_captions_keep_the_rules_and_the_word_bias(writer):
    model = tiny_model(**RULES)
    bias = torch.zeros(40, len(model.vocabulary))
    bias[::2, model.vocabulary.ids["dog"]] = -1e4
    bias[1::2, model.vocabulary.ids["dog"]] = 5
    tokens = writer(model, random_memory(40, bias))
    captions = [caption.split() for caption in search.to_text(model, tokens)]
    assert ((tokens == END).sum(dim=1) == 1).all()
    for words in captions:
        assert 2 <= len(words) <= 4
        assert all(count == 1 for word, count in Counter(words).items() if word != "a")
        assert words[-1] not in RULES["never_last"] or len(words) == 4
    assert not any("dog" in words for words in captions[::2])
    assert all("dog" in words for words in captions[1::2])


@pytest.mark.parametrize("beam", [None, 1, 3])
def test_a_caption_does_not_depend_on_its_batch(beam):
    model, memory = tiny_model(), random_memory(9)
    together = search.write(model, memory, beam)
    assert together == [search.write(model, row(memory, n), beam)[0] for n in range(9)]
    assert len(set(together)) > 1


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_finds_the_likeliest_caption(seed):
    model = tiny_model("a b c", seed, min_words=2, max_words=3, length_penalty=0.0)
    memory = random_memory(1)

    def chance(caption):
        tokens = torch.tensor([model.vocabulary.encode(caption)])
        chances = model.decoder(tokens[:, :-1], memory).log_softmax(dim=-1)
        return chances.gather(2, tokens[:, 1:, None]).sum().item()

    every = [" ".join(words) for length in (2, 3) for words in product("abc", repeat=length)]
    assert search.write(model, memory, beam=27) == [max(every, key=chance)]


@pytest.mark.parametrize("temperature", [1.0, 0.4])
def test_samples_are_as_frequent_as_their_log_probability_says(temperature):
    model = tiny_model("a b c", max_words=2, repeatable=(), never_last=("a",)).train()
    memory = random_memory(1)
    tokens = search.sample(model, search.repeat_memory(memory, 5000), temperature)
    distinct, counts = tokens.unique(dim=0, return_counts=True)
    repeated = search.repeat_memory(memory, len(distinct))
    chances = search.log_probability(model, repeated, distinct, temperature).exp()
    assert (distinct[:, 0] == START).all() and model.decoder.training
    assert chances.sum().item() == pytest.approx(1, abs=0.002)
    torch.testing.assert_close(counts / 5000, chances, atol=0.025, rtol=0)
