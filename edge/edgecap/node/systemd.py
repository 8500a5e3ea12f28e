"""Readiness and the watchdog, as sd_notify(3) describes them. Without systemd, nothing is sent."""

import math
import os
import socket
import time
from contextlib import suppress


class Systemd:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        period = os.environ.get("WATCHDOG_USEC", "")
        # Seconds between pings.
        self.interval = int(period) / 1e6 / 4 if period.isdigit() and int(period) else math.inf
        self._ping_at = 0.0

    def notify(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.setblocking(False)
                link.sendto(state.encode(), self._address)

    def ping(self) -> None:
        """Call this from the caption loop, so that a hung model brings a restart."""
        if self.interval < math.inf and (now := time.monotonic()) >= self._ping_at:
            self.notify("WATCHDOG=1")
            self._ping_at = now + self.interval
