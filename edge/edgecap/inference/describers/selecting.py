"""Captions a window in steps: class scores, each sound's chance, a choice of sounds, words."""

from dataclasses import dataclass

import numpy as np

from edgecap.inference.backends.base import Backend
from edgecap.inference.bundle import Graphs, Manifest
from edgecap.inference.describers.base import (
    Describer,
    Description,
    Settings,
    Window,
    ranked_events,
)
from edgecap.inference.encoder import FrameScorer
from edgecap.inference.evidence import Chances, Evidence, Measures
from edgecap.inference.features import Floats
from edgecap.inference.selection import Selector
from edgecap.inference.sounds import Mention, Mentions
from edgecap.inference.spec import Label
from edgecap.inference.tagger import AUDIOSET_CLASSES, AudioSetTagger
from edgecap.inference.timing import arrange
from edgecap.inference.writer import SentenceWriter
from edgecap.results import Event

# Starts the id of a class that is ours, and not AudioSet's.
OWN_PREFIX = "edgecap/"
# The tagger's part in an event's score, beside our encoder.
_TAGGER_SHARE = 0.6
# The tagger hears a window again when our encoder's score of some sound has moved this far,
_CHANGE = 0.2
# or when this share of the window is new, since it notices sounds that our encoder does not.
_STALE_SHARE = 0.6
_TINY = 1e-6


@dataclass
class LastWindow:
    mentions: Mentions = ()
    # The tagger's last scores, our encoder's of each sound at that time, and the frames since.
    tags: Floats | None = None
    tagged_peaks: Floats | None = None
    untagged_frames: int = 0


class SelectingDescriber(Describer[LastWindow]):
    def __init__(
        self, backend: Backend, graphs: Graphs, manifest: Manifest, settings: Settings
    ) -> None:
        spec = manifest.selection
        assert spec is not None
        self._backend, self._graphs = backend, graphs
        self._manifest, self._settings = manifest, settings
        labels = [*manifest.labels, *(Label(OWN_PREFIX + n.lower(), n) for n in spec.own_classes)]
        by_name = {label.name: label for label in labels}
        self.sounds = spec.sounds
        self.labels = [by_name[sound.classes[0]] for sound in spec.sounds]
        self.evidence = Evidence(spec.sounds, list(by_name), AUDIOSET_CLASSES)
        self.chances = Chances(self.evidence, spec.calibration)
        self.selector = Selector(spec.sounds, spec.calibration.further_chance)
        self.writer = SentenceWriter(
            backend, graphs, manifest, spec.sounds, settings.beam, remember=settings.steady
        )
        self.tagger = None
        if manifest.tagger and graphs.tagger:
            rate = manifest.front_end.sample_rate
            self.tagger = AudioSetTagger(
                backend, graphs.tagger, manifest.tagger, rate, settings.threads
            )
        self._scorers: dict[int, FrameScorer] = {}

    def new_history(self) -> LastWindow:
        return LastWindow()

    def reserve(self, capacity: int) -> None:
        if self._graphs.score and capacity not in self._scorers:
            self._scorers[capacity] = FrameScorer(
                self._backend, self._graphs.score, self._manifest.frame_width, capacity
            )

    def describe(self, window: Window, history: LastWindow, capacity: int) -> Description:
        scores = self.scores(window, capacity)
        tracks = None if scores is None else self.evidence.tracks(scores)
        tags = self._tags(window, tracks, history)
        events = self._events(window, scores, tags)
        chances = self.chances(self.evidence.measure(tracks, tags))
        held = history.mentions if self._settings.steady else ()
        chosen = self.selector.choose(
            chances, self._settings.min_confidence, [mention.sound for mention in held]
        )
        history.mentions = ()
        if not chosen:
            return Description(None, None, *events)
        mentions = tuple(map(Mention, chosen))
        if tracks is not None:
            mentions = arrange(chosen, self.sounds, tracks[:, chosen], window.samples)
        # Two sounds that are about as likely would otherwise keep changing places.
        written = self.writer.write(held if {*held} == {*mentions} else mentions, chosen)
        if written is None:
            return Description(None, None, *events)
        text, history.mentions = written
        sounds = tuple(self.event(sound, chances[sound]) for sound in chosen[: len(written[1])])
        return Description(text, sounds[0].score, *events, sounds)

    def scores(self, window: Window, capacity: int) -> Floats | None:
        """Our encoder's [frames, classes], if the bundle has it. Valid until the next call."""
        return self._scorers[capacity](window.frames) if self._scorers else None

    def measure(self, window: Window, capacity: int) -> Measures:
        """What a calibration weighs."""
        scores = self.scores(window, capacity)
        tracks = None if scores is None else self.evidence.tracks(scores)
        return self.evidence.measure(tracks, self._tags(window, tracks, LastWindow()))

    def event(self, sound: int, chance: float) -> Event:
        return Event(self.labels[sound].id, self.labels[sound].name, float(chance))

    def _tags(self, window: Window, tracks: Floats | None, history: LastWindow) -> Floats | None:
        if self.tagger is None or window.samples is None:
            return None
        peaks = None if tracks is None else tracks.max(axis=0)
        history.untagged_frames += window.recent
        if (
            peaks is None
            or history.tagged_peaks is None
            or not self._settings.steady
            or history.untagged_frames >= _STALE_SHARE * len(window.frames)
            or np.abs(peaks - history.tagged_peaks).max() > _CHANGE
        ):
            history.tags = self.tagger.scores(window.samples)
            history.tagged_peaks, history.untagged_frames = peaks, 0
        return history.tags

    def _events(
        self, window: Window, scores: Floats | None, tags: Floats | None
    ) -> tuple[tuple[Event, ...], tuple[Event, ...]]:
        if scores is None:
            assert self.tagger and tags is not None and window.samples is not None
            whole = recent = tags
            if window.recent < len(window.frames):
                length = max(len(window.samples) * window.recent // len(window.frames), 1)
                recent = self.tagger.scores(window.samples[-length:])
        else:
            whole, recent = scores.max(axis=0), scores[-window.recent :].max(axis=0)
            if tags is not None:
                # The tagger says what, and our encoder when.
                recency = recent / (whole + _TINY)
                whole[: len(tags)] += _TAGGER_SHARE * (tags - whole[: len(tags)])
                recent = whole * recency
        return ranked_events(whole, recent, self._manifest.labels)
