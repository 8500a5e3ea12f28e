import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap.errors import EdgecapError
from edgecap_trainer.data import tables
from edgecap_trainer.data.names import NameIndex
from edgecap_trainer.data.tables import read_captions, read_predictions, write_predictions

CLEAN = 'file_name,caption_1,caption_2\ncafé.wav,"Cups clink, slowly",A café\nb.wav,Rain,\n'
EXPECTED = [("café.wav", ("Cups clink, slowly", "A café")), ("b.wav", ("Rain",))]


def read(tmp_path, data):
    path = tmp_path / "captions.csv"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return [(entry.name, entry.captions) for entry in read_captions(path)]


def delimited(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        delimited("\t").encode("utf-16"),
        delimited(";"),
        CLEAN.replace("é", "e\u0301"),
        "sep=;\n" + delimited(";"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\r\n") + ",,,,\r\n\r\n",
        "My clips,,\n,,\n" + CLEAN,
        CLEAN.replace("file_name,caption_1,caption_2", "File Name,Caption 1 ,CAPTION-2"),
        CLEAN.replace("file_name,caption_1,", '"file_name","caption_1",'),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        'file_name,caption\ncafé.wav,"Cups clink, slowly"\nb.wav,Rain\ncafé.wav,A café',
        'file_name,caption\ncafé.wav,"Cups clink, slowly"\nb.wav,Rain\ncafé.wav ,A café',
        CLEAN.replace("b.wav,Rain,", "file_name,caption_1,caption_2\nb.wav,Rain"),
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path, data):
    assert read(tmp_path, data) == EXPECTED


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no file_name column"),
        ("a.wav,A dog\n", "no file_name column"),
        ("file_name,caption\n", "no rows"),
        ("file_name,text\na.wav,A dog\n", "column named caption_1"),
        ("file_name,caption\na.wav,A dog, barking\n", "line 2: 3 cells under 2 columns"),
        ('file_name,caption\na.wav,"A dog\nb.wav,Rain\n', "line 2: a double quote"),
        ("file_name,caption\na.wav,A dog\n,Rain\n", "line 3: the file_name is empty"),
        ("youtube_id,start_time,caption\n,30,Rain\n", "line 2: the youtube_id is empty"),
        ("youtube_id;start_time;caption\nabc;1.080;Rain\n", "line 2: the start_time is '1.080'"),
        ("file_name,caption,split\na.wav,A dog,dev\n", "unknown split 'dev'"),
        ("file_name,caption,split\na.wav,A dog,\na.wav,Barks,test\n", "in two splits"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "save it as CSV"),
        (CLEAN.encode("utf-16-le"), "save it as CSV"),
        (CLEAN.encode("utf-16")[:-1], "save it as CSV"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(tmp_path, data, message):
    with pytest.raises(EdgecapError, match=message):
        read(tmp_path, data)


AUDIOCAPS = "audiocap_id,youtube_id,start_time,caption\r\n1,abc,30,Rain\r\n"


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (AUDIOCAPS + "2,def,0,A dog\r\nand a cat\r\n3,ghi,0,Wind\r\n", 4),
        (AUDIOCAPS + "2,def,0,A dog\rand a cat\r\n3,ghi,0,Wind\r\n", 3),
        (AUDIOCAPS + "2,def,0,A dog\r\n\r\nand a cat,,,\r\n", 5),
        (AUDIOCAPS + "2,def,0,A dog\r\nand a cat, hens, geese, a cow, a pig\r\n", 4),
        ("youtube_id,start_time,caption\nabc,30,A dog\nand a cat\n", 3),
        ("file_name,caption\na.wav,A dog\nand a cat\nb.wav,Rain\n", 3),
        ("file_name,caption\na.wav,A dog\nand a cat, far off\nb.wav,Rain\n", 3),
        ("file_name;caption\na;A dog\nand a cat\nb;Rain\n", 3),
        ("file_name,caption_1,caption_2\na.wav,A dog\nand a cat,Pets\nb.wav,Rain,Wet\n", 3),
        ("caption,file_name\nA dog\nand a cat,a.wav\n", 3),
    ],
)
def test_a_caption_that_is_broken_over_two_lines_is_named(tmp_path, data, line):
    with pytest.raises(EdgecapError, match=f"line {line}: 'and a cat' .* broken over two lines"):
        read(tmp_path, data)


def test_every_broken_caption_is_named_at_once(tmp_path):
    with pytest.raises(EdgecapError, match=r"line 4: .*also on line 6, 8"):
        read(tmp_path, AUDIOCAPS + "2,def,0,A dog\r\nbarks\r\n" * 3)


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        ('c.wav,"A dog\nand a cat"', ("c.wav", ("A dog\nand a cat",))),
        ("c.wav", ("c.wav", ())),
        ("my dog,Barks,Yelps", ("my dog", ("Barks", "Yelps"))),
    ],
)
def test_an_unusual_row_is_not_taken_for_a_broken_caption(tmp_path, rows, last):
    assert read(tmp_path, CLEAN + rows)[-1] == last


@pytest.mark.parametrize("start", ["30", "30.0", " 030", "\uff13\uff10"])
def test_a_start_time_is_read_as_a_number(tmp_path, start):
    assert read(tmp_path, f"youtube_id,start_time,caption\nabc,{start},Rain") == [
        ("abc_30", ("Rain",))
    ]


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_MEGABYTES", 1)
    with pytest.raises(EdgecapError, match="over 1 MB"):
        read(tmp_path, CLEAN * 20_000)


stems = st.text(' ,;"=+-@éñ犬ab', min_size=1, max_size=8)


@given(st.dictionaries(stems.map("{}.wav".format), st.sampled_from(["", "a dog"]), min_size=1))
def test_saved_predictions_read_back_and_hold_no_formula(tmp_path_factory, predictions):
    path = tmp_path_factory.mktemp("predictions") / "saved.csv"
    write_predictions(path, predictions.items())
    loaded = read_predictions(path)
    assert not any(name.lstrip().startswith(tuple("=+-@")) for name in loaded)
    found = NameIndex(loaded).find_each([name] for name in predictions)
    assert [loaded[name] for (name,) in found] == list(predictions.values())
