import json

from edgecap.tools.demo import RECORDING


def test_the_demo_names_different_sounds_through_its_broker(cli):
    result = cli("demo", "--fast", "--format", "json")
    received = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0
    assert [message["seq"] for message in received] == list(range(20))
    # These windows each hold one scene.
    captions = [message["caption"] or "" for message in received[4::5]]
    truths = [
        ("bird", "chirp"),
        ("truck", "engine", "vehicle", "horn", "bus"),
        ("sheep", "bleat"),
        ("bell", "ring", "ding"),
    ]
    named = [any(w in text for w in words) for text, words in zip(captions, truths, strict=True)]
    assert sum(named) >= 3, captions


def test_the_recording_is_small():
    assert RECORDING.stat().st_size <= 300_000
