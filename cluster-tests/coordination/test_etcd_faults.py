"""etcd itself fails, or the way to it does."""

import json
import shutil

import pytest

from support import Etcd, free_port, wait_for, wait_for_group

from .gateway import Gateway
from .states import PATIENT, QUICK, knows_of, state, wait_for_etcd, wait_for_trouble
from .traffic import KEY, traffic_on

pytestmark = pytest.mark.lapse_only


def add_shard(etcd, name, cluster_id):
    """A record of which the nodes only take note. Returns its primary's name."""
    primary = f"{name}.invalid:1"
    etcd.put(f"lapse/shards/{name}", json.dumps({
        "format": 1, "cluster": cluster_id, "epoch": 1, "primary": primary, "slots": [],
        "members": [{"name": primary, "id": "0123456789abcdef", "in_sync": True}]}))
    return primary


def test_no_client_notices_that_etcd_is_down(etcd):
    nodes = etcd.group(3, **PATIENT)
    record = etcd.record()
    with traffic_on(*nodes) as traffic:
        etcd.kill()
        for node in nodes:
            wait_for_trouble(node, etcd.urls, "Connection refused")
        wait_for_etcd(*nodes, status="down")
        traffic.await_progress()
        etcd.start()
        wait_for_etcd(*nodes)
    assert traffic.unconfirmed == 0 and etcd.record() == record
    assert [state(node, "trouble") for node in nodes] == [""] * 3


def test_a_failover_that_is_due_happens_once_etcd_is_back(etcd):
    primary, *others = etcd.group(3, **QUICK)
    with traffic_on(*others):
        etcd.kill()
        primary.kill()
        wait_for_etcd(*others, status="down")
        assert [node.call("ROLE")[0] for node in others] == [b"slave"] * 2
        etcd.start()
        wait_for_group(*others)


def test_failovers_go_on_whichever_member_is_frozen_or_dead(cluster):
    etcd = Etcd(cluster, 3)
    # The nodes begin with the first member, and are then told of all.
    nodes = etcd.group(3, coordinator=etcd.members[0].url, **QUICK)
    for member in etcd.members:
        primary, *others = nodes
        for node in others:
            node.call("CONFIG", "SET", "coordinator", etcd.urls)
        with traffic_on(*others), member.paused():
            primary.kill()
            wait_for_group(*others)
        primary.start()
        nodes = wait_for_group(primary, *others)
        primary.call("CONFIG", "SET", "coordinator", etcd.urls)
        primary.call("DEL", KEY)
    primary, *others = nodes
    with traffic_on(*others):
        etcd.leader().kill()
        primary.kill()
        nodes = wait_for_group(*others)
    next(member for member in etcd.members if member.is_running).kill()
    wait_for_trouble(nodes[0], "no leader", "Connection refused")
    assert nodes[1].call("INCR", "k") == 1


def test_a_watch_resumes_after_compaction_and_reads_many_shards(cluster, etcd):
    relay = cluster.relay(etcd.members[0].port)
    node, = etcd.group(1, coordinator=f"http://127.0.0.1:{relay.port}")
    cluster_id = etcd.record()["cluster"]
    relay.cut()
    names = [add_shard(etcd, f"s{number}", cluster_id) for number in range(300)]
    etcd.compact()
    relay.heal()
    wait_for(lambda: knows_of(node, names[-1]), "the new snapshot")
    shards = repr(node.call("LAPSE.SHARDS"))
    assert all(name in shards for name in names)
    etcd.delete("lapse/shards/s299")
    wait_for(lambda: not knows_of(node, names[-1]), "the watch to go on")


def test_a_watch_that_died_in_silence_is_replaced(etcd):
    gateway = Gateway(etcd)
    node, = etcd.group(1, coordinator=gateway.url)
    gateway.mutes_before = len(gateway.calls)
    name = add_shard(etcd, "other", etcd.record()["cluster"])
    wait_for(lambda: knows_of(node, name), "a change to be noticed")
    gateway.mutes_before = len(gateway.calls)
    etcd.delete("lapse/shards/other")
    wait_for(lambda: not knows_of(node, name), "a deletion to be noticed")


def test_the_writes_of_others_to_etcd_break_no_watch(etcd):
    gateway = Gateway(etcd)
    etcd.group(1, coordinator=gateway.url)
    wait_for(lambda: "watch" in gateway.calls, "the watch")
    known = len(gateway.calls)
    etcd.put("lapse-not", "ours")
    wait_for(lambda: len(gateway.calls) >= known + 3, "the watch to be checked")
    assert set(gateway.calls[known:]) == {"range"}


def test_a_transaction_whose_answer_is_lost_is_not_sent_again(etcd):
    gateway = Gateway(etcd)
    gateway.loses_an_answer = True
    node, = etcd.group(1, coordinator=gateway.url)
    lost = gateway.calls.index("txn")
    # libcurl would repeat it at once; a new one follows a probe.
    after = wait_for(lambda: [call for call in gateway.calls[lost + 1:] if call != "watch"])
    assert after[0] == "range"
    assert node.call("INCR", "k") == 1


@pytest.mark.parametrize("mishap", ["wiped", "restored"])
def test_nodes_keep_their_data_when_etcd_forgets(etcd, tmp_path, mishap):
    first = wait_for_group(etcd.node(**PATIENT))[0]
    data = etcd.members[0].data
    with etcd.members[0].paused():
        shutil.copytree(data, tmp_path / "backup", ignore=shutil.ignore_patterns("*.tmp"))
    nodes = wait_for_group(first, etcd.node(**PATIENT))
    first.call("SET", "k", "v")
    if mishap == "wiped":
        etcd.wipe()
    else:
        etcd.kill()
        shutil.rmtree(data)
        (tmp_path / "backup").rename(data)
        etcd.start()
    record = etcd.record()
    for node in nodes:
        wait_for_trouble(node, "promote")
        assert node.call("GET", "k") == b"v"
    assert etcd.record() == record
    first.call("LAPSE.PROMOTE")
    wait_for(lambda: etcd.record() != record and not state(first, "trouble"), "a new record")
    assert [node.call("GET", "k") for node in wait_for_group(*nodes)] == [b"v"] * 2


def test_proxy_variables_are_ignored(etcd):
    closed = f"http://127.0.0.1:{free_port()}"
    environment = {"http_proxy": closed, "all_proxy": closed, "no_proxy": None, "NO_PROXY": None}
    node, = etcd.group(1, environment=environment,
                       coordinator=etcd.urls.replace("127.0.0.1", "localhost"))
    assert node.call("INCR", "k") == 1


def test_a_node_without_a_coordinator_or_metrics_loads_neither_library(etcd, node):
    def loaded():
        with open(f"/proc/{node.pid}/maps") as maps:
            text = maps.read()
        return [name for name in ("libcurl", "libmicrohttpd") if name in text]
    assert loaded() == []
    node.call("CONFIG", "SET", "coordinator", etcd.urls, "metrics-port", free_port())
    assert loaded() == ["libcurl", "libmicrohttpd"]
