"""The score and the duration behind a rule's `sensitivity`.

sensitivities.json is written by `python -m benchmarks.sensitivity`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgecap.config import AlertConfig, Sensitivity
from edgecap.inference.bundle import Scorer
from edgecap.inference.describers.base import MIN_RECENT_EVENT_SCORE
from edgecap.node.alerts.sounds import is_bang

TABLE = Path(__file__).with_name("sensitivities.json")
# The hop at which the table is fitted. At a shorter one, a break of less than this is none.
FITTED_HOP_SECONDS = 2.0


class Threshold(NamedTuple):
    score: float
    duration: float


PLAIN = Threshold(0.5, 4.0)
Thresholds = dict[Sensitivity, Threshold]


class Scales(NamedTuple):
    lasting: float
    # A tagger pools over seconds, which dilutes a bang.
    bangs: float


class Sensitivities(msgspec.Struct, frozen=True):
    """Fitted for our encoder, whose scores fine-tuning keeps, and which format 1 has too."""

    # A tagger's scores run lower, so each score is multiplied by one of these.
    scales: dict[Scorer, Scales]
    # For a class that had too few recordings.
    default: Thresholds
    # By a class's name, or a group's.
    sounds: dict[str, Thresholds]


def sensitivity_of(rule: AlertConfig) -> Sensitivity | None:
    says_nothing = rule.group and rule.score is None and rule.duration is None
    return rule.sensitivity or ("normal" if says_nothing else None)


def threshold_of(rule: AlertConfig, sound: str, scorer: Scorer) -> Threshold:
    if sensitivity := sensitivity_of(rule):
        table = read_table()
        score, duration = table.sounds.get(sound, table.default)[sensitivity]
        score *= table.scales[scorer].bangs if is_bang(sound) else table.scales[scorer].lasting
        return Threshold(max(round(score, 2), MIN_RECENT_EVENT_SCORE), duration)
    duration = PLAIN.duration if rule.duration is None else rule.duration
    return Threshold(rule.score or PLAIN.score, duration)


@cache
def read_table() -> Sensitivities:
    return msgspec.json.decode(TABLE.read_bytes(), type=Sensitivities)
