"""The verbs under a coordinator."""

import random

import pytest

from support import assert_same_data, wait_for
from support.etcd import Etcd, wait_for_group

from .ctl import FAILED, UNHEALTHY, fill, name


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
