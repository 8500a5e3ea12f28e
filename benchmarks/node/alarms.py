"""How often alert rules fire on sounds that are no emergency, and on a real siren."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.node.stage import HOP_SECONDS, Rows, Testbed
from edgecap import Caption, Captioner
from edgecap.audio.decoding import read_audio
from edgecap.config import AlertConfig
from edgecap.node.alerts import Alert, find_label
from tests.rig.sounds import NUISANCES, nuisance

RULES = (
    AlertConfig(event="Siren"),
    AlertConfig(event="Screaming"),
    AlertConfig(event="Gunshot", duration=0),
    AlertConfig(event="Glass", duration=0),
)
# Real recordings, laid out as in the model card. They are left out where they are absent.
_AMBIENCES = Path("../shared/data/ambience/blanket")
_LOOP_SECONDS = 600
_SIREN = Path("tests/clips/siren.opus")
_SIRENS, _SIREN_SECONDS = 10, 30


def measure(_: Testbed) -> Rows:
    captioner = Captioner(backend="onnx", hop=HOP_SECONDS)
    yield "Alerts started by", "Minutes", *(rule.event for rule in RULES), "An hour"
    for name in NUISANCES:
        yield _row(name, [captioner.stream(nuisance(name, _LOOP_SECONDS))], captioner)
    if files := sorted(_AMBIENCES.glob("*.opus")):
        yield _row(f"{len(files)} real ambiences", list(map(captioner.stream, files)), captioner)
    # A rule that never fires raises no false alarm, so this row shows what it misses.
    rate = captioner.sample_rate
    siren = np.resize(read_audio(_SIREN, rate), _SIREN_SECONDS * rate)
    gains = np.geomspace(1, 0.03, _SIRENS, dtype=np.float32)
    streams = [captioner.stream(siren * gain) for gain in gains]
    row = _row(f"a real siren at {_SIRENS} levels, each due an alert", streams, captioner)
    yield *row[:-1], "-"


def _row(name: str, streams: Sequence[Iterator[Caption]], captioner: Captioner) -> list[object]:
    starts, seconds = [0] * len(RULES), 0.0
    for stream in streams:
        alerts = [Alert(rule, find_label(rule.event, captioner.labels)) for rule in RULES]
        for caption in stream:
            for number, alert in enumerate(alerts):
                change = alert.hear(caption.recent_events, caption.end - HOP_SECONDS, caption.end)
                starts[number] += bool(change and change.end is None)
        seconds += caption.end
    return [name, round(seconds / 60), *starts, f"{sum(starts) * 3600 / seconds:.1f}"]
