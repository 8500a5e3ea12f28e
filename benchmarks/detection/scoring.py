"""Compares detections with the sounds that a scene is known to hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.detection.scenes import CLASSES, Scene, Staged
from benchmarks.quality.sets import RATE, Keywords
from edgecap import Captioner, Detection

_SLACK_SECONDS = 0.5
_CHUNK = RATE // 10


@dataclass
class Tally:
    """Each measure's outcomes. Those after "misnamed" are of the sounds that were found."""

    outcomes: dict[str, list[bool]] = field(default_factory=dict)
    # Detections that name a staged class while only the ambience plays.
    false: int = 0
    seconds: float = 0.0

    def add(self, measures: dict[str, bool]) -> None:
        for name, outcome in measures.items():
            self.outcomes.setdefault(name, []).append(outcome)

    def __str__(self) -> str:
        shares = [f"{name} {100 * sum(o) / len(o):.0f} %" for name, o in self.outcomes.items()]
        count, false = len(self.outcomes["found"]), 3600 * self.false / self.seconds
        return f"{count} sounds: {', '.join(shares)}, {false:.1f} false an hour"


def listen(captioner: Captioner, scene: Scene) -> tuple[list[Detection], dict[int, float]]:
    """The detections, and by their numbers how much audio had come when each was announced."""
    given = 0

    def chunks() -> Iterable:
        nonlocal given
        for start in range(0, len(scene.samples), _CHUNK):
            given = start + _CHUNK
            yield scene.samples[start:given]

    ended, announced = [], {}
    for detection in captioner.detect(chunks(), RATE, starts=True):
        if detection.end is None:
            announced[detection.number] = given / RATE
        else:
            ended.append(detection)
    return ended, announced


def score(captioner: Captioner, scenes: Iterable[Scene], keywords: Keywords) -> Tally:
    tally = Tally()
    for scene in scenes:
        detections, announced = listen(captioner, scene)
        for sound in scene.staged:
            tally.add(judge(sound, scene, detections, announced, keywords))
        tally.seconds += len(scene.samples) / RATE
        tally.false += sum(
            any(keywords.names(_words(detection), name) for name in CLASSES)
            for detection in detections
            if not any(overlaps(detection, sound) for sound in scene.staged)
        )
    return tally


def judge(
    sound: Staged,
    scene: Scene,
    detections: list[Detection],
    announced: dict[int, float],
    keywords: Keywords,
) -> dict[str, bool]:
    during = [detection for detection in detections if overlaps(detection, sound)]
    pieces = [d for d in during if keywords.names(_words(d), sound.sound)]
    present = {s.sound for s in scene.staged if s.start < sound.end and s.end > sound.start}
    misnamed = any(
        all(keywords.names_another(_words(d), name, set(CLASSES) - present) for name in present)
        for d in during
    )
    measures = {"found": bool(pieces), "misnamed": misnamed}
    if pieces:
        measures |= {
            "in one piece": len(pieces) == 1,
            "start within 1 s": abs(min(d.start for d in pieces) - sound.start) <= 1,
            "end within 1 s": abs(max(d.end or 0 for d in pieces) - sound.end) <= 1,
            "level within 2 dB": abs((pieces[0].laeq_dbfs or 0) - sound.laeq_dbfs) <= 2,
            "announced within 3 s": min(announced[d.number] for d in pieces) <= sound.start + 3,
        }
    return measures


def overlaps(detection: Detection, sound: Staged) -> bool:
    end = detection.end or 0
    return detection.start < sound.end + _SLACK_SECONDS and end > sound.start - _SLACK_SECONDS


def _words(detection: Detection) -> str:
    return f"{detection.event.label} {detection.text or ''}"
