"""What an operator does: bringing a running group under etcd, and restarting it."""

import shutil

import pytest

from support import free_port, wait_for, wait_for_group, wait_for_sync

from .states import PATIENT, state, wait_for_etcd
from .traffic import traffic_on

pytestmark = pytest.mark.lapse_only


def fill(node):
    node.client.pipeline([("SET", f"key:{number}", number) for number in range(500)])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)], ids=["primary-first", "primary-last"])
def test_a_running_group_is_adopted_with_its_data(cluster, etcd, order):
    nodes = cluster.primary_with_replicas(2, **PATIENT)
    fill(nodes[0])
    wait_for_sync(*nodes)
    full_syncs = nodes[0].info("stats")["sync_full"]
    with traffic_on(nodes[0]) as traffic:
        for index in order:
            nodes[index].call("CONFIG", "SET", "coordinator", etcd.urls)
            wait_for_etcd(nodes[index])
            traffic.await_progress()
        assert wait_for_group(*nodes)[0] is nodes[0]
    traffic.assert_nothing_lost(*nodes)
    assert traffic.unconfirmed == 0
    assert [node.call("DBSIZE") for node in nodes] == [501] * 3
    assert nodes[0].info("stats")["sync_full"] == full_syncs
    assert nodes[1].call("INCR", "key:7") == 8


def test_an_empty_node_that_came_first_takes_nobodys_data(cluster, etcd):
    full = cluster.node(**PATIENT)
    fill(full)
    empty = wait_for_group(etcd.node(**PATIENT))[0]
    full.call("CONFIG", "SET", "coordinator", etcd.urls)
    wait_for(lambda: state(full, "trouble") or state(full, "in_sync") == "1", "a decision")
    assert "keys=500" in full.info("keyspace")["db0"]
    if not state(full, "trouble"):
        assert empty.call("DBSIZE") == 500


def test_an_adopted_replica_restarts_from_its_rewritten_file(cluster, etcd, tmp_path):
    primary = cluster.node(**PATIENT)
    fill(primary)
    path = tmp_path / "replica.conf"
    path.write_text(f"replicaof 127.0.0.1 {primary.port}\n")
    replica = cluster.node(config=path, **PATIENT)
    wait_for_sync(primary, replica)
    for node in primary, replica:
        node.call("CONFIG", "SET", "coordinator", etcd.urls)
    wait_for_group(primary, replica)
    replica.call("CONFIG", "REWRITE")
    replica.stop()
    replica.start()
    wait_for_group(primary, replica)
    assert replica.call("INCR", "key:7") == 8


def test_a_running_node_keeps_the_address_that_the_record_has(etcd):
    node, = etcd.group(1, **PATIENT)
    for setting in (("port", free_port()), ("replica-announce-port", 1),
                    ("replica-announce-ip", "127.0.0.2")):
        assert f"knows this node as 127.0.0.1:{node.port}" in (
            node.attempt("CONFIG", "SET", *setting).text)
    node.call("CONFIG", "SET", "replica-announce-ip", "127.0.0.1")
    wait_for_group(node, etcd.node(**PATIENT))


def test_a_rolling_restart_waits_for_no_timeout(etcd):
    nodes = etcd.group(3, **PATIENT)
    for node in list(nodes):
        with traffic_on(*(other for other in nodes if other is not node)) as traffic:
            node.stop()
            traffic.await_progress()
            node.start()
            wait_for_group(*nodes)
        traffic.assert_nothing_lost(node)
        assert traffic.unconfirmed == 0
        node.call("FLUSHALL")


def test_a_group_that_was_stopped_whole_starts_with_its_data(etcd):
    nodes = etcd.group(3, save="3600 1", **PATIENT)
    for count, node in enumerate(nodes, 1):
        assert node.call("INCR", "k") == count
        node.stop()
    for node in nodes:
        node.start()
    assert [node.call("GET", "k") for node in wait_for_group(*nodes)] == [b"3"] * 3


def test_a_file_of_redis_outranks_empty_nodes(cluster, etcd, redis):
    source = cluster.node(redis)
    fill(source)
    source.call("SAVE")
    last_primary, other = etcd.group(2, **PATIENT)
    other.stop()
    last_primary.stop()
    shutil.copy(source.directory / "dump.rdb", other.directory)
    last_primary.start()
    other.start()
    assert wait_for_group(last_primary, other)[0] is other
    assert last_primary.call("DBSIZE") == 500
