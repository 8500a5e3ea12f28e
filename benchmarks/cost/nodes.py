"""Memory and CPU of `edgecap listen` itself, publishing to a broker. Needs Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.cost.race import sound
from edgecap.mqtt.embedded import embedded_broker
from edgecap.tools.bench import peak_resident_mb, write_wav

EARLY_MINUTES, LONG_MINUTES = 10, 60
MANY_SOURCES = 16
_RATE = 16_000
_LIVE_SECONDS = 20
_CONFIG = "[model]\nhop = 1\nsteady = false\nmin_confidence = 0\n"


class Load(NamedTuple):
    core_share: float
    peak_mb: float


def live_loads(folder: Path, clips: Path) -> list[Load]:
    """A node with one source and one with many, at the pace of the clock, in the same seconds."""
    file = folder / "live.wav"
    write_wav(file, sound(_RATE, clips).ravel(), 5 * 60)
    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker())
        nodes = []
        for count in (1, MANY_SOURCES):
            nodes.append(stack.enter_context(_listening(file, count, broker)))
            _await_captions(nodes[-1], 3 * count)
        # From here on their output would only fill the pipes.
        readers = [
            subprocess.Popen("cat", stdin=n.stdout, stdout=subprocess.DEVNULL) for n in nodes
        ]
        before = [_cpu_seconds(node.pid) for node in nodes]
        time.sleep(_LIVE_SECONDS)
        loads = [
            Load((_cpu_seconds(node.pid) - start) / _LIVE_SECONDS, peak_resident_mb(node.pid))
            for node, start in zip(nodes, before, strict=True)
        ]
    for reader in readers:
        reader.wait()
    return loads


def memory_over_time(folder: Path, clips: Path) -> tuple[float, float]:
    """One source's peak after the early and the long stretch of sound, played with --fast."""
    file = folder / "long.wav"
    write_wav(file, sound(_RATE, clips).ravel(), 60 * (LONG_MINUTES + 10))
    with embedded_broker() as broker, _listening(file, 1, broker, "--fast") as node:
        _await_captions(node, 60 * EARLY_MINUTES)
        early = peak_resident_mb(node.pid)
        _await_captions(node, 60 * (LONG_MINUTES - EARLY_MINUTES))
        return early, peak_resident_mb(node.pid)


def hour_of_sound(folder: Path, clips: Path) -> tuple[float, float]:
    """The CPU seconds of `detect` and of `listen --fast` on one file, at their defaults."""
    file = folder / "hour.wav"
    write_wav(file, sound(_RATE, clips).ravel(), 3600)

    def cpu_seconds(*arguments: str) -> float:
        command, before = [sys.executable, "-m", "edgecap", *arguments, str(file)], os.times()
        subprocess.run([*command, "--backend=onnx"], check=True, capture_output=True)
        return sum(os.times()[2:4]) - sum(before[2:4])

    return cpu_seconds("detect"), cpu_seconds("listen", "--fast")


@contextmanager
def _listening(
    file: Path, sources: int, broker: str, *flags: str
) -> Iterator["subprocess.Popen[bytes]"]:
    name = f"{file.stem}-{sources}"
    config = file.with_name(f"{name}.toml")
    entries = (f'[[sources]]\ninput = "{file.name}"\nname = "s{n}"\n' for n in range(sources))
    config.write_text(f'node = "{name}"\nstate_dir = "{name}"\n{_CONFIG}{"".join(entries)}')
    command = [sys.executable, "-m", "edgecap", "listen", f"--config={config}", f"--mqtt={broker}"]
    command += ["--backend=onnx", "--format=json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
        try:
            yield node
        finally:
            node.kill()


def _await_captions(node: "subprocess.Popen[bytes]", count: int) -> None:
    assert node.stdout
    if sum(1 for _ in islice(node.stdout, count)) < count:
        raise RuntimeError(f"{node.args!r} ended early")


def _cpu_seconds(process: int) -> float:
    """In nanoseconds for each thread, where the usual counters tick every 10 ms."""
    threads = Path(f"/proc/{process}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e9
