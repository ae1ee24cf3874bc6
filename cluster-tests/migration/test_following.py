"""A node that follows a live Redis or Valkey primary."""

import pytest

from compat.expiry import let_pass
from compat.families import FAMILIES
from support import Error, assert_same_data, free_port, wait_for, wait_for_sync
from support.wall_clock import WallClock

from .contents import FAR_MS, RandomWriter, assert_same_contents, wait_until_loaded, write_all

LONGEST_SHORT_LIFE_MS = 30


def follow(cluster, primary, via=None, **directives):
    return cluster.node(replicaof=("127.0.0.1", (via or primary).port), **directives)


def field(node, name):
    return node.info("replication")[name]


def catch_up(primary, node, *below):
    """Also until each knows its lag, and so serves reads."""
    wait_for_sync(primary, node)
    wait_for_sync(node, *below)
    for each in node, *below:
        wait_for(lambda: field(each, "replica_lag_ms") != "-1", "a known lag")


def sync_counts(primary):
    stats = primary.info("stats")
    return int(stats["sync_full"]), int(stats["sync_partial_ok"])


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_a_migration_under_live_writes(cluster, peer, seeds, diskless):
    for seed in seeds:
        primary = cluster.node(peer, repl_diskless_sync=diskless, repl_backlog_size="64mb")
        writer = RandomWriter(primary, seed, short_lives=True)
        writer.fill_databases()
        # Redis does not send all about a stream's groups, so those are compared with its replica.
        witness = cluster.replica(primary)
        relay = cluster.relay(primary)
        relay.allow(0)
        node = follow(cluster, primary, relay)
        below = follow(cluster, node)
        while field(node, "master_link_status") != "up":
            relay.allow(writer.draw.between(1, 20_000))
            writer.write("strings", 10)
        relay.heal()
        catch_up(primary, node, below)
        for index, family in enumerate(FAMILIES):
            if index % 2 == (diskless == "yes") and len(seeds) == 1:
                continue
            writer.fill(family, writer.draw.pick(8, 200))
            writer.write(family, 100)
            relay.drop()
            writer.write(family, 100)
            let_pass(primary, LONGEST_SHORT_LIFE_MS)
            catch_up(primary, node)
            wait_for_sync(primary, witness)
            assert_same_contents(witness, node)
        assert sync_counts(primary)[0] == 2, node.log()

        primary.call("CLIENT", "PAUSE", 60_000, "WRITE")
        catch_up(primary, node, below)
        node.call("REPLICAOF", "NO", "ONE")
        assert_same_contents(primary, node, left_out=(b"groups",))
        node.call("SET", "moved", "yes")
        wait_for_sync(node, below)
        assert_same_data(node, below)
        assert sync_counts(node)[0] == 1
        for each in below, node, witness, primary:
            each.stop()


def test_hash_commands_that_only_valkey_takes(cluster, valkey):
    primary = cluster.node(valkey)
    node = follow(cluster, primary)
    catch_up(primary, node)
    for key, command in enumerate([
            "HGETDEL junk 1 untimed",
            "HPERSIST junk 1 timed",
            f"HPEXPIREAT {2**48} FIELDS 1 timed",
            f"HPEXPIREAT {FAR_MS - 1} NX NX FIELDS 2 timed untimed",
            f"HPEXPIREAT {FAR_MS - 1} XX LT FIELDS 2 timed untimed",
            f"HPEXPIREAT {FAR_MS + 1} GT XX FIELDS 2 timed untimed",
            f"HSETEX PXAT {2**48} FIELDS 1 timed new",
            "HSETEX PX 1000000 PX 2000000 FIELDS 1 timed new",
            "HSETEX KEEPTTL KEEPTTL FIELDS 1 timed new"]):
        name, *arguments = command.split()
        write_all(primary, [("HSET", key, "timed", 1, "untimed", 2),
                            ("HPEXPIREAT", key, FAR_MS, "FIELDS", 1, "timed"),
                            (name, key, *arguments)])
        catch_up(primary, node)
        assert sync_counts(primary)[0] == 1, node.log()
    assert_same_contents(primary, node)


def test_offsets_priority_and_acknowledgements(cluster, peer):
    primary = cluster.node(peer, repl_ping_replica_period=3600)
    node = follow(cluster, primary)
    catch_up(primary, node)
    wait_for(lambda: "state=online" in field(primary, "slave0"))
    primary.call("SET", "k", "v")
    assert primary.call("WAIT", 1, 0) == 1
    assert node.call("GET", "k") == b"v"
    catch_up(primary, node)
    assert field(node, "slave_repl_offset") == field(primary, "master_repl_offset")
    assert f"port={node.port}," in field(primary, "slave0")
    assert node.attempt("SET", "k", "w").code == "READONLY"
    assert field(node, "slave_priority") == "100"
    node.call("CONFIG", "SET", "replica-priority", 0)
    assert field(node, "slave_priority") == "0"


def test_messages_and_events_reach_subscribers(cluster, redis):
    primary = cluster.node(redis)
    node = follow(cluster, primary, notify_keyspace_events="Egx")
    catch_up(primary, node)
    listener = node.connect()
    listener.call("PSUBSCRIBE", "*")
    write_all(primary, [("PUBLISH", "news", "hello"), ("MSET", "a", 1, "b", 2), ("DEL", "a"),
                        ("PEXPIRE", "b", 1)])
    assert [listener.read()[2:] for _ in range(4)] == [
        [b"news", b"hello"], [b"__keyevent@0__:del", b"a"], [b"__keyevent@0__:expire", b"b"],
        [b"__keyevent@0__:expired", b"b"]]


def test_a_transaction_shows_whole_or_not_at_all(cluster, redis):
    primary = cluster.node(redis, repl_ping_replica_period=3600)
    relay = cluster.relay(primary)
    node = follow(cluster, primary, relay)
    catch_up(primary, node)
    relay.stall()
    write_all(primary, [("SELECT", 0), ("MULTI",), ("INCR", "a"), ("SET", "b", "x" * 200_000),
                        ("EXEC",)])
    relay.allow(100_000)
    wait_for(lambda: int(field(node, "slave_read_repl_offset")) > 50_000, "half of it")
    assert node.call("EXISTS", "a", "b") == 0
    relay.drop()
    relay.heal()
    catch_up(primary, node)
    assert node.call("GET", "a") == b"1" and sync_counts(primary) == (1, 1)


def test_the_clock_and_the_lag_are_the_primarys(cluster, peer, tmp_path):
    primary = cluster.node(peer, enable_debug_command="yes")
    primary.call("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    relay = cluster.relay(primary)
    node = follow(cluster, primary, relay,
                  environment=WallClock(tmp_path / "clock", -7200).environment)
    below = follow(cluster, node)
    write_all(primary, [("SET", "k", "v", "EX", 1000), ("SET", "brief", "v", "PX", 1)])
    let_pass(primary, 1)
    catch_up(primary, node, below)
    for each in node, below:
        assert 900 < each.call("TTL", "k") <= 1000
        assert each.call("GET", "brief") is None and each.call("DBSIZE") == 2
        each.call("CONFIG", "SET", "replica-max-lag-ms", 200)

    relay.stall()
    for each in node, below:
        wait_for(lambda: isinstance(each.attempt("GET", "k"), Error), "reads to be refused")
        assert each.attempt("GET", "k").code == "MASTERDOWN"
    relay.heal()
    for each in node, below:
        wait_for(lambda: each.attempt("GET", "k") == b"v", "reads to be served")


def test_passwords_and_rights(cluster, peer):
    primary = cluster.node(peer)
    write_all(primary, [("SET", "k", "v"),
                        ("ACL", "SETUSER", "mover", "on", ">secret", "+psync", "+replconf"),
                        ("CONFIG", "SET", "requirepass", "other")])
    node = follow(cluster, primary)
    wait_for(lambda: "set masterauth" in node.log(), "the complaint")
    node.call("CONFIG", "SET", "masteruser", "mover", "masterauth", "wrong")
    wait_for(lambda: "WRONGPASS" in node.log(), "the complaint")
    node.call("CONFIG", "SET", "masterauth", "secret")
    wait_for(lambda: "TIME and INFO: NOPERM" in node.log(), "the complaint")
    wait_for_sync(primary, node)
    assert node.attempt("GET", "k").code == "MASTERDOWN"
    primary.call("ACL", "SETUSER", "mover", "+time", "+info")
    wait_for(lambda: node.attempt("GET", "k") == b"v", "reads to be served")


def test_a_failover_among_redis_nodes_needs_no_full_sync(cluster, redis):
    old, new = cluster.node(redis), cluster.node(redis)
    new.call("REPLICAOF", "127.0.0.1", old.port)
    node = follow(cluster, old)
    wait_for_sync(old, new, node)
    write_all(old, [("SELECT", 5), ("INCR", "n")])
    wait_for_sync(old, new, node)
    old.kill()
    write_all(new, [("REPLICAOF", "NO", "ONE"), ("SELECT", 5), ("INCR", "n")])
    node.call("REPLICAOF", "127.0.0.1", new.port)
    catch_up(new, node)
    assert sync_counts(new) == (0, 1)
    assert_same_contents(new, node)


def test_following_a_redis_replica_starts_on_its_database(cluster, redis):
    top, middle = cluster.node(redis), cluster.node(redis)
    middle.call("REPLICAOF", "127.0.0.1", top.port)
    wait_for_sync(top, middle)
    write_all(top, [("SELECT", 5), ("INCR", "n")])
    wait_for_sync(top, middle)
    node = follow(cluster, middle)
    catch_up(middle, node)
    top.call("INCR", "n")
    catch_up(top, node)
    assert_same_contents(top, node)


def test_a_command_that_does_not_fit_brings_a_full_sync(cluster, redis):
    primary = cluster.node(redis, databases=17)
    node = follow(cluster, primary)
    below = follow(cluster, node)
    catch_up(primary, node, below)
    write_all(primary, [("MULTI",), ("SET", "a", 1), ("SELECT", 16), ("SET", "b", 2),
                        ("MOVE", "b", 0), ("SELECT", 0), ("SET", "c", 3), ("EXEC",)])
    wait_for(lambda: "cannot run the command" in node.log(), "the complaint")
    for each in node, below:
        assert each.attempt("MGET", "a", "b") != [b"1", None]
    wait_for(lambda: sync_counts(primary)[0] == 2 and sync_counts(node)[0] == 2, "full syncs")
    catch_up(primary, node, below)
    assert_same_contents(primary, below)


def test_files_are_kept_behind_redis_and_after_the_move(cluster, redis):
    primary = cluster.node(redis)
    primary.call("SET", "first", 1, "PXAT", FAR_MS)
    node = follow(cluster, primary, appendonly="yes", expired_stream=("expiries", 10))
    catch_up(primary, node)
    wait_for(lambda: node.info("persistence")["aof_rewrite_in_progress"] == "0")
    primary.call("RPUSH", "second", 1, 2)
    catch_up(primary, node)
    node.call("REPLICAOF", "NO", "ONE")
    node.call("SET", "brief", 1, "PX", 1)
    wait_for(lambda: node.call("DEL", "expiries"), "the expiry to be noted")
    node.call("WAITAOF", 1, 0, 0)
    node.kill()
    node.arguments += "--replicaof", "no", "one"
    node.start()
    assert_same_contents(primary, wait_until_loaded(node))


def test_a_snapshot_that_does_not_fit_leaves_the_data(cluster, node, redis):
    primary = cluster.node(redis, databases=17)
    write_all(primary, [("SET", "theirs", 1), ("SELECT", 16), ("SET", "far", 1)])
    write_all(node, [("SET", "own", 1), ("REPLICAOF", "127.0.0.1", primary.port)])
    wait_for(lambda: "raise `databases`" in node.log(), "the complaint")
    node.call("REPLICAOF", "NO", "ONE")
    assert node.call("KEYS", "*") == [b"own"]


def test_a_full_sync_that_is_cut_starts_again(cluster, redis):
    primary = cluster.node(redis)
    RandomWriter(primary, 1).fill("dump", 700)
    relay = cluster.relay(primary)
    relay.allow(5000)
    node = follow(cluster, primary, relay)
    wait_for(lambda: relay.allowance_is_spent and field(node, "master_sync_in_progress") == "1")
    assert node.attempt("DBSIZE").code == "LOADING"
    relay.drop()
    relay.heal()
    catch_up(primary, node)
    assert_same_contents(primary, node)


def test_over_tls(cluster, redis, authority):
    tls_port = free_port()
    primary = cluster.node(redis, tls_port=tls_port, **authority.directives())
    primary.call("SET", "before", "x" * 100_000)
    node = cluster.node(replicaof=("localhost", tls_port), tls_replication="yes",
                        **authority.directives())
    catch_up(primary, node)
    primary.call("SET", "after", "y" * 100_000)
    catch_up(primary, node)
    assert_same_contents(primary, node)


def test_a_node_with_a_smaller_maxmemory_keeps_everything(cluster, peer):
    primary = cluster.node(peer)
    node = follow(cluster, primary, maxmemory="1mb")
    catch_up(primary, node)
    primary.call("SETRANGE", "large", 2 << 20, "end")
    catch_up(primary, node)
    assert node.call("STRLEN", "large") == primary.call("STRLEN", "large")
    assert sync_counts(primary)[0] == 1
