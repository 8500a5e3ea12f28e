import socket

import pytest

from edgecap.errors import EdgecapError
from edgecap.mqtt.connection import Broker, BrokerError
from edgecap_dashboard.own_broker import own_broker
from edgecap_dashboard.settings import load_settings
from tests.rig import free_port
from tests.rig.dashboard import caption, publish


@pytest.fixture
def settings_from(tmp_path):
    def load(text, **overrides):
        (tmp_path / "site.toml").write_text(text)
        return load_settings(str(tmp_path / "site.toml"), overrides)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('host = "0.0.0.0"', "needs a login"),
        ('host = ""', "needs a login"),
        ('url = "https://noise.example"', "needs a login"),
        ('timezone = "Paris"', "no time zone"),
        ("retention = 30", "did you mean `retention_days`"),
        ("retention_days = 0", "retention_days"),
        ("periods = {evening = 6}", "in that order"),
        ('[[users]]\nusername = "a"\nrole = "admin"', '"operator"'),
        ("version = 2", "upgrade edgecap"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(settings_from, text, message):
    with pytest.raises(EdgecapError, match=message):
        settings_from(text)


def test_a_database_is_beside_its_config_unless_a_flag_names_it(settings_from, tmp_path):
    assert settings_from('db = "a.sqlite"').database == str(tmp_path / "a.sqlite")
    assert settings_from('db = "a.sqlite"', db="b.sqlite").database == "b.sqlite"


def test_the_built_in_broker_needs_a_login_off_loopback_and_checks_it(settings_from):
    with pytest.raises(EdgecapError, match="needs a login"):
        own_broker(settings_from('broker_host = "0.0.0.0"')).__enter__()
    port = free_port()
    settings = settings_from('mqtt = {username = "city", password = "right"}', broker_port=port)
    with own_broker(settings) as mqtt:
        Broker(mqtt).connect("right").close()
        for login in ("city:wrong@", "other:right@", ""):
            with pytest.raises(BrokerError):
                publish(f"mqtt://{login}127.0.0.1:{port}", [caption(0)])


def test_a_port_that_is_taken_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("dashboard", "--port", free_port(), "--broker-port", taken.getsockname()[1])
    assert result.returncode == 1
    assert "--broker-port" in result.stderr
