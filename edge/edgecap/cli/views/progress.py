"""A progress bar on standard error, which makes way for results on the same terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

_CELLS = 30
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """Rich's bar would pass the results through its own console, which wraps long lines."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._enabled = total > 1 and sys.stderr.isatty()
        self._started = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        done, total = self._done, self._total
        left = timedelta(seconds=round((time.monotonic() - self._started) * (total / done - 1)))
        bar = ("━" * (_CELLS * done // total)).ljust(_CELLS, "─")
        self._draw(f"{bar} {done}/{total} files, {left} left")

    def hide(self) -> None:
        self._draw("")

    def aside_for(self, results: Iterable[T]) -> Iterator[T]:
        for result in results:
            if sys.stdout.isatty():
                self.hide()
            yield result

    def _draw(self, line: str) -> None:
        if self._enabled:
            print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)


@contextmanager
def file_progress(total: int) -> Iterator[Progress]:
    progress = Progress(total)
    try:
        yield progress
    finally:
        progress.hide()
