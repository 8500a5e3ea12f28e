"""Times are kept as whole milliseconds since 1970, in UTC."""

import re
import time
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from edgecap import messages
from edgecap.errors import EdgecapError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# A clock that says more is broken, and dates cannot be worked out much beyond it.
LAST = 7000 * 365 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
# A + that was not escaped in a URL arrives as a space.
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[-+ ]\d\d:\d\d)", re.A)


def now() -> int:
    return time.time_ns() // 1_000_000


def parse(text: str) -> int:
    """Reads RFC 3339, and raises ValueError for anything else."""
    if not (parts := _RFC_3339.fullmatch(text.upper())):
        raise ValueError("write it as 2026-03-01T08:00:00Z, or with an offset such as +01:00")
    moment = datetime.fromisoformat(parts[1] + parts[3].replace("Z", "+00:00").replace(" ", "+"))
    return (moment - _EPOCH) // _MILLISECOND + int((parts[2] or "")[:3].ljust(3, "0"))


def rfc_3339(milliseconds: int) -> str:
    return messages.format_time(milliseconds / SECOND)


def local(milliseconds: int, zone: ZoneInfo) -> datetime:
    return (_EPOCH + milliseconds * _MILLISECOND).astimezone(zone)


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise EdgecapError(f"{name!r} is no time zone; use a name such as Europe/Paris") from None
