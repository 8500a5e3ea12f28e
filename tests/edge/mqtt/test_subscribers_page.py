"""What docs/using/subscribers.md tells people to copy."""

import json
import re
import sys
from pathlib import Path

import jsonschema

from edgecap import messages

PAGE = (Path(__file__).parents[3] / "docs" / "using" / "subscribers.md").read_text()


def blocks(start):
    return re.findall(rf"```{start}\n(.*?)```", PAGE, re.DOTALL)


def test_its_messages_fit_the_schema():
    assert len(blocks("json")) == 4
    for message in map(json.loads, blocks("json")):
        jsonschema.validate(message, messages.json_schema())


def test_its_subscriber_prints_a_nodes_captions(listen, broker, street, background):
    (script,) = blocks("python")
    script = script.replace('"localhost", 1883', f'"127.0.0.1", {broker.port}')
    subscriber = background("-uc", script, program=[sys.executable])
    node = listen(street, broker=broker, model={"min_confidence": 0})
    subscriber.wait_for_more()
    node.stop()
    assert subscriber.lines[0].decode().strip() in [str(m["caption"]) for m in node.printed]


def test_its_access_rules_bind_a_node_to_its_own_topics(listen, idle_broker, clips):
    (rules,) = blocks("\n# /etc/mosquitto/edgecap.acl")
    idle_broker.require_login(n1="x", dashboard="x")
    idle_broker.set_access(rules)
    subscriber = idle_broker.start().subscribe(login=("dashboard", "x"))
    common = {"broker": idle_broker, "mqtt": {"username": "n1", "password": "x"}}
    other = listen(clips["dog"], node="n2", state_dir="n2", **common)
    own = listen(clips["dog"], "--fast", **common)
    other.wait_for_log("refused edgecap/n2/")
    assert own.wait() == 0
    assert "refused" not in own.log
    subscriber.wait("/caption", 20)
    assert all(message.topic.startswith("edgecap/n1/") for message in subscriber.received)
