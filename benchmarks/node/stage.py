"""What each part starts from: a folder, a broker, and commands that end with the part."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from edgecap.tools.demo import RECORDING
from tests.rig import free_port
from tests.rig.command import EDGECAP, Command, http_get
from tests.rig.mosquitto import Mosquitto

# The first row is the table's head.
Rows = Iterator[Sequence[object]]

NODE = "corner-7"
HOP_SECONDS = 2


class Testbed:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.broker = Mosquitto(self.folder / "broker")
        stack.callback(self.broker.close)
        self._http_port = free_port()

    @classmethod
    @contextmanager
    def set_up(cls) -> Iterator["Testbed"]:
        with ExitStack() as stack:
            yield cls(stack)

    def start(self, *arguments: object, **options: Any) -> Command:
        command = Command(*arguments, **options)
        self.stack.callback(command.kill)
        return command

    def start_node(self, url: str, *flags: str, tables: str = "", **options: Any) -> Command:
        """`tables` is TOML that goes on from inside [health]. The source is named mic."""
        config = self.folder / "node.toml"
        source = "-" if "stdin" in options else self.ten_minutes()
        config.write_text(
            f"node = '{NODE}'\nstate_dir = '.'\nsources = [{{name = 'mic', input = '{source}'}}]\n"
            f"[health]\nhttp_port = {self._http_port}\n{tables}"
        )
        flags = (f"--config={config}", f"--mqtt={url}", "--backend=onnx", "--format=json", *flags)
        return self.start("listen", *flags, **options)

    def start_watch(self, *flags: str, **options: Any) -> Command:
        watch = self.start("watch", f"--mqtt={self.broker.url}", *flags, **options)
        watch.wait_for_log("watching")
        return watch

    def health(self) -> dict[str, Any]:
        return json.loads(http_get(self._http_port, "/healthz")[1])

    def ten_minutes(self) -> Path:
        file = self.folder / "street.wav"
        subprocess.run([*looping_ffmpeg(), "-t", "600", file], check=True)
        return file


def looping_ffmpeg() -> list[str]:
    """Repeats the demo's recording, in which something is always to be heard."""
    loop = ["-af", "aresample=16000,aloop=-1:640000"]
    return ["ffmpeg", "-nostdin", "-v", "quiet", "-i", str(RECORDING), *loop]


def real_captions() -> list[dict[str, Any]]:
    command = [*EDGECAP, "listen", str(RECORDING), "--fast", "--format=json"]
    lines = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
    return [json.loads(line) | {"node": NODE, "source": "mic"} for line in lines]


def cpu_seconds(process: "subprocess.Popen[bytes] | None") -> float:
    assert process
    return sum(psutil.Process(process.pid).cpu_times()[:2])
