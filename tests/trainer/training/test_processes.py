"""Runs in processes of their own: killed, and spread over two."""

import os
import subprocess
import sys
import time

import pytest
import torch

from edgecap.inference.spec import SPECIAL_TOKENS
from edgecap_trainer.checkpoint import load_model
from tests.trainer.helpers import TINY, changes, same_weights, train

ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1"}
# Torchrun would listen on every interface. It shares a store that is already open on its port.
TORCHRUN = """
import sys
from torch.distributed.run import main
from edgecap_trainer.training.hardware import _loopback_store
port = _loopback_store().port
main(["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", *sys.argv[1:]])
"""
# One step of each stage sees all four clips. Unfrozen, a word's embedding moves only if it is read.
TWO_STAGES = changes(
    "start.freeze_embedding=false",
    "stages.captions={epochs=1, min_epoch_steps=1, batch_size=4}",
    "stages.scst={epochs=1, min_epoch_steps=1, batch_size=4}",
)


def command(recipe, data, out, *options):
    arguments = [recipe, "--data", data, "--out", out, "--accelerator", "cpu", *options]
    return ["-m", "edgecap", "train", *map(str, arguments)]


def run_to_end(*arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_killed_run_resumes_to_the_same_weights(folder, tmp_path, capsys):
    options = [*TINY, *changes("stages.captions={epochs=12, min_epoch_steps=3, batch_size=2}")]
    killed = tmp_path / "killed"
    arguments = [sys.executable, *command("baseline", folder, killed, *options)]
    with subprocess.Popen(arguments, env=ENVIRONMENT) as process:
        while not (killed / "captions/state.pt").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (killed / "model.pt").exists()
    resumed = load_model(train("baseline", folder, killed, *options, "--workers", "1"))
    assert "resuming after step" in capsys.readouterr().err
    assert same_weights(
        resumed, load_model(train("baseline", folder, tmp_path / "whole", *options))
    )


def test_two_processes_share_each_batch(folder, tmp_path):
    said = run_to_end(*command("scst", folder, tmp_path, *TINY, *TWO_STAGES, "--devices", "2"))
    assert said.count("saved ") == 1
    state = torch.load(tmp_path / "captions/state.pt")
    shape = load_model(tmp_path).decoder.embedding.weight.shape
    moments = (entry["exp_avg"] for entry in state["optimiser"]["state"].values())
    gradient = next(moment for moment in moments if moment.shape == shape)
    # The first process read two of the four captions, yet it has gradients for all their words.
    assert state["step"] == 1 and gradient[len(SPECIAL_TOKENS) :].any(dim=1).all()


@pytest.mark.soak
def test_torchrun_gives_the_weights_that_devices_does(folder, tmp_path):
    run_to_end(*command("scst", folder, tmp_path / "own", *TINY, *TWO_STAGES, "--devices", "2"))
    run_to_end("-c", TORCHRUN, *command("scst", folder, tmp_path / "torchrun", *TINY, *TWO_STAGES))
    assert same_weights(load_model(tmp_path / "own"), load_model(tmp_path / "torchrun"))
