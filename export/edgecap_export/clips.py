"""The features on which an export is calibrated and checked."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from edgecap.audio.losses import RecordingError
from edgecap.errors import EdgecapError
from edgecap.inference.engine import MAX_CLIP_SECONDS
from edgecap.inference.features import Floats, FrontEnd, log_mel
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.checkpoint import CALIBRATION_FILE
from edgecap_trainer.data.excerpts import read_start
from edgecap_trainer.data.names import audio_files
from edgecap_trainer.progress import report

T = TypeVar("T")

MAX_CLIPS = 128
_MIN_SECONDS, _MAX_SECONDS = 2.0, 10.0
# What one pass of the encoder over all clips may cost. It keeps any export to about a minute.
_FLOP_BUDGET = 8e10


def kept_with_run(run: Path, front_end: FrontEnd) -> list[Floats]:
    file = (run if run.is_dir() else run.parent) / CALIBRATION_FILE
    fix = "Give typical recordings with --calibration."
    try:
        clips = np.load(file).astype(np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise EdgecapError(f"{file} is missing or damaged. {fix}") from error
    if clips.shape[2:] != (front_end.bands,) or not clips.size or not np.isfinite(clips).all():
        raise EdgecapError(f"{file} does not hold this model's features. {fix}")
    return list(clips)


def from_audio(paths: Sequence[Path], front_end: FrontEnd) -> list[Floats]:
    """Ten-second clips from files and folders. Each file gives an equal share, from its start."""
    files = _spread([file for path in paths for file in _audio_files(path)], MAX_CLIPS)
    length = round(_MAX_SECONDS * front_end.sample_rate)
    clips = []
    for _, samples in _read_each("calibration", files, front_end, MAX_CLIPS // len(files) * length):
        pieces = np.array_split(samples, -(-len(samples) // length))
        clips += [_features(piece, front_end) for piece in pieces if np.ptp(piece) > 0]
    if not clips:
        raise EdgecapError("The calibration audio is silent. Give recordings of typical sound.")
    return clips


def whole_clips(files: Sequence[Path], front_end: FrontEnd) -> dict[Path, Floats]:
    """As much of each file as one caption can cover."""
    limit = round(MAX_CLIP_SECONDS * front_end.sample_rate)
    recordings = _read_each("references", files, front_end, limit)
    return {file: _features(samples, front_end) for file, samples in recordings}


def within_budget(clips: list[Floats], model: CaptionModel) -> list[Floats]:
    """A costly encoder gets shorter clips first, and then fewer."""
    front_end = model.front_end
    rate = front_end.sample_rate / front_end.hop_samples
    shortest, longest = round(_MIN_SECONDS * rate), round(_MAX_SECONDS * rate)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.encode(model.pad(torch.zeros(1, shortest, front_end.bands)))
    affordable = int(_FLOP_BUDGET * shortest / max(counter.get_total_flops(), 1))
    clips = _spread(clips, min(MAX_CLIPS, max(affordable // shortest, 4)))
    rows = min(max(affordable // len(clips), shortest), longest)
    return [clip[:rows] for clip in clips]


def extremes(front_end: FrontEnd) -> list[Floats]:
    """Silence, full-scale noise, a full-scale square wave, and the shortest possible input."""
    count = round(_MIN_SECONDS * front_end.sample_rate)
    noise = np.random.default_rng(0).choice([-1.0, 1.0], count)
    square = np.sign(np.sin(np.arange(count) * 2 * np.pi * 440 / front_end.sample_rate))
    clips = [_features(samples, front_end) for samples in (np.zeros(count), noise, square)]
    return [*clips, clips[-1][:1]]


def _features(samples: np.ndarray, front_end: FrontEnd) -> Floats:
    missing = max(front_end.window_samples - len(samples), 0)
    return log_mel(np.pad(samples.astype(np.float32), (0, missing)), front_end)


def _read_each(
    title: str, files: Sequence[Path], front_end: FrontEnd, limit: int
) -> Iterator[tuple[Path, Floats]]:
    """As in training, unreadable files are named and left out."""
    left_out = []
    for file in files:
        try:
            yield file, read_start(file, front_end, limit)
        except RecordingError as error:
            left_out.append((str(file), f"it {error.cause}"))
    if left_out:
        report(title, len(files) - len(left_out), left_out)
    if len(left_out) == len(files):
        raise EdgecapError(f"No file of the {title} can be read. Give audio that FFmpeg plays.")


def _audio_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    found = [path / name for name in audio_files(path) if not Path(name).name.startswith(".")]
    if not found:
        raise EdgecapError(f"{path} holds no audio files. Give a folder of recordings.")
    yield from found


def _spread(items: list[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
