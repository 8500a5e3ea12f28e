"""Writes the packaged table: python -m benchmarks.sensitivity DATA"""

import re
from pathlib import Path

import click
import msgspec

from benchmarks.sensitivity.fitting import fit_scales, fit_thresholds, measure_errors
from benchmarks.sensitivity.scoring import score_training_data
from edgecap import Captioner
from edgecap.node.alerts.sensitivity import FITTED_HOP_SECONDS, TABLE, Sensitivities, read_table


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="A bundle. With a tagger, only its scales are fitted.")
def main(data: Path, model: str | None) -> None:
    """DATA is laid out as the model card describes. No evaluation recording is read."""
    captioner = Captioner(model, backend="onnx", hop=FITTED_HOP_SECONDS, min_confidence=1)
    errors = measure_errors(captioner.labels, *score_training_data(captioner, data))
    table = read_table()
    if captioner.scorer == "encoder":
        table = Sensitivities(table.scales, *fit_thresholds(errors))
    else:
        table.scales[captioner.scorer] = fit_scales(errors, table.sounds)
    text = msgspec.json.format(msgspec.json.encode(table), indent=1)
    # One line for each sound or scorer.
    TABLE.write_text(
        re.sub(r'\{\s*"normal".*?\}|\[.*?\]', _one_line, text.decode(), flags=re.S) + "\n"
    )
    click.echo(f"Fitted {len(errors)} sounds for the {captioner.scorer} in {TABLE}")


def _one_line(match: re.Match[str]) -> str:
    return re.sub(r"\s", "", match[0]).replace(",", ", ").replace(":", ": ")


main()
