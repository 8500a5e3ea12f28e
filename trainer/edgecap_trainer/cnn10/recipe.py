"""What a recipe of the kind "captions" may hold."""

from typing import Annotated, Literal

import msgspec

from edgecap_trainer.captioning.objectives import ObjectiveConfig
from edgecap_trainer.cnn10.model import Cnn10Config
from edgecap_trainer.data.augment import SpecAugment
from edgecap_trainer.training.loop import Plan
from edgecap_trainer.training.recipe import Count, Name, Positive, Rate, Recipe


class Start(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    embedding: Literal["random", "cbow", "skip-gram"] = "random"
    freeze_embedding: bool = True
    freeze_pretrained: bool = True
    needs_pretrained: bool = False


class Stage(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # With none, the stage is skipped.
    epochs: Count
    learning_rate: Rate
    data: Literal["target", "source"] = "target"
    # Over all processes together.
    batch_size: Positive = 32
    # An epoch passes over a tiny set several times, or the schedule would end before it learns.
    min_epoch_steps: Positive = 20
    warmup_epochs: Count = 0
    decay_every_epochs: Count = 0
    decay_factor: Rate = 0.1
    clip_norm: Annotated[float, msgspec.Meta(ge=0)] = 2.0
    objective: ObjectiveConfig = ObjectiveConfig()

    def plan(self, examples: int, seed: int) -> Plan:
        epoch = max(-(-examples // self.batch_size), self.min_epoch_steps)
        return Plan(
            steps=self.epochs * epoch,
            learning_rate=self.learning_rate,
            warmup_steps=self.warmup_epochs * epoch,
            decay="step" if self.decay_every_epochs else "none",
            decay_every=self.decay_every_epochs * epoch,
            decay_factor=self.decay_factor,
            clip_norm=self.clip_norm,
            validate_every=epoch,
            seed=seed,
        )


class CaptionRecipe(Recipe, frozen=True):
    stages: dict[Name, Stage]
    model: Cnn10Config = Cnn10Config()
    start: Start = Start()
    augment: SpecAugment = SpecAugment()

    def __post_init__(self) -> None:
        if not self.stages_in_order():
            raise ValueError("no stage has any epochs")

    def stages_in_order(self) -> dict[str, Stage]:
        ordered = sorted(self.stages.items(), key=lambda item: item[1].data != "source")
        return {name: stage for name, stage in ordered if stage.epochs}
