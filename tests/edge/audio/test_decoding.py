import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap import EdgecapError
from edgecap.audio.decoding import read_audio
from edgecap.audio.pcm import Resampler
from tests.rig.sounds import RATE, tone, write_wav

SINE = ("-f", "lavfi", "-i", "aevalsrc=0.25*sin(2*PI*1000*t)|0.25*sin(2*PI*1000*t):d=3")
PICTURES = ("-f", "lavfi", "-i", "color=s=16x16:r=5:d=20")


def same_in(channels):
    return "".join(f"|c{channel}=c0" for channel in range(channels))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", "-c:a pcm_u8 -ar 8000"),
        ("a.wav", "-c:a pcm_s24le -ar 96000"),
        ("a.wav", "-c:a pcm_f64le -ar 11025"),
        ("a.wav", "-c:a pcm_s64le"),
        ("a.flac", f"-af pan=7.1{same_in(8)}"),
        ("a.opus", f"-af pan=hexadecagonal{same_in(16)} -mapping_family 255"),
        ("a.wv", f"-af pan=7.1{same_in(8)}"),
        ("a.wav", "-rf64 always"),
        ("a.avi", "-c:a pcm_s16le"),
        # As if written to a pipe, with no length in the header.
        ("a.avi", "-c:a pcm_s16le -seekable 0"),
        ("a.webm", "-seekable 0"),
        ("a.mp3", ""),
        ("a.ogg", ""),
        ("a.mp4", "-f lavfi -i color=s=16x16:d=3"),
    ],
)
def test_any_format_gives_the_same_tone(ffmpeg, name, options):
    samples = read_audio(ffmpeg(name, *SINE, *options.split()), RATE)
    middle = samples[RATE : 2 * RATE]
    assert len(samples) / RATE == pytest.approx(3, abs=0.05)
    assert np.abs(np.fft.rfft(middle)).argmax() == 1000
    assert middle.std() == pytest.approx(0.25 / 2**0.5, rel=0.06)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_track_that_starts_late_or_pauses_keeps_its_times(ffmpeg, suffix):
    timing = ("-af", "asetpts=PTS+(10+4*gte(T\\,2))/TB")
    file = ffmpeg(f"a.{suffix}", *PICTURES, *SINE, *timing)
    samples = read_audio(file, RATE)
    assert len(samples) / RATE == pytest.approx(17, abs=0.1)
    sounding = [second for second in range(17) if samples[second * RATE :][:RATE].std() > 0.1]
    assert sounding == [10, 11, 16]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *((suffix, ()) for suffix in ("wav", "flac", "mp3", "ogg", "m4a", "mka", "aiff")),
        ("wav", ("-rf64", "always")),
        *((suffix, PICTURES) for suffix in ("mkv", "webm", "avi")),
        ("mp4", (*PICTURES, "-movflags", "faststart")),
    ],
)
def test_a_cut_file_is_reported(ffmpeg, clips, suffix, options):
    file = ffmpeg(f"a.{suffix}", "-i", clips["rain"], *options, "-t", 3)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(EdgecapError, match="cut short"):
        read_audio(file, RATE)


def test_other_bad_files_are_named(ffmpeg, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("hello " * 99)
    write_wav(tmp_path / "header.wav", np.zeros(0))
    ffmpeg("mute.mp4", "-f", "lavfi", "-i", "color=s=16x16:d=0.1")
    ffmpeg("nan.wav", "-f", "lavfi", "-i", "aevalsrc=0/0:d=0.1", "-c:a", "pcm_f32le")
    for name, cause in [
        ("empty.wav", "is empty"),
        ("text.wav", "not an audio"),
        ("header.wav", "no samples"),
        ("mute.mp4", "no audio track"),
        ("nan.wav", "NaN"),
        ("absent.wav", "No such file"),
    ]:
        with pytest.raises(EdgecapError, match=f"{name}.*{cause}"):
            read_audio(tmp_path / name, RATE)


@given(st.sampled_from([8000, 22_050, 44_100]), st.lists(st.integers(0, 4000), max_size=6))
def test_resampling_does_not_depend_on_the_chunks(rate, cuts):
    def resample(chunks):
        resampler = Resampler(RATE)
        return np.concatenate([*(resampler.push(c, rate) for c in chunks), resampler.flush()])

    samples = tone(440, 0.5, rate=rate)
    whole = resample([samples])
    assert len(whole) == RATE // 2
    np.testing.assert_allclose(resample(np.split(samples, sorted(cuts))), whole, atol=1e-6)
