"""What a node says of its own condition."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from edgecap.messages import BrokerHealth, OutboxHealth, SourceHealth, SourceState

if TYPE_CHECKING:
    from edgecap.captioner import Captioner
    from edgecap.node.pipeline import Pipeline

FAULTS = {
    "dead": "the microphone gives no signal at all; check its wiring, and that it is not muted",
    "clipping": "the signal is clipping; lower the gain",
}
_RECENT_CAPTIONS = 30
# Fewer are a passing stall.
_SKIPS_THAT_ARE_A_PROBLEM = 5


class RecentSkips:
    """Tells whether a source keeps skipping windows."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._skipped = 0
        self._recent: deque[bool] = deque(maxlen=_RECENT_CAPTIONS)

    def note_caption(self, skipped_in_all: int) -> None:
        self._recent.append(skipped_in_all > self._skipped)
        self._skipped = skipped_in_all
        if sum(self._recent) >= _SKIPS_THAT_ARE_A_PROBLEM:
            self.problem = "windows are being skipped; raise hop, or run fewer sources"
        else:
            self.problem = None


def backend_line(captioner: "Captioner") -> str:
    choice = f"{captioner.backend} in {captioner.precision} ({captioner.backend_reason})"
    return f"running {captioner.model_name} on {choice}"


def source_health(pipeline: "Pipeline", captions: int, timeout: float) -> SourceHealth:
    capture = pipeline.capture
    state: SourceState = "ended" if pipeline.finished else capture.state
    error = capture.error
    if state == "ended" and not pipeline.finished:
        state = "listening"
    if capture.paused:
        state, error = "ended", None
    if state == "listening":
        # A pipe has no timeout of its own, and a driver can hang in spite of one.
        if capture.seconds_without_audio > timeout + 1:
            state, error = "down", f"no audio for {timeout:g} s"
        elif pipeline.fault:
            state, error = pipeline.fault, FAULTS[pipeline.fault]
    if error and capture.error and not capture.source.live:
        # The log has the cause. It holds a file's path, which is not for subscribers.
        error = "could not be read"
    return SourceHealth(
        state=state,
        input=capture.source.description,
        error=error,
        lag_s=round(pipeline.lag, 2),
        captions=captions,
        skipped_windows=pipeline.skipped,
        gaps=capture.gaps,
        reconnects=capture.reconnects,
    )


def problems(
    sources: dict[str, SourceHealth], outbox: OutboxHealth | None, broker: BrokerHealth | None
) -> Iterator[str]:
    for name, source in sources.items():
        if source.error:
            yield f"{name}: {source.error}"
    if outbox and outbox.error:
        yield f"outbox: {outbox.error}"
    if broker and broker.error:
        yield f"broker: {broker.error}"
