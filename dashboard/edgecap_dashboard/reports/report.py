"""The noise indicators of Directive 2002/49/EC for one source and period, and their causes."""

from collections import defaultdict
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from edgecap_dashboard import times
from edgecap_dashboard.reports.energy import DB_SPL, DBFS, EnergyBins, rounded, unit_for
from edgecap_dashboard.reports.spans import seconds_between
from edgecap_dashboard.settings import Periods
from edgecap_dashboard.store.measurements import Floats, Measurements

# Every zone's hours, and every change of its clocks, begin on a quarter hour of UTC.
_QUARTER = 15 * times.MINUTE
_PENALTY_DB = {"day": 0, "evening": 5, "night": 10}
_HISTOGRAM_REACH = 60_000


class LocalHours:
    """The hour on the local clock throughout a period."""

    def __init__(self, from_ms: int, to_ms: int, zone: ZoneInfo) -> None:
        self.edges_ms = np.arange(from_ms - from_ms % _QUARTER, to_ms + _QUARTER, _QUARTER)
        self.of_slots = np.array([times.local(int(edge), zone).hour for edge in self.edges_ms[:-1]])

    def seconds_in_each(self, starts_ms: Floats, ends_ms: Floats) -> Floats:
        in_slots = seconds_between(self.edges_ms, starts_ms, ends_ms)
        return np.bincount(self.of_slots, in_slots, 24).astype(float)


class Histogram:
    """Counts seconds by their level, in hundredths of a decibel."""

    def __init__(self) -> None:
        self._counts = np.zeros(2 * _HISTOGRAM_REACH + 1, int)

    def add(self, levels: Floats) -> None:
        bins = np.rint(levels[~np.isnan(levels)] * 100).astype(int) + _HISTOGRAM_REACH
        np.add.at(self._counts, bins, 1)

    def exceeded_in(self, percent: int) -> float | None:
        """The lowest level that no more than that share of the seconds exceed."""
        at_or_below = self._counts.cumsum()
        if not at_or_below[-1]:
            return None
        found = np.searchsorted(100 * at_or_below, (100 - percent) * at_or_below[-1])
        return (int(found) - _HISTOGRAM_REACH) / 100


def make_report(measurements: Measurements, zone: ZoneInfo, periods: Periods) -> dict[str, Any]:
    from_ms, to_ms = measurements.from_ms, measurements.to_ms
    clock = LocalHours(from_ms, to_ms, zone)
    hours, histograms = EnergyBins(24), {DBFS: Histogram(), DB_SPL: Histogram()}
    doubtful = False
    for part in measurements.seconds():
        hours.add_seconds(part, clock.edges_ms, clock.of_slots)
        histograms[DBFS].add(part.laeq_dbfs)
        histograms[DB_SPL].add(part.laeq_dbfs + part.calibration_db)
        doubtful |= part.time_doubtful
    sounds = SoundTotals(measurements, clock)
    calibrated = hours.calibrated_share
    if calibrated is None:
        calibrated = sounds.levels.calibrated_share
    unit = unit_for(calibrated)

    hours_of = _hours_of(periods)
    by_period = {name: hours.laeq(unit, hours_of[name]) for name in hours_of}
    heard = hours.seconds[DBFS]
    possible = clock.seconds_in_each(np.array([float(from_ms)]), np.array([float(to_ms)]))

    def coverage(chosen: Any) -> float:
        return min(1.0, float(heard[chosen].sum() / (possible[chosen].sum() or 1)))

    return {
        "unit": unit,
        "calibrated": calibrated,
        "time_doubtful": doubtful,
        "coverage": coverage(slice(None)),
        "laeq": rounded(hours.laeq(unit)),
        "lafmax": rounded(hours.lafmax(unit)),
        "l10": histograms[unit].exceeded_in(10),
        "l90": histograms[unit].exceeded_in(90),
        **{f"l{name}": rounded(level) for name, level in by_period.items()},
        "lden": rounded(_lden(by_period, hours_of)),
        "coverage_by_period": {name: coverage(chosen) for name, chosen in hours_of.items()},
        "hours": [
            {"hour": hour, "laeq": rounded(hours.laeq(unit, hour)), "coverage": coverage(hour)}
            for hour in range(24)
        ],
        "sounds": sounds.ranked(unit, float(hours.energy[unit].sum())),
    }


class SoundTotals:
    def __init__(self, measurements: Measurements, clock: LocalHours) -> None:
        self._names = measurements.sound_names
        self.levels = EnergyBins(max(self._names, default=0) + 1)
        self._counts = np.zeros(self.levels.count, int)
        self._by_hour: dict[int, Floats] = defaultdict(lambda: np.zeros(24))
        for spans in measurements.spans():
            ids = spans.sound_id.astype(int)
            self.levels.add_spans(ids, spans)
            self._counts += np.bincount(ids, minlength=self.levels.count)
            for sound in np.unique(ids).tolist():
                its = ids == sound
                self._by_hour[sound] += clock.seconds_in_each(
                    spans.start_ms[its], spans.end_ms[its]
                )

    def ranked(self, unit: str, all_energy: float) -> list[dict[str, Any]]:
        """The most sound energy first."""
        energy = self.levels.energy[unit]
        order = sorted(self._by_hour, key=lambda s: (-energy[s], -self._by_hour[s].sum()))
        return [
            {
                "id": self._names[sound][0],
                "label": self._names[sound][1],
                "count": int(self._counts[sound]),
                "seconds": round(float(self._by_hour[sound].sum()), 3),
                "level": rounded(self.levels.laeq(unit, sound)),
                "lafmax": rounded(self.levels.lafmax(unit, sound)),
                "share": round(min(1.0, float(energy[sound]) / all_energy), 4)
                if all_energy and energy[sound]
                else None,
                "seconds_by_hour": self._by_hour[sound].round(1).tolist(),
            }
            for sound in order
        ]


def _hours_of(periods: Periods) -> dict[str, list[int]]:
    starts = [periods.day, periods.evening, periods.night, periods.day + 24]
    return {
        name: [hour % 24 for hour in range(start, end)]
        for name, start, end in zip(_PENALTY_DB, starts, starts[1:], strict=False)
    }


def _lden(levels: dict[str, float | None], hours_of: dict[str, list[int]]) -> float | None:
    """The weights are the periods' usual hours, also when the clocks change."""
    total = 0.0
    for name, level in levels.items():
        if level is None:
            return None
        total += len(hours_of[name]) * 10 ** ((level + _PENALTY_DB[name]) / 10)
    return float(10 * np.log10(total / 24))
