"""What a request may ask for, and its limits."""

import re
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends, Path, Query

from edgecap.errors import EdgecapError
from edgecap_dashboard import times
from edgecap_dashboard.store.search import MAX_PAGE, Cursor, Filters

MAX_PERIOD_DAYS = 367
_DEFAULT_PERIOD_DAYS = 7
_NO_NUL = r"^[^\x00]*$"


Text = Annotated[str, Query(max_length=200, pattern=_NO_NUL)]
RequiredText = Annotated[str, Query(min_length=1, max_length=200, pattern=_NO_NUL)]
NodeInPath = Annotated[str, Path(max_length=200, pattern=_NO_NUL)]
From = Annotated[str, Query(alias="from", max_length=50)]
To = Annotated[str, Query(max_length=50)]
Level = Annotated[float | None, Query(ge=-300, le=300)]


class Period(NamedTuple):
    from_ms: int
    to_ms: int


class Paging(NamedTuple):
    limit: int
    after: Cursor | None
    as_csv: bool


def _time(name: str, text: str) -> int | None:
    try:
        return times.parse(text) if text else None
    except ValueError as error:
        raise EdgecapError(f"`{name}` is no time: {error}") from None


async def _filters(
    node: Text = "",
    source: Text = "",
    start: From = "",
    to: To = "",
    q: Text = "",
    sound: Text = "",
    min_level: Level = None,
    max_level: Level = None,
) -> Filters:
    from_ms, to_ms = _time("from", start), _time("to", to)
    if from_ms is not None and to_ms is not None and to_ms < from_ms:
        raise EdgecapError("`to` is before `from`; swap them")
    return Filters(node, source, from_ms, to_ms, q, sound.strip(), min_level, max_level)


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    cursor: Text = "",
    form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
) -> Paging:
    if cursor and not re.fullmatch(r"[0-9]{1,16}\.[0-9]{1,9}\.-?[0-9]{1,16}", cursor):
        raise EdgecapError("`cursor` must be the `next` of an earlier answer")
    return Paging(limit, Cursor(*map(int, cursor.split("."))) if cursor else None, form == "csv")


async def _period(start: From = "", to: To = "") -> Period:
    from_ms, to_ms = _time("from", start), _time("to", to)
    to_ms = times.now() // times.SECOND * times.SECOND if to_ms is None else to_ms
    from_ms = to_ms - _DEFAULT_PERIOD_DAYS * times.DAY if from_ms is None else from_ms
    if to_ms <= from_ms:
        raise EdgecapError("the period ends before it starts; `to` must be after `from`")
    if to_ms - from_ms > MAX_PERIOD_DAYS * times.DAY:
        raise EdgecapError(f"the period is over {MAX_PERIOD_DAYS} days; choose a shorter one")
    if not -times.DAY <= from_ms < times.LAST:
        raise EdgecapError("the period must lie between the years 1970 and 8900")
    return Period(from_ms, to_ms)


TheFilters = Annotated[Filters, Depends(_filters)]
ThePaging = Annotated[Paging, Depends(_paging)]
ThePeriod = Annotated[Period, Depends(_period)]
