from contextlib import closing

import pytest

from edgecap.mqtt.connection import Broker, passing_client_id


@pytest.fixture(scope="session")
def probe():
    """Logs in and out with an MqttConfig, and says what it reached."""

    def log_in(settings):
        with closing(Broker(settings).connect(passing_client_id("test"))) as connection:
            return connection.description

    return log_in
