"""The verbs under a coordinator."""

import random

import pytest

from support import assert_same_data, wait_for
from support.etcd import Etcd, wait_for_group

from .ctl import DECLINED, FAILED, UNHEALTHY, fill, name


@pytest.fixture
def etcd(cluster):
    return Etcd(cluster)


def test_status_switchover_and_forget(ctl, etcd):
    primary, first, second = etcd.group()
    fill(primary, "k")
    report = ctl(second, "status")
    shard, = report["shards"]
    assert report["coordinated"] and (shard["primary"], shard["slots"]) == (name(primary), 16384)
    assert sorted(shard["in_sync"]) == sorted(map(name, [primary, first, second]))

    assert ctl(second, "switchover", name(first))["primary"] == name(first)
    assert etcd.record()["primary"] == name(first)
    assert first.call("DBSIZE") == 205
    wait_for_group(primary, first, second)

    assert "stop it first" in ctl(first, "forget", name(second), code=FAILED)["error"]
    second.stop()
    wait_for_group(primary, first)
    report = ctl(primary, "status", "--strict", code=UNHEALTHY)
    assert f"{name(second)} cannot be asked: Connection refused" in report["problems"]
    assert name(second) not in report["shards"][0]["in_sync"]
    ctl(primary, "forget", name(second))
    assert name(second) not in [member["name"] for member in etcd.record()["members"]]

    etcd.kill()
    wait_for(lambda: any("coordinator" in each for each in ctl(first, "status")["problems"]))
    etcd.start()


def test_promote_when_every_node_in_sync_is_lost(ctl, etcd):
    primary, behind = etcd.group(2, failover_after_ms=200)
    primary.call("SET", "early", 1)
    with behind.paused():
        primary.call("SET", "late", 1)
        primary.kill()
    wait_for(lambda: behind.info()["in_sync"] == "0")
    assert "promote" in ctl(behind, "status", code=UNHEALTHY)["problems"][0]
    report = ctl(behind, "promote", "--yes")
    assert any(name(primary) in risk for risk in report["risks"])
    assert etcd.record()["primary"] == name(behind)
    assert behind.call("INCR", "early") == 2


def test_status_and_promote_see_the_group_that_etcd_has_forgotten(ctl, etcd):
    primary, first, second = nodes = etcd.group(failover_after_ms=2000, save="3600 1")
    primary.call("SET", "k", "v")
    second.stop()
    etcd.wipe()
    second.start()
    wait_for(lambda: all(node.info()["membership_state"] == "fenced" for node in nodes))
    wait_for(lambda: second.info()["applicants"].count(":") == 2)
    for node in nodes:
        shard, = ctl(node, "status")["shards"]
        assert shard["primary"] == name(primary) and len(shard["nodes"]) == 3
        assert sorted(shard["in_sync"]) == sorted([name(primary), name(first)])
    risks = ctl(second, "promote", code=DECLINED)["risks"]
    assert any(f"{name(primary)} serves as a primary" in risk for risk in risks)
    assert len(ctl(second, "promote", name(primary), "--yes")["risks"]) == 1
    assert [node.call("GET", "k") for node in wait_for_group(*nodes)] == [b"v"] * 3


def test_status_names_a_node_that_cannot_join(ctl, etcd):
    primary, = etcd.group(1)
    outsider = etcd.node(masterauth="wrong")
    wait_for(lambda: any(f"{name(outsider)} says: Cannot sync" in problem
                         for problem in ctl(primary, "status")["problems"]))
    outsider.kill()
    ctl(primary, "forget", name(outsider))
    assert ctl(primary, "status")["problems"] == []


def test_no_failover_undoes_a_restore(ctl, cluster, etcd, tmp_path):
    original = cluster.node()
    fill(original, "old")
    original.call("SET", "noise", random.Random(1).randbytes(2_000_000))
    ctl(original, "backup", tmp_path / "backup.rdb")
    primary, *replicas = etcd.group(failover_after_ms=500)
    fill(primary, "new")
    ctl(replicas[0], "restore", tmp_path / "backup.rdb", "--yes")
    primary.kill()
    successor, other = wait_for_group(*replicas)
    assert_same_data(original, successor)
    assert_same_data(original, other)


def test_a_backup_of_another_cluster_is_restored_by_files(ctl, etcd, tmp_path):
    original, = etcd.group(1, coordinator_prefix="other")
    fill(original, "old")
    primary, replica = etcd.group(2, failover_after_ms=2000)
    fill(primary, "new")
    replica.stop()
    primary.stop()
    ctl(original, "backup", replica.directory / "dump.rdb")
    replica.start()
    ctl(replica, "promote", "--yes")
    primary.start()
    for node in wait_for_group(replica, primary):
        assert_same_data(original, node)
