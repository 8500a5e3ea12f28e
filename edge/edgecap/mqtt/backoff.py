"""How long to wait before trying a source or a broker again."""

import random

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 30.0
# Only a link that lasted this long starts the waits afresh, so a flapping one cannot storm.
LASTING_SECONDS = 30.0


class Backoff:
    def __init__(self, longest: float = LONGEST_SECONDS) -> None:
        self._longest = longest
        self._ceiling = FIRST_SECONDS

    def next_wait(self, link_seconds: float = 0.0) -> float:
        """Jittered, so that a fleet that lost its broker at one moment does not return at one."""
        if link_seconds >= LASTING_SECONDS:
            self._ceiling = FIRST_SECONDS
        wait = random.uniform(self._ceiling / 2, self._ceiling)
        self._ceiling = min(2 * self._ceiling, self._longest)
        return wait
