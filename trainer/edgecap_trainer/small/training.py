"""Makes the shipped model: the decoder from text, the encoder from audio, then the confidence."""

import msgspec
import numpy as np
import torch
from torch import Tensor

from edgecap_trainer.captioning.decoder import DecoderConfig
from edgecap_trainer.captioning.objectives import ObjectiveConfig
from edgecap_trainer.checkpoint import save_rehearsal
from edgecap_trainer.progress import is_first_process, say
from edgecap_trainer.small.confidence import calibrate
from edgecap_trainer.small.decoder_training.phrases import sounds_and_phrases
from edgecap_trainer.small.decoder_training.task import Wording
from edgecap_trainer.small.decoder_training.texts import TextBatches, Texts
from edgecap_trainer.small.encoder_training.catalogue import TEACHER_FILE
from edgecap_trainer.small.encoder_training.classes import Classes
from edgecap_trainer.small.encoder_training.corpus import load_corpus
from edgecap_trainer.small.encoder_training.mixing import Mixer, through_microphone
from edgecap_trainer.small.encoder_training.targets import TargetClip, label_corpus
from edgecap_trainer.small.encoder_training.task import SCENE_BLOCKS, MixtureBatches, Tagging
from edgecap_trainer.small.encoder_training.teacher import Teacher
from edgecap_trainer.small.model.encoder import FRONT_END
from edgecap_trainer.small.model.network import SmallConfig, SmallModel
from edgecap_trainer.small.model.selection import SelectionConfig
from edgecap_trainer.training.loop import Plan
from edgecap_trainer.training.recipe import Positive, Recipe
from edgecap_trainer.training.run import Request, Run

_CALIBRATION_SCENES, _REHEARSAL_SCENES = 40, 1200


class SmallStage(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # For each process.
    batch_size: Positive
    plan: Plan


class AudioStage(SmallStage, frozen=True):
    talk_from: int = 0
    teacher_share: float = 0.0


class TextStage(SmallStage, frozen=True):
    objective: ObjectiveConfig


class SmallRecipe(Recipe, frozen=True):
    decoder: DecoderConfig
    words: TextStage
    consensus: TextStage
    encoder: AudioStage
    selection: SelectionConfig = SelectionConfig()


def train_small(recipe: SmallRecipe, request: Request) -> None:
    classes, texts = Classes(request.data), Texts(request.data)
    own_classes = classes.names[len(classes.audioset) :]
    sounds = tuple(sounds_and_phrases())
    torch.manual_seed(recipe.seed)
    model = texts.untrained_model(
        SmallConfig(classes.audioset, own_classes, sounds, recipe.decoder, recipe.selection)
    )
    run = Run(recipe, request, FRONT_END)
    run.begin(model, ())
    say(f"{len(texts.train)} captions, {len(model.vocabulary)} words, {len(sounds)} sounds")
    for turn, (name, stage) in enumerate(
        (("words", recipe.words), ("consensus", recipe.consensus))
    ):
        batches = TextBatches(texts, stage.batch_size, recipe.seed + turn)
        run.train(name, Wording(model, texts, stage.objective), batches, stage.plan)
    sources = _train_encoder(model, classes, recipe, run)
    model.eval()
    calibrate(model, [source for source in sources if source.clip.held_out], classes)
    scenes = _scenes([source for source in sources if not source.clip.held_out], recipe.seed)
    if is_first_process():
        with torch.no_grad():
            save_rehearsal(torch.cat([model.encode(part) for part in scenes.split(32)]), run.folder)
    run.finish(model, scenes[:_CALIBRATION_SCENES].numpy())


def _train_encoder(
    model: SmallModel, classes: Classes, recipe: SmallRecipe, run: Run
) -> list[TargetClip]:
    data, stage = run.request.data, recipe.encoder
    teacher = Teacher(data / TEACHER_FILE)
    corpus = load_corpus(data, teacher, (run.request.cache or run.folder) / "corpus.pt")
    sources = label_corpus(corpus, classes, teacher.class_names)
    train = [source for source in sources if not source.clip.held_out]
    held_out = [source for source in sources if source.clip.held_out]
    torch.manual_seed(recipe.seed)
    task = Tagging(classes, teacher.class_names, held_out)
    batches = MixtureBatches(train, teacher, stage.batch_size, recipe.seed, stage.talk_from)
    run.train("encoder", task, batches, stage.plan)
    task.blend_in_teacher(stage.teacher_share)
    model.tagger.load_state_dict(task.tagger.state_dict())
    return sources


def _scenes(sources: list[TargetClip], seed: int) -> Tensor:
    """Features like those of training, for the exporter and for fine-tuning."""
    mixer, random = Mixer(sources), np.random.default_rng(seed)
    powers = (mixer.scene(random, SCENE_BLOCKS).power for _ in range(_REHEARSAL_SCENES))
    return torch.stack([through_microphone(power, random) for power in powers])
