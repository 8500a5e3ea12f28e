"""The teacher as a captioner: the names of its three strongest classes."""

from pathlib import Path

import numpy as np
import torch

from edgecap.inference.features import Floats, log_mel
from edgecap_trainer.small.encoder_training.catalogue import TEACHER_FILE
from edgecap_trainer.small.encoder_training.teacher import PATCH_ROWS, Teacher
from edgecap_trainer.small.model.encoder import FRONT_END

_TAGS = 3
_PATCH_SAMPLES = 15_600


class TeacherTags:
    def __init__(self, data: Path) -> None:
        self._teacher = Teacher(data / TEACHER_FILE)

    def __call__(self, samples: Floats) -> str:
        padded = np.pad(samples, (0, max(_PATCH_SAMPLES - len(samples), 0)))
        magnitudes = 10 ** (torch.from_numpy(log_mel(padded, FRONT_END)) / 20)
        patches = magnitudes.unfold(0, PATCH_ROWS, PATCH_ROWS // 2).transpose(1, 2)
        strongest = self._teacher.tag(patches)[0].mean(dim=0).topk(_TAGS).indices
        return ", ".join(self._teacher.class_names[index] for index in strongest)
