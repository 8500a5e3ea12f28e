"""How fast a publisher may send, and what it must hold back. Times are on the monotonic clock."""

from collections import deque

from edgecap.mqtt.backoff import Backoff

_SLOWEST_RATE = 1.0
# Each answer adds this many messages a second, so the rate grows by that share each second.
_RATE_STEP = 0.05
_BURST_SECONDS = 0.1
_CUTS_THAT_BLAME = 3
# The first hold is short, since a flapping network can look the same.
_FIRST_HOLD_SECONDS, _LONGEST_HOLD_SECONDS = 30.0, 900.0


class Pace:
    """No limit until the broker objects. Then half of what it took, rising while it accepts."""

    def __init__(self) -> None:
        # Messages a second.
        self.rate: float | None = None
        self._next_at = self._paused_until = 0.0
        self._accepted_at: deque[float] = deque()
        self._pauses = Backoff()

    @property
    def is_slowest(self) -> bool:
        return self.rate == _SLOWEST_RATE

    def wait(self, now: float) -> float:
        """Seconds until the next message may go."""
        return max(self._next_at - now, 0.0)

    def note_sent(self, now: float) -> None:
        if self.rate:
            self._next_at = max(self._next_at, now - _BURST_SECONDS) + 1 / self.rate

    def note_accepted(self, now: float) -> None:
        self._accepted_at.append(now)
        while self._accepted_at[0] < now - 1:
            self._accepted_at.popleft()
        if self.rate and now >= self._paused_until:
            self.rate += _RATE_STEP
            self._pauses = Backoff()

    def slow_down(self, now: float) -> None:
        """The refusals of one burst count as one."""
        if now >= self._paused_until:
            taken = len(self._accepted_at)
            self.rate = max(min(taken, self.rate or taken) / 2, _SLOWEST_RATE)
            self._next_at = self._paused_until = now + 0.5 + self._pauses.next_wait()


class Quarantine:
    """Finds messages that make a broker cut the link, and holds them back for a while.

    Under MQTT 3.1.1 that is a broker's only way to refuse a size or a topic. After a cut,
    messages go one at a time, so that the next cut points at one of them.
    """

    def __init__(self) -> None:
        self._single_sends = self._cuts = 0
        self._suspect: str | None = None
        # The least size of payload that is held, by topic.
        self._held: dict[str, int] = {}
        self._release_at, self._hold_seconds = 0.0, _FIRST_HOLD_SECONDS

    @property
    def one_at_a_time(self) -> bool:
        return self._single_sends > 0

    @property
    def topics(self) -> list[str]:
        return list(self._held)

    def held_size(self, topic: str) -> int | None:
        return self._held.get(topic)

    def holds(self, topic: str, size: int) -> bool:
        return topic in self._held and size >= self._held[topic]

    def note_answer(self, topic: str) -> None:
        self._single_sends = max(self._single_sends - 1, 0)
        if topic == self._suspect:
            self._suspect = None

    def note_cut(self, unanswered: list[tuple[str, int]], states: int, now: float) -> bool:
        """Takes the topics and sizes that were under way. Says whether one is now held.

        The next link starts with that many `states`.
        """
        if not unanswered:
            return False
        self._single_sends = max(self._single_sends, len(unanswered) + states)
        if len(unanswered) > 1:
            return False
        ((topic, size),) = unanswered
        self._cuts = self._cuts + 1 if topic == self._suspect else 1
        self._suspect = topic
        if self._cuts < _CUTS_THAT_BLAME:
            return False
        self._held[topic], self._release_at = size, now + self._hold_seconds
        return True

    def release_if_due(self, now: float) -> bool:
        due = bool(self._held) and now >= self._release_at
        if due:
            self._held = {}
            self._hold_seconds = min(4 * self._hold_seconds, _LONGEST_HOLD_SECONDS)
        return due
