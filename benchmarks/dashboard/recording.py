"""A city's messages, through Mosquitto into the real command."""

import os
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import psutil
from sqlalchemy import Connection, func, select

from benchmarks.dashboard.senders import Senders
from benchmarks.node.stage import HOP_SECONDS, Rows, Testbed, cpu_seconds
from edgecap_dashboard.store import tables
from edgecap_dashboard.store.database import Database
from tests.rig.dashboard import Dashboard
from tests.rig.postgres import postgres_cpu_seconds

PACE = 3
_BACKLOG_HOPS = 40
_STALLED_SECONDS = 30


def measure(stage: Testbed, location: str, nodes: int, kills: int, processes: int) -> Rows:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * nodes + 1024, most_files), most_files))
    database = stage.stack.enter_context(closing(Database(location)))
    flags = ["--mqtt", stage.broker.url, "--db", location, *(["--shared"] if processes > 1 else [])]

    def start(count: int) -> list[Dashboard]:
        started = [Dashboard(*flags) for _ in range(count)]
        for board in started:
            stage.stack.callback(board.kill)
        return [board.ready() for board in started]

    stage.broker.start()
    for board in start(processes):
        board.stop()
    senders = Senders(stage, nodes)
    for _ in range(_BACKLOG_HOPS):
        senders.send_hop()
    boards = start(processes)
    yield f"{nodes:,} nodes", "Measured"
    yield from _drain(database, boards, senders)

    done, chance, earlier = Event(), random.Random(0), senders.sent
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(senders.send_until, done, PACE)
        try:
            for _ in range(kills):
                _await_count(database, _counted(database) + 1)
                time.sleep(chance.uniform(0, 2))
                boards.pop(0).kill()
                boards += start(1)
        finally:
            done.set()
    pace = sending.result()
    yield (
        f"Sent during {kills} kills",
        f"{senders.sent - earlier:,} messages, at {pace:.1f} times the nodes' rate, "
        f"under a load of {os.getloadavg()[0]:.1f}",
    )
    counted = _await_count(database, senders.sent)
    with database.reading() as link:
        rows = _distinct_rows(link)
    shown = sum(node["lost"] for node in boards[0].all("nodes"))
    yield "Lost, doubled, and shown as lost", f"{senders.sent - rows}, {counted - rows}, {shown}"


def _drain(database: Database, boards: list[Dashboard], senders: Senders) -> Rows:
    def cpu() -> tuple[float, float]:
        return sum(cpu_seconds(board.process) for board in boards), postgres_cpu_seconds()

    first, began, before = _counted(database), time.monotonic(), cpu()
    drained = _await_count(database, senders.sent) - first
    rate = drained / (time.monotonic() - began)
    own, server = ((now - then) / drained * 1e6 for now, then in zip(cpu(), before, strict=True))
    usual = senders.sent / (senders.hops * HOP_SECONDS)
    yield (
        f"A backlog of {senders.sent:,} messages",
        f"{rate:,.0f} a second, {rate / usual:.1f} times the nodes' rate, "
        f"under a load of {os.getloadavg()[0]:.1f}",
    )
    in_server = f", and {server:.0f} µs in PostgreSQL" if server else ""
    yield "CPU time a message", f"{own:.0f} µs{in_server}"
    most = max(psutil.Process(board.process.pid).memory_info().rss for board in boards)
    yield "A process's memory", f"{most / 1e6:.0f} MB"


def _counted(database: Database) -> int:
    """How many messages the writer has taken for new."""
    with database.reading() as link:
        numbered = link.scalar(select(func.sum(tables.sequences.c.received))) or 0
        return int(numbered) + link.execute(select(func.count(tables.health.c.node))).scalar_one()


def _distinct_rows(link: Connection) -> int:
    keys = [
        select(table.c.sequence_id, table.c.seq)
        for table in (tables.captions, tables.levels, tables.receipts)
    ]
    keys.append(select(tables.health.c.node, tables.health.c.start_ms))
    counts = (select(func.count()).select_from(key.distinct().subquery()) for key in keys)
    return sum(link.execute(count).scalar_one() for count in counts)


def _await_count(database: Database, wanted: int) -> int:
    """Gives up when nothing more arrives."""
    have, changed_at = _counted(database), time.monotonic()
    while have < wanted and time.monotonic() - changed_at < _STALLED_SECONDS:
        time.sleep(0.2)
        if (now := _counted(database)) > have:
            have, changed_at = now, time.monotonic()
    return have
