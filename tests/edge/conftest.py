"""Running nodes, and the devices that they listen to."""

import json
import os
import subprocess
import threading
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edgecap.audio.decoding import read_audio
from edgecap.config import Config
from edgecap.node.runner import Node
from tests.rig import find_program, free_port, is_listening
from tests.rig.camera import Camera
from tests.rig.command import Command, http_get
from tests.rig.pulse import Pulse
from tests.rig.sound_card import SoundCard
from tests.rig.sounds import RATE, write_wav

# Short hops keep the tests short.
QUICK_MODEL = {"window": 1, "hop": 0.25, "backend": "onnx"}


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml_value(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, default=str)


class Listener(Command):
    port: int

    def health(self):
        self.wait_until(lambda: is_listening(self.port), "/healthz")
        return json.loads(http_get(self.port, "/healthz")[1])

    def wait_for_source(self, name, state):
        def reached():
            source = self.health()["sources"][name]
            return source["state"] == state and source

        return self.wait_until(reached, f"{name} to be {state}")


@pytest.fixture
def background():
    """Starts `edgecap ARGS`, and ends it after the test."""
    commands = []

    def start(*arguments, kind=Command, **options):
        commands.append(kind(*arguments, **options))
        return commands[-1]

    yield start
    for command in commands:
        command.kill()


@pytest.fixture
def listen(background, tmp_path):
    """Starts `edgecap listen --format json ARGS` as the node n1. Keywords are its config."""
    numbers = count()

    def start(*arguments, broker=None, process=None, **tables):
        port = free_port()
        settings = {"node": "n1", "state_dir": "state", **tables}
        settings["model"] = QUICK_MODEL | tables.get("model", {})
        settings["health"] = {"http_port": port, **tables.get("health", {})}
        if broker:
            settings["mqtt"] = {"url": broker.url, **tables.get("mqtt", {})}
        config = tmp_path / f"node-{next(numbers)}.toml"
        config.write_text("".join(f"{k} = {toml_value(v)}\n" for k, v in settings.items()))
        arguments = ("listen", "--config", config, "--format", "json", *arguments)
        listener = background(*arguments, kind=Listener, **(process or {}))
        listener.port = port
        return listener

    return start


@pytest.fixture(scope="session")
def bell_rule():
    """A rule as a user would write it, with the default score."""
    return {"event": "Bell", "duration": 1, "release": 3}


@pytest.fixture
def bell_node(listen, broker, bell_rule):
    def start(*arguments, **options):
        model = {"window": 2, "hop": 1}
        return listen(*arguments, broker=broker, alerts=[bell_rule], model=model, **options)

    return start


@pytest.fixture
def node_in_thread():
    """Runs a node in this process, where a test can reach its parts. Gives it and its captions."""
    running = []

    def start(settings, **options):
        node, shown = (
            Node(msgspec.convert({"model": QUICK_MODEL} | settings, Config), **options),
            [],
        )
        running.append((node, threading.Thread(target=node.run, args=(shown.append,))))
        running[-1][1].start()
        return node, shown

    yield start
    for node, thread in running:
        node.stop()
        thread.join()


@pytest.fixture(scope="session")
def looped(clips, tmp_path_factory):
    """Gives a WAV file of one of the clips, repeated or cut to a length."""
    folder = tmp_path_factory.mktemp("looped")

    def make(name, seconds):
        path = folder / str(seconds) / f"{name}.wav"
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            write_wav(path, np.resize(read_audio(clips[name], RATE), round(seconds * RATE)))
        return path

    return make


@pytest.fixture(scope="session")
def toy_bundle():
    """A tiny CNN10 with random weights, in format 1. Its frames need context on both sides."""
    return Path(__file__).parent / "inference/bundle_v1"


@pytest.fixture
def street(looped):
    """A file that lasts longer than any test."""
    return looped("rain", 600)


@pytest.fixture
def ffmpeg(tmp_path):
    """Makes a file with that name from FFmpeg's arguments."""

    def make(name, *arguments):
        command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments), tmp_path / name]
        subprocess.run(command, check=True)
        return tmp_path / name

    return make


@pytest.fixture
def sound_card(tmp_path, monkeypatch):
    card = SoundCard(tmp_path)
    for name, value in card.variables.items():
        monkeypatch.setenv(name, value)
    return card


@pytest.fixture
def pulse(tmp_path_factory):
    server = Pulse(tmp_path_factory.mktemp("pulse"))
    yield server
    server.stop()


@pytest.fixture
def camera(tmp_path, street):
    program = find_program("mediamtx")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mediamtx is not installed")
    camera = Camera(program, tmp_path, street)
    yield camera
    camera.close()
