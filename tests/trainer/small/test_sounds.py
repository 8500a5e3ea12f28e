import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap_trainer.metrics.fluency import find_faults
from edgecap_trainer.small.decoder_training.grammar import Grammar, is_sentence
from edgecap_trainer.small.decoder_training.phrases import (
    compose,
    inflect,
    progressive,
    sounds_and_phrases,
)
from edgecap_trainer.small.model.sounds import MentionFinder

SOUNDS = list(sounds_and_phrases())
finder = MentionFinder(SOUNDS)
COMMON = ["a dog barks and growls", "a bell is tolling", "a cat meowing", "a engine runs", "a bus"]
grammar = Grammar([*COMMON * 3, "a dog is a barking"])


@pytest.mark.parametrize(
    ("caption", "turns"),
    [
        ("A dog barks as rain falls.", {"dog": 0, "rain": 0}),
        ("A woman speaks, followed by applause", {"woman": 0, "applause": 1}),
        ("a bell rings then a cat meows and a man talks", {"bell": 0, "cat": 1, "man": 1}),
        ("an engine hums", {"engine": 0}),
        ("a truck engine runs", {"truck": 0}),
        ("a rooster crows", {"rooster": 0}),
        ("birds sing", {"bird": 0}),
        ("a car horn honks", {"horn": 0}),
        ("a baby goat bleats", {"goat": 0}),
        ("nothing much happens", {}),
    ],
)
def test_captions_are_read_as_sounds_in_turn(caption, turns):
    assert {SOUNDS[sound].name: turn for sound, turn in finder.find(caption)} == turns


def test_every_written_phrase_mentions_its_own_sound_and_no_other():
    for index, phrases in enumerate(sounds_and_phrases().values()):
        for phrase in phrases:
            for participle in (False, True):
                assert finder.find(inflect(phrase, participle=participle)) == ((index, 0),), phrase


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("a dog barks|barking", "a dog is barking"),
        ("birds chirp|chirping", "birds are chirping"),
        ("footsteps pass|passing by", "footsteps are passing by"),
        ("there|- is|- a hissing sound", "there is a hissing sound"),
        ("water is|being poured", "water is poured"),
        ("a door opens|opening or closes|closing", "a door is opening or closing"),
    ],
)
def test_the_progressive_form(phrase, expected):
    assert progressive(phrase) == expected


def test_two_machines_do_not_both_run():
    places = [n for n, sound in enumerate(SOUNDS) if sound.name in ("blender", "lawn mower")]
    captions = [compose([places], np.random.default_rng(seed)) for seed in range(20)]
    assert all(caption.count("runs") == caption.count("running") == 1 for caption in captions)


def test_kinds_are_sounds_and_have_no_kind_themselves():
    broad = {sound.name for sound in SOUNDS if sound.kind is None}
    assert {sound.kind for sound in SOUNDS} - {None} <= broad


@given(
    sounds=st.lists(st.integers(0, len(SOUNDS) - 1), min_size=2, max_size=3, unique=True),
    cut=st.integers(1, 3),
    seed=st.integers(0, 1000),
)
def test_a_composed_sentence_says_what_it_was_asked_to(sounds, cut, seed):
    first, later = sounds[:cut], sounds[cut:]
    caption = compose([first, later] if later else [first], np.random.default_rng(seed))
    assert dict(finder.find(caption)) == dict.fromkeys(first, 0) | dict.fromkeys(later, len(first))
    assert is_sentence(caption) and grammar.accepts(caption)
    assert not find_faults(caption).unfinished


@pytest.mark.parametrize("fragment", ["applause", "a dog barking", "rain falls and a dog barking"])
def test_fragments_are_not_sentences(fragment):
    assert not is_sentence(fragment)


@pytest.mark.parametrize(
    ("caption", "accepted"),
    [
        ("a dog barks and growls", True),
        ("rain falls as a bell is tolling", True),
        ("rain falls followed by a bell tolling and a cat meowing and then a dog barks", True),
        ("rain falls and growls", False),
        ("rain falls followed by a cat meows", False),
        ("a cat meowing", False),
        ("a engine runs", False),
        ("a bus", False),
        ("a dog is a barking", False),
    ],
)
def test_the_grammar_joins_known_clauses_in_their_right_forms(caption, accepted):
    assert grammar.accepts(caption) == accepted
