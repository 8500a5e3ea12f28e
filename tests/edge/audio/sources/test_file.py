import numpy as np
import pytest

from edgecap.audio.sources.file import File
from edgecap.errors import EdgecapError
from tests.rig.sounds import RATE, tone, write_wav


@pytest.mark.parametrize("seconds", [0.1, 4, 9.3])
def test_reading_ahead_gives_every_sample_in_order(tmp_path, seconds):
    samples = tone(441, seconds)
    file = File(write_wav(tmp_path / "tone.wav", samples), paced=False)
    heard = np.concatenate([block.samples for block in file.blocks()])
    np.testing.assert_allclose(heard, samples, atol=1e-4)


def test_the_sound_before_a_cut_comes_before_the_error(ffmpeg):
    path = ffmpeg("noise.flac", "-f", "lavfi", "-i", f"anoisesrc=d=6:r={RATE}:seed=1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    seconds = 0
    with pytest.raises(EdgecapError, match="cut short"):
        for block in File(path, paced=False).blocks():
            seconds += block.seconds
    assert seconds == pytest.approx(3, abs=0.6)
