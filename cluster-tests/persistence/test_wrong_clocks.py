"""A clock that is or was wrong, over restarts and failovers, and where dates leave the node."""

import time
from pathlib import Path

import pytest

from support import wait_for, wait_for_sync

from .files import RARELY, restart, run, start, write_all
from .outcomes import fail_over, served, wait_until_level

pytestmark = pytest.mark.lapse_only

HOUR_S = 3600


def assert_lives_an_hour(node, key):
    assert HOUR_S - 100 < served(node, "TTL", key) <= HOUR_S


def test_dates_are_right_once_a_clock_that_was_ahead_is(cluster):
    clock = cluster.wall_clock()
    primary = cluster.node(environment=clock.environment)
    replica = cluster.replica(primary)
    for offset_s in 24 * HOUR_S, 0:
        clock.set(offset_s)
        primary.call("SET", "ahead", offset_s)
    date = int(time.time()) + HOUR_S
    primary.call("SET", "before", "v", "EXAT", date)
    assert_lives_an_hour(primary, "before")
    fail_over(primary, replica)
    replica.call("SET", "after", "v", "EXAT", date)
    wait_for_sync(replica, primary)
    for node in primary, replica:
        for key in "before", "after":
            assert_lives_an_hour(node, key)
            assert node.call("EXPIRETIME", key) == date


def test_a_restart_under_a_clock_that_was_set_back_revives_nothing(cluster):
    clock = cluster.wall_clock()
    primary = cluster.node(save=RARELY, environment=clock.environment)
    replica = cluster.replica(primary)
    clock.set(-60)
    write_all(primary, [("SET", "k", "v", "PX", 1000), ("WAIT", 1, 0)])
    primary.stop()
    wait_for(lambda: replica.call("GET", "k") is None, "the key to be hidden")
    start(primary)
    assert served(primary, "GET", "k") is None
    wait_until_level(primary, replica)
    assert replica.call("GET", "k") is None


def test_a_slow_clock_is_left_behind_by_a_failover(cluster):
    primary = cluster.node(environment=cluster.wall_clock(-600).environment)
    replica = cluster.replica(primary, save=RARELY)
    fail_over(primary, replica)
    write_all(replica, [("SET", "live", "v", "EX", 300),
                        ("SET", "past", "v", "EXAT", int(time.time()) - 60)])
    assert replica.call("GET", "past") is None
    primary.stop()
    restart(replica, "--replicaof", "no", "one", "--recover-from-replicas", "no")
    assert 200 < replica.call("TTL", "live") <= 300


@pytest.mark.parametrize("strategy", ["timer", "lazy"])
def test_a_primary_that_boots_a_day_ahead_takes_the_time_from_its_replica(cluster, strategy):
    clock = cluster.wall_clock()
    primary = cluster.node(save=RARELY, expire_strategy=strategy, environment=clock.environment)
    replica = cluster.replica(primary)
    write_all(primary, [("SET", "k", "v", "EX", HOUR_S), ("WAIT", 1, 0)])
    primary.stop()
    clock.set(24 * HOUR_S)
    start(primary)
    wait_until_level(primary, replica)
    for node in primary, replica:
        assert_lives_an_hour(node, "k")
    wait_for(lambda: is_asleep(primary), "the node to have nothing left to do")


def is_asleep(node):
    return Path(f"/proc/{node.pid}/stat").read_text().split()[2] == "S"


@pytest.fixture
def corrected(cluster):
    """A node whose clock was a day ahead, with a key and a field that have an hour to live."""
    clock = cluster.wall_clock(24 * HOUR_S)
    node = cluster.node(environment=clock.environment)
    write_all(node, [("HSET", "k", "f", "v"), ("HEXPIRE", "k", HOUR_S, "FIELDS", 1, "f"),
                     ("EXPIRE", "k", HOUR_S)])
    clock.set(0)
    return node


def assert_has_arrived(node):
    assert_lives_an_hour(node, "k")
    assert HOUR_S - 100 < node.call("HTTL", "k", "FIELDS", 1, "f")[0] <= HOUR_S


@pytest.fixture
def redis_with_field_ttls(redis):
    return redis if redis.version >= (7, 4) else pytest.skip("needs Redis 7.4: install micromamba")


def test_migrate_keeps_lifetimes_both_ways(cluster, corrected, redis_with_field_ttls):
    peer = cluster.node(redis_with_field_ttls)
    for source, target in (corrected, peer), (peer, corrected):
        assert source.call("MIGRATE", "127.0.0.1", target.port, "k", 0, 5000) == "OK"
        assert_has_arrived(target)


def test_an_export_keeps_lifetimes(cluster, corrected, redis_with_field_ttls):
    corrected.call("SAVE")
    result = run(corrected, "--export-rdb", "exported.rdb")
    assert result.returncode == 0, result
    assert_has_arrived(
        cluster.node(redis_with_field_ttls, dir=corrected.directory, dbfilename="exported.rdb"))
