"""A private Mosquitto, and a subscriber to it."""

import getpass
import json
import signal
import subprocess
import threading
import uuid
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from tests.rig import PATIENCE_SECONDS, find_program, free_port, is_listening, wait_for


class Mosquitto:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.settings = ["allow_anonymous true"]
        # No limit, so that a slow subscriber is never mistaken for a node that loses messages.
        self.max_queued_messages = 0
        self.process: subprocess.Popen[bytes] | None = None
        self._subscribers: list[Subscriber] = []

    def start(self) -> "Mosquitto":
        program = find_program("mosquitto")
        if program is None:
            raise FileNotFoundError("mosquitto is not installed; `make test` installs it")
        lines = [
            f"user {getpass.getuser()}",
            f"max_queued_messages {self.max_queued_messages}",
            "set_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1",
            *self.settings,
        ]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        with (self.folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([program, "-c", config], stderr=log)
        wait_for(lambda: is_listening(self.port), "mosquitto")
        return self

    def stop(self, kill: bool = False) -> None:
        if self.process is not None:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()
            self.process = None

    def require_login(self, **passwords: str) -> None:
        """Takes effect at the next start."""
        file = self.folder / "passwords"
        file.touch(0o600)
        for username, password in passwords.items():
            subprocess.run(["mosquitto_passwd", "-b", file, username, password], check=True)
        self.settings = [f"password_file {file}"]

    def set_access(self, rules: str) -> None:
        """Takes effect at once, if there were rules at the start."""
        file = self.folder / "access"
        file.write_text(rules)
        if self.process is None:
            self.settings.append(f"acl_file {file}")
        else:
            self.process.send_signal(signal.SIGHUP)

    def add_listener(self, *settings: str) -> int:
        """Takes effect at the next start. Gives the port."""
        port = free_port()
        # Without the domain, a WebSocket listener takes no notice of its address.
        self.settings += [f"listener {port} 127.0.0.1", "socket_domain ipv4", *settings]
        return port

    def subscribe(self, topic: str = "#", **options: Any) -> "Subscriber":
        self._subscribers.append(Subscriber(options.pop("port", self.port), topic, **options))
        return self._subscribers[-1]

    def close(self) -> None:
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
            subscriber.client.loop_stop()
        self.stop(kill=True)


class Subscriber:
    """Keeps all that it receives. Its session outlives a restart of a persistent broker."""

    def __init__(self, port: int, topic: str, login: tuple[str, str] | None = None) -> None:
        self.received: list[MQTTMessage] = []
        self.subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        if login:
            self.client.username_pw_set(*login)
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: self.subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.received.append(message)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        if not self.subscribed.wait(PATIENCE_SECONDS):
            raise TimeoutError("the broker did not confirm the subscription")

    def on(self, topic_end: str) -> list[Any]:
        """The JSON that has arrived on topics that end so."""
        messages = list(self.received)
        return [
            json.loads(m.payload) for m in messages if m.topic.endswith(topic_end) and m.payload
        ]

    def wait(self, topic_end: str, count: int = 1, **fields: Any) -> list[Any]:
        """Waits until `count` messages have those values, and returns all that do."""

        def matching() -> list[Any] | None:
            found = [m for m in self.on(topic_end) if fields.items() <= m.items()]
            return found if len(found) >= count else None

        return wait_for(matching, f"{count} messages on {topic_end} with {fields}")
