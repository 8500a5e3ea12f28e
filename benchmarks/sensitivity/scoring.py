"""A model's scores, hop by hop, for held-out training clips and for training ambiences."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecap import Captioner
from edgecap.audio.decoding import read_audio
from edgecap.audio.pcm import Samples
from edgecap_trainer.small.encoder_training.catalogue import LabelledClip, list_clips

# Recordings of places, and not of one animal close by.
_AMBIENCE = re.compile(
    r"/(ambientsounds|berlin-noise|eigenscape|tut-scenes|urbansas)/|/noice/(?!howling)"
    r"|/yellowstone/.*(Geyser|Spring|Growler|Fumarole|Pool|Pot|Faithful|Dawn|Chorus|Sound|Thunder)"
)
_LONGEST_CLIP_SECONDS = 10
_DB_ABOVE_AMBIENCE = (10, 30)


class Scored(NamedTuple):
    clip: LabelledClip
    # A row for each hop, and a column for each of the model's classes.
    scores: NDArray[np.float32]


def score_training_data(captioner: Captioner, data: Path) -> tuple[list[Scored], list[Scored]]:
    """The sounds, each played once over an ambience, and the ambiences alone."""
    rate, clips = captioner.sample_rate, list_clips(data)
    places = [clip for clip in clips if _AMBIENCE.search(clip.path.as_posix())]
    ambiences = [Scored(clip, _scores(captioner, read_audio(clip.path, rate))) for clip in places]
    beds = [read_audio(c.path, rate) for c in places if c.path.parent.name == "ambientsounds"]
    random, sounds = np.random.default_rng(0), []
    for clip in clips:
        if clip.held_out and clip.labels and not clip.weak:
            sound = read_audio(clip.path, rate)[: _LONGEST_CLIP_SECONDS * rate]
            lead = int(random.uniform(0, captioner.hop) * rate)
            scene = np.pad(sound, (lead, -(lead + len(sound)) % round(captioner.hop * rate)))
            bed = beds[random.integers(len(beds))]
            bed = np.resize(np.roll(bed, random.integers(len(bed))), len(scene))
            gain = sound.std() / bed.std() * 10 ** (-random.uniform(*_DB_ABOVE_AMBIENCE) / 20)
            sounds.append(Scored(clip, _scores(captioner, scene + np.float32(gain) * bed)))
    return sounds, ambiences


def _scores(captioner: Captioner, samples: Samples) -> NDArray[np.float32]:
    columns = {label.id: column for column, label in enumerate(captioner.labels)}
    captions = list(captioner.stream(samples))
    scores = np.zeros((len(captions), len(columns)), np.float32)
    for row, caption in zip(scores, captions, strict=True):
        for event in caption.recent_events:
            row[columns[event.id]] = event.score
    return scores
