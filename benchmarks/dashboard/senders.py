"""Simulated nodes, each with its own connection to the broker."""

import time
from collections.abc import Iterator
from contextlib import closing
from threading import Event

from benchmarks.node.stage import HOP_SECONDS, Testbed, real_captions
from edgecap import messages
from edgecap.config import MqttConfig
from edgecap.mqtt.connection import Broker
from tests.rig.dashboard import Packet, detection, health, levels

_HOPS_A_MINUTE = 60 // HOP_SECONDS
# A detection starts or ends so often: about 120 sounds an hour.
_HOPS_A_DETECTION_MESSAGE = 7


class Senders:
    def __init__(self, stage: Testbed, count: int) -> None:
        self.hops = self.sent = 0
        self._captions, self._began = real_captions(), time.time()
        broker = Broker(MqttConfig(url=stage.broker.url))
        self._links = [
            stage.stack.enter_context(closing(broker.connect(f"n{number}")))
            for number in range(count)
        ]

    def send_hop(self) -> None:
        """Returns when the broker has acknowledged what all nodes say in one hop."""
        counts = [
            len([link.publish(*packet) for packet in self._said_by(number)])
            for number, link in enumerate(self._links)
        ]
        for link, count in zip(self._links, counts, strict=True):
            link.await_answers(count)
            link.answers.clear()
        self.hops += 1
        self.sent += sum(counts)

    def send_until(self, done: Event, pace: float) -> float:
        """Gives the pace that it kept, as a multiple of the nodes' own."""
        began, first = time.monotonic(), self.hops
        while True:
            self.send_hop()
            heard_seconds = (self.hops - first) * HOP_SECONDS
            if done.wait(max(0, began + heard_seconds / pace - time.monotonic())):
                return heard_seconds / max(time.monotonic() - began, heard_seconds / pace)

    def _said_by(self, number: int) -> Iterator[Packet]:
        node, at = f"n{number}", self._began + self.hops * HOP_SECONDS
        caption = self._captions[(number + self.hops) % len(self._captions)] | {
            "node": node,
            "boot": "b1",
            "seq": self.hops,
            "start": messages.format_time(at),
            "end": messages.format_time(at + 10),
        }
        yield Packet(messages.caption_topic(node, "mic"), messages.encode(caption))
        # Each node has its own turn, so that the load is even.
        minute, turn = divmod(self.hops, _HOPS_A_MINUTE)
        if turn == number % _HOPS_A_MINUTE:
            yield from levels(at, [-50.0] * 60, minute, node=node)
            yield health(at, node)
        seq, turn = divmod(self.hops, _HOPS_A_DETECTION_MESSAGE)
        if turn == number % _HOPS_A_DETECTION_MESSAGE:
            lasted = _HOPS_A_DETECTION_MESSAGE * HOP_SECONDS * (seq % 2)
            yield detection(seq, seq // 2, at - lasted, lasted or None, node=node)
