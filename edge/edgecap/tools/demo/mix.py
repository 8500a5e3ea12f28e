"""Mixes the demo's recording: `python -m edgecap.tools.demo.mix FOLDER`.

FOLDER holds the effects of OpenSFX, in any format, with names that start like osfx_66.
"""

import sys
from itertools import cycle
from pathlib import Path

import av
import numpy as np

from edgecap.audio.decoding import read_audio
from edgecap.audio.pcm import Samples
from edgecap.tools.demo import RECORDING, SCENE_SECONDS, SCENES, Segment

RATE = 16_000
_BIT_RATE = 32_000
_EFFECT_RMS = 0.07
_FADE = RATE // 4


def mix_scene(scene: Segment, folder: Path) -> Samples:
    effects = [read_audio(next(folder.glob(f"osfx_{n:02}*")), RATE) for n in scene.effects]
    track = np.zeros(0, np.float32)
    for effect in cycle(effects):
        gain = min(_EFFECT_RMS / effect.std(), 0.8 / np.abs(effect).max())
        track = np.append(track, np.pad(effect * gain, (0, round(scene.pause_seconds * RATE))))
        if len(track) >= SCENE_SECONDS * RATE:
            break
    track = track[: SCENE_SECONDS * RATE]
    track[-_FADE:] *= np.linspace(1, 0, _FADE)
    return track


def main(folder: Path) -> None:
    samples = np.concatenate([mix_scene(scene, folder) for scene in SCENES])
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(RECORDING, "w") as container:
        stream = container.add_stream("libopus", RATE, layout="mono", bit_rate=_BIT_RATE)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
