"""What a captioner returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    """A sound class that was heard, with its AudioSet id and a score from 0 to 1."""

    id: str
    label: str
    score: float


@dataclass(frozen=True, slots=True)
class Caption:
    """What was heard from `start` to `end`, in seconds of audio."""

    start: float
    end: float
    # Both are None for silence, and when the model is too unsure.
    text: str | None
    confidence: float | None
    # Strongest first. Empty for a model without class scores.
    events: tuple[Event, ...]
    # The same for the audio since the previous caption, down to weaker scores.
    recent_events: tuple[Event, ...]
    # RMS without any DC offset, floored at -120.
    level_dbfs: float
    # The sounds that `text` names, surest first. Each score is the chance that it is there.
    sounds: tuple[Event, ...] = ()
