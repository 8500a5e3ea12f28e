import json
import shutil
from pathlib import Path

import pytest

from edgecap.errors import EdgecapError
from edgecap_trainer import cli as commands
from edgecap_trainer.data.tables import read_predictions
from edgecap_trainer.evaluation import find_clips, match_predictions
from tests.trainer.helpers import CAPTIONS, TINY, train, write_csv

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
PUBLISHED = {
    "bleu_1": 0.6051,
    "bleu_2": 0.4020,
    "bleu_3": 0.2716,
    "bleu_4": 0.1788,
    "meteor": 0.1920,
    "rouge_l": 0.3966,
    "cider_d": 0.4818,
}


@pytest.fixture
def evaluate(capsys, monkeypatch):
    """In this process and without Java, whose METEOR takes seconds to start."""
    monkeypatch.setenv("PATH", "")

    def run(*arguments):
        capsys.readouterr()
        commands.evaluate.main(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr()

    return run


def predictions(tmp_path, *rows):
    return write_csv(tmp_path / "predictions.csv", [("file_name", "caption"), *rows])


@pytest.mark.parametrize(("second", "count"), [("", 2), ("Rain falls", 1)])
def test_empty_predictions_are_scored_with_a_warning(evaluate, tmp_path, second, count):
    rows = [("file_name", "caption"), ("a.wav", "A dog barks"), ("b.wav", "Rain falls")]
    references = write_csv(tmp_path / "references.csv", rows)
    given = predictions(tmp_path, ("a.wav", " "), ("b.wav", second))
    warning = evaluate("--predictions", given, "--references", references).err
    assert f"{count} of the 2 predictions are empty" in warning
    assert ("fill in the column" in warning) == (count == 2)


@needs_java
def test_a_published_system_gets_its_published_scores(cli, shared_data):
    clotho = shared_data / "clotho"
    files = ["--predictions", clotho / "conette_evaluation.csv"]
    files += ["--references", clotho / "clotho_captions_evaluation.csv"]
    scores = json.loads(cli("evaluate", *files, "--format", "json").stdout)
    assert {name: scores[name] for name in PUBLISHED} == pytest.approx(PUBLISHED, abs=0.0005)
    assert scores["clips"] == 1045


def test_text_names_what_is_missing_and_what_was_left_out(evaluate, folder, tmp_path):
    given = predictions(tmp_path, ("audio/dog.flac", "A dog barks."), ("rain.wav", ""))
    out, err = evaluate("--predictions", given, "--references", folder / "captions.csv")
    lines = {line[:21].strip(): line[22:] for line in out.splitlines()}
    assert lines["ROUGE-L"] == "0.5000" and lines["Unfinished sentences"] == "50.0%"
    assert lines["METEOR"].startswith("missing (Java is not installed")
    assert "2 clips, 2 left out" in err and "siren.wav: no prediction" in err


def test_predictions_for_other_clips_are_refused(folder, tmp_path):
    given = predictions(tmp_path, ("dog.wav", "a dog"), ("cat.wav", "a cat"))
    with pytest.raises(EdgecapError, match=r"lacks 1 of the 2 predicted clips, such as 'cat.wav'"):
        match_predictions(given, folder / "captions.csv")
    given = predictions(tmp_path, ("dog.wav", "a dog"), ("dog.wav", "a cat"))
    with pytest.raises(EdgecapError, match=r"line 3: dog.wav has a second caption"):
        match_predictions(given, folder / "captions.csv")


def test_a_prediction_is_not_scored_for_a_clip_with_a_similar_name(tmp_path):
    rows = [("file_name", "caption"), ("Wind.wav", "gusts"), ("wind.wav", "a breeze")]
    references = write_csv(tmp_path / "references.csv", rows)
    scored, left_out = match_predictions(predictions(tmp_path, ("wind.wav", "wind")), references)
    assert scored == [("wind.wav", "wind", ("a breeze",))]
    assert left_out == [("Wind.wav", "no prediction")]


def test_a_split_picks_the_rows_to_score(folder, tmp_path):
    rows = [("file_name", "caption", "split"), ("a.wav", "gusts", ""), ("b.wav", "rain", "test")]
    references = write_csv(tmp_path / "references.csv", rows)
    given = predictions(tmp_path, ("a.wav", "wind"), ("b.wav", "drops"))
    assert match_predictions(given, references, "test") == ([("b.wav", "drops", ("rain",))], [])
    with pytest.raises(EdgecapError, match="no row whose split is test"):
        find_clips(None, folder / "captions.csv", "test")


def test_a_run_scores_as_its_saved_predictions_do(evaluate, downloads, tmp_path):
    run = train("baseline", downloads, tmp_path / "run", *TINY, "--max-steps", "1")
    saved, table = tmp_path / "saved.csv", downloads / "clotho/clotho_captions_evaluation.csv"
    direct = evaluate("--model", run, "--data", downloads, "--save-predictions", saved).out
    assert all("evaluation" in name for name in read_predictions(saved))
    assert evaluate("--predictions", saved, "--references", table).out == direct


@pytest.mark.parametrize("beam", [0, -1, 10**9])
def test_a_run_refuses_the_beams_that_a_bundle_does(evaluate, folder, beam):
    run = Path(__file__).parent / "stored" / "run"
    with pytest.raises(EdgecapError, match="--beam must be from 1 to 32"):
        evaluate("--model", run, "--data", folder, "--beam", beam)


def test_the_shipped_model_is_the_default(evaluate, folder):
    out, err = evaluate("--data", folder, "--format", "json")
    scores = json.loads(out)
    assert "these scores are for its train clips" in err
    assert scores["clips"] == len(CAPTIONS) and scores["rouge_l"] > 0
