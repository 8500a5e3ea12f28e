"""Captions as single lines, for pipes and logs."""

import sys
from datetime import datetime

import click

from edgecap import messages
from edgecap.messages import CaptionMessage
from edgecap.text.printable import printable

_QUIET_DBFS = -60.0


def print_line(line: str) -> None:
    # The terminal's encoding may lack a letter of a file's name.
    click.echo(printable(line).encode(sys.stdout.encoding, "replace"))


def print_json(value: object) -> None:
    click.echo(messages.encode(value))


def words(caption: str | None, level_dbfs: float, fault: str | None = None) -> str:
    """The caption, or why there is none."""
    if caption is not None:
        return printable(caption)
    if fault == "dead":
        return "(no signal)"
    return "(quiet)" if level_dbfs < _QUIET_DBFS else "(not sure)"


def words_of(message: CaptionMessage) -> str:
    return words(message.caption, message.level_dbfs, message.fault)


def caption_line(message: CaptionMessage, origin: str | None = None) -> str:
    level = f"{message.level_dbfs:4.0f} dBFS"
    return f"{local_time(message.end)}  {origin or message.source}  {level}  {words_of(message)}"


def local_time(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp.replace("Z", "+00:00")).astimezone().strftime("%T")
    except (ValueError, OverflowError):  # Another program's message may hold any date.
        return "--:--:--"


def offset_time(seconds: float, decimal_mark: str = ".") -> str:
    """A place in a recording, as 01:02:03.400."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return (
        f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
    )
