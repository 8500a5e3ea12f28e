"""Measures on sound that changes, or that should seem not to."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchmarks.quality.estimates import Sample
from benchmarks.quality.sets import RATE, Item, Keywords
from edgecap import Captioner
from edgecap.inference.features import Floats

ALARMING = re.compile(
    r"\b(m[ae]n|wom[ae]n|males?|females?|person|people|someone|crowds?|audience|child\w*|kids?"
    r"|boys?|girls?|bab(y|ies)|infants?|speak\w*|speech|talk\w*|voices?|scream\w*|shout\w*"
    r"|yell\w*|sirens?|gun\w*|shots?|explo\w+|fireworks?)\b"
)
QUIET_AMBIENCES = ("rain", "storm", "waves", "wind")
QUIET_CLASSES = ("rain", "wind", "sea_waves", "water_drops", "pouring_water", "air_conditioner")
ORDER_PAIRS = 400
_LEAD_SECONDS, _BACKGROUND_DB = 12, -15


class Arrivals(NamedTuple):
    shown: Sample
    gone: Sample


def order(captioner: Captioner, items: list[Item], keywords: Keywords) -> Sample:
    """Two clips back to back: whether a caption that names both has the first one first."""
    random, right, pairs = np.random.default_rng(0), [], []
    for _ in range(ORDER_PAIRS):
        first, second = (items[index] for index in random.choice(len(items), 2, replace=False))
        if keywords.forms[first.truth[0]] & keywords.forms[second.truth[0]]:
            continue
        text = captioner.caption(np.concatenate((first.samples, second.samples))).text
        one, two = (keywords.place(text, item.truth[0]) for item in (first, second))
        if one is not None and two is not None:
            right.append(one < two)
            pairs.append(first.recording)
    return Sample(right, pairs)


def changes(timelines: dict[str, list[str | None]]) -> Sample:
    """Whether each hop's caption differs from the one before."""
    hops = [(a != b, name) for name, texts in timelines.items() for a, b in pairwise(texts)]
    return Sample([changed for changed, _ in hops], [name for _, name in hops])


def arrivals(
    captioner: Captioner, items: list[Item], background: Item, keywords: Keywords
) -> Arrivals:
    """Each clip comes and goes over a quieter background."""
    shown, gone = [], []
    for item in items:
        sound = _from_onset(item)
        leaves = _LEAD_SECONDS + len(sound) / RATE
        scene = np.resize(background.samples, round(leaves + captioner.window + 3) * RATE)
        scene *= _rms(sound) / _rms(scene) * 10 ** (_BACKGROUND_DB / 20)
        scene[_LEAD_SECONDS * RATE :][: len(sound)] += sound
        named = [c for c in captioner.stream(scene) if keywords.names(c.text, item.truth[0])]
        deadline = _LEAD_SECONDS + 2 * captioner.hop
        shown.append(any(_LEAD_SECONDS < caption.end <= deadline for caption in named))
        gone.append(not any(caption.start >= leaves for caption in named))
    recordings = [item.recording for item in items]
    return Arrivals(Sample(shown, recordings), Sample(gone, recordings))


def successors(captioner: Captioner, items: list[Item], keywords: Keywords) -> Sample:
    """Whether a clip shows within two hops, while the one before it is still in the window."""
    random, shown = np.random.default_rng(0), []
    hop = round(captioner.hop * RATE)
    for item in items:
        others = [
            o for o in items if not keywords.forms[o.truth[0]] & keywords.forms[item.truth[0]]
        ]
        before = np.resize(others[random.integers(len(others))].samples, 3 * hop)
        captions = list(captioner.stream(np.concatenate((before, _from_onset(item)[: 2 * hop]))))
        shown.append(any(keywords.names(caption.text, item.truth[0]) for caption in captions[3:]))
    return Sample(shown, [item.recording for item in items])


def _from_onset(item: Item) -> Floats:
    return item.samples[np.argmax(np.abs(item.samples) > np.abs(item.samples).max() / 10) :]


def _rms(samples: Floats) -> float:
    return float(np.sqrt(np.mean(samples**2)))
