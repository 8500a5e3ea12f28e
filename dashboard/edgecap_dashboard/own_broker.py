"""The broker that runs when none is given. It keeps everything in memory."""

import hmac
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import msgspec
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from edgecap.config import MqttConfig
from edgecap.errors import EdgecapError
from edgecap.mqtt.embedded import embedded_broker
from edgecap_dashboard.settings import Settings, is_loopback

log = logging.getLogger("edgecap.dashboard")


class OneLogin(BaseAuthPlugin):
    @dataclass
    class Config:
        username: str = ""
        password: str = ""

    async def authenticate(self, *, session: Session) -> bool:
        given, wanted = (session.password or "").encode(), self.config.password.encode()
        return hmac.compare_digest(given, wanted) and session.username == self.config.username


@contextmanager
def own_broker(settings: Settings, usual_port: int = 1883) -> Iterator[MqttConfig]:
    """Gives the way to connect to it. It asks everybody for the login in [mqtt], if one is set."""
    host, port = settings.broker_host, settings.broker_port or usual_port
    login = {"username": settings.mqtt.username, "password": settings.mqtt.read_password()}
    plugins = {f"{__name__}.{OneLogin.__name__}": login} if all(login.values()) else None
    if not plugins and not is_loopback(host):
        raise EdgecapError(
            f"anyone could use a broker at {host or 'every address'}, so it needs a login; "
            "set EDGECAP_MQTT_USERNAME and EDGECAP_MQTT_PASSWORD_FILE"
        )
    if settings.shared:
        raise EdgecapError("the built-in broker has no shared subscriptions; give --mqtt URL")
    with ExitStack() as stack:
        try:
            url = stack.enter_context(embedded_broker(host, port, plugins))
        except OSError as error:
            raise EdgecapError(
                f"cannot start a broker at {host}:{port}: {error.strerror}; if one runs there, "
                f"give --mqtt mqtt://localhost:{port}, and otherwise another --broker-port"
            ) from None
        log.warning(
            "the built-in broker is for trying things out: it holds messages in memory, so a kill "
            "loses some that it has acknowledged. For real use, give --mqtt and a Mosquitto"
        )
        log.info("nodes can publish to it: edgecap listen --mqtt %s", url)
        url = url.replace("//0.0.0.0:", "//127.0.0.1:")
        yield msgspec.structs.replace(settings.mqtt, url=url, protocol="3.1.1")
