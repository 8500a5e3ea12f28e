"""Runs contenders in turn on the same sound, so that a change in the machine's load hits all."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cost.contenders import WINDOW, Contender, Lap
from edgecap.inference.features import Floats
from edgecap.tools.bench import peak_resident_mb

ROUNDS, LAPS_IN_A_ROUND = 10, 10
TEST_CLIPS = Path(__file__).parents[2] / "tests" / "clips"


@cache
def sound(rate: int, clips: Path = TEST_CLIPS) -> Floats:
    """A folder's recordings, joined, as [seconds, samples]."""
    from edgecap.audio.decoding import read_audio

    samples = np.concatenate([read_audio(file, rate) for file in sorted(clips.glob("*.opus"))])
    return samples[: len(samples) // rate * rate].reshape(-1, rate)


class Lane:
    """A contender, and its place in the sound."""

    def __init__(self, contender: Contender, seconds: Floats, window: int = WINDOW) -> None:
        self._contender, self._seconds, self._next = contender, seconds, -window
        for _ in range(window):
            contender.fill(self._take())

    def run_round(self) -> list[Lap]:
        return [self._contender.lap(self._take()) for _ in range(LAPS_IN_A_ROUND)]

    def _take(self) -> Floats:
        self._next += 1
        return self._seconds[(self._next - 1) % len(self._seconds)]


class Footprint(NamedTuple):
    start_up_seconds: float
    peak_mb: float


class RemoteLane:
    """A lane in a process of its own, which shows its memory and start-up time."""

    def __init__(self, make: Callable[[], Contender], seconds: Floats) -> None:
        start = time.perf_counter()
        self._pool = ProcessPoolExecutor(1, get_context("spawn"))
        self._pool.submit(_start, make, seconds[0]).result()
        self._start_up = time.perf_counter() - start
        # Sent a round at a time, so that the sound does not count as the contender's memory.
        self._seconds, self._next = seconds, 0
        self._pool.submit(_fill, seconds[-WINDOW:]).result()

    def run_round(self) -> list[Lap]:
        places = np.arange(self._next, self._next + LAPS_IN_A_ROUND)
        self._next += LAPS_IN_A_ROUND
        return self._pool.submit(_run, self._seconds.take(places, axis=0, mode="wrap")).result()

    def close(self) -> Footprint:
        with self._pool:
            return Footprint(self._start_up, self._pool.submit(peak_resident_mb).result())


def race(lanes: Mapping[str, Lane | RemoteLane], rounds: int = ROUNDS) -> dict[str, list[Lap]]:
    laps: dict[str, list[Lap]] = {name: [] for name in lanes}
    for _ in range(rounds):
        for name, lane in lanes.items():
            laps[name] += lane.run_round()
    return laps


class Ratio(NamedTuple):
    value: float
    low: float
    high: float


def ratio(above: list[float], below: list[float]) -> Ratio:
    """Of two sums over the same laps, with a 95 % interval from resampling whole rounds."""
    sums = np.reshape([above, below], (2, -1, LAPS_IN_A_ROUND)).sum(axis=2)
    rounds = sums.shape[1]
    drawn = sums[:, np.random.default_rng(0).integers(rounds, size=(2000, rounds))].sum(axis=2)
    return Ratio(sum(above) / sum(below), *np.percentile(drawn[0] / drawn[1], [2.5, 97.5]))


# A remote lane's process holds one.
_contender: Contender


def _start(make: Callable[[], Contender], second: Floats) -> None:
    global _contender
    _contender = make()
    _contender.caption(second)


def _fill(seconds: Floats) -> None:
    for second in seconds:
        _contender.fill(second)


def _run(seconds: Floats) -> list[Lap]:
    return [_contender.lap(second) for second in seconds]
