"""Wall clocks that are wrong or that jump, set from outside."""

import time

import pytest

from support import wait_for, wait_for_sync

pytestmark = pytest.mark.lapse_only

LIFE_MS = 600_000


def assert_time_is_ahead_by(node, offset_s):
    """Also that k's TTL agrees with it. A replica may err on the late side, by a round trip."""
    before_ms = time.time() * 1000
    now_ms, ttl_ms = node.client.now_ms(), node.call("PTTL", "k")
    after_ms = time.time() * 1000
    for seen_ms in now_ms, node.call("PEXPIRETIME", "k") - ttl_ms:
        assert before_ms - 5 <= seen_ms - offset_s * 1000 <= after_ms + 1000


def clock_offset_s(node):
    return round(int(node.info("replication")["primary_clock_offset_ms"]) / 1000)


def date_offset_s(node):
    return round(int(node.info("replication")["date_offset_ms"]) / 1000)


@pytest.mark.parametrize("skew_s, stepped_to_s", [(5, -7200), (-5, 7200), (7200, 5), (-7200, -5)])
def test_a_replicas_wall_clock_changes_no_answer(cluster, skew_s, stepped_to_s):
    settings = {"expire_strategy": "lazy", "replica_max_lag_ms": 60000}
    node = cluster.node(**settings)
    relay, clock = cluster.relay(node), cluster.wall_clock(skew_s)
    replica = cluster.replica(node, relay, environment=clock.environment, **settings)
    node.call("SET", "k", "v", "PX", LIFE_MS)
    node.call("SET", "brief", "v", "PX", 1)
    wait_for_sync(node, replica)
    wait_for(lambda: replica.call("GET", "brief") is None, "the key to be hidden", timeout_s=4)
    assert replica.call("DBSIZE") == 2
    assert clock_offset_s(replica) == -skew_s
    assert_time_is_ahead_by(replica, 0)

    relay.stall()
    clock.set(stepped_to_s)
    assert clock_offset_s(replica) == -stepped_to_s
    assert_time_is_ahead_by(replica, 0)

    replica.call("REPLICAOF", "NO", "ONE")
    assert replica.call("GET", "brief") is None
    assert_time_is_ahead_by(replica, stepped_to_s)
    assert LIFE_MS - 60_000 < replica.call("PTTL", "k") <= LIFE_MS
    assert "differs by" in replica.log()


def test_dates_follow_a_primarys_clock_and_lifetimes_only_forwards(cluster):
    clock = cluster.wall_clock()
    primary = cluster.node(environment=clock.environment)
    replica = cluster.replica(primary)
    primary.call("SET", "k", "v", "PX", LIFE_MS)
    primary.call("SET", "minute", "v", "EX", 60)

    clock.set(100)
    assert_time_is_ahead_by(primary, 100)
    wait_for(lambda: replica.call("DBSIZE") == 1 and clock_offset_s(replica) == 100, "the step")
    assert_time_is_ahead_by(replica, 100)

    clock.set(-100)
    assert clock_offset_s(primary) == 200
    wait_for(lambda: date_offset_s(replica) == -200, "the new offset")
    for node in primary, replica:
        assert_time_is_ahead_by(node, -100)
        assert LIFE_MS - 160_000 < node.call("PTTL", "k") <= LIFE_MS - 100_000
    script_time = int(primary.call("EVAL", "return redis.call('TIME')[1]", 0))
    assert abs(script_time + 100 - time.time()) < 60
    state = primary.info("replication")
    assert (state["clock_steps"], round(int(state["clock_last_step_ms"]) / 1000)) == ("2", -200)
    assert "set forward by" in primary.log() and "set back by" in primary.log()

    clock.set(150)
    assert (date_offset_s(primary), clock_offset_s(primary)) == (0, 0)
    assert LIFE_MS - 210_000 < primary.call("PTTL", "k") <= LIFE_MS - 149_000
