import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgecap_trainer.small.model.network import RULES
from edgecap_trainer.small.model.selection import SelectionConfig, Selector
from edgecap_trainer.small.model.sounds import Sound

SOUNDS = (
    Sound("speech", ("Speech",), "", detail=0.55, company=0.85, floor=0.45),
    Sound("man", ("Male",), "", kind="speech", floor=0.45),
    Sound("woman", ("Female",), "", kind="speech", floor=0.45),
    Sound("dog", ("Dog", "Bark"), ""),
    Sound("rain", ("Rain",), ""),
    Sound("bell", ("Bell",), ""),
    Sound("bang", ("Bang",), "", mimic="thunder"),
    Sound("shot", ("Shot",), "", kind="bang", mimic="thunder"),
    Sound("thunder", ("Thunder",), ""),
    Sound("fireworks", ("Fireworks",), "", kind="bang"),
    Sound("scream", ("Scream",), "", floor=0.5),
    Sound("tapping", ("Tap",), "", weight=0.5),
)
CLASSES = [name for sound in SOUNDS for name in sound.classes]
FRAMES = 20
FIRST_HALF, SECOND_HALF = [0.9] * 10 + [0.0] * 10, [0.0] * 10 + [0.9] * 10
select = Selector(SelectionConfig(), SOUNDS, CLASSES)


def scores_of(**tracks):
    scores = torch.zeros(1, FRAMES, len(CLASSES))
    for name, track in tracks.items():
        scores[0, :, CLASSES.index(name)] = torch.tensor(track)
    return scores


def turns_of(scores):
    sounds, turns, named = (row[0].tolist() for row in select(scores).selection)
    slots = zip(sounds, turns, named, strict=True)
    return {SOUNDS[sound].name: turn for sound, turn, real in slots if real}


@pytest.mark.parametrize(
    ("tracks", "named"),
    [
        ({}, set()),
        ({"Bark": 0.8}, {"dog"}),
        ({"Bark": 0.8, "Rain": 0.7}, {"dog", "rain"}),
        ({"Bark": 0.8, "Rain": 0.1}, {"dog"}),
        ({"Rain": 0.3, "Scream": 0.4}, {"rain"}),
        ({"Rain": 0.3, "Speech": 0.35, "Female": 0.35}, {"rain"}),
        ({"Rain": 0.2, "Tap": 0.3}, {"rain"}),
        ({"Speech": 0.9, "Male": 0.7, "Female": 0.2}, {"man"}),
        ({"Speech": 0.9, "Male": 0.4, "Female": 0.4}, {"speech"}),
        ({"Speech": 0.9, "Male": 0.8, "Female": 0.75}, {"man", "woman"}),
        ({"Bang": 0.8, "Shot": 0.6, "Fireworks": 0.7}, {"fireworks"}),
        ({"Bang": 0.8, "Shot": 0.3, "Fireworks": 0.2}, {"bang"}),
        ({"Bang": 0.8, "Thunder": 0.7}, {"thunder"}),
        ({"Bang": 0.8, "Shot": 0.6, "Thunder": 0.7}, {"thunder"}),
        ({"Bang": 0.8, "Thunder": 0.3}, {"bang"}),
        ({"Speech": 0.9, "Female": 0.8, "Rain": 0.25}, {"woman", "rain"}),
        ({"Bark": 0.9, "Rain": 0.8, "Bell": 0.7, "Scream": 0.6}, {"dog", "rain", "bell"}),
    ],
)
def test_a_sound_is_named_only_on_evidence(tracks, named):
    assert set(turns_of(scores_of(**tracks))) == named


def test_one_clear_bark_counts_beside_steady_rain():
    bark = [0.0] * 19 + [0.9]
    assert turns_of(scores_of(Bark=bark, Rain=0.8)) == {"dog": 0, "rain": 0}


@pytest.mark.parametrize(
    ("tracks", "named"),
    [
        ({"Bell": [0.0] * 16 + [0.25] * 4}, {"dog", "bell"}),
        ({"Bell": [0.0] * 16 + [0.15] * 4}, {"dog"}),
        ({"Bell": [0.25] * 4 + [0.0] * 16}, {"dog"}),
        ({"Scream": [0.0] * 16 + [0.4] * 4}, {"dog"}),
        ({"Bell": [0.0] * 16 + [0.25] * 4, "Rain": [0.0] * 16 + [0.4] * 4}, {"dog", "rain"}),
    ],
)
def test_a_faint_sound_is_named_beside_a_strong_one_if_it_has_a_time_to_itself(tracks, named):
    assert set(turns_of(scores_of(Bark=FIRST_HALF, **tracks))) == named


def test_turns_follow_time_and_not_strength():
    quiet_bell = [0.7 * score for score in FIRST_HALF]
    assert turns_of(scores_of(Bell=quiet_bell, Bark=SECOND_HALF)) == {"bell": 0, "dog": 1}
    assert turns_of(scores_of(Bell=quiet_bell[::-1], Bark=FIRST_HALF)) == {"dog": 0, "bell": 1}


def test_sounds_that_alternate_have_no_order():
    assert turns_of(scores_of(Bell=[0.9, 0] * 10, Bark=[0, 0.9] * 10)) == {"bell": 0, "dog": 0}


def unsettled(before, after):
    """Whether a stream would write its caption anew."""
    kept, now = select(scores_of(**before)).standing.round(), select(scores_of(**after)).standing
    return bool((now - kept).abs().max() > RULES.evidence_tolerance)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"Rain": 0.2, "Bell": 0.19}, {"Rain": 0.19, "Bell": 0.2}, False),
        ({"Shot": 0.7, "Fireworks": 0.65}, {"Shot": 0.65, "Fireworks": 0.7}, False),
        ({"Shot": 0.7, "Fireworks": 0.65}, {"Shot": 0.4, "Fireworks": 0.7}, True),
        ({"Rain": 0.5}, {"Rain": 0.9}, False),
        ({"Rain": 0.5}, {"Rain": 0.5, "Bark": 0.7}, True),
        ({"Rain": 0.5, "Bark": 0.7}, {"Rain": 0.5}, True),
        (
            {"Bell": FIRST_HALF, "Bark": SECOND_HALF},
            {"Bark": FIRST_HALF, "Bell": SECOND_HALF},
            True,
        ),
    ],
)
def test_only_a_clear_change_unsettles_a_caption(before, after, expected):
    assert not unsettled(before, before)
    assert unsettled(before, after) == expected


@given(seed=st.integers(0, 10**6), padding=st.integers(1, 40))
def test_padding_changes_nothing_and_floors_always_hold(seed, padding):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.rand(1, FRAMES, len(CLASSES), generator=generator) ** 4
    scores *= torch.rand(len(CLASSES), generator=generator)
    assert turns_of(torch.nn.functional.pad(scores, (0, 0, 0, padding))) == turns_of(scores)
    (sounds, _, named), strengths, _ = select(scores)
    for sound, strength in zip(sounds[named], strengths[named], strict=True):
        assert strength >= SOUNDS[sound].floor
    names = set(turns_of(scores))
    assert not ("speech" in names and names & {"man", "woman"})
