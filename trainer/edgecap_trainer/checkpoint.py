"""A trained model on disk: `model.pt`, which holds tensors and plain values only."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from edgecap.errors import EdgecapError
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.cnn10.model import Cnn10Model
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.storage import load_versioned, replacing, save_versioned
from edgecap_trainer.vocabulary import Vocabulary

FORMAT, VERSION = "edgecap model", 1
MODEL_FILE = "model.pt"
CALIBRATION_FILE = "calibration.npy"
REHEARSAL_FILE = "rehearsal.pt"
_REHEARSAL_FORMAT, _REHEARSAL_VERSION = "edgecap rehearsal", 1
SHIPPED_RUN = Path(__file__).parent / "shipped"
_CLASSES: dict[str, Any] = {model.architecture: model for model in (Cnn10Model, SmallModel)}


def save_model(model: CaptionModel, path: Path, *, half: bool = False) -> None:
    """With `half`, matrices are stored as float16, which halves the file."""
    weights = {
        name: (weight.half() if half and _is_matrix(weight) else weight).cpu().contiguous()
        for name, weight in model.state_dict().items()
    }
    contents = {
        "architecture": model.architecture,
        "name": model.name,
        "licence": model.licence,
        "config": msgspec.json.encode(model.config).decode(),
        "vocabulary": list(model.vocabulary.tokens),
        "weights": weights,
    }
    save_versioned(path, FORMAT, VERSION, contents)


def load_model(path: Path) -> CaptionModel:
    """The model in a `model.pt` or a run folder, on the CPU and in eval mode."""
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.exists():
        raise EdgecapError(
            f"there is no trained model at {path}: give the --out folder of a finished "
            "`edgecap train`"
        )
    contents = load_versioned(file, FORMAT, VERSION)
    architecture = contents["architecture"]
    if architecture not in _CLASSES:
        raise EdgecapError(f"{file} has the unknown architecture {architecture!r}: upgrade edgecap")
    model_type = _CLASSES[architecture]
    try:
        config = msgspec.json.decode(contents["config"], type=model_type.config_type)
        model = model_type(config, Vocabulary(contents["vocabulary"]))
        model.load_state_dict(contents["weights"])
    except (msgspec.DecodeError, RuntimeError) as error:
        raise EdgecapError(
            f"{file} does not fit this release's {architecture} model: upgrade edgecap"
        ) from error
    model.name, model.licence = contents["name"], contents["licence"]
    return model.eval()


def save_calibration(features: NDArray[np.floating], run: Path) -> None:
    """Keep [clips, rows, bands] of features with a run, for the exporter to calibrate on."""
    with replacing(run / CALIBRATION_FILE) as file:
        np.save(file, features.astype(np.float16))


def load_calibration(run: Path) -> NDArray[np.float32]:
    try:
        return np.load(run / CALIBRATION_FILE).astype(np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise EdgecapError(f"{run / CALIBRATION_FILE} is missing or damaged: restore it") from error


def save_rehearsal(frames: Tensor, run: Path) -> None:
    """Keep [windows, frames, width] of encoded sound with a run, for fine-tuning to rehearse."""
    frames = frames.detach().float().cpu()
    scale = frames.abs().amax(dim=(0, 1)).clamp(min=1e-6) / 127
    contents = {"frames": (frames / scale).round().char(), "scale": scale}
    save_versioned(run / REHEARSAL_FILE, _REHEARSAL_FORMAT, _REHEARSAL_VERSION, contents)


def load_rehearsal(run: Path) -> Tensor:
    contents = load_versioned(run / REHEARSAL_FILE, _REHEARSAL_FORMAT, _REHEARSAL_VERSION)
    return contents["frames"] * contents["scale"]


def _is_matrix(weight: Tensor) -> bool:
    return weight.is_floating_point() and weight.ndim > 1
