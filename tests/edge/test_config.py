import json
import re
from pathlib import Path
from urllib.parse import quote

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap import EdgecapError
from edgecap.config import Config, load_config
from edgecap.text import names
from edgecap.text.urls import CAMERA_PORTS, parse_url

STORED_V1 = Path(__file__).with_name("config_v1.toml")
MANUAL = Path(__file__).parents[2] / "docs" / "operating" / "configuration.md"


def test_a_config_of_version_1_opens():
    config = load_config(STORED_V1)
    assert (config.node, config.model.hop, config.outbox.max_mb) == ("corner-7", 1, 200)
    assert config.state_folder == STORED_V1.parent / "state"
    assert [rule.topic_name for rule in config.alerts_for("gate")] == ["siren"]
    assert config.alerts_for("pole") == []


def test_the_manual_has_every_key_and_a_valid_example(tmp_path):
    manual = MANUAL.read_text()
    (tmp_path / "node.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert load_config(tmp_path / "node.toml").mqtt.url
    tables = msgspec.json.schema(Config)["$defs"].values()
    keys = {key for table in tables for key in table["properties"]}
    assert [key for key in keys if not re.search(rf"`\[*{key}\]*`", manual)] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nwindw = 5", "unknown key `model.windw`; did you mean `window`?"),
        ("[[sources]]\ninput = 'mic'\ncolour = 1", "unknown key `sources[0].colour`"),
        ("[[sources]]\nname = 'x'", "missing key `input`"),
        ("[model]\nhop = '2'", "bad value for `model.hop`"),
        ("[publish]\nmode = 'often'", 'use one of "every_hop", "on_change"'),
        ("[outbox]\nmax_mb = nan", "bad value for `outbox.max_mb`"),
        ("node = 'a/b'", "'a/b' cannot be part of a topic"),
        ("[[alerts]]\nevent = 'Dog'\n[[alerts]]\nevent = 'dog'", "two alerts are named 'dog'"),
        ("[mqtt]\npassword = 'marker", "not valid TOML"),
        ("[mqtt]\npassword = 12345", "bad value for `mqtt.password`"),
        ("version = 2", "upgrade edgecap"),
        ("latitude = 52.5", "give both `latitude` and `longitude`"),
        ("latitude = 91\nlongitude = 0", "bad value for `latitude`"),
        ("[mqtt]\nalpn = ['mqtt', '']", "bad value for `mqtt.alpn[1]`"),
        pytest.param("node = " + 5000 * "[", "too deeply", id="nested arrays"),
        pytest.param("node = " + 5000 * "{a=", "too deeply", id="nested tables"),
        pytest.param("[a" + 2000 * ".a" + "]", "too deeply", id="dotted tables"),
        pytest.param("version = " + 5000 * "9", "not valid TOML", id="long number"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    (tmp_path / "node.toml").write_text(text)
    with pytest.raises(EdgecapError, match=re.escape(message)) as error:
        load_config(tmp_path / "node.toml")
    assert not re.search("marker|12345", str(error.value))


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = STORED_V1.read_text()
    (tmp_path / "plain.toml").write_text(text)
    (tmp_path / "windows.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_config(tmp_path / "windows.toml") == load_config(tmp_path / "plain.toml")


def test_flags_win_over_the_environment_and_that_over_the_file(cli, clips, tmp_path, monkeypatch):
    (tmp_path / "node.toml").write_text("node = 'file'\n[model]\nwindow = 3\nhop = 3")
    monkeypatch.setenv("EDGECAP_CONFIG", str(tmp_path / "node.toml"))
    monkeypatch.setenv("EDGECAP_NODE", "environment")
    monkeypatch.setenv("EDGECAP_HOP", "1")
    result = cli("listen", clips["dog"], "--fast", "--format", "json", "--node", "flag")
    assert [json.loads(line)["node"] for line in result.stdout.splitlines()] == 5 * ["flag"]


@given(st.text())
def test_any_text_becomes_a_safe_name(text):
    assert names.is_safe(names.make_safe(text, "fallback"))


@given(st.text(min_size=1))
def test_any_password_is_encoded_exactly_once(password):
    url = f"rtsp://cam:{quote(password, safe='')}@[::1]:554/a?b=c"
    address = parse_url(url, CAMERA_PORTS, "camera")
    assert (address.password, address.url_with_secrets()) == (password, url)
    assert str(address) == "rtsp://[::1]:554"


@pytest.mark.parametrize(
    ("url", "port", "path"), [("ws://broker", 80, ""), ("wss://broker/mqtt?a=b", 443, "/mqtt?a=b")]
)
def test_a_broker_may_be_reached_over_websockets(url, port, path):
    mqtt = load_config(None, {"mqtt.url": url, "mqtt.alpn": "mqtt"}).mqtt
    assert (mqtt.address().port, mqtt.address().path, mqtt.alpn_protocols) == (port, path, ["mqtt"])


def test_a_tilde_in_a_flag_is_the_home_folder():
    assert load_config(None, {"state_dir": "~/state"}).state_folder == Path.home() / "state"


def test_a_source_keeps_its_settings_however_its_input_is_spelled(tmp_path, monkeypatch):
    (tmp_path / "a.wav").touch()
    (tmp_path / "link.wav").symlink_to("a.wav")
    (tmp_path / "node.toml").write_text(
        "[[sources]]\ninput = 'a.wav'\ncalibration_db = 110\n"
        "[[sources]]\ninput = 'rtsp://camera/x'\ncalibration_db = 120"
    )
    monkeypatch.chdir(tmp_path)
    config = load_config("node.toml")
    spellings = ["a.wav", f"../{tmp_path.name}/./a.wav", "link.wav", "RTSP://Camera:554/x", "b.wav"]
    sources = config.with_inputs(spellings).sources
    assert [source.calibration_db for source in sources] == [110, 120, None]


def test_a_pulled_models_name_stays_a_name_unless_that_path_exists(tmp_path):
    (tmp_path / "node.toml").write_text("[model]\npath = 'ced-tiny'")
    assert load_config(tmp_path / "node.toml").model.path == "ced-tiny"
    (tmp_path / "ced-tiny").mkdir()
    assert load_config(tmp_path / "node.toml").model.path == str(tmp_path / "ced-tiny")


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ('version = 1\r\nnode =\u00a0"a"', "no-break space"),
        ("[mqtt]\npassword = \u201csecret\u201d", "left double quotation mark"),
        ("```toml\nversion = 1\n```", "grave accent"),
    ],
)
def test_a_mark_from_a_web_page_is_named_but_not_its_line(tmp_path, text, mark):
    (tmp_path / "node.toml").write_text(text, "utf-8")
    with pytest.raises(EdgecapError, match=f"retype the {mark} there") as caught:
        load_config(tmp_path / "node.toml")
    assert "secret" not in str(caught.value)
