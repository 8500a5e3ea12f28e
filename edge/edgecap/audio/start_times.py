"""When a recording began, from what its recorder wrote in it or from its name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import BinaryIO
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edgecap.audio.headers import chunk_size, is_wav
from edgecap.audio.losses import RecordingError, UnreadableFile
from edgecap.audio.parts import open_part
from edgecap.errors import EdgecapError

# A recorder whose clock was never set counts from 1970 or 1980.
_YEARS = range(1990, 2200)
_LONGEST_CHUNK = 2**16
_MOST_CHUNKS = 100
_BEXT_DATE, _BEXT_TIME_REFERENCE = slice(320, 338), slice(338, 346)

_OFFSET = r"(?P<sign>[-+])(?P<hours>\d\d?)(?:: ?(?P<minutes>\d\d?))?"
_ZONE = re.compile(rf"Z|UTC|GMT|(?:UTC|GMT)? ?{_OFFSET}", re.IGNORECASE)
_ISO = re.compile(
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)[T ](?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)? ?(?P<zone>\S*)",
    re.IGNORECASE,
)
_AUDIOMOTH = re.compile(
    r"Recorded at (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?P<fraction>\.\d+)? "
    r"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}) \((?P<zone>UTC[^)]*)\)"
)
_GUANO = re.compile(r"^\s*Timestamp\s*:\s*([^\r\n\0]*)", re.MULTILINE)
_BEXT = re.compile(
    r"(?P<year>\d{4}).(?P<month>\d\d).(?P<day>\d\d)(?P<hour>\d\d).(?P<minute>\d\d).(?P<second>\d\d)"
)
# Only after a T is "-0500" an offset. Elsewhere it may be the number of a take.
_NAME = re.compile(
    r"(?<!\d)(?P<year>(?:19|2[01])\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
    r"(?:(?P<iso>T)|[-_ $]| at )?(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)"
    r"(?P<fraction>\.\d+)?(?!\d)"
    r"(?:[-_ ]?(?P<zone>UTC[-+][\d:]+|(?:Z|UTC)(?![A-Za-z]))"
    r"|(?P<offset>(?(iso)[-+]|\+)\d\d:?\d\d))?"
)


class UnknownStart(RecordingError):
    """A recording does not say when it began."""


class UnknownZone(RecordingError):
    """A recording gives a local time, which could be more than one moment or none."""


def start_time(path: str | os.PathLike[str], zone: tzinfo | None = None) -> datetime:
    """With the offset from UTC that held then. `zone` serves a file that states none."""
    stated = stated_start(path)
    if stated is None:
        raise UnknownStart(
            path, "has no start time in its metadata or its name; give one with --start"
        )
    try:
        return _placed(stated, zone)
    except ValueError as error:
        raise UnknownZone(path, f"began at {error}") from None


def stated_start(path: str | os.PathLike[str]) -> datetime | None:
    """As the file has it, which may be without a zone."""
    try:
        return next(filter(None, _stated_starts(Path(path))), None)
    except OSError as error:
        raise UnreadableFile(path, error.strerror) from None


def parse_start(text: str, zone: tzinfo | None = None) -> datetime:
    """The value of --start."""
    if (start := _time(_ISO.fullmatch(text.strip()))) is None:
        raise EdgecapError(
            f"--start must be a date and time such as 2026-03-01T08:15:00+01:00, not {text!r}"
        )
    try:
        return _placed(start, zone)
    except ValueError as error:
        raise EdgecapError(f"--start is {error}") from None


def parse_zone(text: str) -> tzinfo:
    """The value of --timezone."""
    try:
        return _fixed_zone(text.strip()) or ZoneInfo(text.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EdgecapError(
            f"--timezone must be a name such as Europe/Paris or an offset such as +01:00, "
            f"not {text!r}"
        ) from None


def _placed(time: datetime, zone: tzinfo | None) -> datetime:
    """A fixed offset, since adding seconds to a time in a named zone goes wrong at summer time."""
    if time.tzinfo:
        return time
    if zone is None:
        raise ValueError(f"{time}, in an unknown time zone; give the zone with --timezone")
    first, second = (time.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        fate = "came twice" if first.timestamp() < second.timestamp() else "was skipped"
        raise ValueError(
            f"{time}, which {fate} in {zone} as the clocks changed; "
            f"give --timezone={first.isoformat()[-6:]} or --timezone={second.isoformat()[-6:]}"
        )
    return time.replace(tzinfo=timezone(first.utcoffset() or timedelta()))


def _stated_starts(path: Path) -> Iterator[datetime | None]:
    """The most trusted first."""
    # Reading a pipe would take its sound.
    if os.path.isfile(path):  # noqa: PTH113 (never raises)
        with path.open("rb") as file:
            chunks = dict(_wav_metadata(file)) if is_wav(file.read(12)) else None
        if chunks is None:
            yield _time(_AUDIOMOTH.search(_tags(path)))
        else:
            yield _time(_AUDIOMOTH.search(chunks.get(b"LIST", b"").decode("latin-1")))
            stamp = _GUANO.search(chunks.get(b"guan", b"").decode("latin-1"))
            yield _time(stamp and _ISO.fullmatch(stamp[1].strip()))
            yield _broadcast_start(chunks.get(b"bext", b""), chunks.get(b"fmt ", b""))
    yield from map(_time, _NAME.finditer(path.name))


def _wav_metadata(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name and body. GUANO comes after the samples, and FFmpeg ignores it."""
    data_size = 0
    for _ in range(_MOST_CHUNKS):
        start, head = file.tell(), file.read(8)
        if head.startswith(b"\0"):  # The pad after a chunk of odd size, which some writers omit.
            start, head = start + 1, head[1:] + file.read(1)
        size = int.from_bytes(head[4:], "little")
        if head.startswith(b"data"):
            size = data_size or size
        elif chunk_size(head) is None:
            return
        else:
            body = file.read(min(size, _LONGEST_CHUNK))
            if head.startswith(b"ds64"):
                data_size = int.from_bytes(body[8:14], "little")
            if not head.startswith(b"LIST") or body.startswith(b"INFO"):
                yield head[:4], body
        file.seek(min(start + 8 + size, os.fstat(file.fileno()).st_size))


def _tags(path: Path) -> str:
    """An AudioMoth's comment survives conversion to FLAC and the like."""
    with suppress(RecordingError), open_part(path) as container:
        tags = [container.metadata, *(stream.metadata for stream in container.streams.audio)]
        return "\n".join(value for tag in tags for value in tag.values())
    return ""


def _broadcast_start(bext: bytes, fmt: bytes) -> datetime | None:
    start = _time(_BEXT.fullmatch(bext[_BEXT_DATE].decode("latin-1")))
    if start is None or not (rate := int.from_bytes(fmt[4:8], "little")):
        return start
    # This count of samples since midnight is finer, but may follow a timecode and not the clock.
    seconds = int.from_bytes(bext[_BEXT_TIME_REFERENCE], "little") / rate
    fraction = seconds - (3600 * start.hour + 60 * start.minute + start.second)
    return start + timedelta(seconds=fraction) if abs(fraction) < 1 else start


def _time(match: re.Match[str] | None) -> datetime | None:
    if match is None:
        return None
    parts = match.groupdict("")
    zone_text = parts.get("zone") or parts.get("offset")
    year, month, day, hour, minute, second = (
        int(parts[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    try:
        zone = _fixed_zone(zone_text) if zone_text else None
        time = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None
    if year not in _YEARS or (zone_text and not zone):
        return None
    return time + timedelta(seconds=float(parts.get("fraction") or 0))


def _fixed_zone(text: str) -> timezone | None:
    # Without a colon, the last two of three or four digits are the minutes.
    match = _ZONE.fullmatch(re.sub(r"(?<=\d)(\d\d)$", r":\1", text))
    if match is None or int(match["minutes"] or 0) > 59:
        return None
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return timezone(-offset if match["sign"] == "-" else offset)
