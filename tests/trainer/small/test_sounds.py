import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap.inference.grammar import is_faithful
from edgecap.inference.sounds import MANNERS
from edgecap_trainer.metrics.fluency import find_faults
from edgecap_trainer.small.decoder_training.clauses import sounds_with_clauses
from edgecap_trainer.small.decoder_training.phrases import compose, progressive
from edgecap_trainer.small.model.mentions import MentionFinder
from edgecap_trainer.small.model.sounds import random_mentions

SOUNDS = sounds_with_clauses()
finder = MentionFinder(SOUNDS)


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
    assert {SOUNDS[sound].name: turn for sound, turn, _ in finder.find(caption)} == turns


def test_a_manner_belongs_to_its_own_clause():
    mentions = finder.find("A dog barks repeatedly, a man talks and rain falls in the background")
    assert [MANNERS[each.manner] for each in mentions] == ["repeatedly", "", "in the background"]


def test_every_written_clause_mentions_its_own_sound_and_no_other():
    for index, sound in enumerate(SOUNDS):
        for clause in (*sound.clauses, *sound.participles):
            assert finder.find(clause) == ((index, 0, 0),), clause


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


def test_kinds_are_sounds_and_have_no_kind_themselves():
    broad = {sound.name for sound in SOUNDS if sound.kind is None}
    assert {sound.kind for sound in SOUNDS} - {None} <= broad


@given(seed=st.integers(0, 10**6))
def test_a_composed_sentence_says_what_it_was_asked_to(seed):
    random = np.random.default_rng(seed)
    mentions = random_mentions(SOUNDS, random)
    caption = compose(mentions, SOUNDS, random)
    assert finder.find(caption) == mentions and is_faithful(caption, mentions, SOUNDS)
    assert not find_faults(caption).unfinished


def test_only_peoples_common_whole_and_modest_clauses_are_taken():
    slips = ["a toilet flushing", "a toilet flush", "a toilet is", "a big toilet flushes"]
    captions = [*slips, "a toilet flushes in a pub", "rain falls and a toilet is flushed"] * 8
    sounds = sounds_with_clauses([*captions, "a toilet flushes up"])
    assert {c for sound in sounds for c in sound.clauses} - {
        c for sound in SOUNDS for c in sound.clauses
    } == {"a toilet is flushed"}
