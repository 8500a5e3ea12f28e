"""Audio and video files as mono float samples, at any rate."""

import os
from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import numpy as np

from edgecap.audio.pcm import SAMPLE_RATES, Block, Resampler, Samples, to_mono
from edgecap.audio.truncation import ends_early
from edgecap.errors import EdgecapError

if TYPE_CHECKING:
    from av.container import InputContainer

# Decoders give frames of a few milliseconds. Joining them saves many small calls later.
_BLOCK_SECONDS = 0.25
# Sound files often end in a tag that the decoder takes for a broken frame or two.
_BAD_PACKETS_ALLOWED = 2
# These state their exact length. Others estimate it from the bit rate, often badly.
_FORMATS_WITH_EXACT_LENGTH = {"aiff", "flac", "mov"}
# A jump in these formats' times is a pause. In others it may be where two files were joined.
_FORMATS_WITH_PAUSES = {"matroska", "mov"}
_LONGEST_PAUSE_SECONDS = 3600.0
_TIME_TOLERANCE_SECONDS = 0.25


def read_audio(path: str | os.PathLike[str], sample_rate: int) -> Samples:
    """A whole file's sound."""
    return np.concatenate([np.zeros(0, np.float32), *read_chunks(path, sample_rate)])


def read_chunks(path: str | os.PathLike[str], sample_rate: int) -> Generator[Samples, None, None]:
    """A file's sound in short chunks, in constant memory."""
    return resampled(read_blocks(path), sample_rate, str(path))


def resampled(
    blocks: Iterable[Block], sample_rate: int, name: str
) -> Generator[Samples, None, None]:
    resampler = Resampler(sample_rate)
    for samples, rate in blocks:
        if not np.isfinite(samples).all():
            raise EdgecapError(f"{name} holds samples that are NaN or infinite; export it again")
        if len(chunk := resampler.push(samples, rate)):
            yield chunk
    if len(tail := resampler.flush()):
        yield tail


def read_blocks(path: str | os.PathLike[str]) -> Generator[Block, None, None]:
    """A file's sound at its own rate."""
    with open_file(path) as container:
        seconds = 0.0
        try:
            for block in decode(container, _BLOCK_SECONDS, _BAD_PACKETS_ALLOWED):
                seconds += block.seconds
                yield block
        except av.FFmpegError as error:
            raise EdgecapError(
                f"{path} is damaged or cut short after {seconds:.1f} s ({error.strerror}); "
                "copy or export it again"
            ) from None
        except EdgecapError as error:
            raise EdgecapError(f"{path}: {error}") from None
        if seconds == 0:
            raise EdgecapError(f"{path} is empty: it has a header but no samples")
        promised = _promised_seconds(container)
        if seconds < promised - _TIME_TOLERANCE_SECONDS:
            raise EdgecapError(
                f"{path} is cut short: it has {seconds:.1f} s of the {promised:.1f} s that its "
                "header promises; copy or export it again"
            )


def open_container(url: str, **options: Any) -> "InputContainer":
    """Tags need not be UTF-8. PyAV before 19 must be told so, and later ones refuse to be."""
    if int(av.__version__.partition(".")[0]) < 19:
        options["metadata_errors"] = "ignore"
    return av.open(url, "r", **options)


def open_file(path: str | os.PathLike[str]) -> "InputContainer":
    """Opens a file that has a sound track, or says why it cannot."""
    file = Path(path)
    try:
        if file.is_file() and file.stat().st_size == 0:
            raise EdgecapError(f"{path} is empty")
        if file.is_file() and ends_early(file):
            raise EdgecapError(f"{path} is cut short; copy or export it again")
        # Without the prefix, FFmpeg reads a name such as 08:15.wav as a protocol.
        container = open_container(f"file:{file}")
    except OSError as error:
        raise EdgecapError(f"cannot read {path}: {error.strerror}") from None
    except av.FFmpegError:
        raise EdgecapError(f"{path} is not an audio or video file, or is cut short") from None
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        container.close()
        raise EdgecapError(f"{path} has no audio track that can be decoded")
    return container


def decode(
    container: "InputContainer", block_seconds: float, bad_packets_allowed: float
) -> Iterator[Block]:
    """The first sound track of an open container, in blocks of at least `block_seconds`."""
    parts: list[Samples] = []
    count = rate = 0
    for samples, new_rate in _pieces(container, bad_packets_allowed):
        if parts and new_rate != rate:
            yield Block(np.concatenate(parts), rate)
            parts, count = [], 0
        rate = new_rate
        parts.append(samples)
        count += len(samples)
        if count >= block_seconds * rate:
            yield Block(np.concatenate(parts), rate)
            parts, count = [], 0
    if parts:
        yield Block(np.concatenate(parts), rate)


def _pieces(
    container: "InputContainer", bad_packets_allowed: float
) -> Iterator[tuple[Samples, int]]:
    """Each frame and its rate. Where a track starts late or pauses, silence keeps the time."""
    timed = _format(container) in _FORMATS_WITH_PAUSES
    position = (container.start_time or 0) / av.time_base
    for frame in _readable(_frames(container, bad_packets_allowed)):
        rate = frame.sample_rate
        if rate not in SAMPLE_RATES:
            raise EdgecapError(
                f"a sample rate of {rate} Hz is outside the 1 to 768 kHz that edgecap reads"
            )
        if timed:
            pause = (frame.time or 0) - position
            if _TIME_TOLERANCE_SECONDS < pause < _LONGEST_PAUSE_SECONDS:
                silence = np.zeros(round(_BLOCK_SECONDS * rate), np.float32)
                for missing in range(round(pause * rate), 0, -len(silence)):
                    yield silence[:missing], rate
                position += pause
            position += frame.samples / rate
        yield _frame_to_mono(frame), rate


def _frames(container: "InputContainer", bad_packets_allowed: float) -> Iterator[av.AudioFrame]:
    bad_packets = 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from (frame for frame in packet.decode() if frame.samples)
        except av.InvalidDataError:
            bad_packets += 1
            if bad_packets > bad_packets_allowed:
                raise


def _readable(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """PyAV makes no array of 64-bit integers, and before 18 it crashes on eight planes or more."""
    converter = lru_cache(maxsize=1)(lambda *_: av.AudioResampler("flt"))
    for frame in frames:
        kind = frame.format
        if kind.name.startswith("s64") or (kind.is_planar and frame.layout.nb_channels >= 8):
            yield from converter(kind.name, frame.layout.name, frame.sample_rate).resample(frame)
        else:
            yield frame


def _frame_to_mono(frame: av.AudioFrame) -> Samples:
    pcm = frame.to_ndarray()
    return to_mono(pcm if frame.format.is_planar else pcm.reshape(frame.samples, -1).T)


def _promised_seconds(container: "InputContainer") -> float:
    stream = container.streams.audio[0]
    if _format(container) in _FORMATS_WITH_EXACT_LENGTH and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0.0


def _format(container: "InputContainer") -> str:
    return container.format.name.partition(",")[0]
