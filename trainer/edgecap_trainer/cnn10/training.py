"""Carries out a recipe of the kind "captions": its stages in turn, on one model."""

import msgspec
import torch

from edgecap.errors import EdgecapError
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.captioning.objectives import Objective
from edgecap_trainer.checkpoint import load_model
from edgecap_trainer.cnn10.model import PANNS_FRONT_END, Cnn10Model
from edgecap_trainer.cnn10.pretrained import embed_with_word2vec, load_panns, with_vocabulary
from edgecap_trainer.cnn10.recipe import CaptionRecipe, Stage
from edgecap_trainer.data.batches import CaptionBatches
from edgecap_trainer.data.sets import DataSet, find_data_sets
from edgecap_trainer.data.splits import Splits
from edgecap_trainer.progress import say
from edgecap_trainer.training.caption_task import CaptionTask, Validation
from edgecap_trainer.training.run import Request, Run
from edgecap_trainer.vocabulary import Vocabulary


def train_captions(recipe: CaptionRecipe, request: Request) -> None:
    torch.manual_seed(recipe.seed)
    model = _starting_model(recipe, request)
    run = Run(recipe, request, model.front_end)
    splits = {role: run.load(data, role) for role, data in _data_sets(recipe, request).items()}
    captions = [text for each in splits.values() for clip in each.train for text in clip.captions]
    model = _with_words(model, captions, recipe, request)
    run.begin(model, (clip for each in splits.values() for part in each for clip in part))
    say(f"{len(captions)} captions, {len(model.vocabulary)} words")
    for name, stage in recipe.stages_in_order().items():
        _train_stage(run, name, stage, recipe, model, splits[stage.data])
    run.finish(model, run.sample_features(splits[stage.data].train))


def _data_sets(recipe: CaptionRecipe, request: Request) -> dict[str, DataSet]:
    target, *others = find_data_sets(request.data)
    if request.source_data:
        others = find_data_sets(request.source_data)
    roles = dict.fromkeys(stage.data for stage in recipe.stages_in_order().values())
    if "source" in roles and not others:
        raise EdgecapError(
            f"this recipe trains on another data set before {target}: give it with --source-data, "
            "or put AudioCaps beside Clotho in --data"
        )
    if request.source_data and "source" not in roles:
        raise EdgecapError("this recipe has no stage for --source-data: use `transfer`")
    return {role: target if role == "target" else others[-1] for role in roles}


def _starting_model(recipe: CaptionRecipe, request: Request) -> Cnn10Model:
    """Without the data's words, so that a bad checkpoint is found before the slow checks."""
    if request.init and request.pretrained:
        raise EdgecapError("--init replaces all that --pretrained would load: give one of them")
    if request.init:
        model = load_model(request.init)
        if not isinstance(model, Cnn10Model):
            raise EdgecapError(f"{request.init} is not a CNN10 run: use it with `finetune`")
        return model
    if request.pretrained:
        config = msgspec.structs.replace(recipe.model, front_end=PANNS_FRONT_END)
        model = Cnn10Model(config, Vocabulary())
        load_panns(model, request.pretrained)
        return model
    if recipe.start.needs_pretrained:
        raise EdgecapError(
            "this recipe starts from PANNs' encoder: give its Cnn10 checkpoint with --pretrained"
        )
    return Cnn10Model(recipe.model, Vocabulary())


def _with_words(
    model: Cnn10Model, captions: list[str], recipe: CaptionRecipe, request: Request
) -> Cnn10Model:
    start = recipe.start
    model = with_vocabulary(model, model.vocabulary.extended(captions))
    if start.embedding != "random" and not request.init:
        embed_with_word2vec(model, captions, start.embedding == "skip-gram", recipe.seed)
    model.decoder.embedding.requires_grad_(not start.freeze_embedding)
    from_panns = (request.pretrained or request.init) and model.front_end == PANNS_FRONT_END
    model.convolutions.requires_grad_(not (from_panns and start.freeze_pretrained))
    return model


def _train_stage(
    run: Run, name: str, stage: Stage, recipe: CaptionRecipe, model: CaptionModel, splits: Splits
) -> None:
    torch.manual_seed(recipe.seed)
    share = -(-stage.batch_size // run.request.hardware.processes)
    negatives = stage.objective.contrastive > 0
    batches = CaptionBatches(splits.train, run.cache, share, recipe.seed, negatives)
    corpus = (clip.captions for clip in splits.train)
    objective = Objective(stage.objective, model.decoder.config.width, corpus)
    validation = Validation(splits.validation, run.cache, recipe.validation)
    task = CaptionTask(model, objective, recipe.augment, validation)
    run.train(name, task, batches, stage.plan(len(batches.examples), recipe.seed))
