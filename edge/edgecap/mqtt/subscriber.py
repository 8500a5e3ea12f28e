"""A subscription that outlives its connections."""

import logging
import time
from collections.abc import Generator

from paho.mqtt.client import MQTTMessage

from edgecap.errors import EdgecapError
from edgecap.mqtt.backoff import Backoff
from edgecap.mqtt.connection import Broker, BrokerError, passing_client_id

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25


def subscribe(broker: Broker, topics: list[str]) -> Generator[MQTTMessage | None, None, None]:
    """Each message, and None whenever it is quiet. Only a first connection that fails is fatal."""
    client_id, backoff = passing_client_id("watch"), Backoff()
    ever_linked = False
    while True:
        linked_at = None
        try:
            link = broker.connect(client_id)
            try:
                if not link.subscribe(topics):
                    raise EdgecapError(f"{broker.address} refused to send {', '.join(topics)}")
                ever_linked, linked_at = True, time.monotonic()
                log.info("watching %s with %s", ", ".join(topics), link.description)
                while True:
                    link.poll(_IDLE_SECONDS)
                    if not link.inbox:
                        yield None
                    yield from link.inbox
                    link.inbox.clear()
            finally:
                link.close()
        except BrokerError as error:
            if not ever_linked:
                raise
            if linked_at is not None:
                log.warning("%s; trying again", error)
        time.sleep(backoff.next_wait(time.monotonic() - linked_at if linked_at else 0))
        yield None
