"""A node that comes back from a long outage, and goes on captioning while it catches up."""

import time
from contextlib import closing
from itertools import cycle

from benchmarks.node.stage import NODE, Rows, Testbed, cpu_seconds, real_captions
from edgecap import messages
from edgecap.mqtt.outbox import Outbox

MESSAGES = 100_000
_LONGEST_SECONDS = 200


def measure(stage: Testbed) -> Rows:
    with closing(Outbox(stage.folder, 10**9)) as outbox:
        for seq, caption in zip(range(MESSAGES), cycle(real_captions())):
            old = caption | {"boot": "earlier", "seq": seq}
            outbox.put(messages.caption_topic(NODE, "mic"), messages.encode(old))
    stage.broker.start()
    watch = stage.start_watch("--format=json")
    node = stage.start_node(stage.broker.url)
    node.wait_for_log("connected with")
    began, cpu_before, lag = time.monotonic(), cpu_seconds(node.process), 0.0
    while (health := stage.health())["outbox"]["depth"]:
        if time.monotonic() - began > _LONGEST_SECONDS:
            raise TimeoutError(f"the outbox did not drain: {health}")
        lag = max(lag, health["sources"]["mic"]["lag_s"])
        time.sleep(0.25)
    seconds, cpu = time.monotonic() - began, cpu_seconds(node.process) - cpu_before
    node.stop()
    watch.wait_until(lambda: watch.lines and b'"offline"' in watch.lines[-1])
    arrived = [(m["boot"], m["seq"]) for m in watch.printed if m["topic"].endswith("/caption")]
    made = [("earlier", seq) for seq in range(MESSAGES)]
    made += [(m["boot"], m["seq"]) for m in node.printed]
    source = health["sources"]["mic"]

    yield f"A backlog of {MESSAGES:,}", "Measured"
    yield "Drained in", f"{seconds:.1f} s, or {MESSAGES / seconds:,.0f} a second"
    yield "The node's CPU time", f"{cpu:.1f} s"
    live = f"{source['captions']} made, {source['skipped_windows']} skipped"
    yield "Live captions meanwhile", f"{live}, lag at most {lag:.2f} s"
    lost, repeated = len(set(made) - set(arrived)), len(arrived) - len(set(arrived))
    order = "in order" if arrived == made else "not as sent"
    yield "At `watch`", f"{lost} lost, {repeated} repeated, {order}"
