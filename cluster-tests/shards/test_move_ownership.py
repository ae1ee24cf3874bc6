"""How a shard comes by slots without a move, and data that is not its own."""

import json
import shutil

import pytest

from support import wait_for
from support.etcd import wait_for_group
from support.processes import Process
from support.shards import Shards

from .moving import MOVED, MOVES, THEIRS, copied, fill, outcome, start, status


def test_bad_commands_are_refused_by_name(etcd, node):
    shards = Shards(etcd, 2, 2)
    primary, replica = shards.groups["s0"]
    for command, error in [
            (("ASSIGN", 8000, 9000), "Slot 8192 is already owned by shard 's1'"),
            (("ASSIGN", 0, 16384), "out of range slot"), (("ASSIGN", "x", 1), "out of range slot"),
            (("ASSIGN", 2, 1), "greater than the last"), (("ASSIGN", 1, 2, 3), "wrong number"),
            (("MOVE", "s1", 8000, 9000), "Slot 8192 is not owned by this shard"),
            (("MOVE", "s0", 0, 1), "to itself"), (("MOVE", "no\r\nne", 0, 1), "No shard is named")]:
        assert error in primary.attempt("LAPSE.SLOTS", *command).text
    assert "not its shard's primary" in replica.attempt("LAPSE.SLOTS", "MOVE", "s1", 0, 1).text
    assert "cluster support disabled" in node.attempt("LAPSE.SLOTS", "STATUS").text
    assert primary.call("LAPSE.SLOTS", "ASSIGN", 0, 10) == "OK"
    assert status(primary)["state"] == "none"
    assert shards.ranges("s0") == [[0, 8191]]


def test_of_shards_that_ask_for_a_slot_at_once_one_gets_it(etcd):
    shards = Shards(etcd, 3, assign=False)
    for slot in range(0, 40, 2):
        with etcd.members[0].paused():
            for primary in shards.primaries:
                primary.client.send("LAPSE.SLOTS", "ASSIGN", slot, slot)
        replies = [primary.client.read() for primary in shards.primaries]
        assert replies.count("OK") == 1, replies
        assert all(reply == "OK" or "already owned" in reply.text for reply in replies)
    assert sorted(first for name in shards.groups for first, _ in shards.ranges(name)) == list(
        range(0, 40, 2))


def restart(node, *flags):
    node.stop()
    node.arguments = [*node.arguments, *flags]
    node.start()


def test_the_only_shard_takes_all_slots_for_its_data(etcd):
    node, = etcd.group(1, save="3600 1")
    fill(node, "key", 100)
    node.call("SAVE")
    assert b"lapse-slots" not in (node.directory / "dump.rdb").read_bytes()
    restart(node, "--cluster-enabled", "yes")
    wait_for(lambda: node.attempt("GET", "key7") == b"7.........", "the slots to be served")
    assert etcd.record()["slots"] == [[0, 16383]]
    assert node.call("DBSIZE") == 100


def test_shards_take_their_slots_back_from_an_etcd_that_has_lost_them(etcd):
    shards = Shards(etcd, 2, save="3600 1")
    for node, tag in zip(shards.primaries, (MOVES, THEIRS)):
        fill(node, tag, 10)
        node.stop()
    etcd.wipe()
    for node, tag in zip(shards.primaries, (MOVES, THEIRS)):
        node.start()
        wait_for(lambda: node.attempt("LAPSE.PROMOTE") == "OK", "the promotion")
        wait_for(lambda: node.attempt("GET", f"{tag}1") == b"1.........", "its slots")
    assert [shards.ranges(name) for name in shards.groups] == [[[0, 8191]], [[8192, 16383]]]


def test_a_record_that_loses_slots_by_mistake_costs_no_key_even_in_a_failover(etcd):
    shards = Shards(etcd, 2, 2, failover_after_ms=500)
    (primary, replica), others = shards.groups.values()
    fill(primary, MOVES, 10)
    with others[0].paused(), others[1].paused():
        for name, slots in ("s1", [[0, 16383]]), ("s0", []):
            etcd.put(f"lapse/shards/{name}", json.dumps({**etcd.record(name), "slots": slots}))
        wait_for(lambda: "8192 of this shard's slots, without a move" in primary.log(), "a warning")
        assert primary.attempt("GET", "{b}1").code == "MOVED"
        primary.kill()
        wait_for(lambda: "without a move" in replica.log(), "the successor's warning")
    wait_for(lambda: replica.attempt("GET", "{b}1") == b"1.........", "the slots to be served")
    assert [shards.ranges(name) for name in shards.groups] == [[[0, 8191]], [[8192, 16383]]]


@pytest.mark.parametrize("is_running", [False, True], ids=["stopped", "running"])
def test_an_etcd_that_is_restored_to_before_a_move_costs_no_key(etcd, is_running):
    shards = Shards(etcd, 2, save="3600 1")
    source, target = shards.primaries
    fill(source, MOVES, 10)
    data = etcd.members[0].data
    etcd.kill()
    shutil.copytree(data, data.with_name("backup"))
    etcd.start()
    wait_for(lambda: all(node.info("coordination")["coordinator_status"] != "down"
                         for node in shards.nodes), "etcd to be back")
    shards.move("s0", "s1", *MOVED)
    target.call("SET", "{b}1", "later")
    for node in () if is_running else shards.nodes:
        node.stop()
    etcd.kill()
    shutil.rmtree(data)
    data.with_name("backup").rename(data)
    etcd.start()
    for node in target, source:
        if is_running:
            wait_for(lambda: "lapse-ctl promote" in node.log(), "the node to notice")
            node.call("LAPSE.PROMOTE")
        else:
            node.start()
    wait_for(lambda: target.attempt("GET", "{b}1") == b"later", "the slots to be served")
    shards.settle()
    assert shards.ranges("s0") == [[4096, 8191]]
    shards.move("s1", "s0", *MOVED)
    assert source.call("MGET", "{b}1", "{b}2") == [b"later", b"2........."]


def test_a_forgotten_shard_that_returns_with_old_keys_neither_serves_nor_drops_them(etcd):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    fill(source, MOVES, 10)
    source.call("SAVE")
    shards.move("s0", "s1", 0, 8191)
    source.kill()
    target.call("LAPSE.FORGET", "SHARD", "s0")
    source.start()
    wait_for(lambda: "has vanished" in source.log(), "the node to miss its record")
    source.call("LAPSE.PROMOTE")
    shards.settle()
    assert source.attempt("GET", "{b}1").code == "MOVED"
    start(target, "s0")
    assert "from before its record lost them" in outcome(target)["error"]
    source.call("FLUSHALL")
    shards.move("s1", "s0", *MOVED)
    assert source.call("GET", "{b}1") == b"1........."


def assert_refuses(node, *flags, error, needs_promotion=False):
    """It starts with these flags, ends by itself, and leaves its snapshot as it was."""
    before = (node.directory / "dump.rdb").read_bytes()
    node.arguments = [*node.arguments, *flags]
    if needs_promotion:
        node.start()
        wait_for(lambda: "has vanished" in node.log(), "the node to miss its record")
        node.client.send("LAPSE.PROMOTE")
        node.client.read_until_closed()
    else:
        Process.start(node)
    assert node.wait_for_exit() == 1
    assert error in node.log()
    assert (node.directory / "dump.rdb").read_bytes() == before


@pytest.mark.parametrize("origin", ["standalone", "other shard"])
def test_a_node_with_keys_of_other_shards_refuses_to_start(cluster, etcd, origin):
    shards = Shards(etcd, 2)
    writer = cluster.node() if origin == "standalone" else shards.primaries[0]
    writer.call("SET", "{b}stray\n", "v")
    writer.call("SAVE")
    node = cluster.node(save="3600 1")
    node.stop()
    shutil.copy(writer.directory / "dump.rdb", node.directory)
    assert_refuses(node, "--coordinator", etcd.urls, "--cluster-enabled", "yes", "--shard", "new",
                   error="shard 'new' does not own, such as \"{b}stray\\n\" in slot 3300",
                   needs_promotion=origin == "other shard")


@pytest.mark.parametrize("flags, error", [
    (("--cluster-enabled", "no"), "Start with cluster-enabled yes"),
    (("--shard", "s1"), "shard 's1' does not own, such as \"{b}0\"")], ids=["mode", "shard"])
def test_a_replica_that_is_misconfigured_stops_before_it_can_lead(etcd, flags, error):
    shards = Shards(etcd, 2, 2, save="3600 1")
    primary, replica = shards.groups["s0"]
    fill(primary, MOVES, 1)
    replica.stop()
    arguments = replica.arguments
    assert_refuses(replica, *flags, error=error)
    replica.arguments = arguments
    replica.start()
    wait_for_group(primary, replica)


def test_staged_keys_are_not_served_outside_the_cluster(cluster, etcd):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    fill(source, MOVES, 10)
    with copied(shards, 10):
        target.call("SAVE")
    node = cluster.node()
    node.stop()
    shutil.copy(target.directory / "dump.rdb", node.directory)
    assert_refuses(node, error="from the middle of a move")
