"""The cost benchmark's own arithmetic, and that its lanes still fit the node."""

import json

import pytest

from benchmarks.cost.contenders import Runtime
from benchmarks.cost.race import Lane, ratio, sound


def test_a_lap_is_a_whole_message_and_times_every_stage():
    runtime = Runtime()
    seconds = sound(runtime.sample_rate)
    for lap in Lane(runtime, seconds).run_round():
        assert [stage for stage, spent in lap.stages.items() if not spent] == ["tagger"]
        assert sum(lap.stages.values()) < lap.total
        assert lap.steps >= 3
    sent = map(json.loads, runtime.caption(seconds[0]).splitlines())
    assert any(message["caption"] for message in sent if "confidence" in message)


def test_a_ratio_pairs_the_rounds():
    load = [1.0] * 50 + [5.0] * 50
    assert ratio([3 * each for each in load], load) == pytest.approx((3, 3, 3))
    value, low, high = ratio(load, [1.0] * 100)
    assert low < value == 3 < high
