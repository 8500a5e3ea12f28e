"""The recordings in a folder."""

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from edgecap.audio.losses import RecordingError, UnreadableFile
from edgecap.audio.packets import Packets
from edgecap.audio.parts import PLAYLIST, open_part

# These are taken on trust, so that a broken one is an error. FFmpeg looks into other files.
_RECORDINGS = """
    aac ac3 aif aifc aiff amr ape au caf flac m4a m4b mka mp2 mp3 oga ogg opus w64 wav wma wv
    3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv
"""
# Cards hold thousands of these, and FFmpeg would decode each picture.
_OTHER_FILES = "csv heic jpeg jpg json log png srt txt vtt xml"
_IS_RECORDING = {
    f".{suffix}": kind is _RECORDINGS
    for kind in (_RECORDINGS, _OTHER_FILES)
    for suffix in kind.split()
}
# A playlist's files are in the folder too, and would be heard twice.
_PLAYLISTS = (PLAYLIST, b"ffconcat")
_NAMES_SHOWN = 10


class Folder(NamedTuple):
    """Each list is in order of its paths. Hidden files and folders are in none."""

    recordings: list[str]
    skipped: list[str]
    unreadable: list[RecordingError]


def walk(folder: str | os.PathLike[str]) -> Folder:
    found = Folder([], [], [])

    def note(error: OSError) -> None:
        found.unreadable.append(UnreadableFile(error.filename, error.strerror))

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in folders):
            if os.path.islink(path):  # noqa: PTH114 (never raises)
                found.skipped.append(str(path))
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            (found.recordings if _is_recording(path) else found.skipped).append(str(path))
    found.recordings.sort()
    found.skipped.sort()
    return found


def describe_skipped(folder: str | os.PathLike[str], skipped: list[str]) -> str:
    names = [os.path.relpath(path, folder) for path in skipped[:_NAMES_SHOWN]]
    rest = Counter(Path(path).suffix.lower() or "unsuffixed" for path in skipped[_NAMES_SHOWN:])
    names += [f"{count} more {suffix}" for suffix, count in rest.most_common(_NAMES_SHOWN)]
    return f"skipped {len(skipped)} that are not recordings: {', '.join(names)}"


def _is_recording(path: Path) -> bool:
    known = _IS_RECORDING.get(path.suffix.lower())
    try:
        if path.exists() and not path.is_file():
            return False  # Opening a named pipe or a device could wait for ever.
        if known is not None:
            return known
        with path.open("rb") as file:
            if file.read(8).startswith(_PLAYLISTS):
                return False
        with open_part(path) as container:
            return next(Packets(container).frames(), None) is not None
    except (OSError, RecordingError):
        return bool(known)
