"""Search results as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from edgecap_dashboard import times
from edgecap_dashboard.store.search import Item

_WHERE_AND_WHEN = ("node", "source", "start", "end", "local_start")
_COLUMNS = {
    "captions": "caption confidence sounds level_dbfs laeq_dbfs peak_dbfs laeq_db_spl peak_db_spl "
    "fault model boot seq",
    "detections": "label sound_id score caption laeq_dbfs lafmax_dbfs laeq_db_spl lafmax_db_spl "
    "cut_short boot detection",
    "alerts": "alert label sound_id score reason cut_short acknowledged acknowledged_by boot seq",
}


def csv_chunks(kind: str, pages: Iterable[list[Item]], zone: ZoneInfo) -> Iterator[str]:
    columns = [*_WHERE_AND_WHEN, *_COLUMNS[kind].split(), "time_doubtful"]
    yield _lines([columns])
    for page in pages:
        rows = (_flatten(item, zone) for item in page)
        yield _lines([_cell(row.get(column)) for column in columns] for row in rows)


def _flatten(item: Item, zone: ZoneInfo) -> Item:
    local = times.local(times.parse(item["start"]), zone).replace(tzinfo=None)
    flat = item | {"local_start": local.isoformat(" ", "seconds")}
    if "events" in item:
        named = item.get("sounds") or (item["events"][:1] if item["caption"] else [])
        return flat | {"sounds": "; ".join(sound["label"] for sound in named)}
    event = item["event"]
    return flat | {"label": event["label"], "sound_id": event["id"], "score": event["score"]}


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if is_formula else value


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
