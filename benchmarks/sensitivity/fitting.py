"""Chooses, for each sound and sensitivity, the threshold that costs least."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmarks.sensitivity.scoring import Scored
from edgecap.config import AlertConfig, Sensitivity
from edgecap.inference.spec import Label
from edgecap.node.alerts.sensitivity import FITTED_HOP_SECONDS, Scales, Threshold, Thresholds
from edgecap.node.alerts.sounds import GROUPS, is_bang, sounds_of

Grid = NDArray[np.float64]

_SCORES = np.round(np.concatenate([np.arange(0.06, 0.2, 0.02), np.arange(0.2, 0.91, 0.05)]), 2)
_HOPS = (1, 2)
_DURATIONS = [0.0 if hops == 1 else hops * FITTED_HOP_SECONDS for hops in _HOPS]
# Missing every sound costs 1. These are the costs of a start an hour in ambiences, and of
# starting on every other sound.
_AMBIENCE_COST, _CONFUSION_COST = 0.05, 2.0
_CAUTION: dict[Sensitivity, float] = {"normal": 1.0, "low": 5.0, "high": 0.25}
_LEAST_RECORDINGS = 5
# The mean over all sounds counts for this many of a sound's own recordings.
_PRIOR_RECORDINGS = 3
# A score is blurred by this much of its logit, which keeps a threshold clear of single clips.
_BLUR = 0.25
# Ambiences have no labels. A sound that scores 0.5 in this many is really in them, as traffic is.
_REALLY_THERE = 3
# A lower score is too near the least of `_SCORES` for another to show how much lower it lies.
_LEAST_COMPARED = 0.2


class Errors(NamedTuple):
    """A row for each duration, and a column for each score."""

    misses: Grid
    false_starts: Grid


def fit_thresholds(errors: dict[str, Errors]) -> tuple[Thresholds, dict[str, Thresholds]]:
    """The default, and those of each sound."""
    mean = Errors(*np.mean(list(errors.values()), axis=0))
    return _cheapest(mean), {name: _cheapest(each) for name, each in errors.items()}


def fit_scales(errors: dict[str, Errors], fitted: dict[str, Thresholds]) -> Scales:
    """The factors by which another scorer's thresholds typically differ from our encoder's."""
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for name in errors.keys() & fitted.keys():
        own = _cheapest(errors[name])
        ratios[is_bang(name)] += [
            own[sensitivity].score / score
            for sensitivity, (score, _) in fitted[name].items()
            if score >= _LEAST_COMPARED
        ]
    return Scales(*(round(float(np.median(each)), 2) for each in ratios.values()))


def measure_errors(
    labels: Sequence[Label], sounds: list[Scored], ambiences: list[Scored]
) -> dict[str, Errors]:
    """For each class and group that has enough recordings."""
    members = {label.name: [label] for label in labels}
    members |= {group: sounds_of(AlertConfig(group=group), labels) for group in GROUPS}  # type: ignore[arg-type]
    hours = sum(len(each.scores) for each in ambiences) * FITTED_HOP_SECONDS / 3600
    measured: dict[str, tuple[int, Errors]] = {}
    for name, classes in members.items():
        names, columns = {label.name for label in classes}, list(map(labels.index, classes))
        own = [each for each in sounds if names & set(each.clip.labels)]
        if (recordings := len({each.clip.recording for each in own})) < _LEAST_RECORDINGS:
            continue
        others = [each for each in sounds if not names & set(each.clip.labels)]
        false_starts = _CONFUSION_COST * _share_started(others, columns)
        if sum(each.scores[:, columns].max() >= 0.5 for each in ambiences) < _REALLY_THERE:
            false_starts += _AMBIENCE_COST * _started(ambiences, columns).sum(axis=0) / hours
        measured[name] = recordings, Errors(1 - _share_started(own, columns), false_starts)
    mean = np.mean([errors for _, errors in measured.values()], axis=0)
    smoothed = {}
    for name, (recordings, errors) in measured.items():
        trust = recordings / (recordings + _PRIOR_RECORDINGS)
        smoothed[name] = errors._replace(misses=trust * errors.misses + (1 - trust) * mean[0])
    return smoothed


def _cheapest(errors: Errors) -> Thresholds:
    """A lower sensitivity never asks for less than "normal", nor a higher one for more."""
    rows, columns = np.indices(errors.misses.shape)
    chosen: Thresholds = {}
    for sensitivity, caution in _CAUTION.items():
        cost = errors.misses + caution * errors.false_starts
        if normal := chosen.get("normal"):
            steps = rows - _DURATIONS.index(normal.duration), _SCORES[columns] - normal.score
            cost[(np.sign(caution - 1) * np.array(steps) < 0).any(axis=0)] = np.inf
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        chosen[sensitivity] = Threshold(float(_SCORES[column]), _DURATIONS[row])
    return chosen


def _share_started(clips: list[Scored], columns: list[int]) -> Grid:
    """Each recording counts once, however many clips were cut from it."""
    sizes = Counter(each.clip.recording for each in clips)
    weights = [1 / sizes[each.clip.recording] for each in clips]
    return np.average(_started(clips, columns), axis=0, weights=weights)


def _started(clips: list[Scored], columns: list[int]) -> Grid:
    """For each clip, duration and score, the chance that an alert starts."""
    tracks = [np.append(each.scores[:, columns].max(axis=1), 0) for each in clips]
    held = np.array(
        [[sliding_window_view(track, hops).min(axis=1).max() for hops in _HOPS] for track in tracks]
    )
    margins = _logit(held.clip(0.01, 0.99))[..., None] - _logit(_SCORES)
    return 1 / (1 + np.exp(-margins / _BLUR))


def _logit(scores: Grid) -> Grid:
    return np.log(scores / (1 - scores))
