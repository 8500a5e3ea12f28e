"""WAV on standard input, as `arecord`, `sox` and `ffmpeg` write it."""

import io
import math
import os
import select
import threading

import av

from edgecap.audio.decoding import decode
from edgecap.audio.sources.base import BLOCK_SECONDS, POLL_SECONDS, Blocks, Source
from edgecap.audio.truncation import wav_data_length
from edgecap.errors import EdgecapError

# FFmpeg would otherwise hold back the first seconds to study them.
_NO_PROBING = {"probesize": "32", "analyzeduration": "1", "max_probe_packets": "1"}
_CONVERT = "convert it with `ffmpeg -i FILE -f wav -`"


class StandardInput(Source):
    def __init__(self) -> None:
        super().__init__("stdin", "standard input")

    def blocks(self) -> Blocks:
        if os.isatty(0):
            raise EdgecapError("standard input is a terminal; pipe WAV in, as from `arecord`")
        pipe = _Pipe(self.stopping)
        header, promised = _read_header(pipe)
        # Metadata may follow the samples.
        pipe.received, pipe.limit = 0, promised or math.inf
        try:
            raw_format, options = _raw_format(header)
            with av.open(pipe, "r", format=raw_format, options=_NO_PROBING | options) as container:
                yield from decode(container, BLOCK_SECONDS, bad_packets_allowed=2)
        except av.FFmpegError as error:
            raise EdgecapError(f"the WAV on standard input is damaged ({error.strerror})") from None
        if not pipe.received:
            raise EdgecapError("standard input is empty: it has a header but no samples")
        if pipe.received < (promised or 0):
            raise EdgecapError("the WAV on standard input is cut short")


class _Pipe:
    """Hands over bytes as soon as they arrive, where a buffered file would wait for more."""

    def __init__(self, stopping: threading.Event) -> None:
        self.received = 0
        self.limit = math.inf
        self._stopping = stopping

    def read(self, size: int) -> bytes:
        while self.received < self.limit and not self._stopping.is_set():
            if select.select([0], [], [], POLL_SECONDS)[0]:
                data = os.read(0, int(min(size, self.limit - self.received)))
                self.received += len(data)
                return data
        return b""


def _read_header(pipe: _Pipe) -> tuple[bytes, int | None]:
    """All that comes before the samples, and their size if it is stated."""
    header = bytearray()

    def read_fully(size: int) -> bytes:
        start = len(header)
        while (missing := start + size - len(header)) and (data := pipe.read(missing)):
            header.extend(data)
        return bytes(header[start:])

    if not read_fully(12):
        raise EdgecapError("standard input is empty")
    if not header.endswith(b"WAVE"):
        raise EdgecapError(f"standard input is not WAV; {_CONVERT}")
    promised = wav_data_length(read_fully)
    return bytes(header), promised


def _raw_format(header: bytes) -> tuple[str, dict[str, str]]:
    """FFmpeg's WAV reader waits for 64 kB before its first sample, so it gets only the header."""
    with av.open(io.BytesIO(header), "r", format="wav") as container:
        codec = container.streams.audio[0].codec_context
        if codec is None or not codec.name.startswith("pcm_"):
            raise EdgecapError(f"the WAV on standard input is compressed; {_CONVERT}")
        layout = {"sample_rate": str(codec.sample_rate), "ch_layout": f"{codec.channels}C"}
        return codec.name.removeprefix("pcm_"), layout
