"""What one source at the default settings sends and writes."""

from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks.node.stage import HOP_SECONDS, Rows, Testbed
from edgecap.config import HealthConfig, OutboxConfig
from edgecap.mqtt.outbox import FILE_NAME, Outbox
from tests.rig.relay import Relay

_DAY = 86_400
_IN_AN_HOUR = 3600 // HOP_SECONDS

Message = tuple[str, bytes]


def measure(stage: Testbed) -> Rows:
    subscriber = stage.broker.start().subscribe()
    with Relay(stage.broker.port) as relay:
        node = stage.start_node(f"mqtt://127.0.0.1:{relay.port}", "--fast")
        node.wait()
    subscriber.wait("/status", state="offline")
    received = [(message.topic, bytes(message.payload)) for message in subscriber.received]
    captions = [message for message in received if message[0].endswith("/caption")]
    healths = [message for message in received if message[0].endswith("/health")]
    framing = (relay.carried - sum(len(payload) for _, payload in received)) / len(received)
    caption, health = (framing + sum(len(p) for _, p in m) / len(m) for m in (captions, healths))
    daily = caption * _DAY / HOP_SECONDS + health * _DAY / HealthConfig().interval
    hour = list(islice(cycle(captions), _IN_AN_HOUR))
    written = _written(stage.folder / "online", hour, acknowledged=True)
    written_offline = _written(stage.folder / "offline", hour, acknowledged=False)
    stored = (stage.folder / "offline" / FILE_NAME).stat().st_size

    yield "One source", "Measured"
    yield "A caption, with its MQTT framing and acknowledgement", f"{caption:.0f} bytes"
    yield "A health message, likewise", f"{health:.0f} bytes"
    yield "MQTT traffic a day", f"{daily / 1e6:.1f} MB"
    yield "Written to the disk a day", f"{24 * written / 1e6:.0f} MB"
    yield "The same during an outage", f"{24 * written_offline / 1e6:.0f} MB"
    yield "Outbox after a day's outage", f"{24 * stored / 1e6:.1f} MB"


def _written(folder: Path, messages: list[Message], acknowledged: bool) -> int:
    """The kernel's count of bytes bound for the disk, with syncs as frequent as a node's."""
    folder.mkdir()
    settings, me = OutboxConfig(), psutil.Process()
    with closing(Outbox(folder, round(settings.max_mb * 1e6))) as outbox:
        before = me.io_counters().write_bytes
        for number, message in enumerate(messages, 1):
            outbox.put(*message)
            if acknowledged:
                outbox.remove(*outbox.take(1))
            if number * HOP_SECONDS % settings.sync_interval == 0:
                outbox.sync()
        return me.io_counters().write_bytes - before
