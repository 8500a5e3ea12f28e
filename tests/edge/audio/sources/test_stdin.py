import json
import os
import subprocess

import numpy as np
import pytest

from edgecap.audio.decoding import read_audio
from edgecap.audio.sources.stdin import StandardInput

JSON = ("--format", "json", "--hop", 1)


def heard(result):
    return [(m["caption"], m["level_dbfs"]) for m in map(json.loads, result.stdout.splitlines())]


def test_piped_wav_gives_what_the_file_gives(cli, clips, ffmpeg):
    wav = ffmpeg("dog.wav", "-i", clips["dog"], "-ar", 44_100, "-ac", 2, "-c:a", "pcm_s24le")
    # Written to a pipe, the header states no length.
    piped = subprocess.check_output(
        ["ffmpeg", "-v", "error", "-i", wav, "-c", "copy", "-f", "wav", "-"]
    )
    expected = heard(cli("caption", wav, *JSON))
    assert len(expected) == 5
    assert heard(cli("listen", "-", "--fast", *JSON, input=piped, text=False)) == expected
    assert heard(cli("caption", "-", *JSON, input=wav.read_bytes(), text=False)) == expected


def test_captions_come_while_the_pipe_is_open_and_a_stall_is_reported(listen, looped):
    node = listen("-", health={"source_timeout": 1}, process={"stdin": subprocess.PIPE})
    node.process.stdin.write(looped("rain", 5).read_bytes()[:20_000])
    node.process.stdin.flush()
    node.wait_until(lambda: node.printed)
    node.wait_for_source("stdin", "down")
    assert node.stop() == 0
    assert "error" not in node.log


@pytest.mark.parametrize("codec", ["u8", "s16le", "s32le", "f32le", "f64le", "alaw", "mulaw"])
def test_every_sample_format_is_read_as_from_a_file(ffmpeg, clips, codec):
    wav = ffmpeg("dog.wav", "-i", clips["dog"], "-t", 1, "-ac", 3, "-c:a", f"pcm_{codec}")
    with wav.open("ab") as file:
        file.write(b"LIST\x04\0\0\0INFO")
    original = os.dup(0)
    with wav.open("rb") as file:
        os.dup2(file.fileno(), 0)
    try:
        piped = [block.samples for block in StandardInput().blocks()]
    finally:
        os.dup2(original, 0)
        os.close(original)
    assert np.array_equal(np.concatenate(piped), read_audio(wav, 48_000))


@pytest.mark.parametrize(
    ("length", "start", "cause"),
    [
        (0, 0, "empty"),
        (500, 99, "not WAV"),
        (9000, 0, "cut short"),
        (44, 0, "no samples"),
        (30, 0, "damaged"),
    ],
)
def test_bad_input_is_named(cli, looped, length, start, cause):
    data = looped("rain", 5).read_bytes()[start:length]
    result = cli("listen", "-", input=data, text=False)
    assert result.returncode == 1
    assert cause in result.stderr.decode()
