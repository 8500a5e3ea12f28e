"""The demo's recording. README.md in this folder credits it, and mix.py makes it."""

from pathlib import Path
from typing import NamedTuple

RECORDING = Path(__file__).with_name("street.opus")
SCENE_SECONDS = 10


class Segment(NamedTuple):
    sound: str
    # The numbers of OpenSFX's effects, which take turns until the scene is full.
    effects: tuple[int, ...]
    pause_seconds: float


SCENES = (
    Segment("birds", (66, 72), 0.4),
    Segment("a truck", (25, 26), 0.0),
    Segment("a sheep", (36,), 0.8),
    Segment("a level crossing's bell", (14,), 0.0),
)
