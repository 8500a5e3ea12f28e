"""One source's levels and sounds in equal steps of time, for charts."""

from collections import defaultdict
from typing import Any

import numpy as np

from edgecap_dashboard import times
from edgecap_dashboard.reports.energy import DBFS, EnergyBins, rounded, unit_for
from edgecap_dashboard.reports.spans import seconds_between
from edgecap_dashboard.store.measurements import Floats, Measurements

_MOST_SOUNDS = 12


def make_timeline(measurements: Measurements, step_seconds: int, sounds: bool) -> dict[str, Any]:
    from_ms, step_ms = measurements.from_ms, step_seconds * times.SECOND
    edges = np.arange(from_ms, measurements.to_ms + step_ms, step_ms)
    steps = EnergyBins(len(edges) - 1)
    for part in measurements.seconds():
        steps.add_seconds(part, edges, np.arange(steps.count))

    names = measurements.sound_names
    seconds_of: dict[int, Floats] = defaultdict(lambda: np.zeros(steps.count))
    for spans in measurements.spans() if sounds else ():
        for sound in np.unique(spans.sound_id):
            its = spans.sound_id == sound
            seconds_of[int(sound)] += seconds_between(edges, spans.start_ms[its], spans.end_ms[its])
    longest = sorted(seconds_of, key=lambda sound: -seconds_of[sound].sum())[:_MOST_SOUNDS]

    unit = unit_for(steps.calibrated_share)
    return {
        "step": step_seconds,
        "unit": unit,
        "laeq": [rounded(steps.laeq(unit, step)) for step in range(steps.count)],
        "lafmax": [rounded(steps.lafmax(unit, step)) for step in range(steps.count)],
        "seconds": steps.seconds[DBFS].astype(int).tolist(),
        "sounds": [
            {"id": names[s][0], "label": names[s][1], "seconds": seconds_of[s].round(1).tolist()}
            for s in longest
        ],
    }
