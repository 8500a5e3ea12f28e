"""Prints the tables of docs/using/model-card.md: python -m benchmarks.quality"""

from pathlib import Path

import click
import torch

from benchmarks.quality.report import Report
from edgecap.errors import EdgecapError

_PATH = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--data", type=_PATH, default="../shared/data", help="Laid out as in the model card.")
@click.option("--model", type=_PATH, help="A bundle with float and INT8 graphs. [default: shipped]")
def main(data: Path, model: Path | None) -> None:
    torch.set_num_threads(1)
    try:
        for section in Report(data, model).sections():
            click.echo(f"{section}\n")
    except EdgecapError as error:
        raise click.ClickException(str(error)) from None


main()
