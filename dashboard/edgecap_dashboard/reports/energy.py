"""Sums of sound energy, in both units at once, since a period's unit is known only at its end."""

from typing import Any

import numpy as np

from edgecap_dashboard.store.measurements import Floats

DBFS, DB_SPL = "dBFS", "dB SPL"


class EnergyBins:
    """The mean and the largest level in each of a number of bins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.seconds = {unit: np.zeros(count) for unit in (DBFS, DB_SPL)}
        self.energy = {unit: np.zeros(count) for unit in (DBFS, DB_SPL)}
        self._loudest = {unit: np.full(count, -np.inf) for unit in (DBFS, DB_SPL)}

    def add(
        self, bins: Any, laeq: Floats, lafmax: Floats, calibration: Floats, seconds: Any = 1.0
    ) -> None:
        """NaN is a level or a calibration that is not known."""
        seconds = np.broadcast_to(seconds, laeq.shape)
        for unit, offset in ((DBFS, 0.0), (DB_SPL, calibration)):
            level, peak = laeq + offset, lafmax + offset
            known = ~np.isnan(level)
            where, weights = bins[known], seconds[known]
            energy = weights * np.exp(level[known] * (np.log(10) / 10))
            self.seconds[unit] += np.bincount(where, weights, self.count)
            self.energy[unit] += np.bincount(where, energy, self.count)
            np.maximum.at(self._loudest[unit], where, np.nan_to_num(peak[known], nan=-np.inf))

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
