"""`edgecap caption`."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

import click

from edgecap.cli.files import FileRun, jobs_option
from edgecap.cli.options import file_options, format_option
from edgecap.cli.views import lines, subtitles
from edgecap.config import Config
from edgecap.messages import Sound
from edgecap.results import Caption

_SUBTITLES = {"srt": subtitles.srt, "vtt": subtitles.vtt}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@file_options
@format_option(*_SUBTITLES)
@jobs_option
def caption(config: Config, paths: tuple[str, ...], output_format: str, jobs: int | None) -> int:
    """Caption audio or video files, or folders of them.

    A file of up to 30 s gets one caption. A longer one, or any with --hop, gets a timeline.
    Subtitles follow the sounds, as `edgecap detect` finds them.
    """
    from edgecap.tools.recordings import caption_blocks
    from edgecap.tools.survey import survey_blocks

    run = FileRun(config, paths)
    if output_format in _SUBTITLES:
        run.require_one_file(f"{output_format} holds the subtitles of one file")
    if output_format in _SUBTITLES and run.captioner.can_detect:
        for _, surveys in run.results(survey_blocks, jobs):
            for survey in surveys:
                _print_cues(subtitles.of_sounds(survey.detections, survey.seconds), output_format)
        return int(run.failed)
    timeline = click.get_current_context().params["hop"] is not None
    with closing(run.results(partial(caption_blocks, timeline=timeline), jobs)) as results:
        for file, captions in results:
            _print(file, captions, output_format, run.named)
    return int(run.failed)


def _print_cues(cues: Iterator[subtitles.Cue], output_format: str) -> None:
    for block in _SUBTITLES[output_format](cues):
        click.echo(block.encode())


def _print(file: str, captions: Iterator[Caption], output_format: str, named: bool) -> None:
    # Looking ahead keeps a bad file from printing a header, and tells a timeline from a clip.
    head = list(islice(captions, 2 if output_format == "text" else 1))
    if not head:
        return
    if output_format in _SUBTITLES:
        _print_cues(subtitles.of_captions(chain(head, captions)), output_format)
        return
    for result in chain(head, captions):
        if output_format == "json":
            lines.print_json(_as_json(file, result))
            continue
        name = f"{file}: " if named else ""
        span = " to ".join(lines.offset_time(time)[:-2] for time in (result.start, result.end))
        span = f"{span}  " if len(head) > 1 else ""
        lines.print_line(name + span + lines.words(result.text, result.level_dbfs))


def _as_json(file: str, result: Caption) -> dict[str, object]:
    return {
        "file": os.fsencode(file).decode(errors="replace"),
        "start": round(result.start, 3),
        "end": round(result.end, 3),
        "caption": result.text,
        "confidence": None if result.confidence is None else round(result.confidence, 2),
        "sounds": [Sound.of(sound) for sound in result.sounds],
        "events": [Sound.of(event) for event in result.events],
        "level_dbfs": round(result.level_dbfs, 1),
    }
