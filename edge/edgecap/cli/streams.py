"""Standard output and error, written by threads, so that a reader who stops cannot stop a node."""

import atexit
import io
import logging
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

log = logging.getLogger(__name__)

_QUEUED_WRITES = 100
_POLL_SECONDS = 0.1
# At the end, a reader that takes nothing for this long is given up.
_STALL_SECONDS = 2.0


class QueuedWriter(io.RawIOBase):
    """Each write is shown whole, or dropped and counted."""

    def __init__(
        self,
        descriptor: int,
        waits: Callable[[], bool] = lambda: False,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        """A write that finds the queue full waits for as long as `waits` says so.

        `on_trouble` is given the cause when writes begin to be dropped.
        """
        self.dropped = 0
        self.error: OSError | None = None
        self._descriptor, self._waits, self._on_trouble = descriptor, waits, on_trouble
        self._trouble: str | None = None
        self._queue: deque[bytes] = deque()
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="output", daemon=True).start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        if chunk := bytes(memoryview(data)):
            with self._changed:
                while len(self._queue) >= _QUEUED_WRITES and self._waits():
                    self._changed.wait(_POLL_SECONDS)
                if len(self._queue) < _QUEUED_WRITES:
                    self._queue.append(chunk)
                    self._changed.notify_all()
                else:
                    self._drop("the reader is not keeping up")
        return len(chunk)

    def finish(self) -> None:
        """Waits for what is queued. What a stalled reader leaves counts as dropped."""
        with self._changed:
            while self._queue and (self._changed.wait(_STALL_SECONDS) or self._waits()):
                pass
            self.dropped += len(self._queue)

    def as_text(self, like: TextIO) -> TextIO:
        stream: Any = self
        return io.TextIOWrapper(stream, like.encoding, like.errors, write_through=True)

    def _drop(self, cause: str) -> None:
        self.dropped += 1
        if cause != self._trouble:
            self._trouble = cause
            self._on_trouble(cause)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
            error = self._send(self._queue[0])
            with self._changed:
                self._queue.popleft()
                if error:
                    self.error = error
                    closed = isinstance(error, BrokenPipeError)
                    self._drop("the reader has closed the pipe" if closed else str(error.strerror))
                elif not self._queue:
                    self._trouble = None
                self._changed.notify_all()

    def _send(self, chunk: bytes) -> OSError | None:
        while chunk:
            try:
                chunk = chunk[os.write(self._descriptor, chunk) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError as error:
                return error
        return None


class _LogWriter(QueuedWriter):
    """Marks the place at which lines are missing."""

    _marked = 0

    def _send(self, chunk: bytes) -> OSError | None:
        dropped = self.dropped
        if dropped > self._marked and len(self._queue) == 1:
            chunk += b"edgecap: warning: %d lines of log were dropped\n" % (dropped - self._marked)
            if (error := super()._send(chunk)) is None:
                self._marked = dropped
            return error
        return super()._send(chunk)


def queue_log() -> None:
    """Until the process ends, so that not even its last error can block."""
    writer = _LogWriter(sys.stderr.fileno())
    sys.stderr = writer.as_text(sys.stderr)
    atexit.register(writer.finish)


@contextmanager
def queued_output(publishing: bool, waits: Callable[[], bool]) -> Iterator[QueuedWriter]:
    """Unless the node is `publishing` too, output that cannot be written is an error."""

    def warn(cause: str) -> None:
        if publishing:
            log.warning("cannot print captions (%s); they are still published", cause)

    writer = QueuedWriter(sys.stdout.fileno(), waits, warn)
    try:
        with redirect_stdout(writer.as_text(sys.stdout)):
            yield writer
    finally:
        writer.finish()
    if writer.error and not publishing:
        raise writer.error
    if writer.dropped:
        log.warning("%d lines could not be printed", writer.dropped)
