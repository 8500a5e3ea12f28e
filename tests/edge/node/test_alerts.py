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


def test_silence_ends_an_alert(siren_node, broker, clips, tmp_path):
    siren = np.pad(read_audio(clips["siren"], RATE), (3 * RATE, 6 * RATE))
    subscriber = broker.subscribe()
    node = siren_node(write_wav(tmp_path / "road.wav", siren), "--fast")
    assert node.wait() == 0
    start, *_, end = subscriber.wait("edgecap/n1/road/alert/siren", 2)
    assert (start["state"], start["seq"], start["end"]) == ("start", 0, None)
    assert (end["state"], end["reason"]) == ("end", "quiet")
    assert node.printed[2]["end"] <= start["start"] < end["end"] <= node.printed[9]["end"]


def test_a_hop_shorter_than_the_models_frame_starts_alerts_too(listen, siren_rule, looped):
    node = listen(looped("siren", 10), "--fast", alerts=[siren_rule], model={"window": 4})
    assert node.wait() == 0
    assert "the alert siren starts" in node.log


def test_one_source_can_be_run_alone_though_a_rule_names_another(listen, siren_rule, looped):
    sources = [{"name": name, "input": looped("siren", 10)} for name in ("pole", "gate")]
    rules = [siren_rule | {"sources": ["pole", "gate"]}]
    rules += [siren_rule | {"name": "other", "sources": ["gate"]}]
    node = listen("pole", "--fast", sources=sources, alerts=rules, model={"window": 4, "hop": 1})
    assert node.wait() == 0
    assert "pole: the alert siren starts" in node.log
    assert "other" not in node.log
    mistyped = listen("pole", sources=sources, alerts=[siren_rule | {"sources": ["gaet"]}])
    assert mistyped.wait() == 1
    assert "names the source 'gaet'" in mistyped.log


def test_an_alert_ends_when_its_source_goes_dead(siren_node, broker, looped):
    subscriber = broker.subscribe()
    node = siren_node("-", process={"stdin": subprocess.PIPE})
    node.process.stdin.write(looped("siren", 60).read_bytes()[: 9 * RATE])
    node.process.stdin.flush()
    subscriber.wait("/alert/siren", state="end", reason="no_audio")


def test_a_stopped_node_ends_its_alert_and_a_killed_one_retains_none(siren_node, broker, looped):
    subscriber = broker.subscribe()
    options = {"home_assistant": {"discovery": True}}
    node = siren_node(looped("siren", 60), **options)
    subscriber.wait("/alert/siren", state="start")
    assert node.stop() == 0
    subscriber.wait("/alert/siren", state="end", reason="stopped")
    starts = len(subscriber.wait("/alert/siren", state="start"))
    node = siren_node(looped("siren", 60), **options)
    subscriber.wait("/alert/siren", starts + 1, state="start")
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
    rules = [{"event": name, "duration": 0} for name in ("Siren", "Gunshot", "Screaming", "Glass")]
    node = listen(wav, "--fast", alerts=rules, model={"window": 10, "hop": 2})
    assert node.wait() == 0
    assert len(node.printed) == 30
    assert "alert" not in node.log


def test_a_siren_on_television_is_one_alert_however_often_it_repeats(listen, siren_rule, tmp_path):
    wav = write_wav(tmp_path / "news.wav", nuisance("television", 60))
    rule = siren_rule | {"release": 6}
    node = listen(wav, "--fast", alerts=[rule], model={"window": 10, "hop": 2})
    assert node.wait() == 0
    assert node.log.count("the alert siren starts") == 1
