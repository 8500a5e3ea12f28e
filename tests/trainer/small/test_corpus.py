"""The data of the shipped model. These skip where it is absent."""

import pytest
import torch
from ai_edge_litert.interpreter import Interpreter

from edgecap.audio.decoding import read_audio
from edgecap.inference.features import log_mel_rows
from edgecap_trainer.small.encoder_training.catalogue import TEACHER_FILE, list_clips, read_table
from edgecap_trainer.small.encoder_training.classes import Classes
from edgecap_trainer.small.encoder_training.teacher import PATCH_ROWS, Teacher
from edgecap_trainer.small.model.encoder import FRONT_END
from edgecap_trainer.small.model.sounds import sounds_and_phrases


def test_no_evaluation_clip_is_learned_from(shared_data):
    paths = [clip.path.relative_to(shared_data) for clip in list_clips(shared_data)]
    assert len(paths) > 5000
    barred = ("audiocaps/", "esc50/audio/4-", "urbansound8k/audio/fold3/", "ambience/blanket/")
    assert not [path for path in paths if path.as_posix().startswith(barred)]
    readers = read_table(shared_data / "librispeech/speakers.csv")
    clotho = read_table(shared_data / "clotho/present.csv")
    names = {row["file"] for row in readers if int(row["speaker"]) % 5 == 0}
    names |= {row["file_name"] for row in clotho if row["split"] == "evaluation"}
    assert not {name.rsplit(".", 1)[0] for name in names} & {path.stem for path in paths}


def test_every_label_and_sound_is_an_output_of_the_encoder(shared_data):
    classes = Classes(shared_data)
    used = {name for sound in sounds_and_phrases() for name in sound.classes}
    used |= {name for clip in list_clips(shared_data) for name in clip.labels}
    assert used <= {*classes.names, *(label.id for label in classes.audioset)}


@pytest.mark.parametrize("name", ["rain", "siren"])
def test_the_teacher_says_of_our_features_what_it_says_of_the_audio(shared_data, clips, name):
    samples = read_audio(clips[name], 16_000)[16_000:][:15_600]
    whole = Interpreter(str(shared_data / TEACHER_FILE))
    whole.allocate_tensors()
    whole.set_tensor(whole.get_input_details()[0]["index"], samples)
    whole.invoke()
    expected = torch.from_numpy(whole.get_tensor(whole.get_output_details()[0]["index"]))
    magnitudes = 10 ** (torch.from_numpy(log_mel_rows(samples, FRONT_END)) / 20)
    scores, _ = Teacher(shared_data / TEACHER_FILE).tag(magnitudes[None, :PATCH_ROWS])
    torch.testing.assert_close(scores, expected, atol=0.1, rtol=0)
