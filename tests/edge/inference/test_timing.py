"""Order and manner are claimed when they are so, and never otherwise."""

import numpy as np
import pytest

from edgecap import Captioner
from edgecap.audio.decoding import read_audio
from edgecap.inference.sounds import MANNERS, SoundSpec
from edgecap.inference.timing import arrange

RATE = 16_000
SOUNDS = (
    SoundSpec("dog", (), "", brief=True, repeats=True),
    SoundSpec("rain", (), ""),
    SoundSpec("voice", (), ""),
)


def track(*spans, score=0.9):
    """Ten seconds of half-second frames."""
    frames = np.zeros(20, np.float32)
    for start, end in spans:
        frames[round(2 * start) : round(2 * end)] = score
    return frames


def noise(*spans, floor_db=-50):
    """Each span has a start, an end and a level."""
    gains = np.full(10 * RATE, 10 ** (floor_db / 20))
    for start, end, decibels in spans:
        gains[round(start * RATE) : round(end * RATE)] = 10 ** (decibels / 20)
    return (gains * np.random.default_rng(0).standard_normal(len(gains))).astype(np.float32)


def said(samples=None, **tracks):
    chosen = [[sound.name for sound in SOUNDS].index(name) for name in tracks]
    mentions = arrange(chosen, SOUNDS, np.column_stack(list(tracks.values())), samples)
    return [f"{SOUNDS[sound].name} {turn} {MANNERS[how]}".strip() for sound, turn, how in mentions]


def test_turns_follow_time_and_not_strength():
    assert said(dog=track((5, 10)), voice=track((0, 5), score=0.5)) == ["voice 0", "dog 1"]


def test_sounds_that_alternate_have_no_order():
    assert said(dog=track((0, 2), (4, 6)), voice=track((2, 4))) == ["dog 0", "voice 0"]


def test_a_sound_that_lasts_throughout_is_not_said_to_come_first():
    tracks = {"rain": track((0, 10)), "voice": track((6, 9)), "dog": track((1, 3))}
    assert said(**tracks) == ["dog 0", "voice 1", "rain 1"]


def test_no_order_is_claimed_of_a_sound_that_the_encoder_hardly_hears():
    assert said(dog=track((5, 10)), voice=track((0, 4), score=0.1)) == ["dog 0", "voice 0"]


@pytest.mark.parametrize(
    ("bursts", "expected"),
    [
        ([(2, 2.2, -20), (3, 3.2, -22), (4, 4.2, -20)], "dog 0 repeatedly"),
        ([(2, 2.2, -20), (4, 4.2, -20)], "dog 0"),
        ([(2, 5, -20)], "dog 0"),
        # Echoes, and bursts while the dog is not heard.
        ([(2, 2.2, -10), (3, 3.2, -30), (4, 4.2, -30)], "dog 0"),
        ([(2, 2.2, -20), (7, 7.2, -20), (8, 8.2, -20)], "dog 0"),
    ],
)
def test_repeatedly_takes_three_bursts_of_its_own(bursts, expected):
    assert said(noise(*bursts), dog=track((2, 5))) == [expected]


@pytest.mark.parametrize(
    ("spans", "brief"),
    [
        ([(4, 5)], True),
        ([(4, 7)], False),
        ([(2, 3), (6, 7)], False),
        # It may go on beyond the window.
        ([(9, 10)], False),
        ([(0, 1)], False),
    ],
)
def test_briefly_takes_a_short_sound_with_both_ends_heard(spans, brief):
    assert said(noise(), voice=track(*spans)) == ["voice 0" + " briefly" * brief]


@pytest.mark.parametrize(("rain_db", "manner"), [(-40, " in the background"), (-24, "")])
def test_the_background_is_much_quieter(rain_db, manner):
    samples = noise((3, 7, -20), floor_db=rain_db)
    assert said(samples, voice=track((3, 7)), rain=track((0, 10))) == ["voice 0", f"rain 0{manner}"]


def test_real_barks_are_called_repeated_and_one_is_not(clips):
    captioner, barks = Captioner(), read_audio(clips["dog"], RATE)
    start = max(np.abs(barks).argmax() - RATE // 5, 0)
    one = np.pad(barks[start : start + RATE * 2 // 5], (RATE // 2, RATE))
    once, often = (captioner.caption(np.tile(one, times)).text for times in (1, 5))
    assert "bark" in once and "repeatedly" not in once
    assert "bark" in often and "repeatedly" in often
