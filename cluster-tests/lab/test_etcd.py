"""The lab on etcd: its faults reach the links to etcd, and its orders wait for the nodes."""

import json
import os
from pathlib import Path

import pytest
import redis

from support import Connection, slot_of, wait_for

from .test_cluster import pids_of, wait_until_gone

# Seeds, by their first fault.
PAUSED_PRIMARY, PARTITIONED_PRIMARY, PARTITIONED_REPLICA, SOURCE_KILLED_IN_A_MOVE = 23, 33, 40, 10

needs_root = pytest.mark.skipif(os.geteuid() != 0 or not os.access("/dev/net/tun", os.W_OK),
                                reason="network namespaces need root and /dev/net/tun")


def membership(lab, name):
    return lab.node(name)["membership"]


def await_other_primary(lab, former):
    return wait_for(lambda: {lab.status()["primary"]} - {former, None}, "a failover").pop()


@pytest.mark.parametrize("option", ["--etcd", pytest.param("--namespaces", marks=needs_root)])
def test_a_partition_cuts_a_node_from_its_peers_and_etcd_but_not_from_its_clients(lab, option):
    process = lab.up(option, "--set", "replica-wait-ms=200")
    first = lab.connect()[0]
    first.call("SET", "k", "old")
    lab.run("partition", "n1")
    lab.call(await_other_primary(lab, "n1"), "SET", "k", "new")
    assert first.attempt("GET", "k").code == "MASTERDOWN"
    wait_for(lambda: membership(lab, "n1")["coordinator"] == "down", "n1 to miss etcd")
    lab.run("heal")
    assert first.call("GET", "k") == b"new" and membership(lab, "n1")["in_sync"]

    lab.run("cut", "n1")
    assert lab.node("n1")["link"] == "down"
    status = lab.status()
    pids = pids_of(status) + [member["pid"] for member in status["etcd"]]
    namespaces = {Path(f"/proc/{pid}/ns/net").readlink() for pid in pids}
    assert len(namespaces) == (7 if option == "--namespaces" else 1)
    process.kill()
    wait_until_gone(pids)
    lab.run("down")


def test_no_thread_of_a_primary_spins_under_libfaketime(lab):
    lab.up("--etcd", "--replicas", 1)
    node = lab.node("n1")
    with Connection(node["port"]) as connection:
        for number in range(100):
            connection.call("SET", "k", number)
    spent = {(thread / "comm").read_text().strip():
             int((thread / "schedstat").read_text().split()[0])
             for thread in Path(f"/proc/{node['pid']}/task").iterdir()}
    assert spent["lapse-busy"] < spent["lapse-server"] / 2


def test_a_shard_that_was_all_down_comes_back_node_by_node(lab):
    lab.up("--etcd", "--persist")
    lab.call("n1", "SET", "k", 1)
    for order in "kill all", "restart n1", "restart n3", "restart n2":
        lab.run(*order.split())
    assert lab.call("n3", "GET", "k") == b"1"


def test_only_a_node_that_reaches_a_quorum_of_etcd_takes_over(lab):
    lab.up("--etcd-members", 3)
    lab.run("partition", "n2", "etcd")
    lab.run("kill", "e1")
    lab.run("pause", "e2")
    assert lab.call("n2", "SET", "k", "v") == "OK"
    lab.run("kill", "n1")
    wait_for(lambda: membership(lab, "n3")["coordinator"] == "down", "n3 to miss etcd")
    assert lab.status()["primary"] is None
    lab.run("resume", "e2")
    assert await_other_primary(lab, "n1") == "n3"
    assert lab.call("n3", "GET", "k") == b"v"


def test_roles_and_members_change_on_order(lab):
    lab.up("--etcd", "--replicas", 1, "--tls", "--password", "secret")
    status = lab.status()
    client = redis.from_url(status["nodes"][1]["url"], ssl_ca_certs=status["tls"]["ca_file"])
    assert client.set("k", "v", ex=3600) and client.set("kept", "v")
    lab.run("add")
    assert "n3 is now the primary" in lab.run("failover", "n3")
    lab.run("remove", "n1")
    lab.run("advance", "2h")
    lab.run("stop", "n3")
    assert await_other_primary(lab, "n3") == "n2"
    assert client.mget("k", "kept") == [None, b"v"]
    assert len(client.info("coordination")["members"].split(",")) == 2


def test_a_cluster_client_follows_a_move_and_a_failover_through_the_front(lab):
    lab.up("--shards", 2, "--replicas", 1)
    assert "primary:c" in lab.complaint("kill", "primary:c")
    keys = [f"key{number}" for number in range(50)]
    with redis.RedisCluster("127.0.0.1", lab.node("n1")["port"]) as client:
        assert all(client.set(key, key) for key in keys)
        lab.run("add", "c")
        lab.run("move", "c", 4000, 11999)
        lab.run("failover", "n4")
        assert [(shard["primary"], shard["slots"]) for shard in lab.status()["shards"]] == [
            ("n1", [[0, 3999]]), ("n4", [[12000, 16383]]), ("n5", [[4000, 11999]])]
        assert [client.get(key).decode() for key in keys] == keys
    moved = next(key for key in keys if 4000 <= slot_of(key) < 12000)
    lab.run("reject", "primary:c", "LOADING")
    with Connection(int(lab.connect()[0].attempt("GET", moved).text.rpartition(":")[2])) as owner:
        assert owner.attempt("GET", moved).code == "LOADING"


def check(lab, *options):
    result = lab.attempt("check", "--json", *options)
    assert result.returncode == 0, result.stdout + result.stderr
    found = json.loads(result.stdout)
    assert found["reads"] > 0 and found["acknowledged_writes"] > 0
    return found, result.stderr


@pytest.mark.parametrize("options, seed", [
    pytest.param(["--etcd"], PAUSED_PRIMARY, id="etcd"),
    pytest.param(["--shards", 3, "--replicas", 1], SOURCE_KILLED_IN_A_MOVE, id="shards"),
    pytest.param(["--namespaces"], PARTITIONED_PRIMARY, id="namespaces", marks=needs_root)])
def test_the_checker_finds_no_lost_write_and_no_stale_read(lab, options, seed):
    found, progress = check(lab, *options, "--faults", 1, "--seed", seed)
    assert (found["lost_writes"], found["stale_reads"], found["false_misses"]) == (0, 0, 0)
    assert found["failovers"] > 0 and "not carried out" not in progress


def test_the_checker_sees_stale_reads_under_etcd_where_they_are_allowed(lab):
    found, _ = check(lab, "--etcd", "--set", "replica-reads=bounded", "--faults", 1,
                     "--seed", PARTITIONED_REPLICA)
    assert found["stale_reads"] > 0 and found["lost_writes"] == 0
