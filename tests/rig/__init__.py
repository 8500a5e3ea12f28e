"""Real parts for tests and benchmarks. Every server listens on loopback."""

import os
import random
import shutil
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Generous, since it is only ever waited out by a test that fails.
PATIENCE_SECONDS = float(os.environ.get("EDGECAP_TEST_PATIENCE", 90))


def free_port() -> int:
    """Below the ports of outgoing connections, which could take it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_768)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_for(condition: Callable[[], T | None], what: object = "a condition") -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


def find_program(name: str) -> str | None:
    """On PATH, or where Debian and `make test` put it."""
    tools = Path(__file__).parents[2] / ".tools" / name / "bin"
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{tools}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
