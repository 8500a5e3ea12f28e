import re
import subprocess

import numpy as np
import pytest

from edgecap import EdgecapError, Event
from edgecap.audio.decoding import read_audio
from edgecap.config import AlertConfig
from edgecap.inference.spec import Label
from edgecap.node.alerts import Alert, find_label
from tests.rig.sounds import RATE, nuisance, write_wav

SIREN = Label("/m/03kmc9", "Siren")
LABELS = [SIREN, Label("/m/04qvtq", "Police car (siren)"), Label("/m/032s66", "Gunshot, gunfire")]


def changes(scores, **rule):
    """(start, end, score) of what a rule makes of hops of 2 s with these scores."""
    alert = Alert(AlertConfig(event="Siren", **rule), SIREN)
    found = [
        alert.hear([Event(SIREN.id, SIREN.name, score)], 2 * number, 2 * number + 2)
        for number, score in enumerate(scores)
    ]
    return [(change.start, change.end, change.strongest.score) for change in found if change]


def test_a_sound_must_last_to_start_an_alert():
    assert changes([0.9, 0, 0.9, 0, 0.49, 0.49, 0.49]) == []
    assert changes([0, 0.6, 0.7]) == [(2, None, 0.7)]
    assert changes([0.9], duration=0) == [(0, None, 0.9)]


def test_short_pauses_are_folded_into_one_alert():
    scores = [0.6, 0.6, 0, 0, 0.9, 0, 0, 0, 0, 0.6, 0.6]
    assert changes(scores) == [(0, None, 0.6), (0, 10, 0.9), (18, None, 0.6)]


def test_an_event_is_found_by_id_name_or_part_and_a_typo_gets_a_hint():
    assert find_label("siren", LABELS) == find_label(SIREN.id, LABELS) == SIREN
    assert find_label("Gunshot", LABELS) == LABELS[2]
    with pytest.raises(EdgecapError, match='did you mean "Siren"'):
        find_label("Sirene", LABELS)


def test_silence_ends_an_alert(bell_node, broker, clips, tmp_path):
    bells = np.pad(read_audio(clips["bells"], RATE), (3 * RATE, 6 * RATE))
    subscriber = broker.subscribe()
    node = bell_node(write_wav(tmp_path / "road.wav", bells), "--fast")
    assert node.wait() == 0
    start, *_, end = subscriber.wait("edgecap/n1/road/alert/bell", 2)
    assert (start["state"], start["seq"], start["end"]) == ("start", 0, None)
    assert (end["state"], end["reason"]) == ("end", "quiet")
    assert node.printed[2]["end"] <= start["start"] < end["end"] <= node.printed[9]["end"]


def test_a_hop_shorter_than_the_models_frame_starts_alerts_too(listen, bell_rule, looped):
    node = listen(looped("bells", 10), "--fast", alerts=[bell_rule], model={"window": 4})
    assert node.wait() == 0
    assert "the alert bell starts" in node.log


def test_one_source_can_be_run_alone_though_a_rule_names_another(listen, bell_rule, looped):
    sources = [{"name": name, "input": looped("bells", 10)} for name in ("pole", "gate")]
    rules = [bell_rule | {"sources": ["pole", "gate"]}]
    rules += [bell_rule | {"name": "other", "sources": ["gate"]}]
    node = listen("pole", "--fast", sources=sources, alerts=rules, model={"window": 4, "hop": 1})
    assert node.wait() == 0
    assert "pole: the alert bell starts" in node.log
    assert "other" not in node.log
    mistyped = listen("pole", sources=sources, alerts=[bell_rule | {"sources": ["gaet"]}])
    assert mistyped.wait() == 1
    assert "names the source 'gaet'" in mistyped.log


def test_an_alert_ends_when_its_source_goes_dead(bell_node, broker, looped):
    subscriber = broker.subscribe()
    node = bell_node("-", process={"stdin": subprocess.PIPE})
    node.process.stdin.write(looped("bells", 60).read_bytes()[: 9 * RATE])
    node.process.stdin.flush()
    subscriber.wait("/alert/bell", state="end", reason="no_audio")


def test_a_stopped_node_ends_its_alert_and_a_killed_one_retains_none(bell_node, broker, looped):
    subscriber = broker.subscribe()
    options = {"home_assistant": {"discovery": True}}
    node = bell_node(looped("bells", 60), **options)
    subscriber.wait("/alert/bell", state="start")
    assert node.stop() == 0
    subscriber.wait("/alert/bell", state="end", reason="stopped")
    starts = len(subscriber.wait("/alert/bell", state="start"))
    node = bell_node(looped("bells", 60), **options)
    subscriber.wait("/alert/bell", starts + 1, state="start")
    node.kill()
    subscriber.wait("/status", 2, state="offline")
    newcomer = broker.subscribe("edgecap/#")
    newcomer.client.publish("edgecap/marker", "{}")
    newcomer.wait("marker")
    retained = {message.topic for message in newcomer.received if message.retain}
    assert retained == {"edgecap/n1/status", "edgecap/n1/health"}


@pytest.mark.parametrize("name", ["hum", "wind"])
def test_hum_and_wind_raise_no_alarm(listen, tmp_path, name):
    wav = write_wav(tmp_path / "noise.wav", nuisance(name, 60))
    events = ("Siren", "Gunshot", "Screaming", "Glass", "Bell", "Dog")
    rules = [{"event": event, "duration": 0} for event in events]
    node = listen(wav, "--fast", alerts=rules, model={"window": 10, "hop": 2})
    assert node.wait() == 0
    assert len(node.printed) == 30
    assert "alert" not in node.log


def test_a_rule_fires_once_on_its_own_sound_and_on_no_other(listen, bell_rule, looped):
    files = [looped(name, 20) for name in ("bells", "dog", "rain")]
    rules = [bell_rule, {"event": "Dog"}]
    node = listen(*files, "--fast", alerts=rules, model={"window": 10, "hop": 2})
    assert node.wait() == 0
    starts = re.findall(r"(\w+): the alert (\w+) starts", node.log)
    assert sorted(starts) == [("bells", "bell"), ("dog", "dog")]


@pytest.mark.xfail(reason="the shipped model scores this siren under the rule's default of 0.5")
def test_the_siren_rule_of_the_docs_fires_on_a_siren(listen, looped):
    model = {"window": 10, "hop": 2}
    node = listen(looped("siren", 20), "--fast", alerts=[{"event": "Siren"}], model=model)
    assert node.wait() == 0
    assert "the alert siren starts" in node.log
