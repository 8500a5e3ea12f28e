"""Logins, access rules and TLS."""

import socket
import ssl
import subprocess
import threading
from urllib.parse import quote

import psutil
import pytest

from edgecap.config import MqttConfig, load_config
from edgecap.errors import EdgecapError

PASSWORD = "p#ss@w:rd/%1-marker"


def test_an_awkward_password_works_by_url_config_file_and_environment(
    idle_broker, tmp_path, monkeypatch, cli, probe
):
    idle_broker.require_login(n1=PASSWORD)
    url = idle_broker.start().url
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    assert probe(MqttConfig(url=url.replace("//", f"//n1:{quote(PASSWORD, safe='')}@")))
    for line in (f"password = '{PASSWORD}'", "password_file = 'secret'"):
        (tmp_path / "node.toml").write_text(f"[mqtt]\nurl = '{url}'\nusername = 'n1'\n{line}")
        assert probe(load_config(tmp_path / "node.toml").mqtt)
    monkeypatch.setenv("EDGECAP_MQTT_USERNAME", "n1")
    monkeypatch.setenv("EDGECAP_MQTT_PASSWORD", PASSWORD)
    assert cli("forget", "n1", "--mqtt", url).returncode == 0


def test_a_refused_login_is_named_and_messages_are_kept(listen, idle_broker, street, tmp_path):
    idle_broker.require_login(n1=PASSWORD, reader="x")
    subscriber = idle_broker.start().subscribe(login=("reader", "x"))
    (tmp_path / "secret").write_text("wrong-marker")
    node = listen(street, broker=idle_broker, mqtt={"username": "n1", "password_file": "secret"})
    node.wait_for_log("refused the login: Not authorized")
    node.wait_for_more(2)
    assert "marker" not in str(node.health())
    (tmp_path / "secret").write_text(PASSWORD)
    subscriber.wait("/caption", seq=0)
    assert "marker" not in node.log


def test_a_refused_publish_is_named_and_sent_once_it_is_allowed(listen, idle_broker, street):
    idle_broker.max_queued_messages = 1000
    idle_broker.set_access("topic read #\ntopic write edgecap/n1/+\n")
    subscriber = idle_broker.start().subscribe()
    node = listen(street, broker=idle_broker)
    node.wait_for_log("refused edgecap/n1/rain/caption: Not authorized")
    node.wait_for_more(2)
    assert node.health()["broker"]["refused"] > 0
    idle_broker.set_access("topic readwrite #\n")
    node.wait_for_log("is accepted again")
    assert node.stop() == 0
    subscriber.wait("/status", state="offline")
    assert sorted(subscriber.on("/caption"), key=lambda message: message["seq"]) == node.printed


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, options in {
        "ca": ["-addext", "keyUsage=keyCertSign"],
        "server": [*signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": signed,
    }.items():
        command = f"openssl req -x509 -nodes -newkey ed25519 -subj /CN={name}".split()
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def tls(idle_broker, certificates, request):
    """The settings that reach a second listener of `idle_broker`, which wants a certificate."""
    scheme = getattr(request, "param", "mqtts")
    port = idle_broker.add_listener(
        f"protocol {'websockets' if scheme == 'wss' else 'mqtt'}",
        "require_certificate true",
        f"cafile {certificates}/ca.crt",
        f"certfile {certificates}/server.crt",
        f"keyfile {certificates}/server.key",
    )
    idle_broker.start()
    files = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
    paths = {key: str(certificates / name) for key, name in files.items()}
    return {"url": f"{scheme}://127.0.0.1:{port}", **paths}


@pytest.mark.parametrize("tls", ["mqtts", "wss"], indirect=True)
def test_captions_travel_over_tls_with_a_client_certificate(listen, idle_broker, tls, clips):
    subscriber = idle_broker.subscribe()
    node = listen(clips["dog"], "--fast", mqtt=tls)
    assert node.wait() == 0
    assert subscriber.wait("/caption", 20) == node.printed


def test_each_tls_fault_is_named(tls, probe):
    for changes, cause in [
        ({"ca_file": None}, "cannot trust"),
        ({"url": tls["url"].replace("127.0.0.1", "localhost")}, "Hostname mismatch"),
        ({"cert_file": None, "key_file": None}, "client certificate"),
        ({"key_file": tls["ca_file"]}, "not a matching pair"),
        ({"ca_file": "/absent.crt"}, "No such file"),
        ({"url": tls["url"].replace("mqtts", "mqtt")}, "use mqtts://"),
        ({"url": tls["url"].replace("mqtts", "ws")}, "use wss://"),
        ({"url": tls["url"].replace("mqtts", "wss")}, "did not open a WebSocket"),
    ]:
        with pytest.raises(EdgecapError, match=cause):
            probe(MqttConfig(**tls | changes))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_captions_travel_over_a_websocket(listen, idle_broker, clips, protocol):
    port = idle_broker.add_listener("protocol websockets")
    subscriber = idle_broker.start().subscribe()
    sockets = psutil.Process(idle_broker.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    mqtt = {"url": f"ws://127.0.0.1:{port}", "protocol": protocol}
    node = listen(clips["dog"], "--fast", mqtt=mqtt)
    assert node.wait() == 0
    assert subscriber.wait("/caption", 20) == node.printed


def test_alpn_is_offered(certificates, probe):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    context.set_alpn_protocols(["h2", "x-amzn-mqtt-ca"])
    chosen = []

    def greet():
        with context.wrap_socket(server.accept()[0], server_side=True) as link:
            chosen.append(link.selected_alpn_protocol())
            link.recv(1000)
            link.sendall(b"\x20\x02\0\0")
            link.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, daemon=True).start()
        url, ca_file = f"mqtts://127.0.0.1:{server.getsockname()[1]}", str(certificates / "ca.crt")
        probe(MqttConfig(url=url, ca_file=ca_file, protocol="3.1.1", alpn="x-amzn-mqtt-ca"))
    assert chosen == ["x-amzn-mqtt-ca"]
