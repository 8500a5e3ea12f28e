"""News that waits to be sent. It is queued in the commit that marks it as announced."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, false, insert, select, tuple_, update

from edgecap_dashboard.store import node_state
from edgecap_dashboard.store.database import Database
from edgecap_dashboard.store.packing import unpack_fields
from edgecap_dashboard.store.tables import alerts, nodes, notices, sources

_ALERTS_AT_A_TIME = 2000
_NOTICES_AT_A_TIME = 100_000


class Notice(NamedTuple):
    # alert, silent or back.
    kind: str
    start_ms: int
    text: str


def queue_alerts(database: Database, addresses: Sequence[str]) -> bool:
    """Says whether there were any."""
    with database.reading() as link:
        rows = link.execute(
            select(alerts, sources.c.node, sources.c.source)
            .join(sources, sources.c.id == alerts.c.source_id)
            .where(alerts.c.announced == false())
            .limit(_ALERTS_AT_A_TIME)
        ).all()
    if rows:
        keys = [(row.sequence_id, row.start_seq) for row in rows]
        with database.writing() as link:
            these = tuple_(*alerts.primary_key.columns).in_(keys)
            link.execute(update(alerts).where(these).values(announced=True))
            _queue(link, addresses, [_alert_notice(row) for row in rows])
    return bool(rows)


def announced_silent(database: Database) -> set[str]:
    with database.reading() as link:
        return set(link.scalars(select(nodes.c.node).where(nodes.c.announced_silent)))


def queue_silence(database: Database, addresses: Sequence[str], news: dict[str, Notice]) -> None:
    """`news` is by node."""
    with database.writing() as link:
        for node, notice in sorted(news.items()):
            mark = {"announced_silent": notice.kind == "silent"}
            row = database.insert(nodes).values(node_state.blank_row(node) | mark)
            link.execute(row.on_conflict_do_update(index_elements=["node"], set_=mark))
        _queue(link, addresses, list(news.values()))


def waiting(database: Database, address: str) -> dict[int, Notice]:
    query = select(*notices.c["id", "kind", "start_ms", "text"]).order_by(notices.c.id)
    query = query.where(notices.c.address_digest == address).limit(_NOTICES_AT_A_TIME)
    with database.reading() as link:
        return {row.id: Notice(*row[1:]) for row in link.execute(query)}


def mark_sent(database: Database, address: str, last_id: int) -> None:
    with database.writing() as link:
        link.execute(
            delete(notices).where(notices.c.address_digest == address, notices.c.id <= last_id)
        )


def _queue(link: Connection, addresses: Sequence[str], news: Sequence[Notice]) -> None:
    rows = [{"address_digest": to, **notice._asdict()} for to in addresses for notice in news]
    if rows:
        link.execute(insert(notices), rows)


def _alert_notice(row: Any) -> Notice:
    fields = unpack_fields(row.fields)
    text = f"Alert {fields['alert']} at {row.node}/{row.source}: {fields['event']['label']}"
    return Notice("alert", row.start_ms, text)
