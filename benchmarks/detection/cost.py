"""What detection costs a live stream, and how `detect` compares with `listen --fast`."""

import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

from benchmarks.quality.sets import RATE
from edgecap import Captioner
from edgecap.acoustics.meter import LevelMeter
from edgecap.audio.pcm import Samples


def live_growth(model: str | None, samples: Samples) -> str:
    """Three streams take turns hop by hop, so that a change in the machine's speed hits all."""
    streams = [Captioner(model, backend="onnx").open_stream() for _ in range(3)]
    meters, spent = [None, LevelMeter(), LevelMeter()], np.zeros(3)
    assert meters[2]
    streams[2].start_detecting(meters[2])
    hops = samples[: len(samples) // (2 * RATE) * 2 * RATE].reshape(-1, 2 * RATE)
    for number, hop in enumerate(hops):
        for place in np.roll(range(3), number):
            began = time.process_time()
            if meter := meters[place]:
                meter.push(hop, RATE)
                meter.each_second(2 * number, 2 * number + 2)
            streams[place].push(hop)
            spent[place] += time.process_time() - began
    _, levels, both = 100 * (spent / spent[0] - 1)
    return (
        f"captions alone take {1000 * spent[0] / len(hops):.1f} ms a hop; "
        f"levels add {levels:.0f} %, and levels with detections {both:.0f} %"
    )


def against_listen(model: str | None, samples: Samples, seconds: int) -> str:
    """By the CPU time of the two commands, with their start."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            pcm = (samples.clip(-1, 1) * 32767).astype("<i2")
            file.writeframes(np.resize(pcm, seconds * RATE).tobytes())
        options = [str(path), "--state-dir", folder, *(["--model", model] if model else [])]
        listen, detect = (
            _cpu_seconds("listen", "--fast", *options),
            _cpu_seconds("detect", *options),
        )
    return (
        f"listen --fast takes {listen:.1f} s and detect {detect:.1f} s: {listen / detect:.1f} times"
    )


def _cpu_seconds(*arguments: str) -> float:
    before = os.times().children_user + os.times().children_system
    subprocess.run([sys.executable, "-m", "edgecap", *arguments], check=True, capture_output=True)
    return os.times().children_user + os.times().children_system - before
