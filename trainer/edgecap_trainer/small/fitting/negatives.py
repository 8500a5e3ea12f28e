"""Quiet rooms, fans and distant traffic: what a node hears most, with nothing else to name."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgecap.inference.features import Floats
from edgecap.inference.sounds import SoundSpec
from edgecap_trainer.small.encoder_training.noises import coloured_noise
from edgecap_trainer.small.fitting.examples import RATE, WINDOW_SAMPLES, Example

_PER_HELD_OUT_CLIP, _WEIGHT = 0.15, 0.4
_HERTZ = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / RATE)
_SECONDS = np.arange(WINDOW_SAMPLES) / RATE


def negatives(
    clips: Sequence[Example], sounds: Sequence[SoundSpec], random: np.random.Generator
) -> Iterator[Example]:
    names = np.array([sound.name for sound in sounds])
    steady = names == "noise"
    vehicles = [c for c in clips if c.present[np.isin(names, ("traffic", "car", "bus"))].any()]
    noises = np.isin(names, ("noise", "humming", "static", "hissing", "rumbling", "buzzing"))
    fans = noises | np.isin(names, ("machine", "fan", "air conditioner"))
    for number in range(round(_PER_HELD_OUT_CLIP * len(clips))):
        if number % 3 == 0:
            room = _noise(random) + _tones(random, random.choice([50, 60]))
            samples, possible = _at_level(room, random, -65, -45), noises
        elif number % 3 == 1 or not vehicles:
            samples, possible = _at_level(_fan(random), random, -50, -25), fans
        else:
            near = vehicles[random.integers(len(vehicles))]
            far = _low_passed(np.resize(near.samples, WINDOW_SAMPLES), random.uniform(250, 900))
            samples = _at_level(far + 0.2 * _noise(random), random, -55, -35)
            possible = noises | near.possible
        yield Example(samples, steady, possible, _WEIGHT)


def _fan(random: np.random.Generator) -> Floats:
    """Rushing air that swells with each turn, and the tone of the blades."""
    turns = random.uniform(2, 30)
    swell = 1 + random.uniform(0, 0.4) * np.sin(2 * np.pi * turns * _SECONDS)
    air = _low_passed(_noise(random), random.uniform(500, 4000))
    return (air * swell + _tones(random, turns * random.integers(3, 9))).astype(np.float32)


def _tones(random: np.random.Generator, hertz: float) -> Floats:
    harmonics = np.arange(1, 5)[:, None]
    strengths = random.random(harmonics.shape) / harmonics * 10 ** random.uniform(-1.5, 0)
    return (strengths * np.sin(2 * np.pi * hertz * harmonics * _SECONDS)).sum(axis=0)


def _noise(random: np.random.Generator) -> Floats:
    noise = coloured_noise(random, random.uniform(0.7, 2), WINDOW_SAMPLES)
    return noise / noise.std()


def _low_passed(samples: Floats, hertz: float) -> Floats:
    filtered = np.fft.irfft(np.fft.rfft(samples) / (1 + (_HERTZ / hertz) ** 2))
    return (filtered / (filtered.std() + 1e-9)).astype(np.float32)


def _at_level(
    samples: Floats, random: np.random.Generator, low_db: float, high_db: float
) -> Floats:
    gain = 10 ** (random.uniform(low_db, high_db) / 20) / samples.std()
    return (samples * gain).clip(-1, 1).astype(np.float32)
