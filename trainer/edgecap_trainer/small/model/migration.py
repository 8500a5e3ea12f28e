"""What the first release stored of this model: hand-set thresholds, and no manners or clauses."""

import shutil
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from edgecap.inference.bundle import load_bundle
from edgecap.inference.sounds import MANNERS, MAX_SOUNDS
from edgecap_trainer.progress import is_first_process, say
from edgecap_trainer.small.model.sounds import sounds_and_phrases, taught_sound
from edgecap_trainer.storage import load_tensors


class OldThresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe's `[selection]` table. It still opens, and has no effect."""

    further_floor: float = 0.3
    further_share: float = 0.6
    behind_voice_floor: float = 0.2
    leading_share: float = 0.95
    leading_floor: float = 0.2
    peak_share: float = 0.5
    earlier_share: float = 0.8
    overlap: float = 0.45
    mimic_margin: float = 1.25


def from_version_1(config: str, weights: dict[str, Tensor]) -> tuple[str, dict[str, Tensor]]:
    """The same networks and words. Sounds are chosen with the shipped model's calibration."""
    fields: dict[str, Any] = msgspec.json.decode(config)
    shipped = load_bundle().manifest
    assert shipped.selection
    today = {sound.name: sound for sound in sounds_and_phrases()}
    fields["sounds"] = [
        today[old["name"]]
        if old["name"] in today and old["classes"] != [old["name"]]
        else taught_sound(old["name"], old["pattern"], old["kind"])
        for old in fields["sounds"]
    ]
    del fields["selection"]
    fields["calibration"] = shipped.selection.calibration
    fields["rules"]["min_confidence"] = shipped.rules.min_confidence
    weights = {name: weight for name, weight in weights.items() if name != "calibration"}
    for name, rows in (("manner", len(MANNERS)), ("place", MAX_SOUNDS)):
        weights[f"{name}_embedding.weight"] = torch.zeros(rows, fields["decoder"]["width"])
    return msgspec.json.encode(fields).decode(), weights


def restart_version_1_stage(folder: Path) -> None:
    """A decoder's stage takes minutes, and its old optimiser fits another set of weights."""
    state = folder / "state.pt"
    if (
        is_first_process()
        and state.exists()
        and "model.calibration" in load_tensors(state)["weights"]
    ):
        say(
            f"{folder.name}: starting again, since an earlier release began it with another decoder"
        )
        shutil.rmtree(folder)
