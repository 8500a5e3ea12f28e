"""Prints the tables of docs/using/model-card.md: python -m benchmarks.quality"""

from pathlib import Path

import click

from benchmarks.quality.report import Report, comparison
from benchmarks.quality.sets import DevelopmentSets
from edgecap.errors import EdgecapError

_PATH = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--data", type=_PATH, default="../shared/data", help="Laid out as in the model card.")
@click.option("--model", help="A bundle with float and INT8 graphs. [default: shipped]")
@click.option("--against", multiple=True, help="Another bundle, to compare clip by clip.")
@click.option("--brief", is_flag=True, help="Leave out the slow tables, of --model alone.")
def main(data: Path, model: str | None, against: tuple[str, ...], brief: bool) -> None:
    try:
        clips = DevelopmentSets.read(data)
        reports = [Report(clips, each) for each in (model, *against)]
        for section in (*comparison(reports), *(() if brief else reports[0].details())):
            click.echo(f"{section}\n")
    except EdgecapError as error:
        raise click.ClickException(str(error)) from None


main()
