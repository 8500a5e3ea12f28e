"""One source's levels and detections as arrays, a part of a period at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from edgecap.errors import EdgecapError
from edgecap_dashboard import times
from edgecap_dashboard.store.boots import BootEnds
from edgecap_dashboard.store.packing import unpack_levels
from edgecap_dashboard.store.records import MAX_LEVEL_SECONDS
from edgecap_dashboard.store.tables import detections, levels, sequences, sounds, sources

Floats = NDArray[np.float64]

_SPANS_AT_A_TIME_MS = 4 * times.DAY


class Seconds(NamedTuple):
    """A value for each second from `start_ms`. NaN is a second not heard, or not calibrated."""

    start_ms: int
    laeq_dbfs: Floats
    lafmax_dbfs: Floats
    calibration_db: Floats
    time_doubtful: bool


class Spans(NamedTuple):
    """Detections, cut to the period. NaN is a level that is not known."""

    sound_id: Floats
    start_ms: Floats
    end_ms: Floats
    laeq_dbfs: Floats
    lafmax_dbfs: Floats
    calibration_db: Floats


class Measurements:
    def __init__(self, link: Connection, node: str, source: str, from_ms: int, to_ms: int) -> None:
        self.from_ms, self.to_ms = from_ms, to_ms
        self._link, self._node = link, node
        known = link.execute(select(sources.c.source, sources.c.id).where(sources.c.node == node))
        ids = {row.source: row.id for row in known}
        if not source and len(ids) > 1:
            raise EdgecapError(
                f"{node} has several sources; choose one of {', '.join(sorted(ids))}"
            )
        self.source = source or next(iter(ids), None)
        self._id = ids.get(self.source, -1)
        self.sound_names = {row.id: row[1:] for row in link.execute(select(sounds))}

    def seconds(self) -> Iterator[Seconds]:
        """A day at a time. A second that was sent twice, as by two replays, counts once."""
        column = levels.c
        reach = min(self._longest("levels"), MAX_LEVEL_SECONDS * times.SECOND)
        for start in range(self.from_ms, self.to_ms, times.DAY):
            end = min(start + times.DAY, self.to_ms)
            rows = self._link.execute(
                select(*column["start_ms", "laeq", "lafmax", "calibration_db", "time_doubtful"])
                .where(
                    column.source_id == self._id, column.start_ms.between(start - reach, end - 1)
                )
                .order_by(column.start_ms, column.sequence_id)
            ).all()
            if rows:
                yield _lay_out(rows, start, end)

    def spans(self) -> Iterator[Spans]:
        column = detections.c
        ours = column.source_id == self._id
        ended = select(*column[Spans._fields]).where(ours, column.end_ms >= self.from_ms)
        later = range(self.from_ms + _SPANS_AT_A_TIME_MS, self.to_ms, _SPANS_AT_A_TIME_MS)
        for start, end in pairwise([self.from_ms - self._longest("detection"), *later, self.to_ms]):
            begun = ended.where(column.start_ms.between(start, end - 1))
            if rows := self._link.execute(begun).all():
                yield self._cut(rows)
        still_open = select(column.sound_id, column.start_ms, sequences.c.boot)
        still_open = still_open.join(sequences, sequences.c.id == column.sequence_id)
        boots = BootEnds(self._link)
        open_rows = [
            (sound, start, boots.end_of(self._node, boot) or self._latest(boot), None, None, None)
            for sound, start, boot in self._link.execute(
                still_open.where(ours, column.start_ms < self.to_ms, column.end_ms.is_(None))
            ).all()
        ]
        if open_rows:
            yield self._cut(open_rows)

    def _cut(self, rows: Any) -> Spans:
        spans = Spans(*(np.array(values, float) for values in zip(*rows, strict=True)))
        inside = (spans.end_ms > self.from_ms) | (spans.start_ms >= self.from_ms)
        spans = Spans(*(values[inside] for values in spans))
        start = np.maximum(spans.start_ms, self.from_ms)
        return spans._replace(start_ms=start, end_ms=np.clip(spans.end_ms, start, self.to_ms))

    def _longest(self, kind: str) -> int:
        return self._greatest(sequences.c.longest_ms, sequences.c.kind == kind)

    def _latest(self, boot: str) -> int:
        return self._greatest(sequences.c.latest_ms, sequences.c.boot == boot)

    def _greatest(self, column: Any, condition: Any) -> int:
        query = select(func.max(column)).where(sequences.c.source_id == self._id, condition)
        return self._link.scalar(query) or 0


def _lay_out(rows: Any, start_ms: int, end_ms: int) -> Seconds:
    """Each second belongs to the period in which it starts."""
    starts, laeq, lafmax, calibrations, doubtful = zip(*rows, strict=True)
    lengths = np.fromiter(map(len, laeq), int) // 2
    count = -((start_ms - end_ms) // times.SECOND)
    firsts = (np.array(starts) - start_ms) // times.SECOND
    slots = np.repeat(firsts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    values = [
        unpack_levels(b"".join(laeq)),
        unpack_levels(b"".join(lafmax)),
        np.repeat(np.array(calibrations, float), lengths),
    ]
    # What is not wanted goes to a spare slot at the end.
    slots[(slots < 0) | (slots > count) | np.isnan(values[0])] = count
    grid = np.full((3, count + 1), np.nan)
    for line, each in zip(grid, values, strict=True):
        line[slots] = each
    in_doubt = np.array(doubtful) & (firsts + lengths > 0)
    return Seconds(start_ms, grid[0, :-1], grid[1, :-1], grid[2, :-1], bool(in_doubt.any()))
