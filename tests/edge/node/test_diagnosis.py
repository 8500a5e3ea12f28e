import numpy as np

from edgecap.node.diagnosis import diagnose
from tests.rig.sounds import RATE, tone


def test_a_broken_microphone_is_told_from_a_quiet_street():
    last_bit = np.random.default_rng(0).integers(0, 2, RATE).astype(np.float32) / 32768
    assert diagnose(last_bit) is None
    assert diagnose(tone(200, 1, peak=0.9)) is None
    assert diagnose(tone(200, 1, peak=3).clip(-1, 1)) == "clipping"
    for value in (0, 0.2, np.nan):
        assert diagnose(np.full(RATE, value, np.float32)) == "dead"
