"""The thread that keeps a node connected, and empties its outbox into the broker."""

import logging
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from paho.mqtt.client import MQTTMessage

from edgecap import messages
from edgecap.errors import EdgecapError
from edgecap.messages import BrokerHealth, StatusMessage
from edgecap.mqtt.backoff import LASTING_SECONDS, Backoff
from edgecap.mqtt.connection import Broker, BrokerError, Connection, Will, means_too_fast
from edgecap.mqtt.outbox import Outbox, QueuedMessage
from edgecap.mqtt.pacing import Pace, Quarantine

log = logging.getLogger(__name__)

_LONGEST_REFUSAL_WAIT = 300.0
_ANSWER_SECONDS = 60.0
# MQTT answers in order. A message that later ones have overtaken for this long was discarded.
_OVERTAKEN_SECONDS = 10.0
_GOODBYE_SECONDS = 2.0
# Any other refusal may be for a message's size, so the smaller ones of its topic still go.
_TOPIC_REFUSALS = ("Not authorized", "Topic name invalid", "Quota exceeded")
_BRIEF_LINKS_THAT_SUGGEST_A_CLASH = 3
_MOST_WAITING_REPLIES = 100


class _Sent(NamedTuple):
    topic: str
    size: int
    # None for a state or a reply.
    entry: QueuedMessage | None
    time: float


class _Refusal(NamedTuple):
    topic: str
    size: int
    cause: str


class Publisher:
    """Sends three kinds of thing, all with QoS 1 where the broker has it.

    *Messages* pass through the outbox, and are sent in order until they are acknowledged.
    *States* are the latest value of a topic, and are sent again on each connection.
    *Replies* go ahead of any backlog, and are sent once.
    """

    def __init__(
        self,
        broker: Broker,
        outbox: Outbox,
        client_id: str,
        status: StatusMessage | None,
        resend_topic: str | None = None,
        on_command: Callable[[bytes, bool], None] | None = None,
    ) -> None:
        """A message on `resend_topic` has all the states sent again.

        `on_command` gets each payload on the node's command topic, and whether it was retained.
        """
        self.address, self.outbox = broker.address, outbox
        self.connected = False
        self._broker, self._client_id, self._status = broker, client_id, status
        self._resend_topic, self._on_command = resend_topic, on_command
        self._commands_refused = False
        self._replies: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING_REPLIES)
        self._states: dict[str, tuple[bytes, bool]] = {}
        self._status_topic = self._command_topic = ""
        self._will = None
        if status:
            self._status_topic = status.topic
            self._command_topic = messages.command_topic(status.node)
            self._states[status.topic] = (messages.encode(status), True)
            offline = msgspec.structs.replace(status, state="offline")
            self._will = Will(status.topic, messages.encode(offline))
        self._unsent_states: dict[str, None] = {}
        self._states_lock = threading.Lock()
        # The publishes that await their answers, oldest first.
        self._in_flight: dict[int, _Sent] = {}
        self._last_answer, self._last_answer_refused = 0.0, False
        self._overtaken: _Sent | None = None
        self._link: Connection | None = None
        self._pace, self._quarantine = Pace(), Quarantine()
        # Why the broker wants us slower, until the outbox has been emptied.
        self._throttled: str | None = None
        # The size of a message that was passed over for being too large, by topic.
        self._oversized: dict[str, int] = {}
        # The boots of other nodes that are online under our name.
        self._namesakes: set[str | None] = set()
        # The least size that is passed over until the retry, so that it holds up no others.
        self._refused_topics: dict[str, int] = {}
        self._refusal_backoff = Backoff(_LONGEST_REFUSAL_WAIT)
        self._retry_at = 0.0
        self._refusal: _Refusal | None = None
        self._link_error: str | None = None
        self._connections = self._refusals = 0
        self._stopping = False
        self._hurry = threading.Event()
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self.thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def send(self, batch: Iterable[tuple[str, bytes]]) -> None:
        """Takes topics, each with its payload."""
        self.outbox.put_all(batch)
        self._wake()

    def set_state(self, topic: str, payload: bytes, retain: bool = True) -> None:
        with self._states_lock:
            self._states[topic] = (payload, retain)
            self._unsent_states[topic] = None
        self._wake()

    def reply(self, topic: str, payload: bytes) -> None:
        self._replies.append((topic, payload))
        self._wake()

    def health(self) -> BrokerHealth:
        refusal = self._refusal
        return BrokerHealth(
            connected=self.connected,
            reconnects=max(self._connections - 1, 0),
            refused=self._refusals,
            error=self._link_error or (refusal.cause if refusal else None),
        )

    def payload_limit(self, topic: str) -> int | None:
        """None until a broker has been reached."""
        if (link := self._link) is None:
            return None
        # A broker that cut the link has not said what it would take.
        held = self._quarantine.held_size(topic)
        return held * 2 // 3 if held else link.payload_limit(topic)

    def problems(self) -> list[str]:
        """Faults of a link that is up. `health` has the error of one that is down."""
        link, found = self._link, []
        if link and not link.qos:
            found.append("broker: it does not allow QoS 1, so messages can be lost")
        if link and not link.retains:
            found.append("broker: it does not retain messages, so new subscribers get no status")
        if link and (oversized := self._oversized.copy()):
            topic, size = next(iter(oversized.items()))
            found.append(
                f"broker: its packets have at most {link.max_packet_bytes} bytes, so a message "
                f"of {size} on {topic} is held back; raise the limit"
            )
        if topics := self._quarantine.topics:
            found.append(f"broker: {_cut_by(topics[0])}")
        if throttled := self._throttled:
            found.append(f"broker: {throttled}")
        if self._commands_refused:
            found.append(f"broker: it does not let the node read {self._command_topic}")
        if self._namesakes:
            found.append(f"node: {self._name_clash}")
        return found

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

    @property
    def _name_clash(self) -> str:
        return f"another node publishes on {self._status_topic}; give each its own name"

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
                    brief = 0 < lasted < LASTING_SECONDS
                    if not brief:
                        # The broker may return with new rules.
                        self._refused_topics.clear()
                    if brief and self._blame_a_message():
                        backoff, brief_links = Backoff(), 0
                        continue
                    # A link that breaks with a message under way may be that message's doing.
                    brief_links = brief_links + 1 if brief and not self._in_flight else 0
                    self._report(error, brief_links >= _BRIEF_LINKS_THAT_SUGGEST_A_CLASH)
                    if self._hurry.wait(backoff.next_wait(lasted)):
                        self._hurry.clear()
                        backoff = Backoff()

    def _blame_a_message(self) -> bool:
        """After a cut. Says whether the message that causes the cuts has been found."""
        if self._link and means_too_fast(self._link.disconnect_reason):
            self._slow_down(str(self._link.disconnect_reason))
            return False
        if self._last_answer_refused:
            # Some brokers cut the link after each refusal, so an early retry would starve the rest.
            self._retry_at = max(self._retry_at, time.monotonic() + 2 * LASTING_SECONDS)
            return True
        unanswered = [(sent.topic, sent.size) for sent in self._in_flight.values()]
        found = self._quarantine.note_cut(unanswered, len(self._states), time.monotonic())
        if found:
            log.warning("%s: %s", self.address, _cut_by(unanswered[0][0]))
        return found

    def _report(self, error: EdgecapError, suspect_clash: bool) -> None:
        cause = str(error)
        if suspect_clash or "Session taken over" in cause:
            cause += f"; another client may be using the client id {self._client_id}"
        if cause != self._link_error:
            log.warning("%s; messages wait in the outbox", cause)
        self._link_error = cause

    def _serve(self) -> None:
        link = self._broker.connect(self._client_id, self._will)
        said_goodbye = False
        try:
            self._connections += 1
            self._in_flight.clear()
            self._last_answer_refused = False
            self._link, self._oversized, self._namesakes = link, {}, set()
            self.outbox.rewind()
            self._resend_states(set(self._states) - set(self._refused_topics))
            if topics := [topic for topic in (self._status_topic, self._resend_topic) if topic]:
                link.subscribe(topics)
            if self._on_command:
                allowed = link.subscribe([self._command_topic], retain_as_published=True)
                self._commands_refused = not allowed
            log.info("connected with %s", link.description)
            self.connected, self._link_error = True, None
            self._pump(link)
            said_goodbye = self._say_goodbye(link)
        finally:
            self.connected = False
            # What was acknowledged just before a cut need not be sent again.
            self._take_answers(link)
            link.close(leave_will=not said_goodbye)

    def _pump(self, link: Connection) -> None:
        while not self._stopping:
            self._fill(link)
            has_timers = self._refused_topics or self._quarantine.topics
            longest = min(link.longest_poll, 1.0) if has_timers else link.longest_poll
            wait = min(self._pace.wait(time.monotonic()) or longest, longest)
            link.poll(0 if link.answers else wait, self._wake_reader)
            with suppress(BlockingIOError):
                self._wake_reader.recv(4096, socket.MSG_DONTWAIT)
            self._take_answers(link)
            now = time.monotonic()
            self._check_answers(link, now)
            while link.inbox:
                self._on_message(link.inbox.pop(0))
            if self._quarantine.release_if_due(now):
                self._resend_states()
                self.outbox.rewind()
            if self._refused_topics and now >= self._retry_at:
                self._retry_refused()
            if self._throttled and not self.outbox.depth:
                self._throttled = None

    def _check_answers(self, link: Connection, now: float) -> None:
        if (oldest := next(iter(self._in_flight.values()), None)) is None:
            return
        if now - max(oldest.time, self._last_answer) > _ANSWER_SECONDS:
            if len(self._in_flight) >= link.window:
                self._slow_down("some got no answer")
            raise BrokerError(f"{self.address} has stopped acknowledging messages")
        if self._overtaken is oldest and now - oldest.time > _OVERTAKEN_SECONDS:
            self._slow_down("some got no answer")
            raise BrokerError(f"{self.address} has discarded messages")

    def _room(self, link: Connection) -> int:
        """How many messages may be sent now."""
        window = 1 if self._quarantine.one_at_a_time else link.window
        room = max(window - len(self._in_flight), 0)
        if self._pace.rate:
            return 0 if self._pace.wait(time.monotonic()) else min(room, 1)
        return room

    def _fill(self, link: Connection) -> None:
        self._send_states(link)
        while self._replies and self._room(link):
            self._publish(link, *self._replies.popleft())
        # Without QoS 1 nothing limits the window, so the link is tended after each batch.
        while not (self._stopping or link.answers) and (room := self._room(link)):
            entries = self.outbox.take(room)
            if not entries:
                break
            flying = {sent.entry for sent in self._in_flight.values()}
            for entry in entries:
                refused = len(entry.payload) >= self._refused_topics.get(entry.topic, math.inf)
                if not refused and entry not in flying:
                    self._publish(link, entry.topic, entry.payload, entry=entry)

    def _send_states(self, link: Connection) -> None:
        with self._states_lock:
            while self._unsent_states and self._room(link):
                topic = next(iter(self._unsent_states))
                del self._unsent_states[topic]
                self._oversized.pop(topic, None)
                self._publish(link, topic, *self._states[topic])

    def _publish(
        self,
        link: Connection,
        topic: str,
        payload: bytes,
        retain: bool = False,
        entry: QueuedMessage | None = None,
    ) -> None:
        """Passes over what the broker would cut the link for. The next link tries it again."""
        if len(payload) > link.payload_limit(topic):
            if not self._oversized:
                log.warning("a message on %s is too large for %s", topic, self.address)
            self._oversized[topic] = len(payload)
        elif not self._quarantine.holds(topic, len(payload)):
            now = time.monotonic()
            sent = _Sent(topic, len(payload), entry, now)
            self._in_flight[link.publish(topic, payload, retain)] = sent
            self._pace.note_sent(now)

    def _take_answers(self, link: Connection) -> None:
        for message_id, reason in link.answers:
            self._last_answer = now = time.monotonic()
            if message_id != (oldest := next(iter(self._in_flight))):
                self._overtaken = self._in_flight[oldest]
            topic, size, entry, _ = self._in_flight.pop(message_id)
            self._quarantine.note_answer(topic)
            self._last_answer_refused = reason.is_failure and not means_too_fast(reason)
            # At the slowest pace the quota must be of another kind, and may be one topic's alone.
            if means_too_fast(reason) and not self._pace.is_slowest:
                self._refusals += 1
                self._slow_down(str(reason))
                self._resend_states({topic})
                self.outbox.rewind()
            elif reason.is_failure:
                whole_topic = str(reason) in _TOPIC_REFUSALS
                cause = f"{self.address} refused {topic}: {reason}"
                self._on_refusal(_Refusal(topic, 0 if whole_topic or not entry else size, cause))
            else:
                self._pace.note_accepted(now)
                if entry:
                    self.outbox.remove(entry)
                if self._refusal and self._refusal.topic == topic and size >= self._refusal.size:
                    log.info("%s is accepted again", topic)
                    self._refusal, self._refusal_backoff = None, Backoff(_LONGEST_REFUSAL_WAIT)
        link.answers.clear()

    def _slow_down(self, reason: str) -> None:
        self._pace.slow_down(time.monotonic())
        if self._throttled is None:
            self._throttled = f"it limits the rate of messages ({reason}), so they go more slowly"
            log.warning("%s: %s", self.address, self._throttled)

    def _on_refusal(self, refusal: _Refusal) -> None:
        topic, size, cause = refusal
        self._refusals += 1
        if not self._refused_topics:
            self._retry_at = time.monotonic() + self._refusal_backoff.next_wait()
        self._refused_topics[topic] = min(size, self._refused_topics.get(topic, size))
        if self._refusal is None:
            log.warning("%s; it is kept, and will be tried again", cause)
            self._refusal = refusal

    def _retry_refused(self) -> None:
        self._resend_states(self._refused_topics)
        self._refused_topics.clear()
        self.outbox.rewind()

    def _resend_states(self, only: Container[str] | None = None) -> None:
        with self._states_lock:
            topics = [topic for topic in self._states if only is None or topic in only]
            self._unsent_states.update(dict.fromkeys(topics))

    def _on_message(self, message: MQTTMessage) -> None:
        if message.topic == self._command_topic and self._on_command:
            self._on_command(bytes(message.payload), message.retain)
            return
        if message.retain or not self._status:
            return
        if message.topic == self._resend_topic:
            self._resend_states()
            return
        with suppress(*messages.MALFORMED):
            status = msgspec.json.decode(message.payload, type=StatusMessage)
            if status.state == "offline":
                # A namesake's, or the will of an earlier session that the broker has now given up.
                self._namesakes.discard(status.boot)
                self._resend_states({self._status_topic})
            elif status.boot != self._status.boot and status.boot not in self._namesakes:
                log.warning("%s", self._name_clash)
                self._namesakes.add(status.boot)
                # This tells the newcomer of us.
                self._resend_states({self._status_topic})

    def _say_goodbye(self, link: Connection) -> bool:
        if self._will:
            self.set_state(self._will.topic, self._will.payload)
        deadline = time.monotonic() + _GOODBYE_SECONDS
        while self._in_flight or self._unsent_states:
            if time.monotonic() > deadline:
                return False
            self._send_states(link)
            link.poll(0.1)
            self._take_answers(link)
        return True


def _cut_by(topic: str) -> str:
    return (
        f"a message on {topic} makes it cut the link, and is held back; "
        "check its limit on size, and its access rules"
    )
