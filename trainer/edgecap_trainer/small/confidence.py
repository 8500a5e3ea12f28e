"""The last stage: fit the confidence to how often the strongest sound is right."""

from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from edgecap_trainer.small.encoder_training.classes import Classes
from edgecap_trainer.small.encoder_training.targets import TargetClip
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.small.model.selection import Verdict

_WINDOW_ROWS = 1000
# The corpus has each clip's loudest band at 0 dB. Real recordings are about this much louder.
_GAIN_DB = 20.0


class _Trial(NamedTuple):
    topic: str
    strengths: Tensor
    right: bool


@torch.no_grad()
def judge(model: SmallModel, source: TargetClip) -> Verdict:
    frames = model.encode(source.features[None, :_WINDOW_ROWS].float() + _GAIN_DB)
    return model.selector(model.scores(frames, torch.ones(frames.shape[:2], dtype=torch.bool)))


def true_sounds(model: SmallModel, labels: tuple[str, ...], classes: Classes) -> set[int]:
    """The sounds that a caption may truthfully name: the labelled ones, and their kinds."""
    related = set().union(*map(classes.ancestors, classes.columns(labels)))
    sounds = model.config.sounds
    direct = [sound for sound in sounds if related & {*classes.columns(sound.classes)}]
    names = {name for sound in direct for name in (sound.name, sound.kind)}
    return {index for index, sound in enumerate(sounds) if sound.name in names}


def calibrate(model: SmallModel, held_out: list[TargetClip], classes: Classes) -> None:
    """Logistic regression on held-out clips, with large classes counting little more than small."""
    trials = []
    for source in held_out:
        if labels := source.clip.labels:
            selection, strengths, _ = judge(model, source)
            right = int(selection.sounds[0, 0]) in true_sounds(model, labels, classes)
            trials.append(_Trial(labels[0], strengths[0, :2], right))
    if not trials:
        return
    sizes = Counter(trial.topic for trial in trials)
    weights = torch.tensor([sizes[trial.topic] ** -0.5 for trial in trials])
    strengths = torch.stack([trial.strengths for trial in trials])
    outcomes = torch.tensor([float(trial.right) for trial in trials])
    fitted = model.calibration.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([fitted], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        odds = strengths @ fitted[:2] + fitted[2]
        total = binary_cross_entropy_with_logits(odds, outcomes, weights, reduction="sum")
        # Keeps the fit finite when a barely trained model is never right.
        total = total + 0.01 * fitted.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    model.calibration.copy_(fitted.detach())
