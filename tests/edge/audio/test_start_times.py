import struct
import subprocess
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgecap.audio.start_times import (
    UnknownStart,
    UnknownZone,
    parse_start,
    parse_zone,
    start_time,
    stated_start,
)
from edgecap.errors import EdgecapError

PARIS = parse_zone("Europe/Paris")


def chunk(name, body, pad=True):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (pad and len(body) % 2)


def wav(path, before=b"", after=b"", data=None):
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 8000, 1, 8))
    path.write_bytes(
        chunk(b"RIFF", b"WAVE" + fmt + before + (data or chunk(b"data", b"\x80" * 801)) + after)
    )
    return path


def audiomoth(when):
    comment = f"Recorded at {when} by AudioMoth 24A04D085FDF1A2B at medium gain\0\0"
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.encode()))


def guano(stamp):
    return chunk(b"guan", f"GUANO|Version:1.0\nWA|Timestamp:x\nTimestamp: {stamp}\n".encode())


def bext(when, samples=0):
    return chunk(b"bext", bytes(320) + when.encode() + struct.pack("<Q", samples) + bytes(256))


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (audiomoth("08:15:00 01/03/2026 (UTC)"), "2026-03-01T08:15:00+00:00"),
        (audiomoth("08:15:00 01/03/2026 (UTC-3:30)"), "2026-03-01T08:15:00-03:30"),
        (audiomoth("08:15:00.250 01/03/2026 (UTC+10)"), "2026-03-01T08:15:00.250000+10:00"),
        (guano("2026-03-01 08:15:00-4:00"), "2026-03-01T08:15:00-04:00"),
        (guano("2026-03-01T08:15:00.5+0530"), "2026-03-01T08:15:00.500000+05:30"),
        (guano("2026-03-01T08:15:00Z"), "2026-03-01T08:15:00+00:00"),
        (guano("2026-07-01T08:15:00"), "2026-07-01T08:15:00+02:00"),
        (bext("2026-03-0108:15:00"), "2026-03-01T08:15:00+01:00"),
        (bext("2026:03:0108-15-00", 29700 * 8000 + 2000), "2026-03-01T08:15:00.250000+01:00"),
        (bext("2026-03-0108:15:00", 2**64 - 1), "2026-03-01T08:15:00+01:00"),
        (bext("0000-00-0000:00:00"), "2020-01-01T00:00:00+01:00"),
    ],
)
@pytest.mark.parametrize("place", ["before", "after"])
def test_metadata_wins_over_the_name(tmp_path, metadata, expected, place):
    path = wav(tmp_path / "20200101_000000.WAV", **{place: metadata})
    assert start_time(path, PARIS).isoformat() == expected


def test_metadata_is_found_after_unpadded_samples_and_in_a_converted_file(tmp_path):
    unpadded = chunk(b"data", b"\x80" * 801, pad=False)
    path = wav(tmp_path / "a.wav", after=guano("2026-03-01T08:15:00Z"), data=unpadded)
    assert start_time(path).hour == 8
    wav(path, audiomoth("09:15:00 01/03/2026 (UTC+1)"))
    for name in ("a.flac", "a.opus"):
        subprocess.run(["ffmpeg", "-v", "error", "-i", path, tmp_path / name], check=True)
        assert start_time(tmp_path / name).isoformat() == "2026-03-01T09:15:00+01:00"


@pytest.mark.parametrize(
    ("name", "offset"),
    [
        ("20260301_081500.WAV", "+01:00"),
        ("20260301_081500T.WAV", "+01:00"),
        ("S4A01234_20260301_081500.wav", "+01:00"),
        ("SM3_0+1_20260301$081500.wav", "+01:00"),
        ("20260301081500.wav", "+01:00"),
        ("yard 2026-03-01 08.15.00.wav", "+01:00"),
        ("2026-03-01_08-15-00-0002.wav", "+01:00"),
        ("20260301_081500_Zoo.wav", "+01:00"),
        ("20260301T081500Z.wav", "+00:00"),
        ("20260301_081500_UTC.wav", "+00:00"),
        ("20260301T081500-0500_yard.wav", "-05:00"),
        ("2026-03-01T08:15:00+05:30.wav", "+05:30"),
    ],
)
def test_a_name_gives_the_time(tmp_path, name, offset):
    assert start_time(wav(tmp_path / name), PARIS).isoformat() == "2026-03-01T08:15:00" + offset


@pytest.mark.parametrize("name", ["yard", "20260301_0001", "20261301_081500", "19700101_000000"])
def test_an_unknown_time_names_the_flag(tmp_path, name):
    with pytest.raises(UnknownStart, match="--start"):
        start_time(wav(tmp_path / f"{name}.wav"), PARIS)


@pytest.mark.parametrize(
    ("name", "zone", "cause"),
    [
        ("20260301_081500", None, "unknown time zone"),
        ("20261025_023000", PARIS, "came twice"),
        ("20260329_023000", PARIS, "was skipped"),
    ],
)
def test_an_unknown_zone_names_the_flag(tmp_path, name, zone, cause):
    with pytest.raises(UnknownZone, match=f"{cause}.*--timezone"):
        start_time(wav(tmp_path / f"{name}.wav"), zone)


def test_seconds_added_to_a_start_are_true_through_summer_time():
    later = parse_start("2026-03-29 01:30", PARIS) + timedelta(hours=2)
    assert later.astimezone(PARIS).strftime("%H:%M") == "04:30"


def test_bad_flags_are_named():
    for text in ("yesterday", "2026-03-01", "2026-02-30T08:00Z", "2026-03-01T08:00+25:00"):
        with pytest.raises(EdgecapError, match="--start must"):
            parse_start(text, PARIS)
    with pytest.raises(EdgecapError, match="--timezone"):
        parse_start("2026-03-01T08:15:00")
    for text in ("Paris", "", "Europe", "../etc", "+24:00", "+01:75"):
        with pytest.raises(EdgecapError, match="--timezone must"):
            parse_zone(text)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(12, 1700), st.binary(max_size=8))
def test_damaged_metadata_never_raises(tmp_path, place, junk):
    before = bext("2026-03-0108:15:00") + chunk(b"ds64", bytes(28))
    whole = wav(tmp_path / "a.wav", before, guano("2026-03-01T08:15:00Z")).read_bytes()
    for damaged in (whole[:place], whole[:place] + junk + whole[place + len(junk) :]):
        (tmp_path / "a.wav").write_bytes(damaged)
        start = stated_start(tmp_path / "a.wav")
        assert start is None or start.year >= 1990
