"""A command, by default one of edgecap's, that runs in the background."""

import json
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from typing import IO, Any, TypeVar

from tests.rig import PATIENCE_SECONDS, wait_for

T = TypeVar("T")

EDGECAP = (sys.executable, "-m", "edgecap")


class Command:
    def __init__(
        self, *arguments: object, program: Sequence[object] = EDGECAP, **options: Any
    ) -> None:
        command = [str(word) for word in (*program, *arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | options
        self.process = subprocess.Popen(command, **options)
        self.lines: list[bytes] = []
        self._log: list[bytes] = []
        self._readers = [
            threading.Thread(target=_collect, args=pair, daemon=True)
            for pair in ((self.process.stdout, self.lines), (self.process.stderr, self._log))
            if pair[0]
        ]
        for reader in self._readers:
            reader.start()

    @property
    def log(self) -> str:
        return b"".join(self._log).decode()

    @property
    def printed(self) -> list[Any]:
        """The JSON lines so far. A kill may have cut the last one."""
        return [json.loads(line) for line in self.lines[:] if line.endswith(b"\n")]

    def wait_until(self, condition: Callable[[], T | None], what: object = "a condition") -> T:
        def check() -> T | None:
            if self.process.poll() is None:
                return condition()
            self.wait()
            result = condition()
            assert result, f"it ended before {what}:\n{self.log}"
            return result

        try:
            return wait_for(check, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log}") from None

    def wait_for_log(self, text: str, count: int = 1) -> None:
        self.wait_until(lambda: self.log.count(text) >= count, repr(text))

    def wait_for_more(self, count: int = 1) -> None:
        wanted = len(self.lines) + count
        self.wait_until(lambda: len(self.lines) >= wanted, f"{wanted} lines")

    def wait(self) -> int:
        status = self.process.wait(PATIENCE_SECONDS)
        for reader in self._readers:
            reader.join()
        assert "Traceback" not in self.log, self.log
        assert "EDGECAP_TRACEBACK" not in self.log, self.log
        return status

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.wait()


def _collect(stream: IO[bytes], lines: list[bytes]) -> None:
    with stream:
        for line in stream:
            lines.append(line)


def http_get(port: int, path: str) -> tuple[int, str]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_SECONDS)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()
