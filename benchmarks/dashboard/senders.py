"""Simulated nodes, each with its own connection to the broker."""

import socket
import time
from collections.abc import Iterator
from threading import Event

from benchmarks.node.stage import HOP_SECONDS, Testbed, real_captions
from edgecap import messages
from tests.rig.dashboard import Packet, detection, health, levels

_HOPS_A_MINUTE = 60 // HOP_SECONDS
# A detection starts or ends so often: about 120 sounds an hour.
_HOPS_A_DETECTION_MESSAGE = 7
_CONNECT, _PUBLISH_QOS_1, _PUBACK = b"\x10", b"\x32", b"\x40\x02"


class BareClient:
    """Just enough MQTT 3.1.1 to publish. Paho would cost as much CPU time as the dashboard."""

    def __init__(self, link: socket.socket, client_id: str) -> None:
        self._link, self._awaited = link, b"\x20\x02\0\0"
        # Version 4, a clean session, and no keep-alive.
        link.sendall(_framed(_CONNECT, _text("MQTT") + b"\x04\x02\0\0" + _text(client_id)))
        self.await_answers()

    def publish(self, packets: list[Packet]) -> None:
        frames = b""
        for number, (topic, payload) in enumerate(packets, 1):
            packet_id = number.to_bytes(2, "big")
            frames += _framed(_PUBLISH_QOS_1, _text(topic) + packet_id + payload)
            self._awaited += _PUBACK + packet_id
        self._link.sendall(frames)

    def await_answers(self) -> None:
        if self._link.recv(len(self._awaited), socket.MSG_WAITALL) != self._awaited:
            raise ConnectionError("the broker did not acknowledge")
        self._awaited = b""


def _text(text: str) -> bytes:
    return len(text.encode()).to_bytes(2, "big") + text.encode()


def _framed(kind: bytes, body: bytes) -> bytes:
    """For a body under 16 kB."""
    high, low = divmod(len(body), 128)
    return kind + bytes([low + 128, high] if high else [low]) + body


class Senders:
    def __init__(self, stage: Testbed, count: int) -> None:
        self.hops = self.sent = 0
        self._captions, self._began = real_captions(), time.time()
        address = ("127.0.0.1", stage.broker.port)
        self._clients = [
            BareClient(stage.stack.enter_context(socket.create_connection(address)), f"n{number}")
            for number in range(count)
        ]

    def send_hop(self) -> None:
        """Returns when the broker has acknowledged what all nodes say in one hop."""
        for number, client in enumerate(self._clients):
            client.publish(packets := list(self._said_by(number)))
            self.sent += len(packets)
        for client in self._clients:
            client.await_answers()
        self.hops += 1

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
