"""Writes a model's entry in the packaged table: python -m benchmarks.sensitivity DATA"""

import re
from pathlib import Path

import click
import msgspec

from benchmarks.sensitivity.fitting import fit
from benchmarks.sensitivity.scoring import score_training_data
from edgecap import Captioner
from edgecap.node.alerts.sensitivity import FITTED_HOP_SECONDS, TABLE, Sensitivities


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="A bundle. [default: the shipped model]")
def main(data: Path, model: str | None) -> None:
    """DATA is laid out as the model card describes. No evaluation recording is read."""
    captioner = Captioner(model, backend="onnx", hop=FITTED_HOP_SECONDS, min_confidence=1)
    fitted = fit(captioner.labels, *score_training_data(captioner, data))
    table = msgspec.json.decode(TABLE.read_bytes(), type=Sensitivities)
    models, fallback = dict(table.models), table.fallback
    if model is None:
        del models[fallback]
        fallback = captioner.model_name
    models[captioner.model_name] = fitted
    text = msgspec.json.format(msgspec.json.encode(Sensitivities(fallback, models)), indent=1)
    # One line for each sound.
    TABLE.write_text(re.sub(r'\{\s*"normal".*?\}', _one_line, text.decode(), flags=re.S) + "\n")
    click.echo(f"Fitted {len(fitted.sounds)} sounds of {captioner.model_name} in {TABLE}")


def _one_line(match: re.Match[str]) -> str:
    return re.sub(r"\s", "", match[0]).replace(",", ", ").replace(":", ": ")


main()
