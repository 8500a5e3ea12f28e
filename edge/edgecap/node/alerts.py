"""Alert rules: a sound that lasts starts an alert, and its absence ends it."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from edgecap.captioner import Captioner
from edgecap.config import AlertConfig, Config
from edgecap.errors import EdgecapError
from edgecap.inference.spec import Label
from edgecap.messages import EndReason
from edgecap.results import Event

# Sums of hops are not exact.
_SLACK_SECONDS = 1e-3


class Change(NamedTuple):
    """An alert's start, or with a reason its end. Times are on the monotonic clock."""

    strongest: Event
    start: float
    end: float | None = None
    reason: EndReason | None = None


def find_label(wanted: str, labels: Sequence[Label]) -> Label:
    """By id, by name, or by one part of a name such as "Gunshot, gunfire"."""
    key = wanted.strip().lower()
    found = [label for label in labels if key in (label.id.lower(), label.name.lower())]
    found = found or [label for label in labels if key in label.name.lower().split(", ")]
    if len(found) == 1:
        return found[0]
    if not labels:
        raise EdgecapError("alerts need a model with class scores, and this one has none")
    names = [label.name for label in labels]
    close = [label.name for label in found] or [name for name in names if key in name.lower()]
    close = close or difflib.get_close_matches(wanted.capitalize(), names)
    hint = " or ".join(f'"{name}"' for name in close[:5])
    hint = f"did you mean {hint}?" if close else "`edgecap sounds` lists them"
    raise EdgecapError(f'the alert event "{wanted}" is not one of the model\'s sounds; {hint}')


def check_rules(config: Config, source_names: Sequence[str], captioner: Captioner) -> None:
    config.check_alert_sources(source_names)
    for rule in config.alerts:
        find_label(rule.event, captioner.labels)


class Alert:
    """One rule on one source."""

    def __init__(self, rule: AlertConfig, label: Label) -> None:
        self.rule, self.label = rule, label
        self.active = False
        self._strongest: Event | None = None
        self._first_heard = self._last_heard = 0.0

    def hear(self, events: Sequence[Event], start: float, end: float) -> Change | None:
        """Takes the events of the hop from `start` to `end`."""
        event = next((event for event in events if event.id == self.label.id), None)
        if event is None or event.score < self.rule.score:
            if self.active and end - self._last_heard < self.rule.release - _SLACK_SECONDS:
                return None
            return self.end("quiet")
        if self._strongest is None:
            self._strongest, self._first_heard = event, start
        elif event.score > self._strongest.score:
            self._strongest = event
        self._last_heard = end
        if self.active or end - self._first_heard < self.rule.duration - _SLACK_SECONDS:
            return None
        self.active = True
        return Change(self._strongest, self._first_heard)

    def end(self, reason: EndReason) -> Change | None:
        strongest, was_active = self._strongest, self.active
        self._strongest, self.active = None, False
        if strongest is None or not was_active:
            return None
        return Change(strongest, self._first_heard, self._last_heard, reason)
