"""Makes the messages that a node would have made of a recording."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from datetime import tzinfo
from functools import partial
from pathlib import Path

import msgspec

from edgecap import messages
from edgecap.audio.channels import Mixer
from edgecap.audio.decoding import Recording
from edgecap.audio.losses import RecordingError, UnreadableFile
from edgecap.config import Config
from edgecap.inference.bundle import load_bundle
from edgecap.messages import SourceMessage
from edgecap.node.alerts.rules import check_rules
from edgecap.node.analysis import Analysis
from edgecap.node.clocks import Clock
from edgecap.node.reporter import Reporter
from edgecap.tools.replay.timeline import DatedFile
from edgecap.version import VERSION

log = logging.getLogger(__name__)

# A recorder's stamps are whole seconds, and its crystal drifts.
_OVERLAP_SECONDS = 2.0


class Player:
    """Each recording starts afresh, so that its messages do not depend on the others."""

    def __init__(self, config: Config, zone: tzinfo | None) -> None:
        """`config` has one source, with a name. `zone` is that of the rules' hours."""
        (self._source,), self._name = config.sources, str(config.sources[0].name)
        self._config, self._zone = config, zone
        self.captioner = captioner = config.load_captioner()
        check_rules(config, [self._name], captioner)
        model = msgspec.structs.replace(config.model, path=None, threads=1)
        scheduled = any(rule.hours or rule.days for rule in config.alerts)
        self._settings = messages.encode(
            [
                VERSION,
                load_bundle(config.model.path).manifest,
                msgspec.structs.asdict(model)
                | {"backend": captioner.backend, "precision": captioner.precision},
                config.publish,
                config.alerts,
                str(zone) if scheduled else None,
                self._source.calibration_db,
                self._source.channel or config.channel,
            ]
        )
        self.played = 0
        self.seconds = 0.0
        self._boots_at_start: dict[str, DatedFile] = {}
        self._last: tuple[str, float] | None = None

    def play(
        self, file: DatedFile, on_progress: Callable[[float], None]
    ) -> Iterator[SourceMessage]:
        """A fault of the file is raised last. `on_progress` gets the seconds heard so far."""
        boot, origin = self._boot(file), file.start.timestamp()
        if self._is_copy(file, boot):
            return
        if self._last and origin < self._last[1] - _OVERLAP_SECONDS:
            log.warning(
                "%s overlaps %s; give each recorder its own --source", file.path, self._last[0]
            )
        config, source = self._config, self._source
        reporter = Reporter(
            config, self._name, source.calibration_db, self.captioner, boot, Clock()
        )
        reporter.zone = self._zone
        warn = partial(log.warning, "%s: %s", file.path)
        recording = Recording(file.path, Mixer(config.mixing(source), warn), warn)
        analysis, heard, fault = Analysis(self.captioner), 0.0, None

        def whole_hops() -> Iterator[SourceMessage]:
            reporter.levels.flat_is_unheard = recording.track.losses.seconds > 0
            while analysis.missing() <= 0:
                yield from reporter.report(analysis.advance())
                on_progress(heard)

        try:
            for block in recording.blocks():
                analysis.add(block, origin)
                heard += block.seconds
                yield from whole_hops()
        except RecordingError as error:
            fault = error
        analysis.end_audio()
        yield from whole_hops()
        yield from reporter.report(analysis.finish())
        yield from reporter.finish()
        if heard:
            self.played += 1
            self.seconds += heard
            self._last = file.path, origin + heard
        if fault:
            raise fault

    def _boot(self, file: DatedFile) -> str:
        digest = hashlib.sha256(self._settings + repr(file.start.timestamp()).encode())
        try:
            with Path(file.path).open("rb") as content:
                while chunk := content.read(2**20):
                    digest.update(chunk)
        except OSError as error:
            raise UnreadableFile(file.path, error.strerror) from None
        return digest.hexdigest()[:16]

    def _is_copy(self, file: DatedFile, boot: str) -> bool:
        seen = {key: old for key, old in self._boots_at_start.items() if old.start == file.start}
        self._boots_at_start = {boot: file} | seen
        if boot in seen:
            log.warning("%s is a copy of %s, and is left out", file.path, seen[boot].path)
        return boot in seen
