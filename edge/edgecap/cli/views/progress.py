"""A progress bar on standard error, which makes way for results on the same terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

_CELLS = 30
_REDRAW_SECONDS = 0.25
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """Rich's bar would pass the results through its own console, which wraps long lines."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._enabled = sys.stderr.isatty()
        self._visible = False
        self._started = self._drawn_at = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if self._total > 1:
            self._draw_bar(self._done)

    def within(self, length: float | None, seconds: float) -> None:
        """Shows the way through a file of that length, where it is known."""
        if length and seconds and time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._draw_bar(self._done + min(seconds / length, 1))

    def hide(self) -> None:
        self._draw("")

    def aside_for(self, results: Iterable[T]) -> Iterator[T]:
        for result in results:
            if sys.stdout.isatty():
                self.hide()
            yield result

    def _draw_bar(self, done: float) -> None:
        self._drawn_at, total = time.monotonic(), self._total
        left = timedelta(seconds=round((self._drawn_at - self._started) * (total / done - 1)))
        bar = ("━" * int(_CELLS * done / total)).ljust(_CELLS, "─")
        self._draw(f"{bar} {self._done}/{total} files, {left} left")

    def _draw(self, line: str) -> None:
        if self._enabled and (line or self._visible):
            self._visible = bool(line)
            print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)


@contextmanager
def file_progress(total: int) -> Iterator[Progress]:
    progress = Progress(total)
    try:
        yield progress
    finally:
        progress.hide()
