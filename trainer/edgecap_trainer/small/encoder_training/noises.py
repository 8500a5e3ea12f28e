"""Hum and hiss, which nodes hear all day and the recorded data lacks."""

from collections.abc import Iterator

import numpy as np

from edgecap.inference.features import Floats

_SECONDS = 5


def synthetic_noises(count: int, rate: int) -> Iterator[tuple[Floats, tuple[str, ...]]]:
    """Seeded samples with their labels: mains hum and coloured noise in turn."""
    random = np.random.default_rng(0)
    for index in range(count):
        noise = coloured_noise(random, random.uniform(0, 2), _SECONDS * rate)
        if index % 2:
            yield noise, ("Noise",)
        else:
            yield _hum(random, rate) + noise * 10 ** random.uniform(-4, -1), ("Mains hum", "Hum")


def coloured_noise(random: np.random.Generator, slope: float, length: int) -> Floats:
    """Power falls as 1 / frequency ** slope: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(random.standard_normal(length))
    spectrum *= np.maximum(np.arange(len(spectrum)), length / 400) ** (-slope / 2)
    noise = np.fft.irfft(spectrum, length)
    return (0.05 * noise / noise.std()).astype(np.float32)


def _hum(random: np.random.Generator, rate: int) -> Floats:
    harmonics = np.arange(1, random.choice([1, 3, 8, 20, 40]) + 1)[:, None]
    strengths = random.random(harmonics.shape) * harmonics ** -random.uniform(0.5, 2)
    cycles = harmonics * random.choice([50, 60, 100, 120]) * np.arange(_SECONDS * rate) / rate
    hum = (strengths * np.sin(2 * np.pi * (cycles + random.random(harmonics.shape)))).sum(axis=0)
    return (0.05 * hum / hum.std()).astype(np.float32)
