"""The verbs on a sharded cluster."""

import contextlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import as_dict, running, wait_for
from support.etcd import Etcd
from support.shards import Router, Shards

from .ctl import FAILED, INTERRUPTED, UNHEALTHY

KEYS = 300


@pytest.fixture
def etcd(cluster):
    return Etcd(cluster)


def write_keys(shards, value="v"):
    with contextlib.closing(Router(shards)) as router:
        for n in range(KEYS):
            router.call("SET", f"key{n}", f"{value}{n}", "EX", 10000)
        router.call("HSET", "hash", "field", value)


def assert_keys(shards, value="v"):
    with contextlib.closing(Router(shards)) as router:
        assert [router.call("GET", f"key{n}") for n in range(KEYS)] == [
            f"{value}{n}".encode() for n in range(KEYS)]
        assert router.call("HGET", "hash", "field") == value.encode()
    assert sum(primary.call("DBSIZE") for primary in shards.primaries) == KEYS + 1


def counts(shards):
    return [sum(last - first + 1 for first, last in shards.ranges(name)) for name in shards.groups]


def steps(report, field="plan"):
    return [(step["from"], step["to"], step["slots"]) for step in report[field]]


def is_moving(primary):
    return as_dict(primary.call("LAPSE.SLOTS", "STATUS"))[b"state"] in (b"copying", b"committing")


def test_a_cluster_is_set_up_grown_and_shrunk(ctl, etcd):
    shards = Shards(etcd, 3, assign=False)
    node = shards.nodes[0]
    assert "rebalance" in ctl(node, "status", code=UNHEALTHY)["problems"][0]
    ctl(node, "rebalance")
    assert [shards.ranges(name) for name in shards.groups] == [
        [[0, 5461]], [[5462, 10922]], [[10923, 16383]]]
    assert [shard["slots"] for shard in ctl(node, "status")["shards"]] == [5462, 5461, 5461]
    shards.settle()
    write_keys(shards)

    newcomer, = shards.add("s3")
    planned = ctl(newcomer, "rebalance", "--dry-run")
    assert steps(planned) == [("s0", "s3", 1366), ("s1", "s3", 1365), ("s2", "s3", 1365)]
    assert counts(shards) == [5462, 5461, 5461, 0]
    assert ctl(newcomer, "rebalance")["done"] == planned["plan"]
    assert counts(shards) == [4096] * 4
    assert_keys(shards)
    assert ctl(newcomer, "rebalance")["plan"] == []

    assert "drain" in ctl(node, "forget", "s3", code=FAILED)["error"]
    assert "Drain" in str(node.attempt("LAPSE.FORGET", "SHARD", "s3"))
    assert "no shard named" in ctl(node, "drain", "s9", code=FAILED)["error"]
    assert "from s3 to s0" in ctl.text(newcomer, "drain", "s3").stdout
    assert sorted(counts(shards)) == [0, 5461, 5461, 5462]
    assert_keys(shards)
    assert "stop it first" in ctl(node, "forget", "s3", code=FAILED)["error"]
    shards.groups.pop("s3")[0].stop()
    ctl(node, "forget", "s3")
    assert etcd.record("s3") is None
    shards.add("s3")


def test_drain_fills_the_emptiest_and_moves_nothing_else(ctl, etcd):
    shards = Shards(etcd, 4, assign=False)
    for name, first, last in ("s0", 0, 9999), ("s1", 10000, 11999), ("s2", 12000, 12999), (
            "s3", 13000, 16383):
        shards.assign(name, first, last)
    shards.settle()
    assert steps(ctl(shards.nodes[0], "drain", "s3", "--dry-run")) == [
        ("s3", "s1", 1192), ("s3", "s2", 2192)]
    assert sum(step[2] for step in steps(ctl(shards.nodes[0], "rebalance", "--dry-run"))) == 5904


def test_the_steps_that_are_taken_are_those_of_the_plan(ctl, etcd):
    shards = Shards(etcd, 2)
    newcomer, = shards.add("s2")
    for words in ["rebalance"], ["drain", "s0"], ["rebalance"]:
        report = ctl(newcomer, *words)
        assert len(report["plan"]) == 2 and report["done"] == report["plan"]


def test_a_node_that_has_restarted_without_records_does_not_end_the_run(ctl, etcd):
    shards = Shards(etcd, 1)
    source, = shards.primaries
    target, = shards.add("s1")
    source.call("CLIENT", "PAUSE", 600_000, "WRITE")
    with running(*ctl.command(source, "rebalance")) as process:
        wait_for(lambda: is_moving(source))
        process.send_signal(signal.SIGSTOP)
        etcd.kill()
        for node in source, target:
            node.kill()
            node.start()
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: process.poll() is not None or sum(
            int(node.info("stats")["total_connections_received"]) for node in shards.nodes) > 7)
        etcd.start()
        assert process.wait() == 0
    assert counts(shards) == [8192, 8192]


def test_an_interrupted_rebalance_goes_on(ctl, etcd):
    shards = Shards(etcd, 2)
    write_keys(shards)
    shards.add("s2")
    source = shards.primaries[0]
    source.call("CLIENT", "PAUSE", 600_000, "WRITE")
    with running(*ctl.command(source, "rebalance")) as process:
        wait_for(lambda: is_moving(source))
        process.send_signal(signal.SIGINT)
        assert process.wait() == INTERRUPTED
    assert ctl(source, "status")["shards"][0]["move"]["to"] == "s2"
    assert "moving slots" in ctl(source, "backup", source.directory / "b", code=FAILED)["error"]
    with running(*ctl.command(source, "rebalance")) as process:
        assert "under way" in process.stdout.readline()
        source.call("CLIENT", "UNPAUSE")
        assert process.wait() == 0
    assert sorted(counts(shards)) == [5461, 5461, 5462]
    assert_keys(shards)


@pytest.mark.parametrize("victim", ["s0", "s1"], ids=["source", "target"])
def test_drain_survives_a_failover_of_the_node_that_it_talks_to(ctl, etcd, victim):
    shards = Shards(etcd, 2, copies=2, failover_after_ms=500)
    write_keys(shards)
    source, doomed = shards.primaries[0], shards.groups[victim][0]
    source.call("CLIENT", "PAUSE", 600_000, "WRITE")
    with running(*ctl.command(doomed, "drain", "s0", "--json")) as process:
        wait_for(lambda: is_moving(source))
        doomed.kill()
        if source.is_running:
            source.call("CLIENT", "UNPAUSE")
        report = json.loads(process.communicate()[0])
    assert report["ok"] and counts(shards) == [0, 16384], report
    shards.settle()
    assert_keys(shards)


def test_several_runs_at_once_all_end_well(ctl, etcd):
    shards = Shards(etcd, 1)
    write_keys(shards)
    for index in range(1, 6):
        shards.add(f"s{index}")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: ctl(node, "rebalance"), shards.nodes[:4]))
    assert set(counts(shards)) == {2730, 2731}
    shards.settle()
    assert_keys(shards)


def test_a_full_cache_is_drained_into_another(ctl, etcd):
    shards = Shards(etcd, 2, maxmemory="3mb", maxmemory_policy="allkeys-lru")
    for primary in shards.primaries:
        primary.client.pipeline(("SET", f"key{n}", "v" * 1000) for n in range(8000))
        assert primary.info("stats")["evicted_keys"] != "0"
    full_count = shards.primaries[1].call("DBSIZE")
    assert len(steps(ctl(shards.nodes[0], "drain", "s0"), "done")) > 1
    assert counts(shards) == [0, 16384]
    assert shards.primaries[1].call("DBSIZE") > 0.9 * full_count


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
def test_a_move_that_does_not_fit_ends_the_run(ctl, etcd, policy):
    shards = Shards(etcd, 1)
    write_keys(shards, "v" * 20_000)
    assert "no other shard" in ctl(shards.nodes[0], "drain", "s0", code=FAILED)["error"]
    shards.add("s1", maxmemory="1mb", maxmemory_policy=policy)
    assert "maxmemory" in ctl(shards.nodes[0], "rebalance", code=FAILED)["error"]
    assert_keys(shards, "v" * 20_000)


def test_a_backup_fits_another_layout(ctl, cluster, etcd, tmp_path):
    shards = Shards(etcd, 2, copies=2)
    node, folder = shards.nodes[-1], tmp_path / "backup"
    write_keys(shards, "old")
    ctl(node, "backup", folder)
    assert sorted(path.name for path in folder.iterdir()) == ["backup.json", "s0.rdb", "s1.rdb"]
    assert "not empty" in ctl(node, "backup", folder, code=FAILED)["error"]
    shards.add("s2")
    ctl(node, "rebalance")
    write_keys(shards, "new")

    whole = (folder / "s1.rdb").read_bytes()
    (folder / "s1.rdb").write_bytes(whole[:-5])
    assert "Nothing was changed" in ctl(node, "restore", folder, "--yes", code=FAILED)["error"]
    assert_keys(shards, "new")
    (folder / "s1.rdb").write_bytes(whole)
    ctl(node, "restore", folder, "--yes")
    shards.settle()
    ctl(node, "switchover", "--shard", "s0")
    ctl(node, "drain", "s2")
    shards.settle()
    assert_keys(shards, "old")

    single = cluster.node()
    ctl(single, "restore", folder, "--yes")
    assert single.call("DBSIZE") == KEYS + 1
    ctl(single, "backup", tmp_path / "single.rdb")
    write_keys(shards, "new")
    ctl(node, "restore", tmp_path / "single.rdb", "--yes")
    assert_keys(shards, "old")

    single.call("MOVE", "hash", 1)
    ctl(single, "backup", tmp_path / "single.rdb")
    error = ctl(node, "restore", tmp_path / "single.rdb", "--yes", code=FAILED)["error"]
    assert "database 0" in error
