import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgecap_dashboard.store.records import Rejected, read_record
from tests.rig.dashboard import MORNING, Packet, alert, caption, detection, health, levels, status

TOPIC = caption(0).topic


@pytest.mark.parametrize(
    "packet",
    [
        Packet(TOPIC, b""),
        Packet(TOPIC, b"\xff\xfe"),
        Packet(TOPIC, b"[" * 100_000),
        Packet(TOPIC, b"{}"),
        Packet(TOPIC, caption(0, node="another").payload),
        caption(0, schema=2),
        caption(2**63, at=MORNING),
        caption(0, start="2026-02-30T08:00:00.000Z"),
        caption(0, end="9999-12-31T23:59:59.000Z"),
        caption(0, level_dbfs=1e300),
        caption(0, boot="b" * 5000),
        caption(0, node="n1\n"),
        detection(0, 0, state="end"),
        levels(MORNING, [-40.0], lafmax_1s_dbfs=[])[0],
        levels(MORNING, [-40.0], calibration_db=1e9)[0],
    ],
    ids=range(15),
)
def test_what_is_malformed_is_rejected(packet):
    with pytest.raises(Rejected, match="malformed"):
        read_record(*packet)


def test_other_topics_are_none_of_our_business():
    assert read_record("edgecap/n1/mic/alert/siren/state", b"ON") is None
    assert read_record("edgecap/n1/health", b"") is None


EXAMPLES = [caption(0), detection(1, 0, lasted=2), alert(0), *levels(MORNING, [-9.0]), health()]
ODD_VALUES = st.one_of(
    st.sampled_from([None, True, [], {}, "a\0b", "\ud800", 2**53 - 1, 2**64, -1, 1e308, 299.9]),
    st.text(max_size=5),
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(packet=st.sampled_from([*EXAMPLES, status()]), value=ODD_VALUES, data=st.data())
def test_whatever_is_accepted_can_be_stored_and_read(site, packet, value, data):
    """One message that a database refused would hold up all those behind it."""
    key = data.draw(st.sampled_from(sorted(packet.fields)))
    fresh = {"boot": data.draw(st.uuids()).hex, key: value}
    with suppress(Rejected):
        site.record(Packet(packet.topic, json.dumps(packet.fields | fresh).encode()))
        kind = packet.topic.split("/")[-1]
        site.get({"caption": "captions", "detection": "detections"}.get(kind, "nodes"), limit=1)
