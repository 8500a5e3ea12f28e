"""All the detections of a recording, and when it was made."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo

from edgecap.audio.losses import LostAudio, RecordingError
from edgecap.audio.pcm import Block
from edgecap.audio.start_times import UnknownStart, UnknownZone, start_time
from edgecap.captioner import Captioner
from edgecap.results import Detection

log = logging.getLogger(__name__)


@dataclass
class Survey:
    # In the order of their starts.
    detections: list[Detection] = field(default_factory=list)
    seconds: float = 0.0
    sample_rate: int = 0


def survey_blocks(captioner: Captioner, blocks: Iterable[Block]) -> Iterator[Survey]:
    """Gives one survey. LostAudio comes after it."""
    survey, loss = Survey(), None

    def counted() -> Iterator[Block]:
        for block in blocks:
            survey.seconds, survey.sample_rate = survey.seconds + block.seconds, block.rate
            yield block

    try:
        for detection in captioner.detect_blocks(counted()):
            if detection.end is not None:
                survey.detections.append(detection)
    except LostAudio as error:
        loss = error
    survey.detections.sort(key=lambda detection: (detection.start, detection.number))
    yield survey
    if loss:
        raise loss


class Calendar:
    """Dates recordings. Those that have no time follow each other from `start` on."""

    def __init__(self, start: datetime | None, zone: tzinfo | None) -> None:
        self._next, self._zone = start, zone
        self._warned: set[str] = set()

    def start_of(self, file: str, seconds: float) -> datetime | None:
        try:
            stated = start_time(file, self._zone)
        except UnknownZone as error:
            self._warn_once("zone", str(error))
            return None
        except UnknownStart as error:
            if (start := self._next) is not None:
                self._next = start + timedelta(seconds=seconds)
            elif self._zone:
                self._warn_once("start", str(error))
            return start
        except RecordingError:
            return None
        if self._next:
            self._warn_once("unused", f"{file} says when it began, so --start is not used for it")
        return stated

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)
