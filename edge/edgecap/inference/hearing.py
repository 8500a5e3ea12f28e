"""What the model makes of any recent stretch of a stream. A detector needs no more of it."""

import threading
from collections.abc import Sequence

from edgecap.audio.loudness import measure, mend
from edgecap.inference.describers.selecting import SelectingDescriber
from edgecap.inference.features import Floats
from edgecap.inference.framer import Framer
from edgecap.inference.frames import FrameCache
from edgecap.inference.sounds import Mention
from edgecap.results import Event

# How far back a stretch may reach.
REACH_SECONDS = 12.0


class Hearing:
    """A stretch is scored at the first of the `capacities`, in frames, that holds it."""

    def __init__(
        self,
        describer: SelectingDescriber,
        lock: threading.Lock,
        frames: FrameCache,
        framer: Framer,
        sample_rate: int,
        min_chance: float,
        capacities: Sequence[int],
    ) -> None:
        self.sounds, self.buffer = describer.sounds, frames.buffer
        self.sample_rate, self.min_chance = sample_rate, min_chance
        self._describer, self._lock, self._frames, self._framer = describer, lock, frames, framer
        self._capacities = capacities
        with lock:
            for capacity in capacities:
                describer.reserve(capacity)

    def samples(self, start: int, end: int) -> Floats:
        """Also mends, in the buffer, those that the encoder could not take."""
        return mend(self.buffer.view(start, end))

    def chances(self, start: int, end: int) -> Floats | None:
        """Each sound's chance between two samples, or None if there is only silence."""
        framer, buffer = self._framer, self.buffer
        last = min(framer.frames_in(end), framer.frames_by(buffer, buffer.end))
        first = max(start // framer.frame_samples, last - self._capacities[-1])
        if first >= last or not measure(buffer.view(first * framer.frame_samples, end)).audible:
            return None
        capacity = next(size for size in self._capacities if size >= last - first)
        with self._lock:
            window = self._frames.window(first, last)
            return self._describer.chances(self._describer.measure(window, capacity))

    def words(self, sound: int, chance: float) -> tuple[Event, str | None]:
        """The sound's class, and a sentence about it alone."""
        with self._lock:
            written = self._describer.writer.write((Mention(sound),), [sound])
        return self._describer.event(sound, chance), written[0] if written else None
