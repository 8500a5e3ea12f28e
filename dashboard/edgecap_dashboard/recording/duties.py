"""Which process records what, when several share a database.

Each session at the broker has a numbered slot, and a process must claim the slot to use it. So a
restarted process finds its messages waiting, and no two ever use one client id.

Slot 0 is the lead. It records status and health, sends notifications and deletes what has
expired. Unless recording is shared, it records everything else too. Other processes stand by.
With shared recording each process also takes one of the slots from 1.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count

from sqlalchemy.exc import DBAPIError

from edgecap.errors import EdgecapError
from edgecap.messages import ROOT_TOPIC
from edgecap.mqtt.backoff import Backoff
from edgecap.mqtt.connection import Broker, BrokerError
from edgecap.text import faults
from edgecap_dashboard import times
from edgecap_dashboard.recording.notifier import Notifier
from edgecap_dashboard.recording.recorder import HEARTBEAT_SECONDS, Recorder, group_name
from edgecap_dashboard.settings import Settings
from edgecap_dashboard.store import retention, sessions
from edgecap_dashboard.store.database import Database, cause_of

log = logging.getLogger("edgecap.dashboard")

_LEAD = 0
_STATE_TOPICS = [f"{ROOT_TOPIC}/+/{kind}" for kind in ("status", "health")]
_DATA_TOPICS = [f"{ROOT_TOPIC}/+/+/{k}" for k in ("caption", "detection", "levels", "alert/+")]
_STALE_SECONDS = 10 * HEARTBEAT_SECONDS
_ABANDONED_SECONDS = 5 * HEARTBEAT_SECONDS
_RETRY_SECONDS = 2.0
_CHORE_RETRY_SECONDS = 300.0
_STOP_SECONDS = 5.0
_SWEEP_SECONDS = 600.0


class Duty:
    """A step that a thread repeats, whatever goes wrong with it."""

    def __init__(
        self, name: str, step: Callable[["Duty"], float], longest_wait: float = _RETRY_SECONDS
    ) -> None:
        """`step` gives the seconds to wait before the next."""
        self.name, self._step, self._longest_wait = name, step, longest_wait
        self._error: str | None = None
        self._progress_at: float | None = None

    @property
    def problem(self) -> str | None:
        if self._error or self._progress_at is None:
            return self._error or "starting"
        return "stalled" if time.monotonic() - self._progress_at > _STALE_SECONDS else None

    @property
    def has_worked(self) -> bool:
        return self._progress_at is not None

    def note_progress(self) -> None:
        if self._error:
            log.info("%s works again", self.name)
        self._error, self._progress_at = None, time.monotonic()

    def note_error(self, error: Exception) -> None:
        if isinstance(error, DBAPIError):
            error = EdgecapError(f"the database failed: {cause_of(error)}")
        text = faults.describe(error)
        if text != self._error:
            log.warning("%s: %s; trying again", self.name, text, exc_info=error)
        self._error = text

    def run(self, stopping: threading.Event) -> None:
        backoff, wait = Backoff(self._longest_wait), 0.0
        while not stopping.wait(wait):
            began = time.monotonic()
            try:
                wait = self._step(self)
                backoff = Backoff(self._longest_wait)
            except Exception as error:
                self.note_error(error)
                wait = backoff.next_wait(time.monotonic() - began)


class Recording:
    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._settings, self._database, self._broker = settings, database, broker
        self._stopping = threading.Event()
        self._leading_since: float | None = None
        self._shared_topics = [f"$share/{group_name(database)}/{t}" for t in _DATA_TOPICS]
        self._notifier = Notifier(settings, database)
        recorder = partial(Recorder, database, broker, self._stopping)
        self._vital = [Duty("recording", partial(self._lead, recorder()))]
        if settings.shared:
            self._vital.insert(0, Duty("shared recording", partial(self._share, recorder())))
        chores: dict[str, Callable[[], float]] = {
            "watching for alerts": lambda: self._notifier.collect(self._seconds_in_lead()),
            "emptying sessions": partial(self._empty_abandoned, recorder()),
            **{address.name: address.deliver for address in self._notifier.addresses},
        }
        if settings.retention_days:
            chores["deleting old messages"] = partial(self._expire, settings.retention_days)
        self._chores = [
            Duty(name, partial(self._as_lead, work), _CHORE_RETRY_SECONDS)
            for name, work in chores.items()
        ]

    @property
    def problem(self) -> str | None:
        """Why messages are not being recorded, if they are not."""
        return next(filter(None, (duty.problem for duty in self._vital)), None)

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = [
            threading.Thread(target=duty.run, args=(self._stopping,), name=duty.name, daemon=True)
            for duty in (*self._vital, *self._chores)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            # Nothing is lost with a thread that does not end in time.
            deadline = time.monotonic() + _STOP_SECONDS
            for thread in threads:
                thread.join(max(0.0, deadline - time.monotonic()))

    def _lead(self, recorder: Recorder, duty: Duty) -> float:
        if self._settings.shared and not self._vital[0].has_worked:
            # The lead lets go of the data only once the shared subscription has it.
            return 0.1
        with self._database.claim(_LEAD) as check_claim:
            if check_claim is None:
                if sessions.idle_seconds(self._database).get(_LEAD, 0) < _STALE_SECONDS:
                    duty.note_progress()
                return 1.0
            topics, former = _STATE_TOPICS + _DATA_TOPICS, []
            if self._settings.shared:
                topics, former = _STATE_TOPICS, _DATA_TOPICS
            self._leading_since = time.monotonic()
            try:
                self._record(recorder, duty, _LEAD, topics, former, check_claim)
            finally:
                self._leading_since = None
        return 0.0

    def _share(self, recorder: Recorder, duty: Duty) -> float:
        for slot in count(_LEAD + 1):
            with self._database.claim(slot) as check_claim:
                if check_claim:
                    self._record(recorder, duty, slot, self._shared_topics, [], check_claim)
                    break
        return 0.0

    def _record(
        self,
        recorder: Recorder,
        duty: Duty,
        slot: int,
        topics: Sequence[str],
        former_topics: Sequence[str],
        check_claim: Callable[[], object],
    ) -> None:
        """Keeps the slot while the broker is away, so that silent nodes are still reported."""

        def on_progress() -> None:
            check_claim()
            duty.note_progress()

        backoff = Backoff(_RETRY_SECONDS)
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                recorder.record(slot, topics, former_topics, on_progress)
            except BrokerError as error:
                duty.note_error(error)
                self._stopping.wait(backoff.next_wait(time.monotonic() - began))
                check_claim()

    def _seconds_in_lead(self) -> float:
        return time.monotonic() - (self._leading_since or time.monotonic())

    def _as_lead(self, work: Callable[[], float], duty: Duty) -> float:
        if self._leading_since is None:
            return 0.5
        wait = work()
        duty.note_progress()
        return wait

    def _empty_abandoned(self, recorder: Recorder) -> float:
        """A broker goes on dealing messages to a member of the group that never came back."""
        for slot, idle in sessions.idle_seconds(self._database).items():
            if slot != _LEAD and idle > _ABANDONED_SECONDS and self.problem is None:
                with self._database.claim(slot) as check_claim:
                    if check_claim:
                        recorder.record(slot, [], self._shared_topics, check_claim)
        return HEARTBEAT_SECONDS

    def _expire(self, days: float) -> float:
        more = retention.delete_some_before(self._database, times.now() - round(days * times.DAY))
        return 0.1 if more else _SWEEP_SECONDS
