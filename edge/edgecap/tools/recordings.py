"""Captions for recordings: one file after another, or a folder shared among processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from edgecap.audio.decoding import read_chunks, resampled
from edgecap.audio.sources.stdin import StandardInput
from edgecap.captioner import Captioner
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.inference.engine import MAX_CLIP_SECONDS
from edgecap.results import Caption
from edgecap.text.urls import looks_like_url

# What counts as a recording inside a folder. A file that is named outright may have any suffix.
SUFFIXES = frozenset(
    f".{suffix}"
    for kind in (
        "aac ac3 aif aifc aiff amr ape au caf flac m4a mka mp2 mp3 oga ogg opus w64 wav wma wv",
        "3gp avi flv m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv",
    )
    for suffix in kind.split()
)
_CODEC_PADDING_SECONDS = 0.1
# Starting a process costs about as much as captioning this many files, or bytes.
_FILES_WORTH_A_PROCESS = 25
_BYTES_WORTH_A_PROCESS = 5_000_000


def find_recordings(argument: str) -> list[str]:
    """A folder stands for the recordings in and below it, in order of their paths."""
    if looks_like_url(argument):
        raise EdgecapError("`caption` reads files, not URLs; use `edgecap listen` for a camera")
    if not os.path.isdir(argument):  # noqa: PTH112 (never raises)
        return [argument]
    found = sorted(
        str(path)
        for path in Path(argument).rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )
    if not found:
        raise EdgecapError(f"{argument} holds no audio or video files")
    return found


def caption_file(captioner: Captioner, file: str, timeline: bool) -> Iterator[Caption]:
    """One caption for a short file, unless `timeline`. One for each hop of a long one."""
    rate = captioner.sample_rate
    if file == "-":
        chunks = resampled(StandardInput().blocks(), rate, "standard input")
    else:
        chunks = read_chunks(file, rate)
    head, length = [np.zeros(0, np.float32)], 0
    while not timeline:
        if (chunk := next(chunks, None)) is None:
            yield captioner.caption(np.concatenate(head))
            return
        head.append(chunk)
        length += len(chunk)
        timeline = length > (MAX_CLIP_SECONDS + _CODEC_PADDING_SECONDS) * rate
    yield from captioner.stream(chain(head, chunks))


def caption_files(
    captioner: Captioner, config: Config, files: Sequence[str], timeline: bool, jobs: int | None
) -> Generator[Iterable[Caption], None, None]:
    """The captions of each file, in order. Those of a bad file end in an EdgecapError.

    Further processes load their own captioners from `config`.
    """
    if jobs is None:
        # Processes would only take turns on a GPU.
        jobs = worthwhile_jobs(files) if captioner.backend == "onnx" else 1
    jobs = min(jobs, len(files))
    if jobs <= 1 or "-" in files:
        yield from (caption_file(captioner, file, timeline) for file in files)
        return
    threads = max(min(config.model.threads, usable_cores() // jobs), 1)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        work = partial(_work, config, threads, timeline)
        batch = 1 + min(len(files) // (_FILES_WORTH_A_PROCESS * jobs), 7)
        for captions, error in pool.map(work, files, chunksize=batch):
            yield _replay(captions, error)
    except BrokenExecutor:
        raise EdgecapError("a worker process was killed; try again with fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def usable_cores() -> int:
    """Those that `taskset` or a container's cpuset leaves to this process."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def worthwhile_jobs(files: Sequence[str]) -> int:
    size = sum(Path(file).stat().st_size for file in filter(os.path.isfile, files))
    worth = max(len(files) // _FILES_WORTH_A_PROCESS, size // _BYTES_WORTH_A_PROCESS)
    return max(min(usable_cores(), worth), 1)


def _start_worker() -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _worker_captioner(config: Config, threads: int) -> Captioner:
    return config.load_captioner(threads=threads)


def _work(
    config: Config, threads: int, timeline: bool, file: str
) -> tuple[list[Caption], EdgecapError | None]:
    captions: list[Caption] = []
    try:
        captions.extend(caption_file(_worker_captioner(config, threads), file, timeline))
    except EdgecapError as error:
        return captions, error
    return captions, None


def _replay(captions: list[Caption], error: EdgecapError | None) -> Iterator[Caption]:
    yield from captions
    if error:
        raise error
