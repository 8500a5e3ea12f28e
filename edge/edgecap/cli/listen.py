"""`edgecap listen`."""

import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import click

from edgecap.cli import streams
from edgecap.cli.options import format_option, node_options, print_option
from edgecap.cli.views import lines
from edgecap.config import Config
from edgecap.messages import CaptionMessage, SourceMessage

if TYPE_CHECKING:
    from edgecap.node.runner import Node

Show = Callable[[Any], None]


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@node_options
@format_option()
@print_option("caption", "The messages to print")
@click.option("--fast", is_flag=True, help="Read files as fast as possible, and skip no window.")
@click.option("--quiet", is_flag=True, help="Print no messages, only the log.")
@click.option(
    "--wait/--no-wait",
    default=None,
    help="Wait for a microphone that is missing at the start. [default: with --mqtt or --config]",
)
def listen(
    config: Config,
    sources: tuple[str, ...],
    output_format: str,
    kinds: tuple[type, ...],
    fast: bool,
    quiet: bool,
    wait: bool | None,
) -> int:
    """Caption live sound, and publish it over MQTT.

    SOURCE is mic (the default), mic:NAME, rtsp://HOST/PATH, a file, or - for WAV on standard
    input. SIGHUP loads the model again, and SIGTERM stops the node cleanly.
    """
    from edgecap.node.runner import Node

    streams.queue_log()
    if wait is None:
        wait = bool(config.mqtt.url or click.get_current_context().params["config_file"])
    node = Node(config.with_inputs(sources), fast=fast, wait_for_microphones=wait)
    _obey_signals(node)
    publishing = bool(config.mqtt.url)
    # Where printing is the only output, or nothing is live, the reader sets the pace.
    patient = fast or not publishing
    with (
        streams.queued_output(publishing, lambda: patient and not node.stopping) as output,
        _open_view(node, None if quiet else output_format, kinds) as view,
    ):

        def show(message: SourceMessage) -> None:
            view(message)
            if output.error and not publishing:
                node.stop()

        node.count_unprinted = lambda: output.dropped
        return 0 if node.run(show, kinds) else 1


def _obey_signals(node: "Node") -> None:
    had_terminal = sys.stdout.isatty()

    def on_hangup(*_: object) -> None:
        terminal_closed = had_terminal and not sys.stdout.isatty()
        node.stop() if terminal_closed else node.reload()

    def on_stop(number: int, _: object) -> None:
        node.stop()
        # A second Ctrl-C ends the process at once. The outbox loses nothing by that.
        signal.signal(number, signal.SIG_DFL)

    signal.signal(signal.SIGHUP, on_hangup)
    signal.signal(signal.SIGINT, on_stop)
    signal.signal(signal.SIGTERM, on_stop)


def _open_view(
    node: "Node", output_format: str | None, kinds: tuple[type, ...]
) -> AbstractContextManager[Show]:
    if output_format is None:
        return nullcontext(lambda _: None)
    if output_format == "json":
        return nullcontext(lines.print_json)
    if sys.stdout.isatty() and kinds == (CaptionMessage,):
        from edgecap.cli.views.listening import live_view

        return live_view(node)
    return nullcontext(lambda message: lines.print_line(lines.message_line(message)))
