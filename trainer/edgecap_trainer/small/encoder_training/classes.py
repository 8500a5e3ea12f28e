"""The encoder's outputs: AudioSet's classes, then our own."""

from functools import cached_property
from pathlib import Path

import msgspec

from edgecap.inference.spec import Label
from edgecap_trainer.small.encoder_training.catalogue import label_rules, read_table


class _Node(msgspec.Struct):
    id: str
    name: str
    child_ids: list[str]


class Classes:
    def __init__(self, data: Path) -> None:
        self._ontology = data / "audioset/ontology.json"
        rows = read_table(data / "audioset/class_labels_indices.csv")
        self.audioset = tuple(Label(row["mid"], row["display_name"]) for row in rows)
        self.names = (*(label.name for label in self.audioset), *label_rules()["own_classes"])
        self._columns = {name: column for column, name in enumerate(self.names)}
        self._columns |= {label.id: column for column, label in enumerate(self.audioset)}

    def __len__(self) -> int:
        return len(self.names)

    def columns(self, names_or_ids: tuple[str, ...] | list[str]) -> list[int]:
        return [self._columns[name] for name in names_or_ids]

    def ancestors(self, column: int) -> set[int]:
        """The class itself and those above it."""
        return {column} | {other for other, below in self._descendants.items() if column in below}

    def relatives(self, column: int) -> set[int]:
        """The class itself and those above and below it."""
        return self.ancestors(column) | self._descendants.get(column, set())

    @cached_property
    def _descendants(self) -> dict[int, set[int]]:
        nodes = msgspec.json.decode(self._ontology.read_bytes(), type=list[_Node])
        children = {node.id: node.child_ids for node in nodes}

        def below(parent: str) -> set[str]:
            return set(children[parent]).union(*map(below, children[parent]))

        return {
            column: {self._columns[child] for child in below(label.id) if child in self._columns}
            for column, label in enumerate(self.audioset)
        }
