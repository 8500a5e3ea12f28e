"""Prints the tables of docs/operating/performance.md. Takes five to ten minutes."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch

import edgecap
from benchmarks.cost import floor, models, nodes, report
from benchmarks.cost.contenders import BEAM, WINDOW, ExportedPeer, Lap, Runtime, eager_peer
from benchmarks.cost.installs import files_mb, installed_mb
from benchmarks.cost.race import Lane, RemoteLane, race, sound
from benchmarks.cost.report import FACTORS, Candidate
from edgecap.inference.bundle import SHIPPED_BUNDLE
from edgecap.tools.pull.assembly import install
from edgecap.tools.pull.description import read_description
from edgecap_trainer.checkpoint import SHIPPED_RUN, load_model
from edgecap_trainer.small.model.network import SmallModel


@click.command()
@click.option(
    "--clips",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="../shared/data/audiocaps/dev",
    help="A folder of varied .opus recordings, to join into one stream.",
)
@click.option(
    "--tagger",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default="../shared/data/efficientat/mn04_as.onnx",
    help="EfficientAT mn04, as ONNX.",
)
def main(clips: Path, tagger: Path) -> None:
    torch.set_num_threads(1)
    shipped = load_model(SHIPPED_RUN)
    assert isinstance(shipped, SmallModel)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _announce("Growing the window, the beam and the vocabulary")
        growth = _growth(shipped, folder, clips)
        steps = round(np.mean([lap.steps for lap in growth["usual"]]))
        _announce("Building the peers")
        entries = _entries(shipped, steps, folder, tagger)
        _announce("Racing")
        lanes = {name: RemoteLane(e.make, sound(e.rate, clips)) for name, e in entries.items()}
        laps = race(lanes)
        footprints = {name: lane.close() for name, lane in lanes.items()}
        _announce("Running nodes")
        loads = nodes.live_loads(folder, clips)
        memory = nodes.memory_over_time(folder, clips)
        hour = nodes.hour_of_sound(folder, clips)
    rates = {precision: floor.best_rate(precision) for precision in ("float", "int8")}
    print(
        report.conditions(steps, rates),
        report.costs(entries, laps, footprints),
        report.stages(entries, laps, rates),
        report.growth(growth),
        report.ratios(laps, growth),
        report.whole_process(loads, memory, hour),
        sep="\n\n",
    )


def _growth(shipped: SmallModel, folder: Path, clips: Path) -> dict[str, list[Lap]]:
    seconds = sound(shipped.front_end.sample_rate, clips)
    lanes = {"usual": Lane(Runtime(), seconds), "silent": Lane(Runtime(), np.zeros_like(seconds))}
    for factor in FACTORS[1:]:
        window = factor * WINDOW
        wordy = models.export(models.with_more_words(shipped, factor), folder / f"{factor}", "int8")
        lanes[f"window {factor}"] = Lane(Runtime(window=window), seconds, window)
        lanes[f"beam {factor}"] = Lane(Runtime(beam=factor * BEAM), seconds)
        lanes[f"vocabulary {factor}"] = Lane(Runtime(wordy), seconds)
    return race(lanes)


def _entries(shipped: SmallModel, steps: int, folder: Path, tagger: Path) -> dict[str, Candidate]:
    cnn10, effb2 = models.random_cnn10(steps), models.random_effb2(steps)
    # An editable install does not list its own files.
    package = Path(edgecap.__file__).parent
    runtime_mb = installed_mb("edgecap") + files_mb(package) - files_mb(SHIPPED_BUNDLE)

    def ours(
        model: models.CaptionModel, bundle: Path, precision: str, **options: object
    ) -> Candidate:
        return Candidate(
            partial(Runtime, bundle, precision=precision, **options),
            model.front_end.sample_rate,
            precision,
            None if options else floor.cached_multiply_adds(model, steps, encoded_seconds=1),
            runtime_mb + files_mb(bundle),
        )

    def eager(model: models.CaptionModel, file: Path) -> Candidate:
        torch.save(model, file)
        return Candidate(
            partial(eager_peer, file),
            model.front_end.sample_rate,
            "float",
            floor.eager_multiply_adds(model),
            installed_mb("torch", "numpy") + files_mb(file),
        )

    cnn10_bundle = models.export(cnn10, folder / "cnn10", "float", "int8")
    effb2_bundle = models.export_for_one_window(effb2, folder / "effb2")
    pulled = folder / "pulled"
    install(*read_description("efficientat"), tagger.read_bytes(), pulled, commercial=False)
    return {
        report.HELD: ours(shipped, SHIPPED_BUNDLE, "int8", steady=True, min_confidence=None),
        report.INT8: ours(shipped, SHIPPED_BUNDLE, "int8"),
        report.FLOAT: ours(shipped, SHIPPED_BUNDLE, "float"),
        report.TAGGER: ours(shipped, pulled, "int8", steady=True, min_confidence=None),
        report.CNN10_INT8: ours(cnn10, cnn10_bundle, "int8"),
        report.CNN10_FLOAT: ours(cnn10, cnn10_bundle, "float"),
        report.CNN10_TORCH: eager(cnn10, folder / "cnn10.pt"),
        report.EFFB2_TORCH: eager(effb2, folder / "effb2.pt"),
        report.EFFB2_ONNX: Candidate(
            partial(ExportedPeer, effb2_bundle),
            effb2.front_end.sample_rate,
            "float",
            floor.cached_multiply_adds(effb2, steps, encoded_seconds=WINDOW),
            installed_mb("onnxruntime") + files_mb(effb2_bundle),
        ),
    }


def _announce(stage: str) -> None:
    print(f"{stage}...", file=sys.stderr)


if __name__ == "__main__":
    main()
