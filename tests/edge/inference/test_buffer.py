import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap.audio.loudness import level_dbfs, measure
from edgecap.inference.buffer import SampleBuffer
from edgecap.inference.bundle import load_bundle
from edgecap.inference.features import log_mel
from edgecap.inference.framer import Framer


@pytest.fixture(scope="module")
def manifest(either_bundle):
    return load_bundle(either_bundle).manifest


@given(length=st.integers(1_000, 90_000), piece=st.integers(700, 9_000))
def test_streamed_features_are_the_trainers(manifest, recording, length, piece):
    """The trainer computes `log_mel` of a whole recording, and surrounds it with silence."""
    front_end, framing = manifest.front_end, manifest.framing
    samples = recording(front_end.sample_rate)[20_000 : 20_000 + length]
    whole = log_mel(samples, front_end)
    after = framing.right + -len(whole) % framing.stride
    expected = np.pad(whole, ((framing.left, after), (0, 0)), constant_values=front_end.silence_db)

    buffer, framer, done = SampleBuffer(keep=40_000), Framer(front_end, framing), 0
    for start in [*range(0, length, piece), length]:
        buffer.append(samples[start : start + piece])
        buffer.ended = start == length
        ready = framer.frames_by(buffer, buffer.end)
        if ready > done:
            rows = expected[done * framing.stride :]
            rows = rows[: framing.left + (ready - done) * framing.stride + framing.right]
            streamed = np.empty_like(rows)
            framer.features(buffer, done, ready, streamed)
            np.testing.assert_allclose(streamed, rows, atol=0.01)
            done = ready
    assert framing.left + done * framing.stride + framing.right == len(expected)


@given(decibels=st.floats(-100, -3.1), offset=st.floats(-0.2, 0.2))
def test_the_level_is_the_rms_without_the_offset(decibels, offset):
    tone = np.sin(np.arange(16_000) * 2 * np.pi / 40) * 2**0.5 * 10 ** (decibels / 20)
    loudness = measure((tone + offset).astype(np.float32))
    assert level_dbfs(loudness.energy, len(tone)) == pytest.approx(decibels, abs=0.1)
    if not -70 < decibels < -68:
        assert loudness.audible == (decibels > -69)
