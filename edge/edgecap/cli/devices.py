"""`edgecap devices`."""

import shlex

import click

from edgecap.cli.options import format_option
from edgecap.cli.views.lines import print_json, print_line


@click.command()
@format_option()
def devices(output_format: str) -> None:
    """List the microphones, by the names that `listen` takes."""
    from edgecap.audio.sources.microphone import list_inputs

    inputs = list_inputs()
    if not inputs:
        click.echo("No microphone was found. One that is in use may not be listed.", err=True)
    sources = [shlex.quote(f"mic:{device['name']}") for device in inputs]
    for source, device in zip(sources, inputs, strict=True):
        if output_format == "json":
            print_json(device)
        else:
            details = f"{device['sample_rate']} Hz, {device['channels']} channels"
            default = " (default)" if device["default"] else ""
            print_line(f"{source:{max(map(len, sources))}}  {details}{default}")
