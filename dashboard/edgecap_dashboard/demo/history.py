"""The past two weeks.

Hearing so much sound would take hours. So a real node hears each scene once, and what it said is
replayed at every time that the town plays that scene. Only names, numbers and times are changed.
"""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from edgecap import messages
from edgecap_dashboard import times
from edgecap_dashboard.demo.scenes import SCENE_LEVELS, SCENE_SECONDS, SOUND_SECONDS
from edgecap_dashboard.demo.town import CALIBRATION_DB, Place
from edgecap_dashboard.store.records import Record, Retirement, read_record

Fields = dict[str, Any]

_SCENE_MS = SCENE_SECONDS * times.SECOND
_SERIES = ("laeq_1s_dbfs", "lafmax_1s_dbfs")
_RAINY_HOURS = 0.04
# So that the charts show what time without data looks like.
_HOURS_OFF = 0.015


@dataclass
class Hearing:
    """What the node said of one scene."""

    start_ms: int
    series: dict[str, list[float | None]]
    # With their topics' ends: the caption of the whole sound, and each detection's and alert's end.
    said: list[tuple[str, Fields]] = field(default_factory=list)


def split_by_scene(printed: list[Fields]) -> dict[str, Hearing]:
    levels = [message for message in printed if _SERIES[0] in message]
    series = {name: [value for message in levels for value in message[name]] for name in _SERIES}
    began = times.parse(levels[0]["start"])
    hearings = [
        Hearing(
            began + number * _SCENE_MS,
            {
                name: values[number * SCENE_SECONDS :][:SCENE_SECONDS]
                for name, values in series.items()
            },
        )
        for number in range(len(SCENE_LEVELS))
    ]
    for message in printed:
        if not message.get("end"):
            continue
        start, end = (times.parse(message[name]) - began for name in ("start", "end"))
        # A detection may be dated a little before its sound.
        number = min((start + 3 * times.SECOND) // _SCENE_MS, len(hearings) - 1)
        if "alert" in message:
            hearings[number].said.append((f"alert/{message['alert']}", message))
        elif "detection" in message:
            hearings[number].said.append(("detection", message))
        elif round(end / times.SECOND) % SCENE_SECONDS == SOUND_SECONDS:
            hearings[number].said.append(("caption", message))
    return dict(zip(SCENE_LEVELS, hearings, strict=True))


def replay_day(
    place: Place, hearings: dict[str, Hearing], day_ms: int, until_ms: int, zone: ZoneInfo
) -> Iterator[Record | Retirement]:
    """Each day is a boot of its own, so that days can be written in any order."""
    boot = f"demo-{times.rfc_3339(day_ms)[:10]}"
    chance, counts = random.Random(f"{place.node} {boot}"), Counter[str]()

    def record(kind: str, fields: Fields) -> Record | Retirement:
        head = {"schema": messages.SCHEMA, "node": place.node, "source": "mic", "boot": boot}
        numbers = {"seq": counts[kind]} | (
            {"detection": counts[kind]} if kind == "detection" else {}
        )
        counts[kind] += 1
        topic = f"{messages.ROOT_TOPIC}/{place.node}/mic/{kind}"
        checked = read_record(topic, msgspec.json.encode(fields | head | numbers))
        assert checked
        return checked

    for hour_ms in range(day_ms, min(day_ms + times.DAY, until_ms), times.HOUR):
        if chance.random() < _HOURS_OFF and hour_ms + times.HOUR < until_ms:
            continue
        scenes = _choose_hour(place, times.local(hour_ms, zone).hour, hour_ms, chance)
        scenes = scenes[: (until_ms - hour_ms) // _SCENE_MS]
        series = {n: [v for scene in scenes for v in hearings[scene].series[n]] for n in _SERIES}
        start = {"start": times.rfc_3339(hour_ms), "calibration_db": CALIBRATION_DB}
        yield record("levels", start | series)
        for number, scene in enumerate(scenes):
            shift = hour_ms + number * _SCENE_MS - hearings[scene].start_ms
            for kind, said in hearings[scene].said if scene not in ("calm", "busy") else ():
                moved = {n: times.rfc_3339(times.parse(said[n]) + shift) for n in ("start", "end")}
                yield record(kind, said | moved)


def _choose_hour(place: Place, hour: int, hour_ms: int, chance: random.Random) -> list[str]:
    # It rains on the whole town at once.
    habits = [
        *place.habits,
        ("rain", 0, 24, 0.8 * (random.Random(hour_ms).random() < _RAINY_HOURS)),
    ]
    mood = chance.uniform(0.4, 1.6)
    bustle = mood * (0.55 if hour in place.busy_hours else 0.03)
    scenes = []
    for _ in range(60):
        minute = [
            "busy" if chance.random() < bustle else "calm" for _ in range(60 // SCENE_SECONDS)
        ]
        for scene, first, last, likelihood in habits:
            if first <= hour < last and chance.random() < mood * likelihood:
                minute[chance.randrange(len(minute))] = scene
        scenes += minute
    return scenes
