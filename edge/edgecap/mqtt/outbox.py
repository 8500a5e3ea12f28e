"""Messages that the broker has not yet acknowledged, kept in SQLite.

A message is in the operating system's hands when `put` returns, so it outlives the process. It
reaches the disk itself at the next `sync`. While the disk fails, messages wait in memory.
"""

import logging
import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edgecap.errors import EdgecapError

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "outbox.sqlite"
# About three hours of one source.
MAX_IN_MEMORY = 5_000
# A commit writes whole pages, so small ones spare the card.
_PAGE_BYTES = 2048
_BATCH = 500
_UNREADABLE_ROWS_TRIED = 1_000
_TABLE = """CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL, crc INTEGER NOT NULL)"""
_ROWS_AFTER = """SELECT id, CAST(topic AS BLOB), CAST(payload AS BLOB), crc FROM messages
    WHERE id > ? ORDER BY id LIMIT ?"""
_HAS_ROW = "SELECT 1 FROM messages WHERE id = ? AND crc = ?"
_INSERT = "INSERT INTO messages VALUES (?, ?, ?, ?)"
_EVICT = "DELETE FROM messages WHERE id = (SELECT min(id) FROM messages)"


class QueuedMessage(NamedTuple):
    id: int
    topic: str
    payload: bytes


class Outbox:
    """Any thread may use it."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        # Messages given up, because of the size limit or damage.
        self.dropped = 0
        # Why messages are not reaching the disk, while that is so.
        self.error: str | None = None
        self._path = folder / FILE_NAME
        self._max_pages = max_bytes // _PAGE_BYTES
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._last_id = self._taken_id = self._rows = 0
        # These are newer than every row.
        self._unsaved: deque[QueuedMessage] = deque()
        # Rows to delete. They go with the next write, which halves the writes of a healthy node.
        self._finished: set[int] = set()
        self._open_or_salvage()

    @property
    def depth(self) -> int:
        with self._lock:
            return self._rows - len(self._finished) + len(self._unsaved)

    @property
    def in_memory_only(self) -> int:
        return len(self._unsaved)

    def put(self, topic: str, payload: bytes) -> None:
        with self._lock:
            self._append(topic, payload)
            self._save()

    def take(self, limit: int) -> list[QueuedMessage]:
        """The oldest messages not taken since `rewind`. They stay until they are removed."""
        with self._lock:
            try:
                entries = self._take_rows(limit)
            except sqlite3.DatabaseError:
                self._salvage()
                return []
            if not entries:
                entries = list(islice((e for e in self._unsaved if e.id > self._taken_id), limit))
                self._taken_id = entries[-1].id if entries else self._taken_id
            return entries

    def rewind(self) -> None:
        with self._lock:
            self._taken_id = 0

    def remove(self, entry: QueuedMessage) -> None:
        """For when the broker has acknowledged it. The size limit may have taken it meanwhile."""
        with self._lock, suppress(ValueError, sqlite3.DatabaseError):
            row = (entry.id, _checksum(entry))
            if self._database and self._database.execute(_HAS_ROW, row).fetchone():
                self._finished.add(entry.id)
                if len(self._finished) % _BATCH == 0:
                    self._save()
            else:
                self._unsaved.remove(entry)

    def sync(self) -> None:
        """Makes all so far safe from a power cut, and tries a failing disk again."""
        with self._lock:
            if self._database is None:
                self._open_or_salvage()
            elif self.error and self._rows == len(self._finished):
                # On a full disk even deleting rows fails, but deleting their files makes room.
                self._disconnect()
                with suppress(OSError):
                    for suffix in ("-wal", ""):
                        Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                self._open_or_salvage()
            self._save()
            self._checkpoint("PASSIVE")

    def close(self) -> None:
        with self._lock:
            self.sync()
            self._disconnect()

    def _append(self, topic: str, payload: bytes) -> None:
        self._last_id += 1
        self._unsaved.append(QueuedMessage(self._last_id, topic, payload))
        if len(self._unsaved) > MAX_IN_MEMORY:
            self._unsaved.popleft()
            self.dropped += 1

    def _take_rows(self, limit: int) -> list[QueuedMessage]:
        entries: list[QueuedMessage] = []
        while self._database and not entries:
            rows = self._database.execute(_ROWS_AFTER, (self._taken_id, limit)).fetchall()
            if not rows:
                break
            self._taken_id = rows[-1][0]
            for row in rows:
                if row[0] in self._finished:
                    continue
                if entry := _whole_entry(*row):
                    entries.append(entry)
                else:
                    self._finished.add(row[0])
                    self.dropped += 1
        return entries

    def _save(self) -> None:
        while self._database and (self._unsaved or self._finished):
            try:
                self._write(self._database)
            except sqlite3.DatabaseError as error:
                # If the log took the last of the room, emptying it gives that back.
                if self._checkpoint("TRUNCATE"):
                    with suppress(sqlite3.DatabaseError):
                        self._write(self._database)
                        continue
                self._fail(error)
                return
            if self.error:
                log.info("the outbox is on disk again")
                self.error = None

    def _write(self, database: sqlite3.Connection) -> None:
        batch = list(islice(self._unsaved, _BATCH))
        evicted = 0
        with database:
            database.executemany("DELETE FROM messages WHERE id = ?", zip(self._finished))
            database.executemany(_INSERT, [(*entry, _checksum(entry)) for entry in batch])
            while _pages_used(database) > self._max_pages and database.execute(_EVICT).rowcount:
                evicted += 1
        if evicted and not self.dropped:
            log.warning("the outbox has reached max_mb, so its oldest messages are being dropped")
        self.dropped += evicted
        self._rows += len(batch) - len(self._finished) - evicted
        self._finished.clear()
        for _ in batch:
            self._unsaved.popleft()

    def _checkpoint(self, mode: str) -> bool:
        with suppress(sqlite3.DatabaseError):
            return bool(self._database and self._database.execute(f"PRAGMA wal_checkpoint({mode})"))
        return False

    def _fail(self, cause: object) -> None:
        if self.error is None:
            log.warning("cannot write %s (%s); messages wait in memory", self._path, cause)
        self.error = str(cause)

    def _open_or_salvage(self) -> None:
        try:
            # A disk that was full or read-only at the start may have refused even the folder.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._open()
        except (OSError, sqlite3.OperationalError) as error:
            self._fail(error)
        except sqlite3.DatabaseError:
            self._salvage()

    def _open(self) -> None:
        database = _connect(self._path)
        try:
            _prepare(database, self._path)
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            self._rows, last = database.execute("SELECT count(*), max(id) FROM messages").fetchone()
        except BaseException:
            database.close()
            raise
        self._database = database
        if last:
            # What waits in memory was numbered without these rows, and belongs after them.
            waiting, self._unsaved = self._unsaved, deque()
            self._last_id, self._taken_id = last, 0
            for entry in waiting:
                self._append(entry.topic, entry.payload)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database, self._rows = None, 0
        self._finished.clear()

    def _salvage(self) -> None:
        """Moves a damaged file aside, and copies what can be read of it into a new one."""
        self._disconnect()
        damaged = self._path.with_suffix(".damaged")
        waiting, self._unsaved = self._unsaved, deque()
        try:
            for suffix in ("-wal", ""):
                with suppress(FileNotFoundError):
                    Path(f"{self._path}{suffix}").replace(f"{damaged}{suffix}")
            self._open()
            for entry in _readable_entries(damaged):
                self.put(entry.topic, entry.payload)
            log.warning(
                "the outbox was damaged; %d messages were saved from it, and it is now %s",
                self.depth,
                damaged,
            )
        except (OSError, sqlite3.DatabaseError) as error:
            self._fail(error)
        for entry in waiting:
            self.put(entry.topic, entry.payload)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    # With an exclusive lock the log needs no shared-memory file, which a full disk would refuse.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return database


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise EdgecapError(
            f"{path} has version {version}, and this edgecap reads up to {VERSION}; "
            "upgrade edgecap, or use another --state-dir"
        )
    database.executescript(
        f"""PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -256"""
    )
    if not version:
        database.executescript(f"BEGIN; {_TABLE}; PRAGMA user_version = {VERSION}; COMMIT")


def _readable_entries(path: Path) -> Iterator[QueuedMessage]:
    with closing(_connect(path)) as database:
        after_id = failures = 0
        while failures < _UNREADABLE_ROWS_TRIED:
            try:
                # Lets SQLite read a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                row = database.execute(_ROWS_AFTER, (after_id, 1)).fetchone()
            except sqlite3.DatabaseError:
                after_id, failures = after_id + 1, failures + 1
                continue
            if row is None:
                return
            if row[0] > after_id and (entry := _whole_entry(*row)):
                after_id, failures = entry.id, 0
                yield entry
            else:
                after_id, failures = after_id + 1, failures + 1


def _pages_used(database: sqlite3.Connection) -> int:
    (pages,) = database.execute("PRAGMA page_count").fetchone()
    (free,) = database.execute("PRAGMA freelist_count").fetchone()
    return pages - free


def _checksum(entry: QueuedMessage) -> int:
    return zlib.crc32(entry.topic.encode() + entry.payload)


def _whole_entry(row_id: int, topic: bytes, payload: bytes, checksum: int) -> QueuedMessage | None:
    whole = topic and payload and zlib.crc32(topic + payload) == checksum
    return QueuedMessage(row_id, topic.decode(), payload) if whole else None
