"""A broker inside this process, so that the demo needs nothing installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amqtt.broker import Broker


@contextmanager
def embedded_broker(
    host: str = "127.0.0.1", port: int = 0, plugins: dict[str, Any] | None = None
) -> Iterator[str]:
    """Gives the broker's URL. It speaks MQTT 3.1.1.

    Port 0 is a free one. `plugins` are amqtt's, and without them anybody may connect.
    """
    for chatty in ("amqtt", "asyncio", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    with socket.create_server((host, port)) as probe:
        address = "{}:{}".format(*probe.getsockname())

    async def start() -> Broker:
        anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        listeners = {"default": {"type": "tcp", "bind": address}}
        broker = Broker({"listeners": listeners, "plugins": plugins or anonymous})
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"mqtt://{address}"
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
