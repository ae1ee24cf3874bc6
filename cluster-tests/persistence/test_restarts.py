"""Nodes of a cluster that restart from their files."""

import os

import pytest

from support import assert_same_data, wait_for, wait_for_sync
from support.wall_clock import WallClock

from .files import (LOG, RARELY, SNAPSHOT, crash_and_restart, fill, restart, start,
                    wait_until_idle, write_all)

either_file = pytest.mark.parametrize("files", [{"save": RARELY}, {"appendonly": "yes"}],
                                      ids=["snapshot", "log"])


def full_syncs(*nodes):
    return sum(node.log().count("Full sync to") for node in nodes)


@either_file
def test_a_rolling_restart_needs_no_full_sync_and_loses_nothing(cluster, files):
    primary, *replicas = cluster.primary_with_replicas(2, **files)
    fill(primary, 100)
    before = full_syncs(primary)
    for replica in replicas:
        replica.stop()
        primary.call("INCR", "count")
        start(replica)
        wait_for_sync(primary, replica)
    primary.call("INCR", "count")
    restart(primary)
    assert primary.call("INCR", "count") == 4
    wait_for_sync(primary, *replicas)

    for node in primary, *replicas:
        node.stop()
    for node in *replicas, primary:
        start(node)
    assert primary.call("INCR", "count") == 5
    wait_for_sync(primary, *replicas)
    for replica in replicas:
        assert_same_data(primary, replica)
    assert full_syncs(primary, *replicas) == before


def test_a_crashed_primary_recovers_from_a_replica_that_is_ahead_of_its_files(cluster):
    primary, replica = cluster.primary_with_replicas(save=RARELY)
    fill(primary, 10)
    primary.call("SAVE")
    primary.call("SET", "unsaved", 1)
    wait_for_sync(primary, replica)
    crash_and_restart(primary)
    assert primary.call("INCR", "unsaved") == 2
    wait_for_sync(primary, replica)
    assert_same_data(primary, replica)
    assert full_syncs(replica) == 0


def test_a_log_that_lost_its_end_gets_it_back_from_a_replica(cluster):
    primary, replica = cluster.primary_with_replicas(appendonly="yes")
    fill(primary, 10)
    size = (primary.directory / LOG).stat().st_size
    primary.call("SET", "unsynced", 1)
    wait_for_sync(primary, replica)
    primary.kill()
    os.truncate(primary.directory / LOG, size + 5)
    start(primary)
    assert primary.call("INCR", "unsynced") == 2
    assert full_syncs(replica) == 0
    replica.stop()
    crash_and_restart(primary, "--recover-from-replicas", "no")
    assert (primary.call("DBSIZE"), primary.call("GET", "unsynced")) == (11, b"2")


def test_what_a_primary_recovers_reaches_its_new_log(cluster):
    primary = cluster.node(appendonly="yes")
    replica = cluster.replica(primary)
    fill(primary, 10)
    wait_for_sync(primary, replica)
    primary.kill()
    start(primary, "--appendfilename", "on-a-new-disk")
    primary.call("SET", "later", 1)
    replica.stop()
    crash_and_restart(primary, "--recover-from-replicas", "no")
    assert primary.call("DBSIZE") == 11


def test_two_lives_from_one_snapshot_are_not_taken_for_each_other(cluster):
    primary = cluster.node(save=RARELY, recover_from_replicas="no")
    restart(primary)
    replica = cluster.replica(primary, save=RARELY)
    primary.call("SET", "key", "a")
    wait_for_sync(primary, replica)
    replica.stop()
    crash_and_restart(primary)
    primary.call("SET", "key", "b")
    start(replica)
    wait_for_sync(primary, replica)
    assert replica.call("GET", "key") == b"b"


def test_a_replicas_log_follows_a_full_sync_and_a_promotion(cluster):
    primary = cluster.node()
    fill(primary, 10)
    node = cluster.node(appendonly="yes")
    node.call("SET", "replaced", 1)
    node.call("REPLICAOF", "127.0.0.1", primary.port)
    wait_for_sync(primary, node)
    follower = cluster.replica(node)
    write_all(node, [("REPLICAOF", "NO", "ONE"), ("SET", "promoted", 1)])
    wait_for_sync(node, follower)
    before = full_syncs(node)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 11
    wait_for_sync(node, follower)
    assert full_syncs(node) == before


def test_a_restarted_replica_hides_expired_keys_until_the_primary_deletes_them(cluster):
    primary = cluster.node(expire_strategy="lazy")
    replica = cluster.replica(primary, save=RARELY)
    primary.call("SET", "key", 1, "PX", 1)
    wait_for_sync(primary, replica)
    restart(replica)
    wait_for_sync(primary, replica)
    assert (replica.call("GET", "key"), replica.call("DBSIZE")) == (None, 1)
    assert primary.call("GET", "key") is None
    wait_for(lambda: replica.call("DBSIZE") == 0)


def test_a_replica_without_data_saves_none(cluster):
    primary = cluster.node()
    relay = cluster.relay(primary)
    relay.cut()
    replica = cluster.replica(primary, relay, wait=False, save=RARELY)
    wait_until_idle(replica)
    assert replica.attempt("SAVE").code == "LOADING"
    replica.stop()
    assert not (replica.directory / SNAPSHOT).exists()


def test_a_primary_that_loads_slowly_still_recovers_from_its_replica(cluster, disk):
    primary = cluster.node(save=RARELY, environment=disk.environment)
    replica = cluster.replica(primary)
    fill(primary, 300, 1000)
    primary.call("SAVE")
    primary.call("SET", "unsaved", 1)
    wait_for_sync(primary, replica)
    primary.kill()
    with disk.fault("reads-are-slow"):
        primary.start()
        wait_for(lambda: "LOADING" in replica.log(), "the replica to be turned away")
        assert replica.call("DBSIZE") == 301
    wait_until_idle(primary)
    assert primary.call("INCR", "unsaved") == 2


@pytest.mark.parametrize("behind_s", [600, 7200, 86400000])
def test_time_goes_on_from_the_files_however_far_ahead_they_are(cluster, tmp_path, behind_s):
    clock = WallClock(tmp_path / "clock", 0)
    node = cluster.node(save=RARELY, environment=clock.environment)
    node.call("SET", "key", 1, "EX", 100)
    node.stop()
    clock.set(-behind_s)
    start(node)
    assert 40 < node.call("TTL", "key") <= 100
    assert "The file's clock is" in node.log()
