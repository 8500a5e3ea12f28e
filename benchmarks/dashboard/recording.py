"""Simulated nodes, each with its own connection, through Mosquitto into the real command."""

import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import psutil
from sqlalchemy import func, select

from benchmarks.node.stage import HOP_SECONDS, Rows, Testbed, cpu_seconds, real_captions
from edgecap import messages
from edgecap.config import MqttConfig
from edgecap.mqtt.connection import Broker
from edgecap_dashboard.store.database import Database
from edgecap_dashboard.store.tables import captions, sequences
from tests.rig.dashboard import Dashboard
from tests.rig.postgres import postgres_cpu_seconds

PACE = 3
_STALLED_SECONDS = 30


class Senders:
    def __init__(self, stage: Testbed, count: int) -> None:
        self.rounds = 0
        self._captions, self._began = real_captions(), time.time()
        broker = Broker(MqttConfig(url=stage.broker.url))
        self._links = {
            name: stage.stack.enter_context(closing(broker.connect(name)))
            for name in (f"n{number}" for number in range(count))
        }

    @property
    def sent(self) -> int:
        return self.rounds * len(self._links)

    def send_round(self) -> None:
        """One caption from each node."""
        start = self._began + self.rounds * HOP_SECONDS
        times = {"start": messages.format_time(start), "end": messages.format_time(start + 10)}
        for number, (node, link) in enumerate(self._links.items()):
            caption = self._captions[(number + self.rounds) % len(self._captions)]
            caption = caption | times | {"node": node, "seq": self.rounds}
            link.publish(messages.caption_topic(node, "mic"), messages.encode(caption))
        self.rounds += 1
        for link in self._links.values():
            link.await_answers(self.rounds)

    def send_until(self, done: Event) -> None:
        due = time.monotonic()
        while not done.wait(max(0, due - time.monotonic())):
            self.send_round()
            due += HOP_SECONDS / PACE


def measure(stage: Testbed, location: str, nodes: int, backlog: int, kills: int) -> Rows:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * nodes + 1024, most_files), most_files))
    database = stage.stack.enter_context(closing(Database(location)))

    def start() -> Dashboard:
        board = Dashboard("--mqtt", stage.broker.url, "--db", location)
        stage.stack.callback(board.kill)
        return board.ready()

    stage.broker.start()
    start().stop()
    senders = Senders(stage, nodes)
    while senders.sent < backlog:
        senders.send_round()
    board = start()
    first, began = _recorded(database), time.monotonic()
    before = cpu_seconds(board.process), postgres_cpu_seconds()
    drained = _await_all(database, senders.sent) - first
    rate = drained / (time.monotonic() - began)
    own, server = cpu_seconds(board.process) - before[0], postgres_cpu_seconds() - before[1]
    usual = nodes / HOP_SECONDS
    yield f"{nodes:,} nodes", "Measured"
    yield (
        f"A backlog of {senders.sent:,} captions",
        f"{rate:,.0f} a second, {rate / usual:.1f} times the nodes' rate",
    )
    cost = f"{own / drained * 1e6:.0f} µs"
    yield (
        "CPU time a caption",
        cost + (f", and {server / drained * 1e6:.0f} µs in PostgreSQL" if server else ""),
    )
    yield (
        "The dashboard's memory",
        f"{psutil.Process(board.process.pid).memory_info().rss / 1e6:.0f} MB",
    )

    done, chance, earlier = Event(), random.Random(0), senders.sent
    with ThreadPoolExecutor(1) as pool:
        began, sending = time.monotonic(), pool.submit(senders.send_until, done)
        try:
            for _ in range(kills):
                _await_all(database, _recorded(database) + 1)
                time.sleep(chance.uniform(0, 2))
                board.kill()
                board = start()
        finally:
            done.set()
    sending.result()
    pace = (senders.sent - earlier) / (time.monotonic() - began) / usual
    _await_all(database, senders.sent)
    with database.reading() as link:
        keys = select(captions.c.source_id, captions.c.seq)
        rows = link.execute(select(func.count()).select_from(captions)).scalar_one()
        distinct = link.execute(
            select(func.count()).select_from(keys.distinct().subquery())
        ).scalar_one()
    shown = sum(node["lost"] for node in board.all("nodes"))
    yield (
        f"Sent during {kills} kills",
        f"{senders.sent - earlier:,}, at {pace:.1f} times the nodes' rate",
    )
    yield (
        "Lost, doubled, and shown as lost",
        f"{senders.sent - distinct}, {rows - distinct}, {shown}",
    )


def _recorded(database: Database) -> int:
    with database.reading() as link:
        return int(link.scalar(select(func.sum(sequences.c.received))) or 0)


def _await_all(database: Database, wanted: int) -> int:
    """Gives up when nothing more arrives."""
    have, changed_at = _recorded(database), time.monotonic()
    while have < wanted and time.monotonic() - changed_at < _STALLED_SECONDS:
        time.sleep(0.1)
        if (now := _recorded(database)) > have:
            have, changed_at = now, time.monotonic()
    return have
