import os
import shutil

import numpy as np

from edgecap.audio.folders import describe_skipped, walk


def test_recordings_are_known_by_suffix_or_by_content_and_the_rest_is_listed(clips, tmp_path):
    recordings = ["book.m4b", "day/REC0001", "day/camera.M2TS", "take.bwf"]
    for name in [*recordings, ".Trashes/old.wav", "day/._take.wav"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(clips["dog"], tmp_path / name)
    (tmp_path / "live.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:600\n#EXTINF:5,\nbook.m4b\n"
    )
    (tmp_path / "notes.txt").write_text("windy")
    (tmp_path / "settings.bin").write_bytes(np.random.default_rng(0).bytes(50_000))
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.wav")
    folder = walk(tmp_path)
    assert folder.recordings == [str(tmp_path / name) for name in recordings]
    assert describe_skipped(tmp_path, folder.skipped) == (
        "skipped 5 that are not recordings: live.m3u8, loop, notes.txt, pipe.wav, settings.bin"
    )


def test_a_card_of_pictures_makes_a_short_list():
    line = describe_skipped("card", [f"card/{number}.JPG" for number in range(5000)])
    assert line.endswith("8.JPG, 9.JPG, 4990 more .jpg")
