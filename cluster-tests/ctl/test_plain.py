"""status, switchover and promote without a coordinator."""

import contextlib
import os
import socket

from support import assert_same_data, running, wait_for, wait_for_sync

from .ctl import DECLINED, FAILED, UNHEALTHY, fill, name


def test_status_is_the_same_from_any_node(ctl, cluster):
    primary, first, second = cluster.primary_with_replicas(2)
    chained = cluster.replica(second)
    fill(primary, "k", 10)
    wait_for_sync(primary, first, second, chained)
    for node in cluster.nodes:
        shard, = ctl(node, "status")["shards"]
        assert (shard["name"], shard["slots"], shard["primary"]) == ("main", 16384, name(primary))
        assert sorted(shard["in_sync"]) == sorted(map(name, cluster.nodes))
        assert [each["keys"] for each in shard["nodes"]] == [15] * 4
    lines = ctl.text(chained, "-h", "localhost", "status").stdout.splitlines()
    assert lines[2].split() == [name(primary), "primary", "yes", "-", "15"]
    assert sum(name(chained) in line for line in lines) == 1


def test_status_says_what_is_wrong(ctl, cluster):
    primary, first, second = cluster.primary_with_replicas(2)
    with second.paused():
        report = ctl(primary, "-t", "1", "status", "--strict", code=UNHEALTHY)
    assert report["is_serving"]
    assert f"{name(second)} cannot be asked: no answer within 1s" in report["problems"]
    assert name(second) not in report["shards"][0]["in_sync"]
    primary.kill()
    wait_for(lambda: first.info()["master_link_status"] == "down")
    problems = ctl(first, "status", code=UNHEALTHY)["problems"]
    assert "has no primary that serves" in problems[0]
    assert problems[1:] == [f"{name(primary)} cannot be asked: Connection refused",
                            f"{name(first)} has no link to a primary"]


def test_silent_nodes_are_waited_for_together(ctl, cluster):
    primary = cluster.node()
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        for listener in listeners:
            listener.settimeout(20)
            cluster.replica(primary, replica_announce_port=listener.getsockname()[1])
        process = stack.enter_context(running(*ctl.command(primary, "-t", "3600", "status")))
        callers = [listener.accept()[0] for listener in listeners]
        for caller in callers:
            caller.close()
        assert process.communicate()[0].count("cannot be asked") == 3


def test_switchover_regroups_the_replicas_for_good(ctl, cluster, tmp_path):
    files = [tmp_path / f"{n}.conf" for n in range(3)]
    for file in files:
        file.write_text('save ""\n')
    primary = cluster.node(config=files[0])
    first, second = (cluster.replica(primary, config=file) for file in files[1:])
    fill(primary, "k")
    report = ctl(first, "switchover", name(second))
    assert (report["primary"], report["warnings"]) == (name(second), [])
    primary.close_connections()
    for node, file in (primary, files[0]), (first, files[1]):
        assert node.call("ROLE")[:4] == [b"slave", b"127.0.0.1", second.port, b"connected"]
        assert str(second.port) in file.read_text()
        assert_same_data(second, node)
    assert "replicaof" not in files[2].read_text()
    assert ctl(first, "switchover", name(second))["primary"] == name(second)


def test_switchover_needs_a_replica_that_may_lead(ctl, cluster):
    primary = cluster.node()
    assert "no replica" in ctl(primary, "switchover", code=FAILED)["error"]
    cluster.replica(primary, replica_priority=0)
    assert "no replica" in ctl(primary, "switchover", code=FAILED)["error"]
    stranger = cluster.node()
    assert "none of the nodes" in ctl(primary, "switchover", name(stranger), code=FAILED)["error"]
    preferred = cluster.replica(primary, replica_priority=1)
    cluster.replica(primary)
    with primary.connect() as sentinel:
        sentinel.call("CLIENT", "SETNAME", "sentinel-0a1b2c3d-pubsub")
        sentinel.call("SUBSCRIBE", "__sentinel__:hello")
        assert "SENTINEL FAILOVER" in ctl(primary, "switchover", code=FAILED)["error"]
        sentinel.call("UNSUBSCRIBE")
    assert ctl(primary, "switchover")["primary"] == name(preferred)


def test_switchover_to_a_replica_that_lags_changes_nothing(ctl, cluster):
    primary, replica = cluster.primary_with_replicas()
    replica.call("CLIENT", "PAUSE", 100_000, "WRITE")
    primary.call("SET", "k", 1)
    error = ctl(primary, "switchover", "--wait", "1s", code=FAILED)["error"]
    assert "stays the primary" in error
    assert primary.call("INCR", "k") == 2
    replica.call("CLIENT", "UNPAUSE")


def test_promote_says_what_may_be_lost_and_asks(ctl, cluster):
    primary, replica = cluster.primary_with_replicas()
    assert "switchover" in ctl.text(replica, "promote", stdin="no\n", code=DECLINED).stdout
    primary.kill()
    assert "--yes" in ctl(replica, "promote", code=DECLINED)["error"]
    assert replica.info()["role"] == "slave"
    report = ctl(replica, "promote", stdin="YES" + os.linesep)
    assert any(f"{name(primary)} cannot be asked" in risk for risk in report["risks"])
    assert replica.call("INCR", "k") == 1


def test_promote_leaves_one_primary(ctl, cluster):
    primary, first, second = cluster.primary_with_replicas(2)
    ctl(primary, "promote", name(second), "--yes")
    shard, = ctl(primary, "status")["shards"]
    assert shard["primary"] == name(second) and len(shard["in_sync"]) == 3


def test_what_needs_a_coordinator_says_so(ctl, node):
    assert "coordinator" in ctl(node, "forget", name(node), code=FAILED)["error"]
    assert "cluster-enabled" in ctl(node, "rebalance", code=FAILED)["error"]
