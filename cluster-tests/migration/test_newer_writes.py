"""Writes that only the latest Redis and Valkey take, or pass on in a form of their own."""

import random

import pytest

from support import assert_same_data, wait_for, wait_for_sync

from .contents import assert_same_contents, node_from, write_all
from .test_following import catch_up, follow, sync_counts

STREAM = [*(f"XADD s {ms}-0 f v" for ms in range(1, 6)), "XGROUP CREATE s g 0",
          "XREADGROUP GROUP g c COUNT 3 STREAMS s >"]
# Sizes of a text whose item in a listpack is the largest for the width of its trailer.
EDGE_SIZES = 16_378, 2_097_146


def run_lines(node, lines):
    write_all(node, [line.split() for line in lines])


def assert_follows(cluster, program, lines):
    primary = cluster.node(program)
    witness = cluster.replica(primary)
    node = follow(cluster, primary)
    catch_up(primary, node)
    for line in lines:
        run_lines(primary, [line])
        catch_up(primary, node)
        wait_for_sync(primary, witness)
        assert sync_counts(primary)[0] == 2, node.log()
        assert_same_contents(witness, node)
    return node


def test_following_redis(cluster, redis):
    node = assert_follows(cluster, redis, [
        "SET k v", "DELEX k", "SET k v IFNE other", "SET k w IFEQ v XX",
        "MSETEX 2 a 1 b 2 EX 1000", "INCREX n BYINT 5 UBOUND 3 SATURATE EX 1000",
        "BITOP ONE c a b k", "ZADD z 1 m", "ZUNIONSTORE y 2 z z AGGREGATE COUNT",
        *STREAM, "XADD s IDMP p i * a b", "XADD s IDMP p i * a b",
        "XADD s IDMPAUTO p * a b c d", "XADD s IDMPAUTO p * c d a b",
        "XNACK s g FATAL IDS 2 3 1", "XACKDEL s g ACKED IDS 1 2",
        "XADD s MAXLEN ~ 1 LIMIT 1000 * a b", "XGROUP SETID s g 0 ENTRIESREAD 99",
        "XGROUP SETID s g 4", "XTRIM s MAXLEN 0 ACKED"])
    assert node.call("XLEN", "s") == 6


def test_a_repeated_time_that_redis_passes_on_as_two_options(cluster, redis):
    """Its own replica refuses that."""
    primary = cluster.node(redis)
    node = follow(cluster, primary)
    catch_up(primary, node)
    run_lines(primary, ["MSETEX 1 a 1 EX 1000 EX 2000"])
    catch_up(primary, node)
    assert sync_counts(primary)[0] == 1
    assert_same_contents(primary, node)


def test_following_valkey(cluster, valkey):
    node = assert_follows(cluster, valkey, [
        "SET k v", "SET k w IFEQ v", "DELIFEQ k w", "MSETEX 1 a 1 EX 1000 NX",
        "HSETEX h NX EX 1000 FIELDS 2 a 1 b 2", "HEXPIRE h 2000 XX GT FIELDS 1 a",
        "HEXPIRE h 999999999999 FIELDS 1 a", f"HPEXPIREAT h {2**62} FIELDS 1 b",
        "GEOADD g 1 1 in 9 9 out", "GEOSEARCHSTORE d g BYPOLYGON 3 0 0 5 0 0 5",
        *STREAM, "XGROUP SETID s g 0 ENTRIESREAD 99"])
    assert_same_data(node, cluster.replica(node))
    assert node.call("HPEXPIRETIME", "h", "FIELDS", 1, "b")[0] == pytest.approx(2**48, abs=10**6)


def test_a_follower_settles_the_ties_of_sort_as_its_primary_does(cluster, peer, seeds):
    primary = cluster.node(peer)
    node = follow(cluster, primary)
    catch_up(primary, node)
    for seed in seeds:
        draw = random.Random(seed)
        for size in 3, 6, 7, 8, 40, 41, 100, 1000:
            elements = draw.sample(range(size), size)
            # Redis goes through a larger set, and any sorted set, in an order of chance.
            sources = {"list": "RPUSH", "set": "SADD"} if size <= 100 else {"list": "RPUSH"}
            write_all(primary, [
                ("DEL", *sources), *((add, key, *elements) for key, add in sources.items()),
                *(("SET", f"w_{n}", draw.choice("abc")) for n in elements[size // 4:])])
            run_lines(primary, [
                f"SORT {key} BY w_* ALPHA {order} {limit} STORE {size}:{key}:{order}:{number}"
                for key in sources for order in ("ASC", "DESC")
                for number, limit in enumerate(("", "LIMIT 0 3", f"LIMIT 1 {size // 2}"))])
        catch_up(primary, node)
        assert_same_contents(primary, node)
    assert sync_counts(primary)[0] == 1


@pytest.mark.parametrize("size", EDGE_SIZES)
def test_stream_values_at_the_edges_of_a_listpack_move(cluster, node, peer, size):
    other = cluster.node(peer)
    other.call("XADD", "s", "1-1", "f", "x" * size)
    other.call("XADD", "s", "1-2", "f", "after")
    node.call("RESTORE", "s", 0, other.call("DUMP", "s"))
    assert_same_contents(other, node)
    # No trailer suits both the present peers and Redis 7.
    if peer.version >= (8, 8):
        other.call("RESTORE", "s", 0, node.call("DUMP", "s"), "REPLACE")
        assert_same_contents(other, node)


FIELDS = "temperature", "21.5", "a" * 300, "", "sensor", "kitchen"


def fill_stream(node):
    run_lines(node, [*STREAM, "XNACK s g FAIL IDS 2 3 1", "XCFGSET s IDMP-DURATION 5000"])
    return (node.call("XADD", "s", "IDMP", "p", "i", "*", "a", "b"),
            node.call("XADD", "s", "IDMPAUTO", "p", "*", *FIELDS))


def wait_for_rewrite(node):
    wait_for(lambda: node.info("persistence")["aof_rewrite_in_progress"] == "0", "the rewrite")


def assert_remembers(node, ids):
    assert ids == (node.call("XADD", "s", "IDMP", "p", "i", "*", "other", "fields"),
                   node.call("XADD", "s", "IDMPAUTO", "p", "*", *FIELDS))
    [[_, entries]] = node.call("XREADGROUP", "GROUP", "g", "d", "COUNT", 3, "CLAIM", 10**6,
                               "STREAMS", "s", ">")
    assert [entry[0] for entry in entries] == [b"3-0", b"1-0", b"4-0"]


@pytest.mark.parametrize("way", ["in", "out"])
@pytest.mark.parametrize("by", ["payload", "snapshot"])
def test_producers_and_released_entries_move(cluster, redis, way, by):
    source_program, target_program = (redis, cluster.program)[::1 if way == "in" else -1]
    source = cluster.node(source_program)
    ids = fill_stream(source)
    if by == "payload":
        target = cluster.node(target_program)
        target.call("RESTORE", "s", 0, source.call("DUMP", "s"))
    else:
        source.call("SAVE")
        target = node_from(cluster, source.directory / "dump.rdb", program=target_program)
    assert_same_contents(source, target)
    assert_remembers(target, ids)


@pytest.mark.parametrize("rewrites", [False, True])
def test_they_outlast_a_crash_and_a_failover(cluster, rewrites):
    primary = cluster.node(appendonly="yes", appendfsync="always")
    ids = fill_stream(primary)
    if rewrites:
        wait_for_rewrite(primary)
        primary.call("BGREWRITEAOF")
        wait_for_rewrite(primary)
    primary.kill()
    primary.start()
    replica = cluster.replica(primary)
    assert_same_data(primary, replica)
    replica.call("REPLICAOF", "NO", "ONE")
    assert_remembers(replica, ids)


def test_they_come_from_a_rewritten_log_of_redis(cluster, redis):
    source = cluster.node(redis, appendonly="yes", aof_use_rdb_preamble="no")
    ids = fill_stream(source)
    source.call("BGREWRITEAOF")
    wait_for_rewrite(source)
    node = node_from(cluster, source.directory / "appendonlydir", "appendonlydir", appendonly="yes")
    assert_remembers(node, ids)
