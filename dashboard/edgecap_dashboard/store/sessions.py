"""The sessions that the broker keeps for this database, by slot, and when each last wrote."""

from sqlalchemy import delete, select

from edgecap_dashboard import times
from edgecap_dashboard.store.database import Database
from edgecap_dashboard.store.tables import sessions


def mark_alive(database: Database, slot: int) -> None:
    alive = {"alive_ms": times.now()}
    insert = database.insert(sessions).values(slot=slot, **alive)
    with database.writing() as link:
        link.execute(insert.on_conflict_do_update(index_elements=["slot"], set_=alive))


def idle_seconds(database: Database) -> dict[int, float]:
    with database.reading() as link:
        rows = link.execute(select(sessions))
        return {slot: (times.now() - alive) / times.SECOND for slot, alive in rows}


def remove(database: Database, slot: int) -> None:
    with database.writing() as link:
        link.execute(delete(sessions).where(sessions.c.slot == slot))
