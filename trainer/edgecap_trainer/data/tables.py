"""CSV files of captions, as published or as a spreadsheet saves them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ftfy import guess_bytes

from edgecap.errors import EdgecapError
from edgecap_trainer.storage import replacing
from edgecap_trainer.vocabulary import split_words

MAX_MEGABYTES = 256
_MAX_TITLE_LINES = 20
_NAME_COLUMNS = ("filename", "youtubeid")
_REFERENCE_COLUMN = re.compile(r"(caption|reference)\d*")
_PREDICTION_COLUMNS = ("captionpredicted", "candidate", "prediction", "caption")
_SPLITS = {
    **dict.fromkeys(("", "train", "training", "development"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "eval", "evaluation"), "test"),
}


class TableRow(NamedTuple):
    """A clip as a table describes it."""

    name: str
    captions: tuple[str, ...]
    # What its file may be called, best guess first.
    aliases: tuple[str, ...]
    split: str = "train"


class _Row(NamedTuple):
    line: int
    # Column names are in lower case, without spaces or punctuation. One may occur twice.
    cells: list[tuple[str, str]]

    def get(self, column: str) -> str:
        return next((cell for name, cell in self.cells if name == column), "")


def read_captions(path: Path) -> list[TableRow]:
    """`file_name,caption_1..n`, or AudioCaps' columns. Rows about one clip are joined."""
    entries: dict[tuple[str, ...], TableRow] = {}
    for row in _read_rows(path):
        texts = [cell.strip() for name, cell in row.cells if _REFERENCE_COLUMN.fullmatch(name)]
        if not texts:
            raise EdgecapError(f"{path} has no captions: add a column named caption_1")
        name, *_ = aliases = _aliases(row, path)
        entry = entries.setdefault(aliases, TableRow(name, (), aliases, _split(row, path)))
        if entry.split != _split(row, path):
            raise EdgecapError(f"{path}, line {row.line}: {name} is in two splits; choose one")
        entries[aliases] = entry._replace(captions=(*entry.captions, *filter(split_words, texts)))
    return list(entries.values())


def read_predictions(path: Path) -> dict[str, str]:
    """Each file's caption, which may be empty."""
    rows = _read_rows(path)
    columns = [name for name, _ in rows[0].cells]
    column = next((name for name in _PREDICTION_COLUMNS if name in columns), None)
    if column is None:
        raise EdgecapError(f"{path} has no predictions: give it the columns file_name,caption")
    predictions: dict[str, str] = {}
    for row in rows:
        name, caption = _aliases(row, path)[0], row.get(column).strip()
        if predictions.setdefault(name, caption) != caption:
            raise EdgecapError(f"{path}, line {row.line}: {name} has a second caption; keep one")
    return predictions


def write_predictions(path: Path, predictions: Iterable[tuple[str, str]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("file_name", "caption"))
    for name, caption in predictions:
        # A spreadsheet would run such a name as a formula. With "./" it is still the same file.
        writer.writerow((f"./{name}" if name.lstrip().startswith(tuple("=+-@")) else name, caption))
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _aliases(row: _Row, path: Path) -> tuple[str, ...]:
    if name := row.get("filename").rstrip():
        return (name,)
    video, start = row.get("youtubeid").strip(), row.get("starttime").strip()
    if not video:
        column = "youtube_id" if "youtubeid" in dict(row.cells) else "file_name"
        raise EdgecapError(f"{path}, line {row.line}: the {column} is empty; fill it in")
    start = start.removesuffix(".0")
    if not re.fullmatch(r"\d{0,9}", start):
        raise EdgecapError(
            f"{path}, line {row.line}: the start_time is {start!r}; write whole seconds, like 1080"
        )
    stems = (f"{video}_{int(start)}", video) if start else (video,)
    return tuple(prefix + stem for stem in stems for prefix in ("", "Y"))


def _split(row: _Row, path: Path) -> str:
    split = row.get("split").strip()
    if split.lower() not in _SPLITS:
        raise EdgecapError(
            f"{path}, line {row.line}: unknown split {split!r}; use train, validation or test"
        )
    return _SPLITS[split.lower()]


def _read_rows(path: Path) -> list[_Row]:
    lines = io.StringIO(_read_text(path), newline="").readlines()
    header_line, delimiter = _find_header(lines, path)
    # Some of Clotho's names start with a space, so spaces go only if the header has them too.
    spaced = f"{delimiter} " in lines[header_line]
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=spaced)
    columns = _column_names(next(reader))
    rows = []
    for line, cells in _numbered(reader, header_line, path):
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise EdgecapError(
                f"{path}, line {line}: {len(cells)} cells under {len(columns)} columns; "
                f"put double quotes around text that holds {delimiter!r}"
            )
        if any(cell.strip() for cell in cells) and _column_names(cells) != columns:
            cells += [""] * len(columns)
            rows.append(_Row(line, list(zip(columns, cells, strict=False))))
    if not rows:
        raise EdgecapError(f"{path} has a header but no rows: add one for each clip")
    return rows


def _numbered(
    reader: Iterator[list[str]], header_line: int, path: Path
) -> Iterator[tuple[int, list[str]]]:
    line = header_line + 2
    try:
        for cells in reader:
            # A caption may wrap, but a row within a cell means that a quote swallowed it.
            if any(re.search(r"[\r\n][^\r\n]*\.\w{2,4}[,;\t]", cell) for cell in cells):
                raise csv.Error("a double quote is never closed")
            yield line, cells
            line += 1 + sum(cell.count("\n") for cell in cells)
    except csv.Error as error:
        raise EdgecapError(f"{path}, line {line}: {error}; check the quotes there") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise EdgecapError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_MEGABYTES * 2**20:
        raise EdgecapError(f"{path} is over {MAX_MEGABYTES} MB, too large for a table of captions")
    text, _ = guess_bytes(data)
    if "\0" in text:
        raise EdgecapError(f"{path} is not a text file: save it as CSV UTF-8")
    return unicodedata.normalize("NFC", text)


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    for number, line in enumerate(islice(lines, _MAX_TITLE_LINES)):
        for delimiter in ",;\t|":
            if set(_column_names(line.split(delimiter))).intersection(_NAME_COLUMNS):
                return number, delimiter
    raise EdgecapError(f"{path} has no file_name column: start it with the line file_name,caption")


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
