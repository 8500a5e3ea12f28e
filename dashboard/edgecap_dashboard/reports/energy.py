"""Sums of sound energy, in both units at once, since a period's unit is known only at its end."""

from typing import Any

import numpy as np

from edgecap_dashboard import times
from edgecap_dashboard.store.measurements import Floats, Seconds, Spans

DBFS, DB_SPL = "dBFS", "dB SPL"


class EnergyBins:
    """The mean and the largest level in each of a number of bins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.seconds = {unit: np.zeros(count) for unit in (DBFS, DB_SPL)}
        self.energy = {unit: np.zeros(count) for unit in (DBFS, DB_SPL)}
        self._loudest = {unit: np.full(count, -np.inf) for unit in (DBFS, DB_SPL)}

    def add_spans(self, bins: Any, spans: Spans) -> None:
        seconds = (spans.end_ms - spans.start_ms) / times.SECOND
        for unit, offset in ((DBFS, 0.0), (DB_SPL, spans.calibration_db)):
            known, energy = _energy(spans.laeq_dbfs + offset)
            self._add(unit, bins, seconds * known, seconds * energy, spans.lafmax_dbfs + offset)

    def add_seconds(self, part: Seconds, edges_ms: Any, bins: Any) -> None:
        """The seconds that start between two neighbouring edges all go to one of `bins`."""
        cuts = np.clip(-((part.start_ms - edges_ms) // times.SECOND), 0, len(part.laeq_dbfs))
        filled = np.diff(cuts) > 0
        firsts = cuts[:-1][filled]
        for unit, offset in ((DBFS, 0.0), (DB_SPL, part.calibration_db)):
            known, energy = _energy(part.laeq_dbfs + offset)
            seconds, total = (np.add.reduceat(x, firsts, dtype=float) for x in (known, energy))
            loudest = np.fmax.reduceat(part.lafmax_dbfs + offset, firsts)
            self._add(unit, bins[filled], seconds, total, loudest)

    def _add(self, unit: str, bins: Any, seconds: Floats, energy: Floats, loudest: Floats) -> None:
        self.seconds[unit] += np.bincount(bins, seconds, self.count)
        self.energy[unit] += np.bincount(bins, energy, self.count)
        np.maximum.at(self._loudest[unit], bins, np.nan_to_num(loudest, nan=-np.inf))

    @property
    def calibrated_share(self) -> float | None:
        heard = self.seconds[DBFS].sum()
        return float(self.seconds[DB_SPL].sum() / heard) if heard else None

    def laeq(self, unit: str, bins: Any = slice(None)) -> float | None:
        seconds = self.seconds[unit][bins].sum()
        return float(10 * np.log10(self.energy[unit][bins].sum() / seconds)) if seconds else None

    def lafmax(self, unit: str, bins: Any = slice(None)) -> float | None:
        loudest = self._loudest[unit][bins].max()
        return float(loudest) if np.isfinite(loudest) else None


def unit_for(calibrated_share: float | None) -> str:
    """Sound pressure only if all of it is calibrated: the two units cannot be averaged."""
    return DB_SPL if calibrated_share == 1 else DBFS


def rounded(level: float | None) -> float | None:
    return None if level is None else round(level, 2)


def _energy(levels: Floats) -> tuple[Any, Floats]:
    """Which levels are known, and their energy, which is 0 for the others."""
    return ~np.isnan(levels), np.fmax(np.exp(levels * (np.log(10) / 10)), 0)
