"""A microphone through real PortAudio, with the process that reads it, and MQTT on."""

import time

import psutil

from benchmarks.node.stage import Rows, Testbed
from tests.rig.pulse import Pulse

_SECONDS = 60


def measure(stage: Testbed) -> Rows:
    pulse = Pulse(stage.folder).start()
    stage.stack.callback(pulse.stop)
    pulse.play(stage.ten_minutes())
    flags = f"--mqtt={stage.broker.start().url}", f"--state-dir={stage.folder}", "--backend=onnx"
    node = stage.start("listen", "mic", *flags, "--format=json", env=pulse.environment)
    node.wait_for_more(2)
    parent = psutil.Process(node.process.pid)
    [recorder] = parent.children()
    processes = {"The node": parent, "Its reader of the microphone": recorder}
    for process in processes.values():
        process.cpu_percent()
    time.sleep(_SECONDS)
    yield "One microphone", "Share of a core", "Resident MB"
    for name, process in processes.items():
        yield name, f"{process.cpu_percent():.1f} %", f"{process.memory_info().rss / 1e6:.0f}"
