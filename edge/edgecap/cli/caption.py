"""`edgecap caption`."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

import click

from edgecap.cli import report_error
from edgecap.cli.options import file_options, format_option
from edgecap.cli.views import lines, subtitles
from edgecap.cli.views.progress import file_progress
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.messages import Sound
from edgecap.node.health import backend_line
from edgecap.results import Caption

log = logging.getLogger(__name__)

_SUBTITLES = {"srt": subtitles.srt, "vtt": subtitles.vtt}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@file_options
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

    files, errors = find_recordings(paths)
    for problem in errors:
        report_error(problem)
    failed = bool(errors)
    if output_format in _SUBTITLES and len(files) > 1:
        raise EdgecapError(f"{output_format} holds the subtitles of one file; give just one")
    timeline = click.get_current_context().params["hop"] is not None
    named = len(paths) > 1 or files != list(paths)
    captioner = config.load_captioner()
    # Told after a first success, so that a bad file gets just its error.
    untold = config.model.backend == "auto"

    def warn(file: str, remark: str) -> None:
        progress.hide()
        log.warning("%s: %s", "standard input" if file == "-" else file, remark)

    with (
        file_progress(len(files)) as progress,
        closing(caption_files(captioner, config, files, timeline, jobs, warn)) as results,
    ):
        for file, captions in zip(files, results, strict=True):
            faults: list[EdgecapError] = []
            _print(file, progress.aside_for(_until_fault(captions, faults)), output_format, named)
            if faults:
                progress.hide()
                report_error(faults[0])
                failed = True
            elif untold:
                progress.hide()
                log.info("%s", backend_line(captioner))
                untold = False
            progress.advance()
    return int(failed)


def _until_fault(captions: Iterable[Caption], faults: list[EdgecapError]) -> Iterator[Caption]:
    """Ends in good order, so that the captions that a format holds back are still printed."""
    try:
        yield from captions
    except EdgecapError as error:
        faults.append(error)


def _print(file: str, captions: Iterator[Caption], output_format: str, named: bool) -> None:
    # Looking ahead keeps a bad file from printing a header, and tells a timeline from a clip.
    head = list(islice(captions, 2 if output_format == "text" else 1))
    if not head:
        return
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
