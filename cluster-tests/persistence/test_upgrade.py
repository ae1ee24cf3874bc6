"""Upgrading from the last release: node by node, and from its files."""

import pytest

from scenarios.sentinels import (order_failover, start_sentinels, wait_for_successor,
                                 wait_until_acquainted)
from scenarios.writer import Writer
from support import dump, wait_for, wait_for_sync

from . import every_type
from .files import RARELY, crash_and_restart, start, write_all
from .outcomes import fail_over, served, set_aside_files, wait_until_level

# The first test may have to build the release.
pytestmark = [pytest.mark.lapse_only, pytest.mark.timeout(600)]

# What XINFO has shown only since the release.
NEW_STREAM_FIELDS = b"idmp-", b"iids-", b"pids-", b"nacked-"

either_file = pytest.mark.parametrize("files", [{"save": RARELY}, {"appendonly": "yes"}],
                                      ids=["snapshot", "log"])


def without_new_fields(value):
    if isinstance(value, dict):
        return {name: without_new_fields(part) for name, part in value.items()
                if not name.startswith(NEW_STREAM_FIELDS)}
    return [*map(without_new_fields, value)] if isinstance(value, list) else value


def contents(node):
    return {key: record._replace(value=without_new_fields(record.value))
            if record.type == "stream" else record for key, record in dump(node).items()}


def upgrade(cluster, node, *arguments):
    """Stops it first if it runs."""
    node.stop()
    node.replace_program(cluster.program.path)
    start(node, *map(str, arguments))


def old_cluster(cluster, released, replica_count, **directives):
    primary = cluster.node(released, **directives)
    replicas = [cluster.replica(primary, **directives) for _ in range(replica_count)]
    write_all(primary, every_type.commands(""))
    wait_for_sync(primary, *replicas)
    return primary, *replicas


def assert_all_hold(data, primary, *replicas):
    wait_until_level(primary, *replicas)
    for node in primary, *replicas:
        assert contents(node) == data
        assert not set_aside_files(node)


@either_file
def test_node_by_node_with_failover(cluster, released, files):
    primary, first, second = old_cluster(cluster, released, 2, **files)
    for replica in first, second:
        upgrade(cluster, replica)
        primary.call("INCR", "count")
        wait_until_level(primary, first, second)
    data = contents(primary)
    fail_over(primary, first)
    assert_all_hold(data, first, primary, second)
    first.call("INCR", "count")
    upgrade(cluster, primary, "--replicaof", "127.0.0.1", first.port)
    assert_all_hold(contents(first), first, primary, second)
    assert first.info("stats")["sync_full"] == "0"


def test_node_by_node_under_sentinels(cluster, released, redis):
    primary, *replicas = old_cluster(cluster, released, 2, save=RARELY)
    for replica in replicas:
        upgrade(cluster, replica)
    sentinels = start_sentinels(cluster, redis, primary, 3, "down-after-milliseconds cache 3000")
    asks = [sentinel.attempt for sentinel in sentinels]
    wait_until_acquainted(asks, "cache")
    writer = Writer([sentinel.port for sentinel in sentinels], "cache")
    order_failover(asks[0], "cache")
    _, port = wait_for_successor(asks, "cache", ("127.0.0.1", primary.port))
    writer.await_progress()
    upgrade(cluster, primary, "--replicaof", "127.0.0.1", port)
    writer.stop()
    successor, other = sorted(replicas, key=lambda replica: replica.port != port)
    wait_for(lambda: successor.connect().info()["connected_slaves"] == "2", "both to follow")
    for node in primary, *replicas:
        node.close_connections()
    assert not writer.missing_from(successor.call("SMEMBERS", "written"))
    assert_all_hold(contents(successor), successor, primary, other)


@either_file
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_all_at_once_from_their_files(cluster, released, files, ending):
    primary, replica = old_cluster(cluster, released, 1, **files)
    primary.call("SAVE")
    write_all(primary, [("SET", "last", 1), ("WAIT", 1, 0)])
    data = contents(primary)
    replica.stop()
    getattr(primary, ending)()
    count = primary.directory / f"lapse-{primary.port}.replicas"
    assert count.exists()
    upgrade(cluster, primary)
    assert primary.info("replication")["recovery_state"] == "waiting-for-replicas"
    upgrade(cluster, replica)
    assert_all_hold(data, primary, replica)
    assert primary.info("stats")["sync_full"] == "0"
    wait_for(lambda: not count.exists(), "the old note to go")


@pytest.mark.parametrize("has_snapshot", [True, False])
@pytest.mark.parametrize("upgraded", ["primary", "replica"])
def test_a_crashed_primary_recovers_from_the_other_version(cluster, released, upgraded,
                                                           has_snapshot):
    primary, replica = old_cluster(cluster, released, 1)
    if upgraded == "replica":
        upgrade(cluster, replica)
    if has_snapshot:
        primary.call("SAVE")
    primary.call("SET", "unsaved", 1)
    wait_until_level(primary, replica)
    data = contents(primary)
    primary.kill()
    if upgraded == "primary":
        primary.replace_program(cluster.program.path)
    start(primary)
    assert served(primary, "DEL", "absent") == 0
    assert_all_hold(data, primary, replica)


def test_an_old_replica_follows_a_new_primary_and_can_take_over_again(cluster, released):
    primary = cluster.node(save=RARELY)
    write_all(primary, every_type.commands(""))
    replica = cluster.node(released, replicaof=("127.0.0.1", primary.port))
    write_all(primary, [("SET", "brief", 1, "PX", 1), ("PUBLISH", "channel", "message")])
    wait_for(lambda: primary.call("EXISTS", "brief") == 0)
    data = contents(primary)
    assert_all_hold(data, primary, replica)
    crash_and_restart(primary)
    assert_all_hold(data, primary, replica)
    fail_over(primary, replica)
    assert_all_hold(data, replica, primary)
