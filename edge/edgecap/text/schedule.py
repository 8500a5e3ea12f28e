"""Hours and days of the week, as people write them: "22:00-07:00" on "mon-fri"."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASH = r"\s*(?:[-\u2013\u2014]|\bto\b)\s*"
_TIME = r"(\d\d?)(?:[:.]([0-5]\d))?"
_DAY_MINUTES = 24 * 60


class Schedule(NamedTuple):
    # Minutes since midnight. A span that passes midnight ends after 24:00.
    spans: tuple[tuple[int, int], ...]
    # Monday is 0.
    days: frozenset[int]

    @classmethod
    def parse(cls, hours: str | Sequence[str], days: str | Sequence[str]) -> "Schedule":
        """With no hours it is all day, and with no days every day. Raises ValueError."""
        spans = tuple(map(_span, _items(hours))) or ((0, _DAY_MINUTES),)
        chosen = frozenset(day for item in _items(days) for day in _days(item))
        return cls(spans, chosen or frozenset(range(7)))

    def covers(self, local: datetime) -> bool:
        """A span that passes midnight belongs to the day on which it starts."""
        minute = local.hour * 60 + local.minute
        return any(
            start <= minute + back * _DAY_MINUTES < end
            and (local.weekday() - back) % 7 in self.days
            for start, end in self.spans
            for back in (0, 1)
        )


def _items(given: str | Sequence[str]) -> Iterator[str]:
    for text in [given] if isinstance(given, str) else given:
        yield from (item.strip().lower() for item in text.split(","))


def _span(text: str) -> tuple[int, int]:
    if match := re.fullmatch(_TIME + _DASH + _TIME, text):
        start, end = (60 * int(match[at]) + int(match[at + 1] or 0) for at in (1, 3))
        if start < _DAY_MINUTES and end <= _DAY_MINUTES and start != end:
            return start, end if end > start else end + _DAY_MINUTES
    raise ValueError(f'`hours` must be like "22:00-07:00", on the 24-hour clock, not {text!r}')


def _days(text: str) -> list[int]:
    words = re.split(_DASH, text)
    found = [
        number
        for word in words
        for number, day in enumerate(_DAYS)
        if len(word) >= 3 and day.startswith(word)
    ]
    if not len(found) == len(words) <= 2:
        raise ValueError(f'`days` must be like "mon-fri" or ["sat", "sun"], not {text!r}')
    return [(found[0] + step) % 7 for step in range((found[-1] - found[0]) % 7 + 1)]
