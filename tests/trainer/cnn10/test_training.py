"""Recipes from end to end: train, export, caption."""

import csv
import shutil

import pytest
import torch

from edgecap import Captioner
from edgecap.errors import EdgecapError
from edgecap_export.exporter import export_run
from edgecap_trainer.checkpoint import load_model
from edgecap_trainer.cnn10.model import PANNS_FRONT_END
from edgecap_trainer.metrics import java
from edgecap_trainer.training.run import _changed_keys
from tests.trainer.helpers import (
    CAPTIONS,
    TINY,
    TINY_DECODER,
    changes,
    same_weights,
    train,
    write_csv,
)

ONE_STEP = [*TINY, "--max-steps", "1"]


def exported(run, precision="float"):
    export_run(run, run / "bundle", precisions=(precision,))
    return Captioner(run / "bundle", backend="onnx", min_confidence=0)


def curves(stage):
    with (stage / "curves.csv").open() as file:
        return {row["name"] for row in csv.DictReader(file)}


def test_cnn10_memorises_real_clips_and_tells_them_apart_after_export(folder, tmp_path):
    stage = "stages.captions={epochs=6, warmup_epochs=1, learning_rate=5e-3, decay_every_epochs=5}"
    run = train("baseline", folder, tmp_path / "my yard", *TINY, *changes(stage, "model.dropout=0"))
    captioner = exported(run, "int8")
    assert {name: captioner.caption(folder / f"{name}.wav").text for name in CAPTIONS} == CAPTIONS
    assert captioner.model_name == "my-yard"
    assert list(run.glob("captions/events.out.tfevents*"))


@pytest.mark.parametrize(
    ("recipe", "stage", "curve"),
    [("scst", "scst", "train/reward"), ("cl4ac", "captions", "train/contrastive")],
)
def test_a_recipe_trains_exports_and_captions(folder, tmp_path, recipe, stage, curve):
    run = train(recipe, folder, tmp_path, *ONE_STEP)
    assert curve in curves(run / stage)
    words = exported(run).caption(folder / "dog.wav").text.split()
    assert words and set(words) <= set(" ".join(CAPTIONS.values()).split())


def test_transfer_goes_from_panns_through_audiocaps_to_clotho(downloads, panns, folder, tmp_path):
    short = "{epochs=1, min_epoch_steps=1, batch_size=12}"
    stages = changes(*(f"stages.{name}={short}" for name in ("source", "captions")))
    run = train("transfer", downloads, tmp_path, "--pretrained", panns, *TINY_DECODER, *stages)
    model, stored = load_model(run), torch.load(panns)["model"]
    assert model.front_end == PANNS_FRONT_END
    assert all(w.equal(stored[name]) for name, w in model.convolutions.state_dict().items())
    assert {"video", "development"} <= set(model.vocabulary.tokens)
    assert "evaluation" not in model.vocabulary.tokens
    assert all("validation/cider_d" in curves(run / name) for name in ("source", "captions"))
    assert exported(run).caption(folder / "dog.wav").text


def test_transfer_says_what_it_lacks(downloads, panns, folder, tmp_path):
    with pytest.raises(EdgecapError, match="--pretrained"):
        train("transfer", downloads, tmp_path)
    with pytest.raises(EdgecapError, match="--source-data"):
        train("transfer", downloads / "clotho", tmp_path, "--pretrained", panns)
    with pytest.raises(EdgecapError, match="validation split"):
        train("transfer", folder, tmp_path, "--pretrained", panns, "--source-data", downloads)


def test_a_run_can_start_from_another_with_more_words(folder, downloads, tmp_path):
    terms = changes("licence=CC BY-NC")
    first = load_model(train("baseline", folder, tmp_path / "first", *ONE_STEP, *terms))
    options = [
        "--init",
        tmp_path / "first",
        "--set",
        "stages.captions.epochs=0",
        "--max-steps",
        "1",
    ]
    run = train("scst", downloads / "audiocaps", tmp_path / "second", *options)
    second, known = load_model(run), len(first.vocabulary)
    assert second.vocabulary.tokens == (*first.vocabulary.tokens, "video")
    assert second.decoder.embedding.weight[:known].equal(first.decoder.embedding.weight)
    assert not (run / "captions").exists()
    assert second.licence == "CC BY-NC"


def test_a_trial_run_carries_on_to_the_weights_of_an_unbroken_one(folder, tmp_path):
    short = "{epochs=2, min_epoch_steps=2, batch_size=2, objective={contrastive=1}}"
    options = [*TINY, *changes(f"stages.captions={short}", f"stages.scst={short}")]
    whole = load_model(train("scst", folder, tmp_path / "whole", *options))
    part = load_model(train("scst", folder, tmp_path / "parts", *options, "--max-steps", "3"))
    assert not same_weights(whole, part)
    assert same_weights(whole, load_model(train("scst", folder, tmp_path / "parts", *options)))


def test_a_folder_is_never_taken_over_by_another_run(folder, tmp_path):
    data = shutil.copytree(folder, tmp_path / "data")
    run = train("baseline", data, tmp_path / "run", *ONE_STEP)
    saved = (run / "model.pt").read_bytes()
    with pytest.raises(EdgecapError, match=r"other settings \(stages.captions.epochs\)"):
        train("baseline", data, run, *ONE_STEP, "--set", "stages.captions.epochs=3")
    with pytest.raises(EdgecapError, match=r"other settings \(stages\)"):
        train("scst", data, run, *ONE_STEP)
    (data / "dog.wav").unlink()
    with pytest.raises(EdgecapError, match="clips or captions"):
        train("baseline", data, run, *ONE_STEP)
    shutil.rmtree(run / "captions")
    with pytest.raises(EdgecapError, match="holds a trained model"):
        train("baseline", data, run, *ONE_STEP)
    assert (run / "model.pt").read_bytes() == saved


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("baseline", ["--precision", "fp16"], "needs a CUDA device"),
        ("baseline", ["--accelerator", "cuda", "--devices", "99"], "this run needs 99"),
        ("baseline", changes("validation.choose_by=spider"), "CoreNLP"),
        ("finetune", changes("validation.choose_by=spider"), "CoreNLP"),
    ],
)
def test_what_cannot_run_is_refused_before_the_data_is_read(
    folder, tmp_path, monkeypatch, recipe, options, message
):
    monkeypatch.setattr(java, "_CORENLP_FILES", ("absent.jar",))
    with pytest.raises(EdgecapError, match=message):
        train(recipe, folder, tmp_path, *options)
    assert not any(tmp_path.iterdir())


def test_validation_that_cannot_choose_says_so(folder, tmp_path, capsys):
    data = shutil.copytree(folder, tmp_path / "data")
    rows = [("bells.wav", "bells", ""), ("dog.wav", "noise", "val"), ("rain.wav", "Noise", "val")]
    write_csv(data / "captions.csv", [("file_name", "caption", "split"), *rows])
    train("baseline", data, tmp_path / "run", *ONE_STEP)
    assert "the last checkpoint will be kept" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stored", "given", "changed"),
    [
        (None, None, []),
        ({"a": ["a"]}, {"a": ["a"]}, []),
        (None, {"a": ["a"]}, ["sounds"]),
        ({"a": ["a"]}, {"a": ["b"]}, ["sounds.a"]),
        ({"a": ["a"], "b": ["b"]}, {"b": ["b"], "a": ["a"]}, ["sounds"]),
    ],
)
def test_a_run_resumes_only_with_the_same_sounds_in_the_same_order(stored, given, changed):
    assert _changed_keys({"sounds": stored}, {"sounds": given, "added_later": 1}) == changed


def test_mixed_precision_trains_float_weights(folder, tmp_path):
    plain = load_model(train("scst", folder, tmp_path / "float", *ONE_STEP))
    mixed = load_model(train("scst", folder, tmp_path / "bf16", *ONE_STEP, "--precision", "bf16"))
    assert all(w.dtype == torch.float32 and w.isfinite().all() for w in mixed.parameters())
    assert not same_weights(plain, mixed)
