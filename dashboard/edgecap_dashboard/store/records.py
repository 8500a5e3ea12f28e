"""A message that has passed every check, so that any database will take it."""

from typing import Any, NamedTuple

import msgspec

from edgecap import messages
from edgecap.messages import AnyMessage, HealthMessage, LevelsMessage, StatusMessage
from edgecap.text import names
from edgecap_dashboard import times

MAX_PAYLOAD_BYTES = 256_000
MAX_LEVEL_SECONDS = 3600
_MAX_NAME_CHARACTERS = 200
_MAX_CAPTION_CHARACTERS = 10_000
_MAX_NUMBER = 2**53
_MAX_DECIBELS = 300

_LEVELS = ("level_dbfs", "laeq_dbfs", "lafmax_dbfs", "laeq_db_spl", "lafmax_db_spl")
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Rejected(Exception):
    """Its argument is the cause: "malformed" or "oversized"."""


class Record(NamedTuple):
    message: Any
    # With the fields of later releases, which `message` leaves out.
    fields: dict[str, Any]
    start_ms: int
    end_ms: int | None
    # The broker says that it may have sent this before.
    repeated: bool = False


class Retirement(NamedTuple):
    """An empty status, which `edgecap forget` sends."""

    node: str


def read_record(topic: str, payload: bytes, repeated: bool = False) -> Record | Retirement | None:
    """None for what is not ours to record."""
    kind = messages.type_on(topic)
    if kind is None or (not payload and kind is HealthMessage):
        return None
    node = topic.split("/")[1]
    if not payload and kind is StatusMessage:
        return Retirement(node)
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Rejected("oversized")
    try:
        # PostgreSQL's text cannot hold NUL.
        fields = _decode(payload.replace(rb"\u0000", rb"\ufffd"))
        fields = {"schema": messages.SCHEMA, "node": node} | fields
        message: Any = msgspec.convert(fields, kind)
        # Access rules bind a node to its topics, so the payload may not speak for another.
        if message.topic != topic or not all(map(names.is_safe, topic.split("/"))):
            raise ValueError
        _check_ranges(message)
        return Record(message, fields, *_times_of(message), repeated)
    except messages.MALFORMED:
        raise Rejected("malformed") from None


def _times_of(message: AnyMessage) -> tuple[int, int | None]:
    if isinstance(message, StatusMessage):
        return times.now(), None
    start = times.parse(getattr(message, "start", None) or getattr(message, "time", ""))
    end = times.parse(text) if (text := getattr(message, "end", None)) else None
    if isinstance(message, LevelsMessage):
        end = start + len(message.laeq_1s_dbfs) * times.SECOND
    if not all(0 <= moment < times.LAST for moment in (start, end or 0)):
        raise ValueError
    if getattr(message, "state", None) == "end" and end is None:
        raise ValueError
    return start, end


def _check_ranges(message: AnyMessage) -> None:
    decibels = [getattr(message, name, None) for name in _LEVELS]
    if isinstance(message, LevelsMessage):
        if not len(message.laeq_1s_dbfs) == len(message.lafmax_1s_dbfs) <= MAX_LEVEL_SECONDS:
            raise ValueError
        decibels = [message.calibration_db, *message.laeq_1s_dbfs, *message.lafmax_1s_dbfs]
    sounds = [*getattr(message, "events", ()), *(getattr(message, "sounds", None) or ())]
    sounds += [message.event] if hasattr(message, "event") else []
    labels = [getattr(message, "boot", None) or "", *(s.id + s.label for s in sounds)]
    if (
        any(abs(level) > _MAX_DECIBELS for level in decibels if level)
        or max(getattr(message, "seq", 0), getattr(message, "detection", 0)) >= _MAX_NUMBER
        or max(map(len, labels)) > _MAX_NAME_CHARACTERS
        or len(getattr(message, "caption", None) or "") > _MAX_CAPTION_CHARACTERS
    ):
        raise ValueError
