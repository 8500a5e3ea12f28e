"""SRT and WebVTT."""

import html
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from edgecap.cli.views.lines import offset_time
from edgecap.results import Caption
from edgecap.text.printable import printable

# SRT cannot escape what players take for markup, so these are swapped for their wide forms.
_SRT_MARKUP = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>{}"}


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def cues(captions: Iterable[Caption]) -> Iterator[Cue]:
    """Windows overlap and cues must not, so each caption is shown during its newest hop."""
    end = 0.0
    for text, repeats in groupby(captions, lambda caption: caption.text):
        start, end = end, max(caption.end for caption in repeats)
        if text is not None:
            yield Cue(start, end, printable(text))


def srt(captions: Iterable[Caption]) -> Iterator[str]:
    for number, (start, end, text) in enumerate(cues(captions), 1):
        span = f"{offset_time(start, ',')} --> {offset_time(end, ',')}"
        yield f"{number}\n{span}\n{text.translate(_SRT_MARKUP)}\n"


def vtt(captions: Iterable[Caption]) -> Iterator[str]:
    yield "WEBVTT\n"
    for start, end, text in cues(captions):
        yield f"{offset_time(start)} --> {offset_time(end)}\n{html.escape(text, quote=False)}\n"
