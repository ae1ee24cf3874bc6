"""The primary fails while clients of the other nodes write and read."""

import pytest

from support import Error, free_port, wait_for, wait_for_group

from .states import PATIENT, QUICK, state
from .traffic import KEY, traffic_on

pytestmark = pytest.mark.lapse_only


def test_one_line_makes_a_group_whose_every_node_serves(etcd):
    nodes = etcd.group(3)
    assert [node.call("ROLE")[0] for node in nodes] == [b"master", b"slave", b"slave"]
    for count, writer in enumerate(nodes, 1):
        assert writer.call("INCR", "k") == count
        assert [int(node.call("GET", "k")) for node in nodes] == [count] * 3
    record = etcd.record()
    assert record["primary"] == f"127.0.0.1:{nodes[0].port}"
    assert [member["in_sync"] for member in record["members"]] == [True] * 3
    assert "coordinator" in str(nodes[1].attempt("REPLICAOF", "NO", "ONE"))


def test_prefixes_and_shards_keep_groups_apart(etcd):
    nodes = [etcd.node(**names) for names in ({}, {"shard": "b"}, {"coordinator_prefix": "lapse2"})]
    for node in nodes:
        wait_for_group(node)
        assert node.call("INCR", "k") == 1


def test_two_primaries_in_a_row_are_killed_and_come_back(etcd):
    nodes = etcd.group(3, **QUICK)
    for _ in range(2):
        primary, *others = nodes
        with traffic_on(*others) as traffic:
            primary.kill()
            wait_for_group(*others)
            primary.start()
            nodes = wait_for_group(primary, *others)
        traffic.assert_nothing_lost(primary)
        primary.call("DEL", KEY)


def test_a_frozen_primary_wakes_without_a_stale_answer(etcd):
    primary, *others = etcd.group(3, **QUICK)
    primary.call("SET", "k", "old")
    reader, writer = primary.connect(), primary.connect()
    with traffic_on(*others) as traffic:
        with primary.paused():
            wait_for_group(*others)[0].call("SET", "k", "new")
            reader.send("GET", "k")
            writer.send("SET", "late", "v")
        assert reader.read() == b"new"
        assert writer.read() == "OK"
        assert [node.call("GET", "late") for node in others] == [b"v", b"v"]
        wait_for_group(primary, *others)
    traffic.assert_nothing_lost(primary)


@pytest.mark.parametrize("from_etcd", [True, False], ids=["from-all", "from-replicas"])
def test_a_primary_that_is_cut_off_acknowledges_nothing_that_gets_lost(cluster, etcd, from_etcd):
    port = free_port()
    front, to_etcd = cluster.relay(port), cluster.relay(etcd.members[0].port)
    first = etcd.node(port=port, replica_announce_port=front.port,
                      coordinator=f"http://127.0.0.1:{to_etcd.port}", **QUICK)
    wait_for_group(first)
    others = [etcd.node(**QUICK) for _ in range(2)]
    if wait_for_group(first, *others)[0] is not first:
        pytest.skip("the machine is so busy that the primary has changed")
    epoch, record = state(first, "epoch"), etcd.record()
    with traffic_on(first, *others):
        front.stall()
        if from_etcd:
            to_etcd.stall()
            wait_for_group(*others)[0].call("SET", "k", "new")
            assert state(others[0], "epoch") != epoch and state(first, "is_serving") == "0"
        else:
            wait_for(lambda: etcd.record() != record, "one side to leave the other behind")
        front.heal()
        to_etcd.heal()
        wait_for_group(first, *others)


def test_a_frozen_replica_is_left_behind_and_rejoins(etcd):
    primary, replica, frozen = etcd.group(3, **QUICK)
    with traffic_on(primary, replica) as traffic:
        with frozen.paused():
            wait_for_group(primary, replica)
            traffic.await_progress()
        wait_for_group(primary, replica, frozen)
    traffic.assert_nothing_lost(frozen)


def test_a_primary_that_restarts_empty_at_once_takes_nobodys_data(etcd):
    primary, *others = etcd.group(3, **QUICK)
    with traffic_on(*others) as traffic:
        primary.kill()
        primary.start()
        wait_for_group(primary, *others)
    traffic.assert_nothing_lost(primary)


def test_after_all_have_crashed_the_shard_waits_for_every_member(etcd):
    nodes = etcd.group(2, appendonly="yes", appendfsync="always",
                       **{**QUICK, "replica_wait_ms": 50})
    nodes[0].call("SET", "k", "v")
    with etcd.members[0].paused():
        for node in nodes:
            node.kill()
    nodes[1].start()
    wait_for(lambda: state(nodes[1], "shard_primary"), "the record to be read")
    assert isinstance(nodes[1].attempt("SET", "k", "other"), Error)
    nodes[0].start()
    assert wait_for_group(*nodes)[0].call("GET", "k") == b"v"


def test_a_switchover_confirms_every_write(etcd):
    nodes = etcd.group(3, **PATIENT)
    with traffic_on(*nodes) as traffic:
        for _ in range(3):
            old = nodes[0]
            old.call("FAILOVER", "TO", "127.0.0.1", nodes[1].port)
            wait_for(lambda: old.call("ROLE")[0] == b"slave", "the primary to step down")
            nodes = wait_for_group(*nodes)
            assert nodes[0] is not old
    assert traffic.unconfirmed == 0


def test_a_replica_that_was_paused_does_not_take_its_primary_for_silent(etcd):
    primary = wait_for_group(etcd.node(**PATIENT))[0]
    replica = wait_for_group(primary, etcd.node(**{**QUICK, "failover_after_ms": 1000}))[1]
    record = etcd.record()
    with replica.paused():
        wait_for(lambda: state(primary, "is_serving") == "0", "the lease to run out")
    assert primary.call("INCR", "k") == 1
    assert etcd.record()["epoch"] == record["epoch"]


def test_a_long_script_is_not_silence(etcd):
    primary, _ = etcd.group(2, failover_after_ms=500)
    epoch = etcd.record()["epoch"]
    assert primary.call("EVAL", """
        local start = os.clock()
        while os.clock() - start < 1.2 do end
        return redis.call('INCR', KEYS[1])""", 1, "k") == 1
    assert etcd.record()["epoch"] == epoch
