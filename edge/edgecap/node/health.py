"""What a node says of its own condition."""

import time
from collections.abc import Iterator

from edgecap.messages import BrokerHealth, OutboxHealth, SourceHealth, SourceState
from edgecap.node.pipeline import Pipeline

FAULTS = {
    "dead": "the microphone gives no signal at all; check its wiring, and that it is not muted",
    "clipping": "the signal is clipping; lower the gain",
}


def source_health(channel: Pipeline, captions: int, timeout: float) -> SourceHealth:
    capture = channel.capture
    state: SourceState = "ended" if channel.finished else capture.state
    error = capture.error
    if state == "ended" and not channel.finished:
        state = "listening"
    if state == "listening":
        # A pipe has no timeout of its own, and a driver can hang in spite of one.
        if capture.queue.empty() and time.monotonic() - capture.last_arrival > timeout + 1:
            state, error = "down", f"no audio for {timeout:g} s"
        elif channel.fault:
            state, error = channel.fault, FAULTS[channel.fault]
    if capture.error and not capture.source.live:
        # The log has the cause. It holds a file's path, which is not for subscribers.
        error = "could not be read"
    return SourceHealth(
        state=state,
        input=capture.source.description,
        error=error,
        lag_s=round(channel.lag, 2),
        captions=captions,
        skipped_windows=channel.skipped,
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
