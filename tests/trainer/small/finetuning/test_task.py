"""Each loss of fine-tuning is checked for its direction, and for what it must leave untouched."""

import pytest
import torch

from edgecap.inference.sounds import Mention, SoundSpec
from edgecap_trainer.data.batches import Audio
from edgecap_trainer.small.finetuning.batches import FinetuneBatch
from edgecap_trainer.small.finetuning.clip_labels import Targets
from edgecap_trainer.small.finetuning.task import FineTuning, Rehearsal
from edgecap_trainer.small.finetuning.text_examples import TextExample
from edgecap_trainer.training.recipe import FinetuneRecipe, parse, read_settings
from tests.trainer.helpers import BEEP, DOG, MAN, NEW, same_weights, tiny_small_model

KESTREL = {SoundSpec("kestrel", ("kestrel",), "kestrel"): ["a kestrel calls"]}


@pytest.fixture
def task():
    """One clip, which has the new sound and no dog. Of the other sounds nothing is known."""
    base = tiny_small_model().eval()
    frames = base.encode(10 * torch.randn(2, 100, 64)).detach()
    rehearsal = Rehearsal(frames, base.scores(frames, torch.ones(2, 2, dtype=torch.bool)).detach())
    sounds = torch.arange(NEW + 1)[None]
    recipe = parse(read_settings("finetune"), FinetuneRecipe)
    targets = Targets(present=sounds == NEW, absent=sounds == DOG)
    return FineTuning(base.grown(KESTREL), base, targets, rehearsal, recipe, None).eval()


def losses(task, mixed=False, padding_rows=0):
    features = 10 * torch.randn(1, 100, 64, generator=torch.Generator().manual_seed(0))
    audio = Audio(torch.nn.functional.pad(features, (0, 0, 0, padding_rows)), torch.tensor([100]))
    examples = [TextExample((Mention(NEW),), "a kestrel calls")]
    return task.losses(FinetuneBatch(audio, torch.tensor([0]), torch.tensor([mixed]), examples))


def pull(task, part, **options):
    """For each of the encoder's outputs: 1 if the loss would raise it, -1 if lower it, or 0."""
    bias = task.model.tagger.classify.parametrizations.bias.original
    return (-torch.autograd.grad(losses(task, **options)[part], bias)[0]).sign().tolist()


def test_hearing_raises_what_is_there_and_lowers_only_what_is_ruled_out(task):
    pulls = pull(task, "hearing")
    assert (pulls[NEW], pulls[DOG], pulls[MAN], pulls[BEEP]) == (1, -1, 0, 0)


def test_a_background_may_hold_any_known_sound(task):
    assert pull(task, "hearing", mixed=True) == [0] * NEW + [1]


def test_padding_is_not_heard(task):
    torch.testing.assert_close(losses(task, padding_rows=100)["hearing"], losses(task)["hearing"])


def test_rehearsed_sound_lowers_the_new_output_alone(task):
    assert pull(task, "false_alarms") == [0] * NEW + [-1]


@pytest.mark.parametrize("shift", [-1, 1])
def test_an_old_output_is_drawn_back_to_where_it_was(task, shift):
    assert losses(task)["forgetting"].item() == pytest.approx(0, abs=1e-4)
    task.model.tagger.classify.parametrizations.bias.original.data[DOG] += shift
    pulls = pull(task, "forgetting")
    assert (pulls[DOG], pulls[NEW]) == (-shift, 0)


def test_the_layers_under_the_rehearsal_never_change(task):
    tagger = task.model.tagger
    before = tagger.encode(probe := torch.randn(1, 50, 64))
    optimiser = torch.optim.SGD(task.parameters(), 1.0)
    losses(task.train())["loss"].backward()
    optimiser.step()
    assert tagger.encode(probe).equal(before)


def test_hastening_the_new_rows_leaves_an_ordinary_model(task):
    assert same_weights(task.finished_model().tagger, tiny_small_model().grown(KESTREL).tagger)
