"""The thread that keeps a node connected, and empties its outbox into the broker."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from paho.mqtt.client import MQTTMessage

from edgecap import messages
from edgecap.errors import EdgecapError
from edgecap.messages import BrokerHealth, StatusMessage
from edgecap.mqtt.backoff import LASTING_SECONDS, Backoff
from edgecap.mqtt.connection import Broker, BrokerError, Connection, Will
from edgecap.mqtt.outbox import Outbox, QueuedMessage

log = logging.getLogger(__name__)

_LONGEST_REFUSAL_WAIT = 300.0
_ANSWER_SECONDS = 60.0
_GOODBYE_SECONDS = 2.0
_BRIEF_LINKS_THAT_SUGGEST_A_CLASH = 3


class Publisher:
    """Sends two kinds of thing, both with QoS 1.

    *Messages* pass through the outbox, and are sent in order until they are acknowledged.
    *States* are the latest value of a topic, and are sent again on each connection.
    """

    def __init__(
        self,
        broker: Broker,
        outbox: Outbox,
        client_id: str,
        node: str,
        boot: str,
        resend_topic: str | None = None,
    ) -> None:
        """A message on `resend_topic` has all the states sent again."""
        self.address, self.outbox = broker.address, outbox
        self.connected = False
        self._broker, self._client_id, self._boot = broker, client_id, boot
        self._status_topic, self._resend_topic = messages.status_topic(node), resend_topic
        self._online, self._offline = (
            messages.encode(StatusMessage(schema=messages.SCHEMA, node=node, state=s, boot=boot))
            for s in ("online", "offline")
        )
        self._states = {self._status_topic: (self._online, True)}
        self._unsent_states: dict[str, None] = {}
        self._states_lock = threading.Lock()
        # What each publish that awaits its answer was: an outbox entry, or a state's topic.
        self._in_flight: dict[int, QueuedMessage | str] = {}
        # Refused topics are passed over until the retry, so that they hold up no others.
        self._refused_topics: set[str] = set()
        self._refusal_backoff = Backoff(_LONGEST_REFUSAL_WAIT)
        self._retry_at = 0.0
        self._refusal: tuple[str, str] | None = None
        self._link_error: str | None = None
        self._connections = self._refusals = 0
        self._stopping = False
        self._hurry = threading.Event()
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self.thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def send(self, topic: str, payload: bytes) -> None:
        self.outbox.put(topic, payload)
        self._wake()

    def set_state(self, topic: str, payload: bytes, retain: bool = True) -> None:
        with self._states_lock:
            self._states[topic] = (payload, retain)
            self._unsent_states[topic] = None
        self._wake()

    def health(self) -> BrokerHealth:
        refusal = self._refusal
        return BrokerHealth(
            connected=self.connected,
            reconnects=max(self._connections - 1, 0),
            refused=self._refusals,
            error=self._link_error or (refusal and refusal[1]),
        )

    def drain(self, seconds: float, give_up: Callable[[], bool]) -> None:
        """Waits for the outbox to empty, for at most that long."""
        deadline = time.monotonic() + seconds
        self._hurry.set()
        while self.outbox.depth and time.monotonic() < deadline and not give_up():
            time.sleep(0.01)

    def stop(self) -> None:
        self._stopping = True
        self._hurry.set()
        self._wake()
        # It may be inside a name look-up or a handshake, which cannot be interrupted.
        self.thread.join(2 * _GOODBYE_SECONDS if self.connected else 0.5)
        self._wake_writer.close()

    def _wake(self) -> None:
        with suppress(OSError):
            self._wake_writer.send(b"!")

    def _run(self) -> None:
        backoff, brief_links = Backoff(), 0
        with self._wake_reader:
            while not self._stopping:
                began, connections = time.monotonic(), self._connections
                try:
                    self._serve()
                except EdgecapError as error:
                    was_linked = self._connections > connections
                    lasted = time.monotonic() - began if was_linked else 0.0
                    brief_links = brief_links + 1 if 0 < lasted < LASTING_SECONDS else 0
                    self._report(error, brief_links >= _BRIEF_LINKS_THAT_SUGGEST_A_CLASH)
                    if self._hurry.wait(backoff.next_wait(lasted)):
                        self._hurry.clear()
                        backoff = Backoff()

    def _report(self, error: EdgecapError, suspect_clash: bool) -> None:
        cause = str(error)
        if suspect_clash or "Session taken over" in cause:
            cause += f"; another client may be using the client id {self._client_id}"
        if cause != self._link_error:
            log.warning("%s; messages wait in the outbox", cause)
        self._link_error = cause

    def _serve(self) -> None:
        link = self._broker.connect(self._client_id, Will(self._status_topic, self._offline))
        said_goodbye = False
        try:
            self._connections += 1
            self._in_flight.clear()
            self._retry_refused()
            self._resend_states()
            link.subscribe([topic for topic in (self._status_topic, self._resend_topic) if topic])
            log.info("connected with %s", link.description)
            self.connected, self._link_error = True, None
            self._pump(link)
            said_goodbye = self._say_goodbye(link)
        finally:
            self.connected = False
            link.close(leave_will=not said_goodbye)

    def _pump(self, link: Connection) -> None:
        last_answer = time.monotonic()
        while not self._stopping:
            self._fill(link)
            link.poll(1.0, self._wake_reader)
            with suppress(BlockingIOError):
                self._wake_reader.recv(4096, socket.MSG_DONTWAIT)
            now = time.monotonic()
            if link.answers or not self._in_flight:
                last_answer = now
            elif now - last_answer > _ANSWER_SECONDS:
                raise BrokerError(f"{self.address} has stopped acknowledging messages")
            self._take_answers(link)
            while link.inbox:
                self._on_message(link.inbox.pop(0))
            if self._refused_topics and now >= self._retry_at:
                self._retry_refused()

    def _fill(self, link: Connection) -> None:
        self._send_states(link)
        while (room := link.window - len(self._in_flight)) > 0 and not self._stopping:
            entries = self.outbox.take(room)
            if not entries:
                break
            flying = set(self._in_flight.values())
            for entry in entries:
                if entry.topic not in self._refused_topics and entry not in flying:
                    self._in_flight[link.publish(entry.topic, entry.payload)] = entry

    def _send_states(self, link: Connection) -> None:
        with self._states_lock:
            for topic in list(self._unsent_states)[: max(link.window - len(self._in_flight), 0)]:
                del self._unsent_states[topic]
                self._in_flight[link.publish(topic, *self._states[topic])] = topic

    def _take_answers(self, link: Connection) -> None:
        for message_id, reason in link.answers:
            sent = self._in_flight.pop(message_id)
            topic = sent if isinstance(sent, str) else sent.topic
            if reason.is_failure:
                self._on_refusal(topic, f"{self.address} refused {topic}: {reason}")
                continue
            if isinstance(sent, QueuedMessage):
                self.outbox.remove(sent)
            if self._refusal and self._refusal[0] == topic:
                log.info("%s is accepted again", topic)
                self._refusal, self._refusal_backoff = None, Backoff(_LONGEST_REFUSAL_WAIT)
        link.answers.clear()

    def _on_refusal(self, topic: str, cause: str) -> None:
        self._refusals += 1
        if not self._refused_topics:
            self._retry_at = time.monotonic() + self._refusal_backoff.next_wait()
        self._refused_topics.add(topic)
        if self._refusal is None:
            log.warning("%s; it is kept, and will be tried again", cause)
            self._refusal = (topic, cause)

    def _retry_refused(self) -> None:
        self._resend_states(self._refused_topics)
        self._refused_topics.clear()
        self.outbox.rewind()

    def _resend_states(self, only: set[str] | None = None) -> None:
        with self._states_lock:
            topics = [topic for topic in self._states if only is None or topic in only]
            self._unsent_states.update(dict.fromkeys(topics))

    def _on_message(self, message: MQTTMessage) -> None:
        if message.retain:
            return
        if message.topic == self._resend_topic:
            self._resend_states()
            return
        with suppress(*messages.MALFORMED):
            status = msgspec.json.decode(message.payload, type=StatusMessage)
            if status.state == "offline":
                # The will of an earlier session, which the broker has only now given up on.
                self._resend_states({self._status_topic})
            elif status.boot != self._boot:
                log.warning("another node publishes on %s; give each its own name", message.topic)

    def _say_goodbye(self, link: Connection) -> bool:
        self.set_state(self._status_topic, self._offline)
        deadline = time.monotonic() + _GOODBYE_SECONDS
        while self._in_flight or self._unsent_states:
            if time.monotonic() > deadline:
                return False
            self._send_states(link)
            link.poll(0.1)
            self._take_answers(link)
        return True
