"""Spots cut files of the formats that FFmpeg reads to their end without complaint."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

# Recorders that write to a pipe cannot know the length, and put a huge number in its place.
_WAV_LENGTH_UNKNOWN = 0x7FFF0000
_WAV_LONGEST_HEADER = 1_000_000
_MATROSKA_HEADER, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_OGG_LONGEST_PAGE = 65_307
_OGG_HEADER = 27
# An MP3's first frame may carry a tag whose flags announce a frame count and a byte count.
_MP3_LENGTH_TAG = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)


def ends_early(path: Path) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(12)
        if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
            return (wav_data_length(file.read) or 0) > size - file.tell()
        if head.startswith(b"RIFF") and head.endswith(b"AVI "):
            return size < int.from_bytes(head[4:8], "little") < _WAV_LENGTH_UNKNOWN
        if head.startswith(b"RF64"):
            return size < int.from_bytes(file.read(16)[8:], "little", signed=True)
        if head.startswith(_MATROSKA_HEADER):
            return _matroska_ends_early(head + file.read(256), size)
        if head.startswith(b"OggS"):
            return _ogg_ends_early(file, size)
        return _mp3_ends_early(file, size, head)


def wav_data_length(read: Callable[[int], bytes]) -> int | None:
    """Reads on from a WAV's first 12 bytes to its samples, and gives their size if it is stated."""
    budget = _WAV_LONGEST_HEADER
    while budget > 0 and len(header := read(8)) == 8:
        length = int.from_bytes(header[4:], "little")
        if header.startswith(b"data"):
            return length if 0 < length < _WAV_LENGTH_UNKNOWN else None
        budget -= 8 + len(read(min(length + length % 2, budget)))
    return None


def _matroska_ends_early(head: bytes, size: int) -> bool:
    _, _, rest = head.partition(_MATROSKA_SEGMENT)
    if not rest:
        return False
    # The leading zeros of a length count its further bytes. A length of all ones is unknown.
    width = 9 - rest[0].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(rest[:width], "big") & unknown
    return length != unknown and size < len(head) - len(rest) + width + length


def _ogg_ends_early(file: BinaryIO, size: int) -> bool:
    file.seek(max(0, size - _OGG_LONGEST_PAGE))
    _, marker, rest = file.read().rpartition(b"OggS\0")
    if not marker:
        return False
    page = marker + rest
    if len(page) < _OGG_HEADER:
        return True
    body = _OGG_HEADER + page[_OGG_HEADER - 1]
    return len(page) < body + sum(page[_OGG_HEADER:body])


def _mp3_ends_early(file: BinaryIO, size: int, head: bytes) -> bool:
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
    file.seek(start)
    frame = file.read(64)
    tag = _MP3_LENGTH_TAG.search(frame) if frame.startswith(b"\xff") else None
    # Encoders disagree on whether the count includes the leading tag, so it is not subtracted.
    return tag is not None and size < int.from_bytes(tag[1], "big")
