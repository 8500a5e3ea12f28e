"""Turns one source's hops into numbered messages."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from edgecap import messages
from edgecap.config import Config
from edgecap.inference.spec import Label
from edgecap.messages import AlertMessage, CaptionMessage, EndReason, Sound
from edgecap.node.alerts import Alert, Change, find_label
from edgecap.node.clocks import WallClock
from edgecap.node.pipeline import Hop


class Reporter:
    def __init__(
        self,
        config: Config,
        source: str,
        calibration_db: float | None,
        labels: Sequence[Label],
        boot: str,
        clock: WallClock,
    ) -> None:
        self.captions = 0
        self.alerts = [
            Alert(rule, find_label(rule.event, labels)) for rule in config.alerts_for(source)
        ]
        self._config, self._source, self._calibration_db = config, source, calibration_db
        self._boot, self._clock = boot, clock
        self._alert_counts: Counter[str] = Counter()
        self._last_sent: Hop | None = None
        self._last_hop_at = time.monotonic()

    def caption(self, hop: Hop, model: str) -> CaptionMessage | None:
        """None for a hop that on-change mode leaves out."""
        if not self._is_news(hop):
            return None
        self._last_sent = hop
        self.captions += 1
        caption, levels, offset = hop.caption, hop.levels, self._calibration_db
        return CaptionMessage(
            schema=messages.SCHEMA,
            node=self._config.node,
            source=self._source,
            boot=self._boot,
            seq=self.captions - 1,
            start=self._clock.stamp(hop.origin + caption.start),
            end=self._clock.stamp(hop.origin + caption.end),
            caption=caption.text,
            confidence=None if caption.confidence is None else round(caption.confidence, 2),
            events=tuple(map(Sound.of, caption.events)),
            level_dbfs=round(caption.level_dbfs, 1),
            model=model,
            sounds=tuple(map(Sound.of, caption.sounds)),
            laeq_dbfs=round(levels.laeq_dbfs, 1),
            peak_dbfs=round(levels.peak_dbfs, 1),
            laeq_db_spl=None if offset is None else round(levels.laeq_dbfs + offset, 1),
            peak_db_spl=None if offset is None else round(levels.peak_dbfs + offset, 1),
            fault=hop.fault,
            time_doubtful=self._clock.doubtful,
        )

    def change_rules(self, config: Config, labels: Sequence[Label]) -> list[AlertMessage]:
        """Ends the alerts of rules that have gone. Those of the others go on."""
        current = {alert.rule: alert for alert in self.alerts}
        self._config = config
        self.alerts = [
            current.pop(rule) if rule in current else Alert(rule, find_label(rule.event, labels))
            for rule in config.alerts_for(self._source)
        ]
        return list(self.end_alerts("stopped", list(current.values())))

    def alerts_in(self, hop: Hop) -> Iterator[AlertMessage]:
        self._last_hop_at = time.monotonic()
        end = hop.origin + hop.caption.end
        for alert in self.alerts:
            if change := alert.hear(hop.caption.recent_events, end - hop.seconds, end):
                yield self._message(alert, change)

    def alerts_without_audio(self) -> Iterator[AlertMessage]:
        """Ends the alerts of a source that has stopped sending."""
        overdue = time.monotonic() - self._last_hop_at - self._config.model.hop
        return self.end_alerts("no_audio", [a for a in self.alerts if overdue > a.rule.release])

    def end_alerts(self, reason: EndReason, alerts: Sequence[Alert]) -> Iterator[AlertMessage]:
        for alert in alerts:
            if change := alert.end(reason):
                yield self._message(alert, change)

    def _is_news(self, hop: Hop) -> bool:
        last, publish = self._last_sent, self._config.publish
        if publish.mode == "every_hop" or last is None:
            return True
        if (hop.caption.text, hop.fault) != (last.caption.text, last.fault):
            return True
        since = (hop.origin - last.origin) + (hop.caption.end - last.caption.end)
        return round(since, 3) >= publish.heartbeat

    def _message(self, alert: Alert, change: Change) -> AlertMessage:
        name = alert.rule.topic_name
        self._alert_counts[name] += 1
        return AlertMessage(
            schema=messages.SCHEMA,
            node=self._config.node,
            source=self._source,
            boot=self._boot,
            seq=self._alert_counts[name] - 1,
            alert=name,
            state="start" if change.end is None else "end",
            event=Sound.of(change.strongest),
            start=self._clock.stamp(change.start),
            end=None if change.end is None else self._clock.stamp(change.end),
            reason=change.reason,
            time_doubtful=self._clock.doubtful,
        )
