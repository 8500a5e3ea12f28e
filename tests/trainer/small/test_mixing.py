from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel
from edgecap_trainer.small.encoder_training.catalogue import LabelledClip
from edgecap_trainer.small.encoder_training.mixing import Mixer, draw_weights, through_microphone
from edgecap_trainer.small.encoder_training.targets import CHILD, VOICES, TargetClip, loud_blocks
from edgecap_trainer.small.model.encoder import BLOCK_ROWS, FRONT_END
from edgecap_trainer.small.muon import whiten

seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def sources(clips):
    """Each real clip is a class of its own. Column 0 is speech, and the last an unknown voice."""
    made = []
    for column, (name, path) in enumerate(clips.items(), start=1):
        features = torch.from_numpy(log_mel(read_audio(path, 16_000), FRONT_END))[: 9 * BLOCK_ROWS]
        targets = torch.zeros(9, len(clips) + 2)
        targets[:, column] = 1
        made.append(
            TargetClip(LabelledClip(path, name, (name,)), features - features.max(), targets)
        )
    return made


@given(seed=seeds)
def test_a_scene_depends_on_its_seed_alone_and_names_only_what_it_holds(sources, seed):
    mixer = Mixer(sources[:2])
    random = np.random.default_rng(seed)
    power, targets = mixer.scene(random, 8)
    assert torch.equal(power, mixer.scene(np.random.default_rng(seed), 8).power)
    assert 0 <= targets.min() <= targets.max() <= 1.001
    assert targets[:, 1:3].max() > 0
    assert targets[:, 3:].max() == 0
    features = through_microphone(power, random)
    assert features.shape == (8 * BLOCK_ROWS, FRONT_END.bands)
    assert features.isfinite().all()


@given(seed=seeds)
def test_talk_adds_only_a_speaker(sources, seed):
    speakers = [
        sources[1]._replace(clip=LabelledClip(Path(), kind, (kind,))) for kind in (*VOICES, CHILD)
    ]
    power, targets = Mixer([sources[0], *speakers]).scene(np.random.default_rng(seed), 8, talk=True)
    assert power.isfinite().all()
    assert targets[:, 2].max() > 0
    assert targets[:, 3:].max() == 0


def test_a_rare_class_is_drawn_more_often_than_its_share_of_clips(sources):
    def takes(label, count):
        clips = (LabelledClip(Path(), f"{label} {n}", (label,)) for n in range(count))
        return [sources[0]._replace(clip=clip) for clip in clips]

    weights = draw_weights(takes("rare", 10) + takes("common", 990))
    assert weights.sum() == pytest.approx(1)
    assert weights[:10].sum() > 0.05


def test_a_label_covers_the_loud_blocks_of_a_clip_or_all_of_a_steady_one():
    levels = torch.tensor([-60.0, 0, -3, -60, -60, -60])
    features = levels.repeat_interleave(BLOCK_ROWS)[:, None].expand(-1, FRONT_END.bands)
    assert loud_blocks(features).tolist() == [0, 1, 1, 0, 0, 0]
    assert loud_blocks(features / 10).tolist() == [1] * 6


@given(seed=seeds, scale=st.floats(1e-4, 1e4))
def test_whitening_gives_the_nearest_orthogonal_matrix(seed, scale):
    matrix = torch.randn(8, 30, generator=torch.Generator().manual_seed(seed))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(whiten(matrix * scale), left @ right, atol=0.01, rtol=0)
