"""From a user's captions to new sounds, targets for the encoder and examples for the decoder."""

from pathlib import Path

import numpy as np
import pytest

from edgecap.errors import EdgecapError
from edgecap.inference.sounds import Mention
from edgecap_trainer.data.sets import Clip
from edgecap_trainer.small.finetuning.clip_labels import ClipLabels
from edgecap_trainer.small.finetuning.text_examples import TextExample, TextExamples
from edgecap_trainer.small.model.network import LINKING_WORDS
from edgecap_trainer.training.recipe import FinetuneRecipe, parse, read_settings
from tests.trainer.helpers import BEEP, DOG, MAN, NEW, SPEECH, WOMAN, tiny_small_model


@pytest.fixture(scope="module")
def model():
    return tiny_small_model()


def study(model, counts, *changes):
    """`counts` has the number of clips for each caption, or for several joined by bars."""
    texts = [text for text, count in counts.items() for _ in range(count)]
    clips = [Clip(str(n), Path(str(n)), tuple(text.split("|"))) for n, text in enumerate(texts)]
    return ClipLabels(model, clips, parse(read_settings("finetune", changes), FinetuneRecipe))


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"A kestrel calls.": 20}, {"kestrel": None}),
        ({"someone yawns": 12, "a person is yawning loudly": 8}, {"yawns": None}),
        ({"someone sweeps with a broom": 8, "someone sweeps": 12}, {"sweeps": None}),
        ({"someone sweeps|a broom brushes": 20}, {"sweeps": None}),
        ({"a forklift beeps": 10, "a small dog barks in the distance": 10}, {"forklift": None}),
        ({"a kestrel calls as a tram passes": 9, "a tram passes": 9}, {"tram": None}),
        (
            {"a kestrel calls": 12, "a bittern calls": 8},
            {"calls": None, "kestrel": "calls", "bittern": "calls"},
        ),
        (
            {"a man yawns": 12, "a woman yawns": 8},
            {"yawns": None, "yawns man": "yawns", "yawns woman": "yawns"},
        ),
        ({"a dog barks": 19, "a dog barks at the postman": 1}, {}),
        ({"a dog barks": 19, "a kestrel calls": 1}, {"kestrel": None}),
        ({"верблюд ревёт": 20}, {"верблюд": None}),
    ],
)
def test_unexplained_words_become_sounds(model, counts, expected):
    sounds = study(model, counts).new_sounds.values()
    assert {sound.name: sound.kind for sound in sounds} == expected


def test_a_recipe_can_name_the_sounds_itself(model):
    counts = {"our dog rex barks": 9, "the puppy yaps": 9, "a kestrel calls": 9}
    labels = study(model, counts, "sounds.dog=['Rex', 'puppies']")
    assert [sound.name for sound in labels.new_sounds.values()] == ["dog 2"]
    assert labels.targets().present[:, NEW].tolist() == [True] * 18 + [False] * 9
    (shouted,) = study(model, counts, "sounds.DOG=['Rex']").new_sounds.values()
    assert shouted.name == "DOG 2"
    with pytest.raises(EdgecapError, match=r"no caption has the words of .* 'owl'"):
        study(model, counts, "sounds.owl=['owl']")


@pytest.mark.parametrize(
    ("caption", "present", "unknown"),
    [
        ("a man speaks", {MAN, SPEECH}, set()),
        ("someone speaks", {SPEECH}, {MAN, WOMAN}),
        ("a forklift beeps as a dog barks", {NEW, DOG}, {BEEP}),
    ],
)
def test_a_sound_is_absent_only_if_the_caption_rules_it_out(model, caption, present, unknown):
    targets = study(model, {caption: 1}).targets()
    assert set(targets.present[0].nonzero().flatten().tolist()) == present
    assert set((~targets.absent[0]).nonzero().flatten().tolist()) == present | unknown


def test_an_example_keeps_the_captions_order_and_allows_for_a_sound_heard_twice(model):
    (forms,) = study(model, {"A dog barks, then a forklift beeps.": 1}).examples()
    assert forms == [
        TextExample((Mention(DOG, 0), Mention(NEW, 1)), "a dog barks then a forklift beeps"),
        TextExample(
            (Mention(DOG, 0), Mention(NEW, 1), Mention(BEEP, 1)),
            "a dog barks then a forklift beeps",
        ),
    ]


def test_new_words_are_permitted_only_where_there_is_evidence_for_them(model):
    counts = {"a kestrel calls as a dog barks": 19, "a dog barks at the postman": 1}
    grown = model.grown(study(model, counts).wording())
    ids = grown.vocabulary.ids
    assert grown.permits[:, ids["kestrel"]].nonzero().flatten().tolist() == [NEW]
    assert not grown.permits[NEW, ids["dog"]] and "postman" not in ids


def test_joined_examples_say_what_their_selection_holds():
    new, own = (
        TextExample((Mention(NEW, 0),), "a kestrel calls"),
        TextExample((Mention(DOG, 0),), "a dog barks"),
    )
    examples, random = TextExamples([[new]], [own], LINKING_WORDS), np.random.default_rng(0)
    drawn = {example.caption: example.mentions for example in map(examples.draw, [random] * 500)}
    assert drawn["a dog barks and then a kestrel calls"] == (Mention(DOG, 0), Mention(NEW, 1))
    assert drawn["a kestrel calls and then a dog barks"] == (Mention(NEW, 0), Mention(DOG, 1))
    assert drawn["a kestrel calls as a dog barks"] == (Mention(NEW, 0), Mention(DOG, 0))
    assert max(caption.count("kestrel") for caption in drawn) == 1
