"""The node's loop. Each source, the broker and HTTP have a thread; the model runs on this one."""

import logging
import queue
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version

from edgecap import messages
from edgecap.captioner import Captioner
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.messages import (
    AlertMessage,
    CaptionMessage,
    CommandMessage,
    HealthMessage,
    ReplyMessage,
)
from edgecap.mqtt.connection import Broker
from edgecap.node import health, state_folder
from edgecap.node.alerts import check_rules
from edgecap.node.capture import Capture
from edgecap.node.clocks import WallClock
from edgecap.node.control import Control
from edgecap.node.delivery import Delivery
from edgecap.node.loader import Loader
from edgecap.node.pipeline import Pipeline
from edgecap.node.reporter import Reporter
from edgecap.node.sources import open_sources
from edgecap.node.systemd import Systemd
from edgecap.text import faults

log = logging.getLogger(__name__)

_CHORES_SECONDS = 0.5
_HUNG_SECONDS = 60.0
_MOST_WAITING_COMMANDS = 100


class Node:
    def __init__(
        self,
        config: Config,
        *,
        fast: bool = False,
        wait_for_microphones: bool = True,
        clock: WallClock | None = None,
    ) -> None:
        """Checks the config and loads the model. Nothing is opened until `run`."""
        self.boot = secrets.token_hex(4)
        self._broker = Broker(config.mqtt) if config.mqtt.url else None
        self._clock = clock or WallClock()
        self._control = Control(config, self.boot, self._clock) if config.control.enabled else None
        self.config, self.captioner = self._load_first(config)
        config = self.config
        # Unlike an Event, this may be used in a signal handler.
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.pipelines: dict[str, Pipeline] = {}
        self._reporters: dict[str, Reporter] = {}
        sources = open_sources(config, self.captioner.sample_rate, fast)
        for source, entry in zip(sources, config.sources, strict=True):
            wait = wait_for_microphones or not entry.is_microphone
            capture = Capture(source, self._wake, fast, wait_for_first=wait)
            self.pipelines[source.name] = Pipeline(capture, self.captioner)
            self._reporters[source.name] = Reporter(
                config,
                source.name,
                entry.calibration_db,
                self.captioner.labels,
                self.boot,
                self._clock,
            )
        self._skips = {name: health.RecentSkips() for name in self.pipelines}
        self._delivery: Delivery | None = None
        self._systemd = Systemd()
        self._version = version("edgecap")
        self._started = self._last_chores = time.monotonic()
        self.count_unprinted: Callable[[], int] = lambda: 0
        self.stopping = self._reload_wanted = False
        self._inbox: deque[tuple[bytes, bool]] = deque(maxlen=_MOST_WAITING_COMMANDS)
        # Changes of settings wait for each other, since one may need the model loaded again.
        self._changes: deque[CommandMessage] = deque(maxlen=_MOST_WAITING_COMMANDS)
        self._loading: tuple[Loader, CommandMessage | None] | None = None
        self._reload_error: str | None = None
        self._announced: Captioner | None = None

    def stop(self) -> None:
        self.stopping = True
        self._wake()

    def reload(self) -> None:
        """Loads the bundle again beside the running one, and changes over if it is sound."""
        self._reload_wanted = True
        self._wake()

    def run(self, show: Callable[[CaptionMessage], None]) -> bool:
        """Until every source has ended, or `stop`. Says whether no source was given up."""
        config = self.config
        with ExitStack() as stack:
            if self._broker or config.state_dir:
                stack.enter_context(state_folder.claim(config.state_folder))
            if config.health.http_port:
                from edgecap.node.monitor import serve

                address = (config.health.http_host, config.health.http_port)
                stack.enter_context(serve(*address, self.health))
            if self._broker:
                on_command = self._on_command if self._control else None
                self._delivery = Delivery(config, self._broker, self.boot, on_command)
                self._delivery.describe(config, list(self.pipelines), self.captioner.model_name)
                self._delivery.publisher.thread.start()
                stack.callback(self._delivery.finish, self.health, lambda: self.stopping)
            stack.callback(self._stop_sources)
            if self._control and self._control.paused:
                log.info("paused by an earlier command; `edgecap control` can resume it")
                self._pause()
            for pipeline in self.pipelines.values():
                pipeline.capture.thread.start()
            self._systemd.notify("READY=1")
            self._loop(show)
            self._systemd.notify("STOPPING=1")
            captures = [pipeline.capture for pipeline in self.pipelines.values()]
            return not any(capture.state == "ended" and capture.error for capture in captures)

    def health(self) -> HealthMessage:
        """Any thread may ask."""
        now, delivery, captioner = time.monotonic(), self._delivery, self.captioner
        timeout = self.config.health.source_timeout
        sources = {
            name: health.source_health(pipeline, self._reporters[name].captions, timeout)
            for name, pipeline in self.pipelines.items()
        }
        outbox = delivery.outbox_health() if delivery else None
        broker = delivery.publisher.health() if delivery else None
        hung = "node: its loop is stuck" if now - self._last_chores > _HUNG_SECONDS else None
        problems = [*health.problems(sources, outbox, broker), self._reload_error, hung]
        for name, pipeline in self.pipelines.items():
            lines = filter(None, [*pipeline.problems, self._skips[name].problem])
            problems += [f"{name}: {line}" for line in lines]
        problems += delivery.problems() if delivery else []
        problems += self._control.problems() if self._control else []
        return HealthMessage(
            schema=messages.SCHEMA,
            node=self.config.node,
            boot=self.boot,
            time=self._clock.stamp(now),
            uptime_s=round(now - self._started, 1),
            problems=tuple(filter(None, problems)),
            version=self._version,
            model=captioner.model_name,
            backend=captioner.backend,
            precision=captioner.precision,
            sources=sources,
            outbox=outbox,
            broker=broker,
            clock_steps=self._clock.steps,
            time_doubtful=self._clock.doubtful,
            unprinted_lines=self.count_unprinted(),
            control=self._control.health() if self._control else None,
        )

    def _loop(self, show: Callable[[CaptionMessage], None]) -> None:
        while not self.stopping and not all(p.finished for p in self.pipelines.values()):
            if time.monotonic() - self._last_chores >= _CHORES_SECONDS:
                self._do_chores()
            while not self._wakes.empty():
                self._wakes.get()
            self._tend_commands()
            self._tend_changes()
            worked = [self._step(name, show) for name in self.pipelines]
            if not any(worked) and not self.stopping:
                with suppress(queue.Empty):
                    self._wakes.get(timeout=_CHORES_SECONDS)

    def _step(self, name: str, show: Callable[[CaptionMessage], None]) -> bool:
        pipeline, reporter = self.pipelines[name], self._reporters[name]
        fault = pipeline.fault
        hop = pipeline.step()
        if hop is None:
            return False
        self._skips[name].note_caption(pipeline.skipped)
        self._clock.follow()
        self._announce_model()
        if message := reporter.caption(hop, self.captioner.model_name):
            # Stored first, so that what was shown cannot be lost.
            if self._delivery:
                self._delivery.send(message)
            show(message)
        for alert in reporter.alerts_in(hop):
            self._send_alert(alert)
        if hop.fault and hop.fault != fault and pipeline.capture.source.live:
            log.warning("%s: %s", name, health.FAULTS[hop.fault])
        return True

    def _announce_model(self) -> None:
        """Waits for a first caption, so that a source that cannot be read gets just its error."""
        captioner = self.captioner
        if self._announced is not captioner:
            self._announced = captioner
            log.info("%s", health.backend_line(captioner))

    def _do_chores(self) -> None:
        self._last_chores = time.monotonic()
        self._systemd.ping()
        self._clock.follow()
        for reporter in self._reporters.values():
            for alert in reporter.alerts_without_audio():
                self._send_alert(alert)
        if self._delivery:
            if not self._delivery.publisher.thread.is_alive():
                raise EdgecapError("the link to the broker has crashed; start the node again")
            self._delivery.tend(self.health())

    def _send_alert(self, alert: AlertMessage) -> None:
        if self._delivery:
            self._delivery.send(alert)
        log.info("%s: the alert %s %ss", alert.source, alert.alert, alert.state)

    def _stop_sources(self) -> None:
        for pipeline in self.pipelines.values():
            pipeline.capture.source.stopping.set()
        self._end_alerts()
        # A camera that has frozen holds its thread until the timeout, and is not waited for.
        deadline = time.monotonic() + 1.0
        for pipeline in self.pipelines.values():
            if pipeline.capture.thread.is_alive():
                pipeline.capture.thread.join(max(deadline - time.monotonic(), 0))
            pipeline.close()

    def _end_alerts(self) -> None:
        for reporter in self._reporters.values():
            for alert in reporter.end_alerts("stopped", reporter.alerts):
                self._send_alert(alert)

    def _pause(self) -> None:
        for pipeline in self.pipelines.values():
            pipeline.capture.pause()
            pipeline.cut()
        self._end_alerts()

    def _on_command(self, payload: bytes, retained: bool) -> None:
        """On the broker's thread."""
        self._inbox.append((payload[: messages.MAX_COMMAND_BYTES + 1], retained))
        self._wake()

    def _tend_commands(self) -> None:
        while self._control and self._inbox:
            command = self._control.read(*self._inbox.popleft())
            if not isinstance(command, CommandMessage):
                self._reply(command)
            elif command.action in ("set", "reset"):
                self._changes.append(command)
            elif reply := self._control.turn_away(command):
                self._reply(reply)
            else:
                if command.action == "pause":
                    self._pause()
                else:
                    for pipeline in self.pipelines.values():
                        pipeline.capture.resume()
                self._reply(self._control.commit(command))

    def _reply(self, reply: ReplyMessage | None) -> None:
        if reply and self._delivery:
            self._delivery.tend(self.health())
            self._delivery.reply(reply)

    def _tend_changes(self) -> None:
        if self._loading and (outcome := self._loading[0].outcome):
            (loader, command), self._loading = self._loading, None
            self._change_over(loader.config, outcome, command)
        while self._control and self._changes and not self._loading:
            self._begin_change(self._control, self._changes.popleft())
        if self._reload_wanted and not self._loading:
            self._reload_wanted = False
            self._loading = Loader(self.config, self._wake), None

    def _begin_change(self, control: Control, command: CommandMessage) -> None:
        if reply := control.turn_away(command):
            self._reply(reply)
            return
        try:
            config = control.config(command)
        except EdgecapError as error:
            self._reply(control.refuse(command.id, str(error)))
            return
        if config.model == self.config.model:
            self._change_over(config, self.captioner, command)
        else:
            self._loading = Loader(config, self._wake), command

    def _change_over(
        self, config: Config, outcome: Captioner | Exception, command: CommandMessage | None
    ) -> None:
        """With no command, it is a reload."""
        try:
            if isinstance(outcome, Exception):
                raise outcome
            check_rules(config, list(self.pipelines), outcome)
        except Exception as error:  # However a bundle is bad, the running one must go on.
            cause = faults.describe(error)
            if error is outcome or not command:
                refusal = "the new model was refused, and the old one goes on"
                log.warning("%s: %s", refusal, cause, exc_info=error)
                # The cause may hold a path, which is not for subscribers.
                cause = "the last reload was refused; the log says why"
                self._reload_error = f"model: {cause}"
            if command and self._control:
                self._reply(self._control.refuse(command.id, cause))
            return
        if outcome is not self.captioner:
            for pipeline in self.pipelines.values():
                pipeline.move_to(outcome)
            self.captioner, self._reload_error = outcome, None
            self._announce_model()
        for reporter in self._reporters.values():
            for alert in reporter.change_rules(config, outcome.labels):
                self._send_alert(alert)
        self.config = config
        if self._delivery:
            self._delivery.describe(config, list(self.pipelines), outcome.model_name)
        if command and self._control:
            self._reply(self._control.commit(command))

    def _load_first(self, config: Config) -> tuple[Config, Captioner]:
        names = [source.name for source in open_sources(config)]

        def load(config: Config) -> tuple[Config, Captioner]:
            captioner = config.load_captioner()
            check_rules(config, names, captioner)
            return config, captioner

        if self._control and self._control.health().changed:
            try:
                return load(self._control.config())
            except EdgecapError as error:
                self._control.set_aside_settings(error)
        return load(config)

    def _wake(self) -> None:
        self._wakes.put(None)
