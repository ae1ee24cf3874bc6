"""Applications get through SENTINEL FAILOVER: none stays behind on the former primary."""

import contextlib
import sys
from pathlib import Path

import pytest
from celery import Celery
from redis import ConnectionError as Disconnected
from redis.sentinel import Sentinel

from support import running, wait_for

from .sentinels import order_failover, start_sentinels, wait_until_acquainted

pytestmark = pytest.mark.lapse_only

HOST = "127.0.0.1"


@pytest.fixture
def supervised(cluster, redis):
    """The primary, the replica that will take over, and three Sentinels."""
    old = cluster.node()
    new = cluster.replica(old)
    cluster.replica(old, replica_priority=0)
    sentinels = start_sentinels(cluster, redis, old, 3)
    wait_until_acquainted([sentinel.call for sentinel in sentinels], "cache")
    return old, new, sentinels


def wait_for_switch(sentinels):
    wait_for(lambda: all("+switch-master" in sentinel.log() for sentinel in sentinels),
             "every Sentinel to switch")


def test_a_publisher_moves_and_no_message_of_its_stays_on_the_former_primary(supervised):
    def try_to_publish():
        with contextlib.suppress(Disconnected):
            publisher.publish("news", "m")
            return True

    old, new, sentinels = supervised
    publisher = Sentinel([(HOST, sentinels[-1].port)]).master_for("cache")
    assert try_to_publish()
    idle, subscriber, blocked = (old.connect() for _ in range(3))
    subscriber.call("SUBSCRIBE", "other")
    blocked.send("BRPOP", "q", 0)
    wait_for(lambda: old.info("clients")["blocked_clients"] == "1", "BRPOP to block")
    order_failover(sentinels[0].attempt, "cache")
    assert [each.read_until_closed() for each in (idle, subscriber, blocked)] == [b""] * 3

    # It comes back at once, while Sentinel still names the former primary.
    wait_for(try_to_publish, "a message to be accepted")
    wait_for_switch(sentinels)
    listener = new.connect()
    listener.call("SUBSCRIBE", "news")
    wait_for(try_to_publish, "a message to be accepted")
    assert [publisher.publish("news", number) for number in range(20)] == [1] * 20
    assert [listener.read()[2] for _ in range(21)][1:] == [b"%d" % number for number in range(20)]


def test_a_celery_worker_goes_on(supervised, tmp_path):
    def run_task(name):
        with Celery(broker=broker, broker_transport_options={"master_name": "cache"}) as app:
            app.send_task("touch", [str(tmp_path / name)])
        wait_for(lambda: (tmp_path / name).exists() or worker.poll() is not None, "the task")
        assert worker.poll() is None

    old, _, sentinels = supervised
    broker = ";".join(f"sentinel://{HOST}:{sentinel.port}" for sentinel in sentinels)
    command = [sys.executable, "-B", "-m", "celery", "-A", "celery_tasks", "worker", "--pool=solo",
               "--without-mingle", "--without-gossip", "--without-heartbeat"]
    with running(*command, cwd=Path(__file__).parent, environment={"BROKER": broker}) as worker:
        run_task("before")
        wait_for(lambda: old.info("clients")["blocked_clients"] == "1", "the worker's BRPOP")
        order_failover(sentinels[0].attempt, "cache")
        wait_for_switch(sentinels)
        run_task("after")
