"""`edgecap bench`."""

from typing import TYPE_CHECKING

import click
import msgspec

from edgecap.cli import report_error
from edgecap.cli.options import config_options, format_option
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.text.printable import printable

if TYPE_CHECKING:
    from edgecap.tools.bench import Result


@click.command()
@config_options("model", "precision", "backend", "window", "hop", "beam", "threads", "state-dir")
@click.option(
    "--seconds",
    type=float,
    default=10,
    show_default=True,
    help="How long each live stream is watched.",
)
@format_option()
def bench(config: Config, seconds: float, output_format: str) -> int:
    """Measure how many live streams this machine can carry.

    Plays the packaged recording through a node, on each backend and at each precision that can
    run here. Nothing is published.
    """
    from edgecap.tools.bench import MeasurementRequest, candidates, measure

    if not 0 < seconds <= 3600:
        raise click.BadParameter("give more than 0 and at most 3600", param_hint="--seconds")
    faults = set()
    for model in list(candidates(config)):
        click.echo(f"Measuring {model.backend} in {model.precision}...", err=True)
        try:
            result = measure(MeasurementRequest(model, config.state_dir, seconds))
        except EdgecapError as error:
            if str(error) not in faults:
                report_error(error)
            faults.add(str(error))
        else:
            click.echo(msgspec.json.encode(result) if output_format == "json" else _text(result))
    return 1 if faults else 0


def _text(result: "Result") -> str:
    streams = f"about {result.streams}"
    if not result.streams:
        streams = "none; try a longer --hop or a smaller --beam"
    elif result.streams > result.streams_per_node:
        streams += f", in several nodes of up to {result.streams_per_node} each"
    return (
        f"{printable(result.model)} on {result.backend} in {result.precision}, "
        f"window {result.window_s:g} s, hop {result.hop_s:g} s\n"
        f"  One live stream   {result.core_share:.2%} of one core, "
        f"{result.resident_mb:.0f} MB resident\n"
        f"  Each caption      {result.median_ms:.1f} ms, 99th percentile {result.p99_ms:.1f} ms\n"
        f"  First caption     {result.first_caption_s:.2f} s from launch\n"
        f"  Live streams      {streams}"
    )
