"""The score and the duration behind a rule's `sensitivity`.

sensitivities.json is written by `python -m benchmarks.sensitivity`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgecap.config import AlertConfig, Sensitivity

TABLE = Path(__file__).with_name("sensitivities.json")
# The hop at which the table is fitted. At a shorter one, a break of less than this is none.
FITTED_HOP_SECONDS = 2.0


class Threshold(NamedTuple):
    score: float
    duration: float


PLAIN = Threshold(0.5, 4.0)
Thresholds = dict[Sensitivity, Threshold]


class ModelFit(msgspec.Struct, frozen=True):
    # For a class that had too few recordings.
    default: Thresholds
    # By a class's name, or a group's.
    sounds: dict[str, Thresholds]


class Sensitivities(msgspec.Struct, frozen=True):
    # The model whose fit serves one that has none.
    fallback: str
    models: dict[str, ModelFit]


def sensitivity_of(rule: AlertConfig) -> Sensitivity | None:
    says_nothing = rule.group and rule.score is None and rule.duration is None
    return rule.sensitivity or ("normal" if says_nothing else None)


def threshold_of(rule: AlertConfig, sound: str, model: str) -> Threshold:
    if sensitivity := sensitivity_of(rule):
        table = _read_table()
        fit = table.models.get(model) or table.models[table.fallback]
        return fit.sounds.get(sound, fit.default)[sensitivity]
    duration = PLAIN.duration if rule.duration is None else rule.duration
    return Threshold(rule.score or PLAIN.score, duration)


@cache
def _read_table() -> Sensitivities:
    return msgspec.json.decode(TABLE.read_bytes(), type=Sensitivities)
