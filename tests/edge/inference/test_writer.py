"""The check that stands between the decoder and a caption."""

import pytest

from edgecap.inference.backends.onnx import OnnxBackend
from edgecap.inference.bundle import load_bundle
from edgecap.inference.grammar import is_faithful
from edgecap.inference.search import Sentence
from edgecap.inference.sounds import IN_BACKGROUND, REPEATEDLY, Mention, SoundSpec
from edgecap.inference.writer import SentenceWriter

DOG, RAIN = range(2)
SOUNDS = (
    SoundSpec("dog", (), "", clauses=("a dog barks",), participles=("a dog barking",)),
    SoundSpec("rain", (), "", clauses=("rain falls",), participles=("rain falling",)),
)
TOGETHER, IN_TURN = (Mention(DOG), Mention(RAIN)), (Mention(DOG), Mention(RAIN, 1))


@pytest.mark.parametrize(
    ("sentence", "mentions", "faithful"),
    [
        ("a dog barks as rain falls", TOGETHER, True),
        ("a dog barks followed by rain falling", IN_TURN, True),
        ("a dog barks repeatedly", (Mention(DOG, 0, REPEATEDLY),), True),
        (
            "a dog barks with rain falling in the background",
            (Mention(DOG), Mention(RAIN, 0, IN_BACKGROUND)),
            True,
        ),
        ("a dog barks repeatedly", (Mention(DOG),), False),
        ("a dog barks followed by rain falling", TOGETHER, False),
        ("a dog barks as rain falls", IN_TURN, False),
        ("a dog barks followed by rain falls", IN_TURN, False),
        ("a dog barks and rain falling", TOGETHER, False),
        ("a dog barks and a on the rain falls", TOGETHER, False),
        ("a dog barks", TOGETHER, False),
        ("a dog barks as rain falls", (Mention(DOG),), False),
        ("a dog barking", (Mention(DOG),), False),
    ],
)
def test_a_sentence_must_say_all_that_it_was_told_and_no_more(sentence, mentions, faithful):
    assert is_faithful(sentence, mentions, SOUNDS) == faithful


def test_a_broken_sentence_gives_way_to_one_about_the_surest_sound(monkeypatch):
    bundle = load_bundle()
    writer = SentenceWriter(OnnxBackend(), bundle.graphs("int8"), bundle.manifest, SOUNDS, 3, True)
    monkeypatch.setattr(writer._search, "write", lambda: Sentence("rain falls", 1.0))
    assert writer.write(IN_TURN, surest=[RAIN, DOG]) == ("rain falls", (Mention(RAIN),))
    assert writer.write(IN_TURN, surest=[DOG, RAIN]) is None
