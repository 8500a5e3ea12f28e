"""The node's loop. Each source, the broker and HTTP have a thread; the model runs on this one."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version

import numpy as np

from edgecap import messages
from edgecap.captioner import Captioner
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.messages import AlertMessage, CaptionMessage, HealthMessage
from edgecap.mqtt.connection import Broker
from edgecap.node import health, state_folder
from edgecap.node.alerts import find_label
from edgecap.node.capture import Capture
from edgecap.node.clocks import WallClock
from edgecap.node.delivery import Delivery
from edgecap.node.pipeline import Pipeline
from edgecap.node.reporter import Reporter
from edgecap.node.sources import open_sources
from edgecap.node.systemd import Systemd
from edgecap.text import faults

log = logging.getLogger(__name__)

_CHORES_SECONDS = 0.5
_HUNG_SECONDS = 60.0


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
        self.config = config
        self.boot = secrets.token_hex(4)
        self._broker = Broker(config.mqtt) if config.mqtt.url else None
        self.captioner = config.load_captioner()
        self._clock = clock or WallClock()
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
        config.check_alert_sources(list(self.pipelines))
        self._delivery: Delivery | None = None
        self._systemd = Systemd()
        self._version = version("edgecap")
        self._started = self._last_chores = time.monotonic()
        self.count_unprinted: Callable[[], int] = lambda: 0
        self.stopping = self._reload_wanted = False
        self._loader: threading.Thread | None = None
        self._loaded: Captioner | None = None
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
                self._delivery = Delivery(config, self._broker, self.boot)
                self._delivery.start(list(self.pipelines), self.captioner.model_name)
                stack.callback(self._delivery.finish, self.health, lambda: self.stopping)
            stack.callback(self._stop_sources)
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
        )

    def _loop(self, show: Callable[[CaptionMessage], None]) -> None:
        while not self.stopping and not all(p.finished for p in self.pipelines.values()):
            if time.monotonic() - self._last_chores >= _CHORES_SECONDS:
                self._do_chores()
            while not self._wakes.empty():
                self._wakes.get()
            self._tend_reload()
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
        for reporter in self._reporters.values():
            for alert in reporter.end_alerts("stopped", reporter.alerts):
                self._send_alert(alert)
        # A camera that has frozen holds its thread until the timeout, and is not waited for.
        deadline = time.monotonic() + 1.0
        for pipeline in self.pipelines.values():
            if pipeline.capture.thread.is_alive():
                pipeline.capture.thread.join(max(deadline - time.monotonic(), 0))
            pipeline.close()

    def _tend_reload(self) -> None:
        if captioner := self._loaded:
            self._loaded = None
            for pipeline in self.pipelines.values():
                pipeline.move_to(captioner)
            self.captioner, self._reload_error = captioner, None
            self._announce_model()
        if self._reload_wanted and not (self._loader and self._loader.is_alive()):
            self._reload_wanted = False
            self._loader = threading.Thread(target=self._load, name="reload", daemon=True)
            self._loader.start()

    def _load(self) -> None:
        try:
            captioner = self.config.load_captioner()
            for rule in self.config.alerts:
                find_label(rule.event, captioner.labels)
            noise = np.random.default_rng(0).normal(
                0, 0.1, round(captioner.hop * captioner.sample_rate)
            )
            captioner.open_stream().push(noise.astype(np.float32))
        except Exception as error:  # However a bundle is bad, the running one must go on.
            refusal = "the new model was refused, and the old one goes on"
            log.warning("%s: %s", refusal, faults.describe(error), exc_info=error)
            self._reload_error = "model: the last reload was refused; the log says why"
        else:
            self._loaded = captioner
            self._wake()

    def _wake(self) -> None:
        self._wakes.put(None)
