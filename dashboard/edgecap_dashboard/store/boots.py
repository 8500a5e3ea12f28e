"""When a boot ended, which is when a sound that a killed node left open ends too."""

from sqlalchemy import Connection, func, select

from edgecap_dashboard.store.tables import nodes, sequences, sources


class BootEnds:
    def __init__(self, link: Connection) -> None:
        self._link = link
        self._by_node: dict[str, dict[str, int]] = {}

    def end_of(self, node: str, boot: str) -> int | None:
        """The time of its last message, or None while it may still be running."""
        if node not in self._by_node:
            self._by_node[node] = self._ended_boots(node)
        return self._by_node[node].get(boot)

    def _ended_boots(self, node: str) -> dict[str, int]:
        boots = self._link.execute(
            select(sequences.c.boot, func.max(sequences.c.latest_ms))
            .join(sources, sources.c.id == sequences.c.source_id)
            .where(sources.c.node == node)
            .group_by(sequences.c.boot)
            .order_by(func.max(sequences.c.arrived_ms), func.max(sequences.c.latest_ms))
        ).all()
        ends = {row.boot: row[1] for row in boots}
        status = self._link.execute(select(nodes).where(nodes.c.node == node)).first()
        if boots and (status is None or status.state in ("online", "unknown")):
            ends.pop(status.boot if status and status.boot else boots[-1].boot, None)
        return ends
