"""What every source of sound offers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator

from edgecap.audio.pcm import Block
from edgecap.errors import EdgecapError

# Short enough for a lively level meter, and long enough to cost few wake-ups.
BLOCK_SECONDS = 0.125
# How soon a source that waits for sound notices that it should stop.
POLL_SECONDS = 0.25

Blocks = Generator[Block, None, None]


class Unusable(EdgecapError):
    """A fault that trying again cannot mend."""


class Source(ABC):
    # A live source has no end and its own clock, and is opened again when it fails.
    live = False

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        # Safe to publish: no password and no folder.
        self.description = description
        self.stopping = threading.Event()

    @abstractmethod
    def blocks(self) -> Blocks:
        """Opens the source and yields its sound. Raises EdgecapError with the cause."""
