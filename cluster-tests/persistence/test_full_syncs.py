"""Full syncs that do not fit in maxmemory beside the old data, from lapse and from Redis."""

import pytest

from support import assert_same_data, wait_for

from .files import RARELY, crash_and_restart, fill, wait_for_info, write_all
from .outcomes import served, set_aside_files

pytestmark = pytest.mark.lapse_only

KEYS, VALUE_LEN = 6000, 10_000
DATA_BYTES = KEYS * VALUE_LEN
SOURCES = {
    "lapse": {},
    "redis-diskless": {"repl_diskless_sync": "yes", "rdbcompression": "no"},
    "redis-by-file": {"repl_diskless_sync": "no", "rdbcompression": "no"},
}


@pytest.fixture(params=SOURCES)
def primary(request, cluster):
    program = None if request.param == "lapse" else request.getfixturevalue("redis")
    return cluster.node(program, repl_backlog_size="16kb", **SOURCES[request.param])


def catch_up(primary, replica):
    primary.call("INCR", "mark")
    mark = primary.call("GET", "mark")
    wait_for(lambda: replica.attempt("GET", "mark") == mark, "the replica to catch up")


def outrun_the_backlog(primary, relay):
    relay.cut()
    wait_for(lambda: primary.info("replication")["connected_slaves"] == "0")
    write_all(primary, (("SET", "key:0", "new".ljust(100_000)) for _ in range(20)))


def stop_in_a_full_sync(cluster, primary):
    """Returns a replica with data in 80% of its memory and half a new copy, and its relay."""
    relay = cluster.relay(primary)
    fill(primary, KEYS // 2, VALUE_LEN)
    write_all(primary, (("RPUSH", f"list:{i}", "x" * VALUE_LEN) for i in range(KEYS // 2)))
    replica = cluster.node(replicaof=("127.0.0.1", relay.port), maxmemory=DATA_BYTES * 5 // 4)
    catch_up(primary, replica)
    outrun_the_backlog(primary, relay)
    relay.allow(DATA_BYTES // 2)
    wait_for(lambda: relay.allowance_is_spent, "half of the copy")
    return replica, relay


@pytest.mark.release_build
def test_under_live_writes_the_old_data_is_served_and_memory_is_bounded(cluster, primary, build):
    replica, relay = stop_in_a_full_sync(cluster, primary)
    assert replica.call("GET", "key:0").strip() == b"0"
    relay.heal()

    def write_until_done():
        count = primary.call("INCR", "count")
        write_all(primary, [("APPEND", f"key:{count * 7 % 1000}", "+"), ("RPUSH", "list", count),
                            ("DEL", f"list:{count * 13 % 1000}")])
        return isinstance(replica.attempt("GET", "count"), bytes)

    wait_for(write_until_done, "the full sync")
    catch_up(primary, replica)
    if build.name not in ("sanitize", "threads"):
        assert replica.memory_bytes("VmHWM") < DATA_BYTES * 7 // 4
    assert_same_data(primary, replica)
    assert primary.info("stats")["sync_full"] == "2"
    assert not list(replica.directory.glob("sync-*"))


def test_a_replica_whose_primary_dies_halfway_can_be_promoted(cluster, primary):
    replica, relay = stop_in_a_full_sync(cluster, primary)
    primary.kill()
    relay.cut()
    wait_for(lambda: replica.info("replication")["master_sync_in_progress"] == "0")
    assert replica.call("REPLICAOF", "NO", "ONE") == "OK"
    assert (replica.call("DBSIZE"), replica.call("GET", "key:0").strip()) == (KEYS + 1, b"0")


def test_a_full_sync_is_saved_at_once(cluster, primary):
    fill(primary, 50_000)
    node = cluster.node(replicaof=("127.0.0.1", primary.port), save=RARELY)
    catch_up(primary, node)
    node.call("REPLICAOF", "NO", "ONE")
    wait_for_info(node, rdb_saves=1)
    crash_and_restart(node, "--replicaof", "no", "one")
    assert served(node, "EXISTS", *(f"key:{i}" for i in range(50_000))) == 50_000


def test_a_later_copy_of_the_same_redis_has_nothing_set_aside_down_a_chain(cluster, redis):
    primary = cluster.node(redis, repl_backlog_size="16kb")
    relay = cluster.relay(primary)
    middle = cluster.node(replicaof=("127.0.0.1", relay.port), save=RARELY)
    last = cluster.node(replicaof=("127.0.0.1", middle.port), save=RARELY)
    catch_up(primary, last)
    outrun_the_backlog(primary, relay)
    relay.heal()
    catch_up(primary, last)
    assert primary.info("stats")["sync_full"] == "2"
    assert_same_data(primary, last)
    assert set_aside_files(middle) == set_aside_files(last) == []


def test_a_copy_that_cannot_be_loaded_is_refused_before_the_old_data_goes(cluster, redis):
    primary = cluster.node(redis, databases=17, rdbcompression="no")
    fill(primary, 300, VALUE_LEN)
    write_all(primary, [("SELECT", 16), ("SET", "far", 1)])
    node = cluster.node(maxmemory="4mb")
    fill(node, 301, VALUE_LEN)
    node.call("REPLICAOF", "127.0.0.1", primary.port)
    wait_for(lambda: "raise `databases`" in node.log(), "the complaint")
    assert "goes to a file first" in node.log()
    assert node.call("REPLICAOF", "NO", "ONE") == "OK"
    assert node.call("DBSIZE") == 301
