"""SRT and WebVTT."""

import html
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from edgecap.cli.views.lines import offset_time
from edgecap.results import Caption, Detection
from edgecap.text.printable import printable

# SRT cannot escape what players take for markup, so these are swapped for their wide forms.
_SRT_MARKUP = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>{}"}
# A brief sound stays for long enough to be read, and changes this close together are made at once.
_READING_SECONDS, _FLICKER_SECONDS = 0.8, 0.3


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def of_sounds(detections: Sequence[Detection], seconds: float) -> Iterator[Cue]:
    """Cues must not overlap, so each has a line for every sound of its time, the newest first.

    The detections are in the order of their starts, and the recording lasts `seconds`.
    """
    latest = max(seconds - _READING_SECONDS, 0)
    sounds = [
        Cue(min(d.start, latest), min(max(d.end or 0, d.start + _READING_SECONDS), seconds), text)
        for d in detections
        if (text := printable(d.text or d.event.label))
    ]
    edges: list[float] = []
    for edge in sorted(edge for sound in sounds for edge in sound[:2]):
        if not edges or edge - edges[-1] >= _FLICKER_SECONDS:
            edges.append(edge)
    if len(edges) == 1:
        edges.append(seconds)
    waiting, shown = deque(sounds), list[Cue]()

    def text_between(span: tuple[float, float]) -> str:
        middle = sum(span) / 2
        while waiting and waiting[0].start <= middle:
            shown.insert(0, waiting.popleft())
        shown[:] = [sound for sound in shown if sound.end > middle]
        return "\n".join(dict.fromkeys(sound.text for sound in shown))

    for text, group in groupby(pairwise(edges), text_between):
        spans = list(group)
        if text:
            yield Cue(spans[0][0], spans[-1][1], text)


def of_captions(captions: Iterable[Caption]) -> Iterator[Cue]:
    """For a model that cannot detect. Each caption is shown during its newest hop."""
    end = 0.0
    for text, repeats in groupby(captions, lambda caption: caption.text):
        start, end = end, max(caption.end for caption in repeats)
        if text is not None:
            yield Cue(start, end, printable(text))


def srt(cues: Iterable[Cue]) -> Iterator[str]:
    for number, (start, end, text) in enumerate(cues, 1):
        span = f"{offset_time(start, ',')} --> {offset_time(end, ',')}"
        yield f"{number}\n{span}\n{text.translate(_SRT_MARKUP)}\n"


def vtt(cues: Iterable[Cue]) -> Iterator[str]:
    yield "WEBVTT\n"
    for start, end, text in cues:
        yield f"{offset_time(start)} --> {offset_time(end)}\n{html.escape(text, quote=False)}\n"
