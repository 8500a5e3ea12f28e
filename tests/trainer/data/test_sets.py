import unicodedata

import numpy as np
import pytest

from edgecap.errors import EdgecapError
from edgecap_trainer.cnn10.model import PAPER_FRONT_END
from edgecap_trainer.data.cache import MAX_CLIP_SECONDS, FeatureCache
from edgecap_trainer.data.sets import find_data_sets
from edgecap_trainer.data.splits import SplitConfig, load_splits
from edgecap_trainer.data.tables import read_captions
from edgecap_trainer.vocabulary import Vocabulary
from tests.trainer.helpers import write_csv, write_wav

NOISE = np.random.default_rng(0).uniform(-0.1, 0.1, 4000)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def plain(root, *names):
    write_csv(root / "captions.csv", [("file_name", "caption"), *((n, "a sound") for n in names)])
    return find_data_sets(root)[0]


def splits_of(data, tmp_path, **config):
    cache = FeatureCache(tmp_path / "cache", PAPER_FRONT_END)
    return load_splits(data, SplitConfig(**config), cache, tmp_path / "left-out")


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (" wind.wav", " wind.wav"),
        (" wind.wav", "wind.wav"),
        ("wind.wav ", "wind.wav"),
        ("wind.wav", "audio/wind.flac"),
        ("take 1.2", "take 1.2.wav"),
        ("Wind.wav", "wind.WAV"),
        ("wind\xa01.wav", "wind 1.wav"),
        ("yard\\wind.wav", "yard/wind.wav"),
        ("C:\\clips\\wind.wav", "wind.wav"),
        ("café.wav", unicodedata.normalize("NFD", "café.wav")),
        ("wind.amr", "wind.amr"),
    ],
)
def test_a_name_finds_its_file(tmp_path, written, stored):
    touch(tmp_path, stored, "other.wav")
    clips, left_out = plain(tmp_path, written).listing("train")
    assert [clip.path for clip in clips] == [tmp_path / stored] and not left_out


def test_a_name_never_takes_another_clips_file(tmp_path):
    touch(tmp_path, "cats/1.wav", "dogs/1.wav", "cats/2.wav", "a.wav", " a.wav")
    clips, left_out = plain(tmp_path, "dogs/1.wav", "1.wav", "dogs/2.wav", " a.wav").listing(
        "train"
    )
    assert [clip.name for clip in clips] == ["dogs/1.wav", " a.wav"]
    assert left_out == [("1.wav", "could be cats/1.wav or dogs/1.wav"), ("dogs/2.wav", "missing")]


@pytest.mark.parametrize("stored", ["fountain.wav", "audio/fountain.flac"])
@pytest.mark.parametrize("split", ["train", "validation"])
def test_a_missing_clip_does_not_take_a_file_with_a_similar_name(tmp_path, stored, split):
    touch(tmp_path, stored)
    rows = [("Fountain .wav", "a roar", split), ("fountain.wav", "a trickle", "train")]
    write_csv(tmp_path / "captions.csv", [("file_name", "caption", "split"), *rows])
    (data,) = find_data_sets(tmp_path)
    assert [clip.captions for clip in data.listing("train").clips] == [("a trickle",)]
    assert data.listing(split).left_out == [("Fountain .wav", "missing")]


@pytest.mark.parametrize("audio", ["{}", "clotho_audio_{}", "clotho_audio_files/{}"])
def test_clotho_keeps_a_name_to_its_own_split(tmp_path, audio):
    for split in ("development", "evaluation"):
        rows = [("file_name", "caption_1"), ("both.wav", split), ("lost.wav", split)]
        write_csv(tmp_path / f"tables/clotho_captions_{split}.csv", rows)
        touch(tmp_path / audio.format(split), "both.wav")
    touch(tmp_path / audio.format("evaluation"), "lost.wav")
    clips, left_out = find_data_sets(tmp_path)[0].listing("train")
    assert [clip.path for clip in clips] == [tmp_path / audio.format("development") / "both.wav"]
    assert left_out == [("lost.wav", "missing")]


def test_audiocaps_files_go_by_any_of_their_names(tmp_path):
    rows = [(1, video, 30, "a sound") for video in ("a", "Yb", "-c", "d", "gone", "a")]
    write_csv(tmp_path / "val.csv", [("audiocap_id", "youtube_id", "start_time", "caption"), *rows])
    files = ["val/a.wav", "val/YYb.wav", "val/-c_30.wav", "val/Yd_30.flac"]
    touch(tmp_path, *files)
    clips, left_out = find_data_sets(tmp_path)[0].listing("validation")
    assert [clip.name for clip in clips] == files and len(clips[0].captions) == 2
    assert left_out == [("gone_30", "missing")]


def test_bad_clips_are_counted_named_and_left_out(tmp_path, capsys):
    write_wav(tmp_path / "good.wav", NOISE)
    write_wav(tmp_path / "click.wav", NOISE[:10])
    write_wav(tmp_path / "long.wav", np.zeros((MAX_CLIP_SECONDS + 2) * 1000), rate=1000)
    (tmp_path / "text.wav").write_text("not sound")
    touch(tmp_path, "empty.wav")
    bad = ["click.wav", "long.wav", "text.wav", "empty.wav", "absent.wav"]
    train, validation = splits_of(plain(tmp_path, "good.wav", *bad), tmp_path)
    assert [clip.name for clip in train] == ["good.wav"] and not validation
    said, logged = capsys.readouterr().err, (tmp_path / "left-out-train.txt").read_text()
    assert "5 left out" in said and all(name in said and name in logged for name in bad)
    splits_of(plain(tmp_path, "good.wav"), tmp_path)
    assert not (tmp_path / "left-out-train.txt").exists()


def test_a_set_with_no_clip_left_is_an_error(tmp_path):
    with pytest.raises(EdgecapError, match="no usable train clips"):
        splits_of(plain(tmp_path, "absent.wav"), tmp_path)


def test_a_folder_without_tables_is_an_error(tmp_path):
    with pytest.raises(EdgecapError, match="holds no data set"):
        find_data_sets(tmp_path)


def test_features_are_cached_until_the_audio_changes(tmp_path, monkeypatch):
    write_wav(tmp_path / "a.wav", NOISE)
    listing, cache = (
        plain(tmp_path, "a.wav").listing("train"),
        FeatureCache(tmp_path, PAPER_FRONT_END),
    )
    (clip,) = cache.check(listing).clips
    rows = cache.rows(clip)
    with monkeypatch.context() as patch:
        patch.delattr(FeatureCache, "_compute")
        assert cache.check(listing) == listing
    write_wav(tmp_path / "a.wav", np.tile(NOISE, 2))
    assert cache.rows(*cache.check(listing).clips) > rows


def test_merging_holds_out_clips_of_its_own_and_none_from_evaluation(downloads, tmp_path):
    clotho, audiocaps = find_data_sets(downloads)
    train, validation = splits_of(clotho, tmp_path)
    assert (len(train), len(validation)) == (6, 2) and not set(train) & set(validation)
    assert {clip.path.parent.name for clip in train + validation} == {"development", "validation"}
    for data, folder in ((clotho, "validation"), (audiocaps, "val")):
        _, validation = splits_of(data, tmp_path, merge_clotho=False)
        assert [clip.path.parent.name for clip in validation] == [folder] * 4


def test_the_published_tables(shared_data):
    (clotho,) = find_data_sets(shared_data / "clotho")
    entries = {split: read_captions(table) for split, table in clotho.tables.items()}
    sizes = {split: len(found) for split, found in entries.items()}
    assert sizes == {"train": 3839, "validation": 1045, "test": 1045}
    assert all(len(entry.captions) == 5 for found in entries.values() for entry in found)
    assert len(Vocabulary().extended(c for e in entries["train"] for c in e.captions)) > 4300
    (audiocaps,) = find_data_sets(shared_data / "audiocaps")
    assert "Yr1nicOVtvkQ" in read_captions(audiocaps.tables["train"])[0].aliases
