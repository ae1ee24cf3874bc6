"""Changes of primary and restarts, without Sentinel."""

import os
import signal
import threading

import pytest

from support import Error, assert_same_data, wait_for, wait_for_sync

pytestmark = pytest.mark.lapse_only


class Counter(threading.Thread):
    """Increments one key in pipelines until the node refuses or hangs up."""

    def __init__(self, connection):
        super().__init__(daemon=True)
        self.connection = connection
        self.acknowledged = 0
        self.was_closed = False
        self.start()
        wait_for(lambda: self.acknowledged > 200, "some writes")

    def run(self):
        try:
            while not isinstance(reply := self.connection.pipeline([("INCR", "n")] * 8)[-1], Error):
                self.acknowledged = reply
        except OSError:
            self.was_closed = True


def test_failover_under_load_loses_nothing_and_needs_no_full_sync(cluster):
    old, new, other = cluster.primary_with_replicas(2)
    counter = Counter(old.connect())
    wait_for(lambda: len(old.call("ROLE")[2]) == 2, "both replicas to be online")
    old.call("FAILOVER", "TO", "127.0.0.1", new.port)
    counter.join()
    assert counter.was_closed
    assert new.call("ROLE")[0] == b"master"
    assert new.call("INCR", "n") > counter.acknowledged
    wait_for_sync(new, old, other)
    assert_same_data(new, other)
    assert (new.info("stats")["sync_full"], old.info("stats")["sync_full"]) == ("0", "2")


def test_failover_waits_for_a_replica_that_has_not_yet_heard_that_it_is_accepted(cluster):
    old, new = cluster.primary_with_replicas()
    old.call("SET", "k", "v")
    wait_for_sync(old, new)
    relay = cluster.relay(old)
    relay.allow(0)
    new.call("REPLICAOF", "127.0.0.1", relay.port)
    wait_for(lambda: old.info("stats")["sync_partial_ok"] == "1", "the resync")
    old.call("FAILOVER", "TO", "127.0.0.1", new.port)
    assert old.info("replication")["master_failover_state"] == "waiting-for-sync"
    relay.heal()
    wait_for(lambda: new.call("ROLE")[0] == b"master", "the handover")


def test_with_sync_replicas_the_furthest_replica_has_every_acknowledged_write(cluster):
    primary = cluster.node(sync_replicas=1)
    relays = [cluster.relay(primary) for _ in range(2)]
    replicas = [cluster.replica(primary, relay, sync_replicas=1) for relay in relays]
    counter = Counter(primary.connect())
    relays[0].stall()
    reached = counter.acknowledged
    wait_for(lambda: counter.acknowledged > reached + 200, "writes to go on")
    relays[1].stall()
    os.kill(primary.pid, signal.SIGKILL)
    counter.join()
    primary.wait_for_exit()
    best = max(replicas, key=lambda node: int(node.info("replication")["slave_repl_offset"]))
    best.call("REPLICAOF", "NO", "ONE")
    assert int(best.call("GET", "n")) >= counter.acknowledged


def test_await_gives_read_your_writes_in_one_round_trip(cluster, node):
    relay = cluster.relay(node)
    primary, replica = node.client, cluster.replica(node, relay).client
    primary.call("SET", "k", "old")
    relay.lag(0.1)
    _, token = primary.pipeline([("SET", "k", "new"), ("LAPSE.POSITION",)])
    assert replica.pipeline([("LAPSE.AWAIT", token, 0), ("GET", "k")]) == ["OK", b"new"]


def test_a_primary_that_restarts_empty_waits_for_its_replicas_and_recovers(cluster):
    primary = cluster.node()
    relay = cluster.relay(primary)
    far, near = cluster.replica(primary, relay), cluster.replica(primary)
    primary.client.pipeline(("SET", f"key{number}", number, "EX", 600) for number in range(2000))
    wait_for_sync(primary, far, near)
    near.call("CLIENT", "PAUSE", 60_000, "WRITE")
    primary.call("SET", "n", 41)
    wait_for_sync(primary, far)
    relay.cut()
    near.call("CLIENT", "KILL", "TYPE", "master")
    primary.kill()
    near.call("CLIENT", "UNPAUSE")

    primary.start()
    writer = primary.connect()
    writer.send("INCR", "n")
    assert primary.info("replication")["recovery_state"] == "waiting-for-replicas"
    relay.heal()
    assert writer.read() == 42
    assert primary.call("DBSIZE") == 2001
    for replica in far, near:
        wait_for(lambda: replica.call("GET", "n") == b"42", "the new write")
        assert_same_data(primary, replica)


def fill(node, prefix):
    node.client.pipeline(("SET", f"{prefix}{number}", number) for number in range(100))


def test_a_node_started_as_a_replica_does_not_impose_its_own_file(cluster):
    primary, other = (cluster.node(appendonly="yes") for _ in range(2))
    primary.call("SET", "k", "v")
    fill(other, "other")
    other.arguments += ["--replicaof", "127.0.0.1", str(primary.port)]
    for node in primary, other:
        node.stop()
        node.start()
    wait_for_sync(primary, other)
    assert primary.call("KEYS", "*") == other.call("KEYS", "*") == [b"k"]


def test_a_replica_that_missed_a_life_of_its_primary_does_not_undo_its_writes(cluster):
    primary = cluster.node()
    relay = cluster.relay(primary)
    replica = cluster.replica(primary, relay)
    primary.call("SET", "k", "old")
    primary.call("SAVE")
    fill(primary, "unsaved")
    wait_for_sync(primary, replica)
    relay.cut()
    primary.kill()
    (primary.directory / f"lapse-{primary.port}.state").unlink()
    primary.start()
    primary.call("SET", "k", "new")
    primary.call("SAVE")
    primary.kill()
    primary.start()
    relay.heal()
    wait_for(lambda: primary.call("ROLE")[2], "the replica to be online")
    assert primary.call("GET", "k") == replica.call("GET", "k") == b"new"


def test_writes_that_a_failover_dropped_do_not_come_back_from_a_file(cluster):
    first = cluster.node(save=(3600, 1))
    relay = cluster.relay(first)
    second = cluster.replica(first, relay)
    relay.cut()
    fill(first, "lost")
    first.call("SAVE")
    second.call("REPLICAOF", "NO", "ONE")
    second.call("SET", "k", "v")
    first.call("REPLICAOF", "127.0.0.1", second.port)
    wait_for(lambda: second.call("ROLE")[2], "the replica to be online")
    second.call("FAILOVER")
    wait_for(lambda: second.info("replication").get("master_link_status") == "up", "the handover")
    wait_for(lambda: first.info("persistence")["rdb_saves"] == "2", "the full sync to be saved")
    first.kill()
    first.start()
    assert first.call("APPEND", "k", "w") == 2
    assert first.call("DBSIZE") == 1
