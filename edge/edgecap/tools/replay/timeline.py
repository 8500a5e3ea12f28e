"""Puts a card's recordings in time order."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from edgecap.audio.channels import AUTOMATIC, Mixer
from edgecap.audio.decoding import Recording
from edgecap.audio.losses import RecordingError, UnreadableFile
from edgecap.audio.start_times import UnknownStart, start_time
from edgecap.errors import EdgecapError

log = logging.getLogger(__name__)


class DatedFile(NamedTuple):
    start: datetime
    path: str


def in_time_order(
    files: Sequence[str], start: datetime | None, zone: tzinfo | None
) -> tuple[list[DatedFile], list[EdgecapError]]:
    """Files without a time follow each other from `start` on, in the order given."""
    dated, undated, errors = [], [], list[EdgecapError]()
    for file in dict.fromkeys(files):
        try:
            _check_regular(file)
            dated.append(DatedFile(start_time(file, zone), file))
        except EdgecapError as error:
            if start and isinstance(error, UnknownStart):
                undated.append(file)
            else:
                errors.append(error)
    if start and not undated and dated:
        log.warning("--start is not used, since the recordings say when they began")
    if len(undated) > 1:
        log.warning("%d files have no time, and are taken to follow each other", len(undated))
    for number, file in enumerate(undated, 1):
        assert start
        dated.append(DatedFile(start, file))
        if number < len(undated):
            start += timedelta(seconds=_length(file))
    return sorted(dated), errors


def _check_regular(file: str) -> None:
    """A recording is read twice, which a pipe would not allow."""
    try:
        if file != "-" and Path(file).stat() and Path(file).is_file():
            return
    except OSError as error:
        raise UnreadableFile(file, error.strerror) from None
    raise RecordingError(file, "is not a file; use `edgecap listen` for a pipe")


def _length(file: str) -> float:
    """By decoding, since a header may be wrong. Faults are reported when the file is played."""
    seconds = 0.0
    with suppress(RecordingError):
        for block in Recording(file, Mixer(AUTOMATIC, lambda _: None), lambda _: None).blocks():
            seconds += block.seconds
    return seconds
