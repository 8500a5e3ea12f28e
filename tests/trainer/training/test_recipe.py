import pytest

from edgecap.errors import EdgecapError
from edgecap_trainer.cnn10.model import PAPER_FRONT_END
from edgecap_trainer.cnn10.recipe import CaptionRecipe
from edgecap_trainer.training.recipe import parse, read_settings


def load(name, *changes):
    return parse(read_settings(str(name), changes), CaptionRecipe)


def test_the_baseline_follows_the_papers_schedule():
    recipe = load("baseline")
    plan = recipe.stages["captions"].plan(examples=3200, seed=0)
    rates = [plan.rate(step) for step in (0, 249, 499, 999, 1000, 2000, 2999)]
    assert rates == pytest.approx([2e-6, 5e-4, 1e-3, 1e-3, 1e-4, 1e-5, 1e-5])
    assert plan.steps == 3000 and recipe.model.front_end == PAPER_FRONT_END


def test_recipes_extend_one_another():
    stages = load("transfer-scst").stages_in_order()
    assert [(name, stage.epochs) for name, stage in stages.items()] == [
        ("source", 30),
        ("captions", 30),
        ("scst", 60),
    ]
    assert stages["scst"].objective.scst.guard
    stage = load("cl4ac").stages["captions"]
    assert (stage.batch_size, stage.warmup_epochs) == (16, 5)
    assert (stage.objective.contrastive, stage.objective.cross_entropy) == (1, 1)


@pytest.mark.parametrize("parents", [["cl4ac", "scst"], ["scst", "cl4ac"]])
def test_a_shared_parent_does_not_undo_what_one_child_changed(tmp_path, parents):
    (tmp_path / "own.toml").write_text(f"extends = {parents}")
    both, cl4ac = load(tmp_path / "own.toml"), load("cl4ac")
    assert both.stages == {**cl4ac.stages, "scst": load("scst").stages["scst"]}
    assert (both.start, both.model, both.validation) == (cl4ac.start, cl4ac.model, cl4ac.validation)


def test_a_users_file_and_changes_apply_in_order(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "scst"\nseed = 1\nname = "base"')
    (tmp_path / "own.toml").write_bytes(b'\xef\xbb\xbfextends = "base.toml"\r\nseed = "2"\r\n')
    recipe = load(tmp_path / "own.toml", "stages.captions.epochs=0", "name=my-yard")
    assert (recipe.seed, recipe.name, list(recipe.stages_in_order())) == (2, "my-yard", ["scst"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede = 1", "unknown key `sede`"),
        ("stages.captions.epochs = 'many'", "Expected `int`.*epochs"),
        ("stages.captions.epochs = 0", "no stage has any epochs"),
        ("stages.captions.learning_rate = nan", "learning_rate"),
        ("stages.captions.objective.cross_entropy = 0", "nothing to learn"),
        ("stages.'../up' = {epochs = 1, learning_rate = 0.1}", "stages"),
        ("model.decoder.heads = 5", "heads"),
        ("model.rules.max_words = 500", "max_words"),
        ("model.rules.length_penalty = nan", "length_penalty"),
        ("model.rules.min_confidence = 50", "min_confidence"),
        ("model.front_end.sample_rate = 16000", "high_hz"),
        ("name = 'my yard'", "A-Z a-z 0-9 _ -. at `name`"),
        ("version = 2", "upgrade edgecap"),
        ("version = '1'", "write version = 1"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(f'extends = "baseline"\n{text}')
    with pytest.raises(EdgecapError, match=message):
        load(tmp_path / "own.toml")


def test_unknown_and_circular_recipes_are_refused(tmp_path):
    with pytest.raises(EdgecapError, match="one of baseline, cl4ac"):
        load("basline")
    (tmp_path / "own.toml").write_text('extends = "own.toml"')
    with pytest.raises(EdgecapError, match="extends itself"):
        load(tmp_path / "own.toml")
