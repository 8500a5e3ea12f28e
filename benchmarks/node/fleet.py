"""Many simulated nodes, each with its own connection, through one Mosquitto into `watch`."""

import os
import pty
import resource
import threading
import time
from contextlib import closing, suppress
from typing import Any

import psutil

from benchmarks.node.stage import HOP_SECONDS, Rows, Testbed, cpu_seconds, real_captions
from edgecap import messages
from edgecap.config import MqttConfig
from edgecap.mqtt.connection import Broker, Connection, Will
from tests.rig.command import Command

NODES = 1_000
HOPS = 30


def measure(stage: Testbed) -> Rows:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * NODES, most_files), most_files))
    # Mosquitto's default, past which it drops what a slow subscriber has not taken.
    stage.broker.max_queued_messages = 1_000
    broker, captions = stage.broker.start(), real_captions()
    as_json, as_table = stage.start_watch("--format=json"), _watch_in_terminal(stage)
    links = {f"n{number}": _connect(stage, f"n{number}") for number in range(NODES)}
    processes = [broker.process, as_json.process, as_table.process]
    began, before = time.monotonic(), list(map(cpu_seconds, processes))
    _publish(links, captions)
    seconds = time.monotonic() - began
    shares = [(cpu_seconds(p) - cpu) / seconds for p, cpu in zip(processes, before, strict=True)]
    assert broker.process
    broker_mb = psutil.Process(broker.process.pid).memory_info().rss / 1e6
    time.sleep(3 * HOP_SECONDS)
    as_table.stop()
    received = {(m["node"], m["seq"]) for m in as_json.printed if "seq" in m}

    yield f"{NODES:,} nodes", "Measured"
    yield "Captions sent", f"{NODES * HOPS:,} in {seconds:.0f} s"
    yield "Lost, by their ids in `watch --format json`", NODES * HOPS - len(received)
    yield "The count of `watch` in a terminal", as_table.log.splitlines()[-1]
    yield "Mosquitto", f"{shares[0]:.1%} of a core, {broker_mb:.0f} MB"
    yield "`watch`", f"{shares[1]:.1%} of a core as JSON, {shares[2]:.1%} as a table"


def _connect(stage: Testbed, node: str) -> Connection:
    topic = messages.status_topic(node)
    online, offline = (
        messages.encode({"schema": messages.SCHEMA, "node": node, "state": state})
        for state in ("online", "offline")
    )
    link = Broker(MqttConfig(url=stage.broker.url)).connect(node, Will(topic, offline))
    stage.stack.enter_context(closing(link))
    link.publish(topic, online, retain=True)
    link.await_answers(1)
    return link


def _publish(links: dict[str, Connection], captions: list[dict[str, Any]]) -> None:
    """The nodes' hops are spread evenly, as those of nodes that started at any time are."""
    due = time.monotonic()
    for seq in range(HOPS):
        for number, (node, link) in enumerate(links.items()):
            due += HOP_SECONDS / len(links)
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            caption = captions[(number + seq) % len(captions)] | {"node": node, "seq": seq}
            link.poll(0)
            link.publish(messages.caption_topic(node, "mic"), messages.encode(caption))


def _watch_in_terminal(stage: Testbed) -> Command:
    screen, terminal = pty.openpty()

    def discard() -> None:
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while output.read(65_536):
                pass

    threading.Thread(target=discard, daemon=True).start()
    with os.fdopen(terminal, "wb") as output:
        size = {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
        return stage.start_watch(stdout=output, env=os.environ | size)
