"""`edgecap caption`."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

import click

from edgecap.cli import report_error
from edgecap.cli.options import format_option, model_options
from edgecap.cli.views import lines, subtitles
from edgecap.cli.views.progress import file_progress
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.messages import Sound
from edgecap.results import Caption

log = logging.getLogger(__name__)

_SUBTITLES = {"srt": subtitles.srt, "vtt": subtitles.vtt}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@model_options
@format_option(*_SUBTITLES)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Files to caption at once. [default: the cores that this process may use]",
)
def caption(config: Config, paths: tuple[str, ...], output_format: str, jobs: int | None) -> int:
    """Caption audio or video files, or folders of them.

    A file of up to 30 s gets one caption. A longer one, or any with --hop, gets a timeline.
    """
    from edgecap.tools.recordings import caption_files, find_recordings

    files, failed = [], False
    for path in paths:
        try:
            files += find_recordings(path)
        except EdgecapError as error:
            report_error(error)
            failed = True
    if output_format in _SUBTITLES and len(files) > 1:
        raise EdgecapError(f"{output_format} holds the subtitles of one file; give just one")
    timeline = click.get_current_context().params["hop"] is not None
    named = len(paths) > 1 or files != list(paths)
    captioner = config.load_captioner()
    # Told after a first success, so that a bad file gets just its error.
    untold = config.model.backend == "auto"
    with (
        closing(caption_files(captioner, config, files, timeline, jobs)) as results,
        file_progress(len(files)) as progress,
    ):
        for file, captions in zip(files, results, strict=True):
            try:
                _print(file, progress.aside_for(captions), output_format, named)
            except EdgecapError as error:
                progress.hide()
                report_error(error)
                failed = True
            else:
                if untold:
                    progress.hide()
                    log.info("%s", lines.backend_line(captioner))
                    untold = False
            progress.advance()
    return int(failed)


def _print(file: str, captions: Iterator[Caption], output_format: str, named: bool) -> None:
    # Looking ahead keeps a bad file from printing a header, and tells a timeline from a clip.
    head = list(islice(captions, 2 if output_format == "text" else 1))
    if output_format in _SUBTITLES:
        for block in _SUBTITLES[output_format](chain(head, captions)):
            click.echo(block.encode())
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
