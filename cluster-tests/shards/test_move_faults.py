"""Moves that meet a kill, a restart, a flush or a lack of room."""

import contextlib
import resource

import pytest

from support import Error, wait_for
from support.shards import Router, Shards

from .moving import (MOVED, MOVES, STAYS, THEIRS, copied, fill, finishing, outcome, start,
                     stored_keys)

COUNT = 500


def assert_whole(shards, owner):
    """Each key is served by that shard, and in the end stored there only."""
    shards.settle()
    assert (shards.ranges("s1")[0][0] == 0) == (owner == "s1")
    router = Router(shards)
    values = router.call("MGET", *(f"{MOVES}{index}" for index in range(COUNT)))
    router.close()
    assert values == [str(index).ljust(10, ".").encode() for index in range(COUNT)]
    for name, group in shards.groups.items():
        for node in (node for node in group if node.is_running):
            wait_for(lambda: stored_keys(node) == (COUNT if name == owner else 0), "the sweep")
        assert group[0].call("DBSIZE") == (COUNT if name == owner else 0)


def filled(etcd, copies=1, **directives):
    shards = Shards(etcd, 2, copies, **directives)
    fill(shards.primaries[0], MOVES, COUNT)
    return shards


@pytest.mark.parametrize("victim", ["s0", "s1"])
def test_a_failover_during_the_copy_undoes_the_move(etcd, victim):
    shards = filled(etcd, 2, failover_after_ms=500)
    source = shards.primaries[0]
    with copied(shards, COUNT):
        shards.groups[victim][0].kill()
        if victim == "s1":
            assert "was lost" in outcome(source)["error"]
    assert_whole(shards, "s0")
    shards.move("s0", "s1", *MOVED)
    assert_whole(shards, "s1")


@pytest.mark.parametrize("victim", ["s0", "s1", None])
def test_requests_wait_while_the_outcome_is_unknown(etcd, victim):
    shards = filled(etcd, 2)
    source, target = shards.primaries
    with contextlib.ExitStack() as stack:
        with finishing(shards, COUNT):
            stack.enter_context(etcd.members[0].paused())
        held = source.connect()
        held.send("GET", "{b}1")
        assert source.call("SET", STAYS, "v") == target.call("SET", THEIRS, "v") == "OK"
        assert source.call("DEL", STAYS) == target.call("DEL", THEIRS) == 1
        if victim:
            shards.groups[victim][0].kill()
    if victim != "s0":
        done = outcome(source)["state"] == "done"
        reply = held.read()
        assert reply.code == "MOVED" if done else reply == b"1........."
    shards.settle()
    assert_whole(shards, "s1" if shards.ranges("s1")[0][0] == 0 else "s0")


def test_no_request_is_held_for_an_etcd_that_was_gone_before_the_hand_over(etcd):
    shards = filled(etcd)
    source = shards.primaries[0]
    with contextlib.ExitStack() as stack:
        with copied(shards, COUNT):
            stack.enter_context(etcd.members[0].paused())
            # Until its last answer counts no more.
            source.call("XREAD", "BLOCK", 250, "STREAMS", STAYS, "$")
        assert "etcd" in outcome(source)["error"]
        assert source.call("SET", "{b}1", "v") == "OK"


def test_a_target_does_not_wait_for_a_source_that_stalls_in_the_hand_over(etcd):
    shards = Shards(etcd, 1, failover_after_ms=60_000)
    source, (target,) = shards.primaries[0], shards.add("s1", failover_after_ms=200)
    fill(source, MOVES, COUNT)
    with contextlib.ExitStack() as stack:
        with finishing(shards, COUNT):
            stack.enter_context(source.paused())
        wait_for(lambda: "has not handed its slots over" in target.log(), "the target to give up")
        assert target.call("EVAL", "return 1", 0) == 1
    assert outcome(source)["state"] == "failed"
    assert source.call("DBSIZE") == COUNT


@pytest.mark.parametrize("files", [{"appendonly": "yes"}, {"save": "3600 1"}], ids=["log", "rdb"])
def test_restarts_in_and_after_a_move_lose_nothing(etcd, files):
    shards = filled(etcd, **files)
    source, target = shards.primaries
    source.call("SAVE")
    with copied(shards, COUNT):
        wait_for(lambda: target.attempt("SAVE") == "OK", "a snapshot")
        target.kill()
        source.kill()
    for node in source, target:
        node.start()
    assert_whole(shards, "s0")

    shards.move("s0", "s1", *MOVED)
    if "save" in files:
        wait_for(lambda: target.info("persistence")["rdb_changes_since_last_save"] == "0",
                 "the target to save by itself")
    for node in source, target:
        node.kill()
    for node in source, target:
        node.start()
    assert_whole(shards, "s1")
    # A snapshot from before the move cannot tell it from a mistake.
    assert len(list(source.directory.glob("set-aside-*.rdb"))) == ("save" in files)


def test_the_snapshot_that_a_target_has_at_the_hand_over_holds_the_slots(etcd):
    shards = filled(etcd, save="3600 1")
    source, target = shards.primaries
    snapshot = target.directory / "dump.rdb"
    with copied(shards, COUNT):
        at_hand_over = snapshot.read_bytes()
    assert outcome(source)["state"] == "done"
    shards.settle()
    target.kill()
    snapshot.write_bytes(at_hand_over)
    target.start()
    assert_whole(shards, "s1")


def test_a_target_that_cannot_save_gets_no_slots(etcd):
    shards = filled(etcd, save="3600 1")
    source, target = shards.primaries
    (target.directory / "dump.rdb" / "in the way").mkdir(parents=True)
    for _ in range(2):
        start(source)
        assert "cannot save its snapshot" in outcome(source)["error"]
    assert_whole(shards, "s0")
    target.call("CONFIG", "SET", "stop-writes-on-bgsave-error", "no")
    shards.move("s0", "s1", *MOVED)
    target.call("CONFIG", "SET", "save", "")
    assert_whole(shards, "s1")


def test_a_target_that_refuses_writes_gets_no_slots(etcd):
    shards = filled(etcd, appendonly="yes")
    source, target = shards.primaries
    target.call("CONFIG", "SET", "min-replicas-to-write", 1)
    start(source)
    assert "too few replicas" in outcome(source)["error"]
    target.call("CONFIG", "SET", "min-replicas-to-write", 0)
    room = (target.directory / "appendonly.lapse-log").stat().st_size + 2000
    resource.prlimit(target.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    start(source)
    error = outcome(source)["error"]
    resource.prlimit(target.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert "cannot write its append-only file" in error
    assert_whole(shards, "s0")


def test_a_snapshot_of_an_unfinished_copy_is_never_served(etcd):
    shards = Shards(etcd, 2, 2, failover_after_ms=60_000)
    source, (target, replica) = shards.primaries[0], shards.groups["s1"]
    fill(source, MOVES, 3000, 1000)
    with replica.paused():  # The copy gets only so far ahead of it.
        start(source)
        wait_for(lambda: stored_keys(target) > 0, "the copy to begin")
        target.call("SAVE")
        source.call("LAPSE.SLOTS", "CANCEL")
    shards.move("s0", "s1", *MOVED)
    for node in replica, target:
        node.kill()
    for node in replica, target:
        node.start()
    shards.settle()
    assert target.call("EXISTS", *(f"{MOVES}{index}" for index in range(3000))) == 0
    assert "from the middle of their move" in target.log()


def test_a_replica_that_syncs_during_a_move_has_it_all(etcd):
    shards = filled(etcd, failover_after_ms=500)
    source, target = shards.primaries
    with copied(shards, COUNT):
        shards.groups["s1"].append(etcd.node(shard="s1", **shards.directives))
        shards.settle()
        assert shards.groups["s1"][1].call("DBSIZE") == 0
    assert outcome(source)["state"] == "done"
    target.kill()
    assert_whole(shards, "s1")


def test_a_flush_of_the_target_undoes_the_move(etcd):
    shards = filled(etcd)
    source, target = shards.primaries
    with copied(shards, COUNT):
        target.call("FLUSHALL")
        assert outcome(source)["error"] == "shard 's1' was flushed meanwhile"
    assert_whole(shards, "s0")


def test_a_flush_of_the_source_leaves_no_key_anywhere(etcd):
    shards = filled(etcd)
    source, target = shards.primaries
    with copied(shards, COUNT):
        assert source.client.pipeline([("CLIENT", "UNPAUSE"), ("FLUSHALL",)]) == ["OK", "OK"]
    assert outcome(source)["error"] == "this shard's data was flushed"
    wait_for(lambda: stored_keys(target) == 0, "the sweep")
    shards.move("s0", "s1", *MOVED)
    assert source.call("DBSIZE") == target.call("DBSIZE") == 0


@pytest.mark.parametrize("policy", ["allkeys-lru", "noeviction"])
def test_a_move_that_does_not_fit_is_undone_and_evicts_nothing(etcd, policy):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    fill(source, MOVES, 4000, 1000)
    fill(target, THEIRS, 1000, 1000)
    target.call("CONFIG", "SET", "maxmemory", "3mb", "maxmemory-policy", policy)
    start(source)
    assert "no room for these slots within its maxmemory" in outcome(source)["error"]
    wait_for(lambda: stored_keys(target) == 1000, "the sweep")
    assert target.info("stats")["evicted_keys"] == "0"
    assert (source.call("DBSIZE"), target.call("DBSIZE")) == (4000, 1000)
    assert source.call("SET", "{b}1", "v") == target.call("SET", "{a}1", "v") == "OK"


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "volatile-ttl"])
def test_a_full_cache_evicts_for_slots_but_is_not_emptied_for_too_many(etcd, policy):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    target.call("CONFIG", "SET", "maxmemory", "3mb", "maxmemory-policy", policy)
    target.client.pipeline(("SET", f"{THEIRS}{index}", "." * 1000, "EX", 9999)
                           for index in range(4000))
    full_count = target.call("DBSIZE")
    assert full_count < 4000
    fill(source, MOVES, 4000, 1000)
    start(source)
    assert "evicts only for a move of up to half" in outcome(source)["error"]
    assert target.call("DBSIZE") > 0.4 * full_count

    source.call("DEL", *(f"{MOVES}{index}" for index in range(1000, 4000)))
    target.client.pipeline(("SET", f"{THEIRS}{index}", "." * 1000, "EX", 9999)
                           for index in range(4000))
    shards.move("s0", "s1", *MOVED)
    assert target.call("EXISTS", *(f"{MOVES}{index}" for index in range(1000))) > 950
    assert target.call("DBSIZE") < 1.05 * full_count


@pytest.mark.parametrize("name, error", [("kit", "other code in function library 'kit'"),
                                         ("other", "Function f already exists")])
def test_conflicting_libraries_undo_the_move(etcd, name, error):
    shards = filled(etcd)
    source, target = shards.primaries
    code = "#!lua name=%s\nredis.register_function('f', function() return %d end)"
    source.call("FUNCTION", "LOAD", code % ("kit", 1))
    target.call("FUNCTION", "LOAD", code % (name, 2))
    start(source)
    assert error in outcome(source)["error"]
    assert target.call("FCALL", "f", 0) == 2
    assert_whole(shards, "s0")


def test_a_clock_that_is_stepped_during_the_copy_undoes_the_move(cluster, etcd):
    shards = Shards(etcd, 1)
    clock = cluster.wall_clock()
    target, = shards.add("s1", environment=clock.environment)
    source = shards.primaries[0]
    source.call("SET", MOVES, "v", "EX", 600)
    with copied(shards, 1):
        clock.set(3600)
    assert "was stepped" in outcome(source)["error"]
    shards.move("s0", "s1", *MOVED)
    assert 500 < target.call("TTL", MOVES) <= 600


def test_a_move_to_a_dead_shard_fails_by_name(etcd):
    shards = filled(etcd)
    source, target = shards.primaries
    target.kill()
    start(source)
    assert f"127.0.0.1:{target.port} cannot be reached" in outcome(source)["error"]
    assert source.call("DBSIZE") == COUNT


def test_a_cancelled_move_leaves_nothing_on_the_target(etcd):
    shards = filled(etcd)
    source = shards.primaries[0]
    with copied(shards, COUNT):
        assert source.attempt("LAPSE.SLOTS", "MOVE", "s1", 5000, 5000) == Error(
            "ERR A move to shard 's1' is under way")
        assert source.call("LAPSE.SLOTS", "CANCEL") == "OK"
        assert outcome(source)["error"] == "it was cancelled"
    assert_whole(shards, "s0")
