"""`edgecap forget`."""

import click
import msgspec

from edgecap import messages
from edgecap.cli.options import config_options
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.text import names


@click.command()
@click.argument("name", metavar="NODE")
@config_options("mqtt")
def forget(config: Config, name: str) -> None:
    """Remove a retired node from the broker and from Home Assistant.

    Clears its retained status, health and discovery messages. Stop the node first.
    """
    from edgecap.mqtt import home_assistant
    from edgecap.mqtt.connection import clear_retained

    if not names.is_safe(name):
        raise EdgecapError(f"{name!r} cannot be a node's name; {names.RULE}")
    discovery = home_assistant.config_topic(msgspec.structs.replace(config, node=name))
    topics = [messages.status_topic(name), messages.health_topic(name), discovery]
    clear_retained(config.mqtt, topics)
    click.echo(f"Cleared {', '.join(topics)}", err=True)
