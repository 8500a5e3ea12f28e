"""Readers of a node's output and log that are slow, stuck or gone."""

import fcntl
import json
import os
import signal
from itertools import islice

import pytest

from edgecap.cli import streams
from tests.rig.command import http_get

QUICK = {"hop": 0.1}


@pytest.fixture
def full_pipe():
    """Its two ends. It is full of empty lines, so that the next write blocks."""
    reading, writing = os.pipe()
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096))
    with os.fdopen(reading, "rb") as reader, os.fdopen(writing, "wb") as writer:
        yield reader, writer


def captions_made(node):
    return sum(source["captions"] for source in node.health()["sources"].values())


def test_a_stuck_reader_costs_lines_and_no_message(listen, broker, street, full_pipe):
    subscriber = broker.subscribe()
    sources = [{"input": street, "name": name} for name in "abc"]
    node = listen(broker=broker, sources=sources, model=QUICK, process={"stdout": full_pipe[1]})
    node.wait_for_log("the reader is not keeping up")
    subscriber.wait("/caption", captions_made(node) + 5)
    assert node.health()["unprinted_lines"] > 0
    assert 'edgecap_unprinted_lines_total{node="n1"} 0.0' not in http_get(node.port, "/metrics")[1]
    assert node.stop() == 0
    subscriber.wait("/status", state="offline")
    assert f"{len(subscriber.on('/caption'))} lines could not be printed" in node.log


@pytest.mark.parametrize("publishing", [False, True])
def test_with_fast_a_slow_reader_gets_every_line(listen, broker, looped, full_pipe, publishing):
    reader, writer = full_pipe
    options = {"broker": broker if publishing else None, "process": {"stdout": writer}}
    node = listen(looped("rain", 15), "--fast", model=QUICK, **options)
    writer.close()
    node.wait_until(lambda: captions_made(node) > 100)
    assert [json.loads(line)["seq"] for line in reader if line.strip()] == list(range(150))
    assert node.wait() == 0


def test_a_node_that_waits_for_its_reader_obeys_sigterm(listen, street, full_pipe):
    node = listen(street, "--fast", model=QUICK, process={"stdout": full_pipe[1]})
    node.wait_until(lambda: captions_made(node) > 100)
    assert node.stop() == 0
    assert "lines could not be printed" in node.log


def test_a_full_log_keeps_no_node_from_reconnecting_or_stopping(listen, broker, street, full_pipe):
    node = listen(street, broker=broker, process={"stderr": full_pipe[1]})
    broker.subscribe().wait("/caption")
    node.process.send_signal(signal.SIGSTOP)
    broker.stop(kill=True)
    subscriber = broker.start().subscribe()
    node.process.send_signal(signal.SIGCONT)
    subscriber.wait("/caption", 2)
    assert node.stop() == 0


def test_the_log_says_how_many_of_its_lines_were_dropped(full_pipe):
    reader, writer = full_pipe
    log = streams._LogWriter(writer.fileno())
    for _ in range(130):
        log.write(b"line\n")
    lines = (line for line in reader if line.strip())
    assert list(islice(lines, 100)) == [b"line\n"] * 100
    assert next(lines) == b"edgecap: warning: 30 lines of log were dropped\n"


def test_a_publishing_node_outlives_its_reader(listen, broker, street, full_pipe):
    subscriber = broker.subscribe()
    node = listen(street, broker=broker, process={"stdout": full_pipe[1]})
    full_pipe[0].close()
    node.wait_for_log("the reader has closed the pipe); they are still published")
    subscriber.wait("/caption", captions_made(node) + 2)
    assert node.stop() == 0
    assert node.log.count("cannot print") == 1


def test_a_node_that_only_prints_ends_with_its_reader(listen, street, full_pipe):
    node = listen(street, process={"stdout": full_pipe[1]})
    full_pipe[0].close()
    assert node.wait() == 1
    assert "error" not in node.log
