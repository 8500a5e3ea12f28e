"""Finds captions, detections and alerts, newest first, and rebuilds their messages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, select, tuple_, update

from edgecap import messages
from edgecap_dashboard import times
from edgecap_dashboard.store import phrases, tables
from edgecap_dashboard.store.boots import BootEnds
from edgecap_dashboard.store.database import Database
from edgecap_dashboard.store.packing import unpack_fields
from edgecap_dashboard.store.tables import alerts, sequences, sources

Item = dict[str, Any]
Test = Callable[[Any], ColumnElement[bool]]

MAX_PAGE = 1000
# Where one row in this many matches, reading the newest rows fills a page sooner than an index.
_COMMON = 30
# So few rows of a place or a level are read sooner than all of a common phrase.
_FEW = 50_000
_MOST_LISTED = 5000


class Cursor(NamedTuple):
    """A row's place in the order."""

    start_ms: int
    sequence_id: int
    number: int


@dataclass(frozen=True)
class Filters:
    node: str = ""
    source: str = ""
    from_ms: int | None = None
    to_ms: int | None = None
    words: str = ""
    sound: str = ""
    # Above 0 these are dB SPL, and otherwise dBFS.
    min_level: float | None = None
    max_level: float | None = None
    acknowledged: bool | None = None


def find_page(
    database: Database, table: Table, filters: Filters, limit: int, after: Cursor | None = None
) -> tuple[list[Item], Cursor | None]:
    with database.reading() as link:
        rows = _find(link, table, filters, limit + 1, after)
        boots = BootEnds(link)
        items = [_item(table, row, boots) for row in rows[:limit]]
    return items, Cursor._make(rows[limit - 1][:3]) if len(rows) > limit else None


def find_all(database: Database, table: Table, filters: Filters) -> Iterator[list[Item]]:
    """Page by page, so that a slow reader holds neither memory nor a transaction."""
    after = None
    while True:
        items, after = find_page(database, table, filters, MAX_PAGE, after)
        yield items
        if after is None:
            return


def acknowledge(database: Database, sequence_id: int, start_seq: int, user: str) -> Item | None:
    """The first acknowledgement stands. Gives the alert, if there is one."""
    this = (alerts.c.sequence_id == sequence_id, alerts.c.start_seq == start_seq)
    with database.writing() as link:
        change = update(alerts).where(*this, alerts.c.acknowledged_ms.is_(None))
        link.execute(change.values(acknowledged_ms=times.now(), acknowledged_by=user))
        row = link.execute(_whole_rows(alerts, select(*_order(alerts)).where(*this))).first()
        return _item(alerts, row, BootEnds(link)) if row else None


def list_sounds(database: Database) -> list[Item]:
    with database.reading() as link:
        rows = link.execute(select(tables.sounds).order_by(tables.sounds.c.label).limit(MAX_PAGE))
        return [{"id": row.audioset_id, "label": row.label} for row in rows]


def _order(table: Table) -> list[Any]:
    return [table.c.start_ms, *table.primary_key.columns]


def _find(
    link: Connection, table: Table, filters: Filters, limit: int, after: Cursor | None
) -> list[Row[Any]]:
    """Looks among the newest rows first. If matches are rare there, an index leads to them."""
    order = _order(table)
    when = _when(table, filters, after)
    tests = _tests(link, filters)
    place = tests.pop("source_id", None)
    scope = [*when, *([place(table.c.source_id)] if place else [])]
    newest = select(table).where(*scope).order_by(*(column.desc() for column in order))
    recent = newest.limit(limit * _COMMON if tests else limit).subquery()
    keys = [recent.c[column.name] for column in order]
    found = select(*keys).where(*(test(recent.c[name]) for name, test in tests.items()))
    found = found.order_by(*(key.desc() for key in keys)).limit(limit)
    if len(rows := list(link.execute(_whole_rows(table, found)))) == limit or not tests:
        return rows

    tests |= {"source_id": place} if place else {}
    leader = next((name for name in ("phrase_id", "source_id", "level") if name in tests), None)
    if place and _are_few(link, table, scope):
        leader = "source_id"
    elif "level" in tests and _are_few(link, table, [tests["level"](table.c.level)]):
        leader = "level"
    # Adding 0 to a column hides its index. SQLite keeps no statistics, and needs that guidance.
    guided = link.dialect.name == "sqlite"
    conditions = [
        test(table.c[name] + 0 if guided and name != leader else table.c[name])
        for name, test in tests.items()
    ]
    # SQLite stops early in each phrase if it may see the order. Else nobody should walk by time.
    by_time = table.c.start_ms if guided and leader != "level" else table.c.start_ms + 0
    found = select(*order).where(*when, *conditions)
    found = found.order_by(*(column.desc() for column in (by_time, *order[1:]))).limit(limit)
    return list(link.execute(_whole_rows(table, found)))


def _are_few(link: Connection, table: Table, conditions: list[ColumnElement[bool]]) -> bool:
    return link.scalar(select(table.c.start_ms).where(*conditions).offset(_FEW).limit(1)) is None


def _when(table: Table, filters: Filters, after: Cursor | None) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if filters.from_ms is not None:
        conditions.append(table.c.start_ms >= filters.from_ms)
    if after and (filters.to_ms is None or after.start_ms < filters.to_ms):
        # One upper bound only, or SQLite may start each page at the looser one.
        conditions.append(table.c.start_ms <= after.start_ms)
        conditions.append(tuple_(table.c.start_ms + 0, *table.primary_key.columns) < after)
    elif filters.to_ms is not None:
        conditions.append(table.c.start_ms < filters.to_ms)
    return conditions


def _tests(link: Connection, filters: Filters) -> dict[str, Test]:
    """By the name of the column that each applies to."""
    tests: dict[str, Test] = {}
    named = {"node": filters.node, "source": filters.source}
    if chosen := [sources.c[column] == name for column, name in named.items() if name]:
        tests["source_id"] = _among(link, select(sources.c.id).where(*chosen))
    if filters.words.strip() or filters.sound:
        tests["phrase_id"] = _among(link, phrases.matching(filters.words, filters.sound))
    if bounds := [bound for bound in (filters.min_level, filters.max_level) if bound is not None]:
        # A bound in one unit says nothing about levels in the other.
        low, high = (0.01, 1000.0) if max(bounds) > 0 else (-1000.0, 0.0)
        low = low if filters.min_level is None else filters.min_level
        high = high if filters.max_level is None else filters.max_level
        tests["level"] = lambda level: level.between(round(low * 100), round(high * 100))
    if filters.acknowledged is not None:
        tests["acknowledged_ms"] = lambda at: at.is_not(None) == filters.acknowledged
    return tests


def _among(link: Connection, ids: Select[Any]) -> Test:
    """Given the ids themselves, a planner knows how many rows to expect."""
    listed = link.scalars(ids.limit(_MOST_LISTED + 1)).all()
    return lambda column: column.in_(listed if len(listed) <= _MOST_LISTED else ids)


def _whole_rows(table: Table, keys: Select[Any]) -> Select[Any]:
    """Joins the names and texts to the few rows that were found."""
    found, order = keys.subquery(), _order(table)
    rest = [column for column in table.c if column.name not in found.c]
    joined = (
        found.join(table, tuple_(*order[1:]) == tuple_(*list(found.c)[1:]))
        .join(sequences, sequences.c.id == table.c.sequence_id)
        .join(sources, sources.c.id == table.c.source_id)
        .join(tables.phrases, tables.phrases.c.id == table.c.phrase_id)
    )
    names = (sources.c.node, sources.c.source, sequences.c.boot, tables.phrases.c.caption)
    query = select(*found.c, *rest, *names).select_from(joined)
    return query.order_by(*(column.desc() for column in found.c))


def caption_item(row: Row[Any]) -> Item:
    return _message(row) | {"seq": row.seq, "caption": row.caption}


def _message(row: Row[Any]) -> Item:
    return {
        "schema": messages.SCHEMA,
        "node": row.node,
        "source": row.source,
        "boot": row.boot,
        "start": times.rfc_3339(row.start_ms),
        "end": None if row.end_ms is None else times.rfc_3339(row.end_ms),
        **unpack_fields(row.fields),
    }


def _item(table: Table, row: Row[Any], boots: BootEnds) -> Item:
    if table is tables.captions:
        return caption_item(row)
    item = _message(row)
    if row.end_ms is None and (end := boots.end_of(row.node, row.boot)) is not None:
        item |= {"state": "end", "end": times.rfc_3339(end), "cut_short": True}
    if table is tables.detections:
        return item | {"caption": row.caption}
    acknowledged = row.acknowledged_ms and times.rfc_3339(row.acknowledged_ms)
    return item | {
        "id": f"{row.sequence_id}.{row.start_seq}",
        "acknowledged": acknowledged,
        "acknowledged_by": row.acknowledged_by,
    }
