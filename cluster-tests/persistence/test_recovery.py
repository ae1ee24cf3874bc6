"""Whose data stands when a primary restarts beside replicas that are paused, stalled or astray."""

import pytest

from scenarios.health import is_healthy
from support import assert_same_data, wait_for, wait_for_sync

from .files import RARELY, crash_and_restart, fill, restart, start
from .outcomes import key_counts, node_from, served, set_aside_files

pytestmark = pytest.mark.lapse_only


def test_a_replica_that_was_detached_does_not_replace_its_primarys_writes(cluster):
    primary, replica = cluster.primary_with_replicas(appendonly="yes", appendfsync="always")
    replica.call("CONFIG", "SET", "appendfsync", "no")
    primary.client.pipeline([("SET", "brief", 1, "PX", 300), ("WAIT", 1, 0)])
    replica.call("REPLICAOF", "NO", "ONE")
    wait_for(lambda: replica.call("DBSIZE") == 0, "the key to expire")
    fill(primary, 5000)
    for node in primary, replica:
        node.stop()
    for node in replica, primary:
        start(node)
    assert key_counts(primary, replica) == [5000, 5000]
    assert not set_aside_files(replica)


def test_a_primary_whose_source_dies_halfway_keeps_its_snapshot(cluster):
    settings = {"maxmemory": "16mb", "repl_backlog_size": "64kb"}
    primary = cluster.node(save=RARELY, **settings)
    relay = cluster.relay(primary)
    replica = cluster.replica(primary, relay, **settings)
    fill(primary, 1000, 10_000)
    primary.call("SAVE")
    primary.call("SET", "unsaved", "x" * 2_000_000)
    primary.call("DEL", "unsaved")
    primary.call("SET", "last", 1)
    wait_for_sync(primary, replica)
    primary.kill()
    relay.allow(8_000_000, down=False)
    primary.start()
    wait_for(lambda: relay.allowance_is_spent, "most of the copy")
    replica.kill()
    relay.cut()
    assert served(primary, "DBSIZE") == 1000
    primary.stop()
    start(primary, "--recover-from-replicas", "no")
    assert primary.call("DBSIZE") == 1000


def test_a_dead_history_does_not_win_by_its_length(cluster):
    primary, paused, other = cluster.primary_with_replicas(2, sync_replicas=1)
    fill(primary, 2000, 100)
    wait_for_sync(primary, paused, other)
    with paused.paused():
        for node in primary, other:
            node.kill()
        for node in primary, other:
            node.start()
        wait_for(lambda: served(primary, "SET", "key:0", 0) == "OK", "a confirmed write")
        fill(primary, 1000)
        primary.kill()
    primary.start()
    assert key_counts(primary, paused, other) == [1000] * 3


def test_a_write_waits_for_a_paused_replica(cluster):
    primary, replica = cluster.primary_with_replicas()
    fill(primary, 5000)
    wait_for_sync(primary, replica)
    with replica.paused():
        crash_and_restart(primary)
        writer = primary.connect()
        writer.send("DEL", "no-such-key")
        wait_for(lambda: int(primary.info("server")["uptime_in_seconds"]) >= 4, "a long pause")
    assert writer.read() == 0
    assert key_counts(primary, replica) == [5000, 5000]


def test_a_replica_that_is_paused_for_longer_sets_its_data_aside(cluster):
    primary, replica = cluster.primary_with_replicas(save=RARELY)
    fill(primary, 5000)
    wait_for_sync(primary, replica)
    with replica.paused():
        crash_and_restart(primary)
        assert primary.call("DEL", "no-such-key") == 0
    assert key_counts(primary, replica) == [0, 0]
    [file] = set_aside_files(replica)
    assert replica.info("persistence")["set_aside_last_file"].endswith(file.name)
    assert node_from(cluster, file).call("DBSIZE") == 5000


def test_an_expiry_and_a_message_do_not_part_a_history(cluster):
    primary, replica = cluster.primary_with_replicas(save=RARELY)
    primary.client.pipeline([("SET", "brief", 1, "PX", 1000), ("SAVE",)])
    fill(primary, 5000)
    wait_for_sync(primary, replica)
    with replica.paused():
        crash_and_restart(primary)
        wait_for(lambda: primary.call("DBSIZE") == 0, "the key to expire")
        primary.call("PUBLISH", "__sentinel__:hello", "hello")
        restart(primary)
    wait_for(lambda: replica.call("ROLE")[3] == b"connected" and primary.call("ROLE")[2])
    assert key_counts(primary, replica) == [5000, 5000]


def test_a_confirmed_deletion_is_not_undone_for_a_moment(cluster):
    primary, replica, down = cluster.primary_with_replicas(2, save=RARELY, sync_replicas=1)
    primary.call("SET", "k", "v")
    down.kill()
    primary.call("SAVE")
    assert primary.call("DEL", "k") == 1
    crash_and_restart(primary)
    assert served(primary, "GET", "k") is None


def crash_into_a_stalled_recovery(cluster, replica_count):
    """Returns the primary, its replicas, and the relays that hold back what they send it."""
    primary = cluster.node()
    relays = [cluster.relay(primary) for _ in range(replica_count)]
    replicas = [cluster.replica(primary, relay) for relay in relays]
    fill(primary, 1000, 1000)
    wait_for_sync(primary, *replicas)
    primary.kill()
    for relay in relays:
        relay.allow(500_000, down=False)
    primary.start()
    wait_for(lambda: any(relay.allowance_is_spent for relay in relays), "half of the copy")
    return primary, replicas, relays


def test_a_source_that_stalls_is_left_for_an_equal_one(cluster):
    primary, replicas, relays = crash_into_a_stalled_recovery(cluster, 2)
    healthy = [relay.allowance_is_spent for relay in relays].index(False)
    relays[healthy].heal()
    assert key_counts(primary, replicas[healthy]) == [1000, 1000]


def test_a_recovering_primary_fails_health_checks(cluster):
    primary, [replica], [relay] = crash_into_a_stalled_recovery(cluster, 1)
    assert primary.attempt("PING") == primary.attempt("GET", "key:0")
    assert primary.attempt("GET", "key:0").code == "LOADING"
    assert not is_healthy(primary.port)
    relay.heal()
    assert key_counts(primary, replica) == [1000, 1000]
    assert is_healthy(primary.port)
    assert_same_data(primary, replica)
