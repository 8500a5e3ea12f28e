"""A TCP relay between two loopback ports, whose connections a test can cut."""

import select
import socket
import threading
import time
from contextlib import suppress

_PUBLISH = 3


class Relay:
    def __init__(self, target_port: int) -> None:
        self._target = ("127.0.0.1", target_port)
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        # The bytes that have passed, both ways.
        self.carried = 0
        self._peers: dict[socket.socket, socket.socket] = {}
        self._closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Relay":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._thread.join()
        for each in [self._server, *self._peers]:
            each.close()

    def cut(self) -> None:
        for each in list(self._peers):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        while not self._closing:
            for ready in select.select([self._server, *self._peers], [], [], 0.1)[0]:
                if ready is self._server:
                    near, far = ready.accept()[0], socket.create_connection(self._target)
                    self._peers |= {near: far, far: near}
                elif ready in self._peers and not self._forward(ready):
                    self._peers.pop(peer := self._peers.pop(ready)).close()
                    peer.close()

    def _forward(self, sender: socket.socket) -> bool:
        try:
            data = sender.recv(65_536)
            self._pass_on(sender, data)
        except OSError:
            return False
        self.carried += len(data)
        return bool(data)

    def _pass_on(self, sender: socket.socket, data: bytes) -> None:
        self._peers[sender].sendall(data)


class QuotaRelay(Relay):
    """Puts a hosted broker's quota in front of an MQTT 5 broker that has none.

    Past `rate` publishes in a second, it answers "Quota exceeded", or with `silent` nothing.
    """

    def __init__(self, target_port: int, rate: int, silent: bool = False) -> None:
        super().__init__(target_port)
        self.refused = 0
        self._rate, self._silent = rate, silent
        self._passed_at: list[float] = []
        self._unfinished: dict[socket.socket, bytes] = {}

    def _pass_on(self, sender: socket.socket, data: bytes) -> None:
        data = self._unfinished.pop(sender, b"") + data
        from_client = sender.getsockname()[1] == self.port
        while (bounds := _packet_bounds(data)) is not None:
            start, end = bounds
            if from_client and data[0] >> 4 == _PUBLISH and not self._admits():
                self.refused += 1
                at = start + 2 + int.from_bytes(data[start : start + 2], "big")
                if not self._silent:
                    sender.sendall(b"\x40\x03" + data[at : at + 2] + b"\x97")
            else:
                super()._pass_on(sender, data[:end])
            data = data[end:]
        self._unfinished[sender] = data

    def _admits(self) -> bool:
        now = time.monotonic()
        self._passed_at = [then for then in self._passed_at if now - then < 1]
        if admitted := len(self._passed_at) < self._rate:
            self._passed_at.append(now)
        return admitted


def _packet_bounds(data: bytes) -> tuple[int, int] | None:
    """Where the body of the first MQTT packet starts and ends, once all of it is there."""
    length = 0
    for index, byte in enumerate(data[1:5]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            start = index + 2
            return (start, start + length) if len(data) >= start + length else None
    return None
