"""Clotho, AudioCaps and plain folders, laid out as users download or make them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from edgecap.errors import EdgecapError
from edgecap_trainer.data.names import NameIndex, audio_files
from edgecap_trainer.data.tables import TableRow, is_audiocaps, read_captions

FOLDER_TABLE = "captions.csv"
# The words that mark each split in the name of a table or of a folder of audio.
_SPLIT_WORDS = {
    "train": {"development", "train"},
    "validation": {"validation", "val"},
    "test": {"evaluation", "test"},
}


class Clip(NamedTuple):
    name: str
    path: Path
    captions: tuple[str, ...]


class Listing(NamedTuple):
    """A split's clips, and the name of each that cannot be used with the reason."""

    clips: list[Clip]
    left_out: list[tuple[str, str]]


@dataclass(frozen=True)
class DataSet:
    kind: Literal["clotho", "audiocaps", "folder"]
    root: Path
    # By split. A plain folder has one table for all, with an optional `split` column.
    tables: dict[str, Path]

    def __str__(self) -> str:
        return {"clotho": "Clotho", "audiocaps": "AudioCaps"}.get(self.kind, str(self.root))

    def listing(self, split: str) -> Listing:
        if split not in self.tables:
            return Listing([], [])
        entries, files = read_captions(self.tables[split]), audio_files(self.root)
        if self.kind == "folder":
            return locate(entries, self.root, files, split)
        # Clotho uses some names in two splits, for different sounds.
        own = (name for name in files if _split_of(Path(name).parent.parts) in (split, None))
        return locate(entries, self.root, own)


def find_data_sets(root: Path) -> list[DataSet]:
    """What `root` holds, with Clotho before AudioCaps."""
    if not root.is_dir():
        hint = "give the folder that holds it" if root.exists() else "check the path"
        raise EdgecapError(f"{root} is not a folder: {hint}")
    if table := folder_table(root):
        return [DataSet("folder", root, dict.fromkeys(_SPLIT_WORDS, table))]
    clotho: dict[str, Path] = {}
    audiocaps: dict[str, Path] = {}
    for pattern in ("*.csv", "*/*.csv", "*/*/*.csv"):
        for table in sorted(root.glob(pattern)):
            split = _split_of([table.stem])
            if split and table.name.startswith("clotho_captions_"):
                clotho.setdefault(split, table)
            elif split and is_audiocaps(table):
                audiocaps.setdefault(split, table)
    found = [DataSet("clotho", root, clotho), DataSet("audiocaps", root, audiocaps)]
    if not (clotho or audiocaps):
        raise EdgecapError(
            f"{root} holds no data set: it needs {FOLDER_TABLE} (file_name,caption_1..n), Clotho's "
            "clotho_captions_<split>.csv, or AudioCaps' train.csv, val.csv and test.csv"
        )
    return [data for data in found if data.tables]


def folder_table(root: Path) -> Path | None:
    return next(
        (path for path in sorted(root.glob("*")) if path.name.lower() == FOLDER_TABLE), None
    )


def locate(
    entries: Sequence[TableRow], root: Path, files: Iterable[str], split: str | None = None
) -> Listing:
    """Finds the audio of a split's entries, or of all, among `files`, relative to `root`."""
    matches = NameIndex(files).find_each(entry.aliases for entry in entries)
    captions: dict[Path, tuple[str, ...]] = defaultdict(tuple)
    names, left_out = {}, []
    for entry, found in zip(entries, matches, strict=True):
        if split not in (None, entry.split):
            continue
        if not entry.captions:
            left_out.append((entry.name, "no caption"))
        elif len(found) > 1:
            left_out.append((entry.name, f"could be {' or '.join(found)}"))
        elif found or _is_file(root / entry.name):
            name = found[0] if found else entry.name
            names[root / name] = name
            captions[root / name] += entry.captions
        else:
            left_out.append((entry.name, "missing"))
    return Listing([Clip(name, path, captions[path]) for path, name in names.items()], left_out)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Too long for a name: a caption in the wrong column, say.
        return False


def _split_of(names: Iterable[str]) -> str | None:
    """The split that the last name to mention one stands for."""
    words = [word for name in names for word in re.split(r"[^a-z]+", name.lower())]
    splits = [split for word in words for split, marks in _SPLIT_WORDS.items() if word in marks]
    return splits[-1] if splits else None
