import time

import numpy as np
import pytest

from edgecap.messages import format_time
from edgecap.node.clocks import AudioClock, WallClock
from tests.rig import wait_for

BLOCK = 0.125
DAY = 86_400


@pytest.mark.parametrize("parts_per_million", [-100, 100])
def test_a_drifting_crystal_stays_within_half_a_second_for_a_day(parts_per_million):
    clock = AudioClock(0.0, own_crystal=True)
    for second in range(1, DAY):
        now = second * (1 + parts_per_million / 1e6)
        clock.hear(1.0, now)
        assert abs(clock.origin + second - now) < 0.5


def follow(speed, kept, delay, own_crystal=True):
    """300 s of a source with no timestamps. Gives the worst error of a stamp, and the loss."""
    random, clock = np.random.default_rng(0), AudioClock(0.0, own_crystal)
    heard = arrival = worst = lost = 0.0
    for made in np.arange(BLOCK, 300, BLOCK / speed):
        if random.random() < kept:
            arrival = max(arrival, made + delay(made, random))
            lost += clock.hear(BLOCK, arrival)
            heard += BLOCK
            worst = max(worst, abs(clock.origin + heard - made))
    return worst, lost


DELAYS = {
    "steady": lambda *_: 0.01,
    "jitter": lambda _, random: random.exponential(0.1),
    "bursts": lambda made, _: -made % 1.5,
    "stalls": lambda made, _: max(4 - made % 30, 0) * (made > 30),
}


@pytest.mark.parametrize("delay", DELAYS)
@pytest.mark.parametrize("speed", [0.96, 0.99, 1, 1.04, 1.09])
def test_a_wrong_crystal_keeps_time_and_is_no_loss(speed, delay):
    worst, lost = follow(speed, 1, DELAYS[delay])
    assert (worst < 1, lost) == (True, 0), worst


@pytest.mark.parametrize("speed", [0.99, 1.04])
def test_a_recorder_in_a_pipe_keeps_time_too(speed):
    worst, lost = follow(speed, 1, DELAYS["steady"], own_crystal=False)
    assert (worst < 1, lost) == (True, 0), worst


@pytest.mark.parametrize("delay", ["steady", "jitter"])
@pytest.mark.parametrize("kept", [0.9, 0.7, 0.5])
def test_steady_loss_keeps_time_and_is_measured(kept, delay):
    worst, lost = follow(1, kept, DELAYS[delay])
    assert worst < 2
    assert lost == pytest.approx(300 * (1 - kept), rel=0.25)


def test_audio_that_is_only_delayed_is_no_gap_and_lost_audio_is():
    delayed, lossy = AudioClock(0.0, True), AudioClock(0.0, True)
    times = [BLOCK * number for number in range(1, 80)]
    assert not any(delayed.hear(BLOCK, 5.0 if 2 < now < 5 else now) for now in times)
    gaps = [lossy.hear(BLOCK, now) for now in times if not 2 < now <= 5]
    assert list(filter(None, gaps)) == [pytest.approx(3)]
    assert (delayed.origin, lossy.origin) == (0, pytest.approx(3))


def test_a_node_without_a_battery_flags_its_times_and_keeps_its_messages(
    node_in_thread, idle_broker, street
):
    today = time.time() + 100 * DAY
    offset = [5 - time.monotonic()]
    settings = {"sources": [{"input": str(street)}], "mqtt": {"url": idle_broker.url}}
    node, shown = node_in_thread(settings, clock=WallClock(lambda: time.monotonic() + offset[0]))
    wait_for(lambda: shown)
    for steps, now in enumerate([today, today - 3600], 1):
        offset[0] = now - time.monotonic()
        low, high = format_time(now - 100), format_time(now + 100)
        wait_for(lambda low=low, high=high: low < shown[-1].end < high)
        assert (node.health().clock_steps, shown[-1].time_doubtful) == (steps, True)
    assert shown[0].start.startswith("1970-")
    assert shown[0].time_doubtful
    assert [message.seq for message in shown[:]] == list(range(len(shown)))
    made, health = len(shown), node.health()
    assert health.outbox.depth >= made
    assert health.uptime_s < 3000
