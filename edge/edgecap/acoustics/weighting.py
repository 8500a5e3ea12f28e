"""The A-weighting of IEC 61672-1 as a recursive filter, run a block at a time by NumPy."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgecap.audio.pcm import Samples

Doubles = NDArray[np.float64]

_HIGH_PASS_HZ = (20.599, 20.599, 107.65, 737.86)
_LOW_PASS_HZ = (12194.2, 12194.2)
_TAPS = 3
_STATES = len(_HIGH_PASS_HZ) + len(_LOW_PASS_HZ) + _TAPS - 1
_BLOCK = 64
# Products of one small shape always round alike, and never wake the BLAS's other threads.
_ROWS = 16
GROUP = _BLOCK * _ROWS
# A state that has decayed this far no longer shows in a 32-bit sample.
_FORGOTTEN = 1e-16


def a_curve(hertz: Doubles) -> Doubles:
    """The standard's gain in power, which is 1 at 1 kHz."""
    squares = np.append(hertz, 1000.0) ** 2
    gain = squares**4 / np.prod([squares + hz**2 for hz in _HIGH_PASS_HZ + _LOW_PASS_HZ], axis=0)
    return np.asarray(gain[:-1] / gain[-1])


class AWeighting:
    """A block's output is linear in its samples and in the state before it, as is the next state.

    So a few matrix products do the work of a loop over the samples.
    """

    def __init__(self, rate: int) -> None:
        output, state = map(_without_traces, _one_block(rate))
        self._from_samples = output[:_BLOCK].astype(np.float32)
        self._from_state = output[_BLOCK:].astype(np.float32)
        self._to_state = state[:_BLOCK].astype(np.float32)
        # What is left of a state after 1, 2, 4... blocks.
        self._left = [state[_BLOCK:]]
        while (left := _without_traces(self._left[-1] @ self._left[-1])).any():
            self._left.append(left)

    def at_rest(self, offset: float) -> Doubles:
        """The state after a constant input, so that a DC offset does not start with a click."""
        return offset * np.eye(_STATES)[0]

    def __call__(self, samples: Samples, state: Doubles) -> tuple[Samples, Doubles]:
        """Filters whole groups. Also gives the state before each group, and after the last."""
        blocks = samples.reshape(-1, _ROWS, _BLOCK)
        states = np.concatenate([state[None], (blocks @ self._to_state).reshape(-1, _STATES)])
        for doubling, left in enumerate(self._left):
            states[2**doubling :] += states[: -(2**doubling)] @ left
        output = blocks @ self._from_samples
        output += states[:-1].astype(np.float32).reshape(-1, _ROWS, _STATES) @ self._from_state
        return np.asarray(output.reshape(-1), np.float32), np.asarray(states[::_ROWS], np.float64)


a_weighting = lru_cache(maxsize=4)(AWeighting)


def _without_traces(matrix: Doubles) -> Doubles:
    """Subnormal numbers would slow every product down."""
    return np.ascontiguousarray(matrix * (np.abs(matrix) > _FORGOTTEN))


def _one_block(rate: int) -> tuple[Doubles, Doubles]:
    """A block's output and last state, with a row for each sample and then each first state."""
    high, low = (np.exp(-2 * np.pi * np.array(hz) / rate) for hz in (_HIGH_PASS_HZ, _LOW_PASS_HZ))
    taps = _correction(high, low, rate)
    units = np.eye(_BLOCK + _STATES)
    state, output = list(units[_BLOCK:]), []
    for value in units[:_BLOCK]:
        for index, pole in enumerate(high):
            value = value - state[index]
            state[index] = state[index] + (1 - pole) * value
        for index, pole in enumerate(low, len(high)):
            value = state[index] = (1 - pole) * value + pole * state[index]
        recent = [value, *state[1 - _TAPS :]]
        state[1 - _TAPS :] = recent[:-1]
        output.append(taps @ recent)
    return np.transpose(output), np.transpose(state)


def _correction(high: Doubles, low: Doubles, rate: int) -> Doubles:
    """Taps that bring the poles' response to the curve, up to half the sample rate.

    The usual bilinear transform would be 6 dB out at 6.3 kHz, in audio of 16 kHz.
    """
    angles = np.linspace(0, np.pi, 201)[1:]
    delay = np.exp(-1j * angles)
    sections = [(1 - delay) / (1 - pole * delay) for pole in high]
    sections += [(1 - pole) / (1 - pole * delay) for pole in low]
    wanted = a_curve(angles * rate / (2 * np.pi)) / np.abs(np.prod(sections, axis=0)) ** 2
    # The taps' gain in power is a sum of cosines. Errors count most at low frequencies.
    weights = 1 / np.sqrt(angles)
    cosines = np.cos(np.outer(angles, np.arange(_TAPS))) * (weights / wanted)[:, None]
    terms = np.linalg.lstsq(cosines, weights, rcond=None)[0]
    zeros = np.roots(np.concatenate([terms[:0:-1] / 2, terms[:1], terms[1:] / 2]))
    taps = np.poly(zeros[np.abs(zeros) < 1]).real
    return np.asarray(taps * np.sqrt(terms.sum()) / taps.sum())
