import random
import signal
import threading
import time
from contextlib import closing
from itertools import accumulate

import paho.mqtt.client

from edgecap.config import MqttConfig
from edgecap.mqtt.connection import Broker
from edgecap.mqtt.embedded import embedded_broker


def test_a_subscriber_that_is_minutes_behind_keeps_its_link(broker, monkeypatch):
    settings, payloads = Broker(MqttConfig(url=broker.url)), [b"%d" % n for n in range(500)]
    with closing(settings.connect("reader")) as reader, closing(settings.connect("node")) as node:
        reader.subscribe(["topic"])
        for sent, payload in enumerate(payloads, 1):
            node.publish("topic", payload)
            node.await_answers(sent)
        # From here on, each look at the clock takes a second or two, as on a busy machine.
        times = accumulate(random.Random(0).choices([1, 2], k=99_999), initial=time.monotonic())
        monkeypatch.setattr(paho.mqtt.client, "time_func", times.__next__)
        # With the last one read, the broker would have to keep up with that clock too.
        while len(reader.inbox) < 400:
            reader.poll(1)
    assert [message.payload for message in reader.inbox[:400]] == payloads[:400]


def test_a_broker_that_ignores_mqtt_5_is_reached_all_the_same(probe):
    with embedded_broker() as url:
        assert probe(MqttConfig(url=url)).startswith("MQTT 3.1.1 ")


def test_a_broker_that_is_slow_at_first_is_not_taken_for_an_older_one(broker, probe):
    broker.process.send_signal(signal.SIGSTOP)
    threading.Timer(3, broker.process.send_signal, [signal.SIGCONT]).start()
    assert probe(MqttConfig(url=broker.url)).startswith("MQTT 5 ")
