"""Beam search. The `step` graph extends and reorders the beams; this picks where to stop."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecap.inference.backends.base import Backend, Buffer, Program
from edgecap.inference.bundle import Graph, Manifest
from edgecap.inference.spec import SPECIAL_TOKENS, START

# Stands in for minus infinity, and is still finite in half precision.
BARRED = -1e4

_RESULTS = ("endings", "next_parents", "next_tokens", "next_scores")


class Sentence(NamedTuple):
    text: str
    # The geometric mean of the probabilities of its words and its end.
    probability: float


class BeamSearch:
    """Writes a sentence about whatever `prepare` last left in the `memory` buffers."""

    def __init__(
        self,
        backend: Backend,
        step: Graph,
        manifest: Manifest,
        memory: Mapping[str, Buffer],
        beam: int,
    ) -> None:
        self._words = manifest.vocabulary
        self._rules = rules = manifest.rules
        self._never_last = {
            token for token, word in enumerate(self._words) if word in rules.never_last
        }
        self._divisors = [(n + 1) ** rules.length_penalty for n in range(rules.max_words + 2)]
        fixed = {**memory, "repeat_costs": backend.allocate(repeat_costs(manifest))}
        state = initial_state(manifest, beam)
        start, even, odd = (
            {name: backend.allocate(array) for name, array in state.items()} for _ in range(3)
        )
        # The state passes back and forth between two sets of buffers, so it is never copied.
        programs = [
            backend.bind(
                step,
                fixed | before,
                {f"next_{name}": buffer for name, buffer in after.items()},
                download=_RESULTS,
            )
            for before, after in ((start, even), (even, odd), (odd, even))
        ]
        first, *later = map(_calls, programs)
        self._steps = [first, *(later[n % 2] for n in range(rules.max_words))]

    def write(self) -> Sentence | None:
        """The best finished sentence, or None if the rules allow none."""
        divisors, never_last, min_words = self._divisors, self._never_last, self._rules.min_words
        trail: list[tuple[list[int], list[int]]] = []
        last_words: list[int] = []
        best_rank, best = -math.inf, None
        for length, (run, endings, parents, tokens, scores) in enumerate(self._steps):
            run()
            if length and length >= min_words:
                for beam, score in enumerate(endings()):
                    rank = score / divisors[length]
                    if rank > best_rank and score > BARRED and last_words[beam] not in never_last:
                        best_rank, best = rank, (length, beam, score)
            # Stop once the leading beam would lose even if its end came next, at no cost.
            if scores()[0] / divisors[length + 1] <= best_rank:
                break
            last_words = tokens()
            trail.append((last_words, parents()))
        if best is None:
            return None
        length, beam, score = best
        return Sentence(self._retrace(trail[:length], beam), math.exp(score / (length + 1)))

    def _retrace(self, trail: list[tuple[list[int], list[int]]], beam: int) -> str:
        words = []
        for tokens, parents in reversed(trail):
            words.append(self._words[tokens[beam]])
            beam = parents[beam]
        return " ".join(reversed(words))


def _calls(program: Program) -> tuple[Callable[[], Any], ...]:
    """One that runs a step, and then one that reads each of its results."""
    return program.run, *(program.outputs[name].host.reshape(-1).tolist for name in _RESULTS)


def initial_state(manifest: Manifest, beam: int) -> dict[str, NDArray[Any]]:
    """The inputs of the first step. Each step gives the next one's as `next_<name>`."""
    # All beams start alike, so only one may count.
    scores = np.full((beam, 1), 2 * BARRED, np.float32)
    scores[0] = 0
    word_costs = np.zeros((beam, len(manifest.vocabulary)), np.float32)
    word_costs[:, : len(SPECIAL_TOKENS)] = 4 * BARRED
    heads = manifest.cache_shape[0]
    return {
        "tokens": np.full(beam, START, np.int64),
        "parents": np.zeros(beam, np.int64),
        "position": np.zeros(1, np.int64),
        # The beam, head and position at which each new key and value goes into its cache.
        "cursor": np.stack(tuple(np.indices((beam, heads, 1), np.int64)), axis=-1),
        "scores": scores,
        "word_costs": word_costs,
        **{name: np.zeros((beam, *manifest.cache_shape), np.float32) for name in manifest.caches},
    }


def repeat_costs(manifest: Manifest) -> NDArray[np.float32]:
    """What each word costs a beam that has used it already."""
    repeatable = manifest.rules.repeatable
    free = [repeatable is None or word in repeatable for word in manifest.vocabulary]
    costs = np.where(free, 0, BARRED).astype(np.float32)
    costs[: len(SPECIAL_TOKENS)] = 4 * BARRED
    return costs
