"""Redis and Valkey follow lapse."""

import functools

import pytest

from compat.expiry import expire_now, lazy_node, let_pass
from compat.families import FAMILIES
from scenarios.sentinels import order_failover, start_sentinels, wait_for_successor
from scenarios.writer import Writer
from support import Connection, as_dict, output_of, wait_for, wait_for_sync
from support.dump import differences

from .contents import (FAR_MS, LIBRARY, RandomWriter, assert_same_contents, contents, is_valkey,
                       node_from, write_all)
from .feeding import attach, catch_up, field, sync_counts, wait_until_online

LONGEST_SHORT_LIFE_MS = 30


def has_field_ttls(peer):
    return peer.version >= (7, 4)


def persist_all_fields(node):
    with Connection(node.port) as client:
        for database in client.info("keyspace"):
            client.call("SELECT", database.removeprefix("db"))
            for key in client.call("KEYS", "*"):
                if isinstance(fields := client.attempt("HKEYS", key), list) and fields:
                    client.call("HPERSIST", key, "FIELDS", len(fields), *fields)


def assert_follows(primary, source, replica):
    let_pass(primary, LONGEST_SHORT_LIFE_MS)
    if not has_field_ttls(replica.program):
        persist_all_fields(primary)
    if source is not primary:
        wait_for_sync(primary, source)
    catch_up(source, replica)
    # A repeated XADD is no write, so a replica never counts it, nor does one of Redis.
    left_out = (b"iids-duplicates",)
    # Without trims with ACKED, a peer can only delete those entries.
    if replica.program.version < (8, 2) or is_valkey(replica.program):
        left_out += (b"max-deleted-entry-id",)
    assert_same_contents(primary, replica, left_out)


@pytest.mark.parametrize("from_replica", [False, True], ids=["from_primary", "from_replica"])
def test_random_writes_with_cut_links(cluster, peer, seeds, from_replica):
    for seed in seeds:
        primary = cluster.node(repl_backlog_size="64mb")
        source = cluster.replica(primary, repl_backlog_size="64mb") if from_replica else primary
        writer = RandomWriter(primary, seed, short_lives=True)
        writer.fill_databases()
        if not has_field_ttls(peer):
            let_pass(primary, LONGEST_SHORT_LIFE_MS)
            persist_all_fields(primary)
        if from_replica:
            wait_for_sync(primary, source)
        relay = cluster.relay(source)
        relay.allow(0)
        replica = attach(cluster, peer, source, relay, hz=100)
        while field(replica, "master_link_status") != "up":
            relay.allow(writer.draw.between(1, 20_000))
            writer.write(writer.draw.pick("strings", "lists", "zsets"), 10)
        relay.heal()
        cuts = 0
        for index, family in enumerate(FAMILIES):
            writer.fill(family, writer.draw.pick(8, 200))
            # Redis may take a second to dial again.
            if is_cut := index % 5 == seed % 5:
                catch_up(source, replica)
                relay.allow(writer.draw.between(0, 2000))
            writer.write(family, 150)
            if is_cut:
                relay.drop()
                relay.heal()
                cuts += 1
                wait_for(lambda: sync_counts(source)[1] == cuts, "a partial resync")
            writer.write(family, 150)
            assert_follows(primary, source, replica)
        assert sync_counts(source) == (1, cuts), source.log()
        for each in replica, source, primary:
            each.stop()


@pytest.mark.parametrize("flag", ["--rdb", "--functions-rdb"])
def test_redis_cli_takes_a_backup(cluster, peer, flag):
    primary, replica = cluster.primary_with_replicas()
    write_all(primary, [("SET", "k", "v", "PXAT", FAR_MS), ("FUNCTION", "LOAD", LIBRARY)])
    wait_for_sync(primary, replica)
    expected = {key: record for key, record in contents(primary).items()
                if flag == "--rdb" or record.type == "library"}
    for source in primary, replica:
        backup = cluster.directory / f"{source.port}.rdb"
        output_of(peer.path.removesuffix("server") + "cli", "-p", source.port, flag, backup)
        assert not differences(contents(node_from(cluster, backup, program=peer)), expected)
        assert field(source, "redis_replid") is None


def test_it_is_listed_and_counted(cluster, peer):
    primary = cluster.node(min_replicas_to_write=1, repl_ping_replica_period=3600)
    assert primary.attempt("SET", "k", "v").code == "NOREPLICAS"
    replica = attach(cluster, peer, primary, appendonly="yes", appendfsync="always")
    wait_until_online(primary)
    wait_for(lambda: replica.info("persistence")["aof_rewrite_in_progress"] == "0")
    primary.call("SET", "k", "v")
    assert primary.call("WAIT", 1, 0) == 1
    assert replica.call("GET", "k") == b"v"
    assert field(primary, "slave0").startswith(f"ip=127.0.0.1,port={replica.port},state=online,")
    assert [int(entry[1]) for entry in primary.call("ROLE")[2]] == [replica.port]
    catch_up(primary, replica)
    for name in "master_repl_offset", "master_replid":
        assert field(primary, name) == field(replica, name)
    if peer.version >= (7, 2):
        assert primary.call("WAITAOF", 0, 1, 0) == [0, 1]
    assert "requires a replica that is a lapse node" in primary.attempt("FAILOVER").text


def test_keys_past_their_deadline_are_sent_until_the_primary_deletes_them(cluster, peer):
    primary = lazy_node(cluster)
    write_all(primary, [("SET", "before", 1), ("RPUSH", "list", "a")])
    expire_now(primary, "before", "list")
    replica = attach(cluster, peer, primary)
    catch_up(primary, replica)
    primary.call("SET", "after", 1)
    expire_now(primary, "after")
    catch_up(primary, replica)
    assert replica.call("KEYS", "*") == [] and replica.call("DBSIZE") == 3
    write_all(primary, [("GET", "before"), ("RPUSH", "list", "b"), ("GET", "after")])
    catch_up(primary, replica)
    assert replica.call("DBSIZE") == 1 and replica.call("LRANGE", "list", 0, -1) == [b"b"]


def test_a_replica_that_gives_no_version_gets_field_ttls_if_it_has_them(cluster, peer, redis_7):
    primary = cluster.node()
    replicas = [attach(cluster, program, primary) for program in (peer, redis_7)]
    wait_until_online(primary, 2)
    write_all(primary, [("MULTI",), ("HSET", "h", "a", 1, "b", 2), ("SET", "k", "v"),
                        ("HPEXPIREAT", "h", FAR_MS, "FIELDS", 1, "a"),
                        ("HPEXPIRE", "h", 1, "FIELDS", 1, "b"), ("EXEC",)])
    for replica in replicas:
        wait_for(lambda: replica.call("HGETALL", "h") == [b"a", b"1"])
        assert replica.call("GET", "k") == b"v"
        if has_field_ttls(replica.program):
            assert replica.call("HPEXPIRETIME", "h", "FIELDS", 1, "a") == [FAR_MS]
    assert "before Redis 7.4 or Valkey 9 cannot hold" in primary.log()


def test_a_replica_that_cannot_load_the_data_is_named_and_lives(cluster, peer):
    primary = cluster.node()
    primary.call("HSETEX", "h", "PXAT", FAR_MS, "FIELDS", 1, "a", 1)
    replica = attach(cluster, peer, primary)
    if not has_field_ttls(peer):
        wait_for(lambda: "Can't handle RDB format version 12" in replica.log())
        assert f"version 12, which 127.0.0.1:{replica.port} may be too old" in primary.log()
    assert_follows(primary, primary, replica)


@pytest.mark.parametrize("from_replica", [False, True], ids=["from_primary", "from_replica"])
def test_what_no_single_command_says_of_a_stream(cluster, peer, from_replica):
    primary = cluster.node()
    source = cluster.replica(primary) if from_replica else primary
    replica = attach(cluster, peer, source)
    wait_until_online(source)
    write_all(primary, [*(("XADD", "s", number, "f", "v") for number in range(1, 7)),
                        ("XGROUP", "CREATE", "s", "g", 0),
                        ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">"),
                        ("XACK", "s", "g", 2, 4), ("XTRIM", "s", "MINID", 5, "ACKED")])
    assert_follows(primary, source, replica)
    write_all(primary, [("XDEL", "s", 3, 5), ("XADD", "s", "IDMP", "p", "i", "*", "f", "v"),
                        ("XNACK", "s", "g", "FAIL", "IDS", 2, 3, 6)])
    assert_follows(primary, source, replica)
    write_all(primary, [("XGROUP", "CREATECONSUMER", "s", "g", ""),
                        ("XGROUP", "DELCONSUMER", "s", "g", "")])
    assert_follows(primary, source, replica)
    write_all(primary, [("XGROUP", "SETID", "s", "g", 6, "ENTRIESREAD", 7),
                        ("XSETID", "s", FAR_MS, "ENTRIESADDED", 3),
                        ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")])
    assert_follows(primary, source, replica)
    write_all(primary, [("MULTI",), ("RESTORE", "t", 100_000, primary.call("DUMP", "s")),
                        ("RENAME", "t", "u"), ("SWAPDB", 0, 1), ("EXEC",)])
    assert_follows(primary, source, replica)
    assert "before Redis 8.6" in source.log() and "before Redis 8.8" in source.log()


def test_libraries_that_exchange_their_functions(cluster, peer):
    def load(node, *functions):
        for name, function in zip("ab", functions):
            node.call("FUNCTION", "LOAD",
                      f"#!lua name={name}\nredis.register_function('{function}', function() end)")

    primary, other = cluster.node(), cluster.node()
    replica = attach(cluster, peer, primary)
    wait_until_online(primary)
    load(primary, "f", "g")
    load(other, "g", "f")
    primary.call("FUNCTION", "RESTORE", other.call("FUNCTION", "DUMP"), "REPLACE")
    assert_follows(primary, primary, replica)


def test_messages_reach_its_subscribers(cluster, peer):
    primary = cluster.node()
    listener = attach(cluster, peer, primary).connect()
    wait_until_online(primary)
    for prefix in "", "S":
        listener.call(prefix + "SUBSCRIBE", "news")
        primary.call(prefix + "PUBLISH", "news", "hello")
        assert listener.read()[1:] == [b"news", b"hello"]


def test_it_stays_with_a_node_through_changes_of_role_and_of_data(cluster, redis):
    primary, middle = cluster.primary_with_replicas()
    replica = attach(cluster, redis, middle)
    primary.call("SET", "first", 1)
    assert_follows(primary, middle, replica)

    middle.call("REPLICAOF", "NO", "ONE")
    middle.call("SET", "second", 2)
    assert_follows(middle, middle, replica)
    assert middle.call("WAIT", 1, 0) == 1
    assert sync_counts(middle) == (1, 1)

    primary.call("SET", "third", 3)
    middle.call("REPLICAOF", "127.0.0.1", primary.port)
    assert_follows(primary, middle, replica)
    assert sorted(replica.call("KEYS", "*")) == [b"first", b"third"]


@pytest.mark.lapse_only
def test_deadlines_follow_a_clock_that_is_put_right(cluster, redis):
    clock = cluster.wall_clock(3600)
    primary = cluster.node(environment=clock.environment)
    replica = attach(cluster, redis, primary)
    wait_until_online(primary)
    primary.call("SET", "k", "v", "EX", 1000)
    wait_for(lambda: replica.call("TTL", "k") > 4000)
    clock.set(0)
    wait_for(lambda: sync_counts(primary)[0] == 2, "a full sync")
    assert_follows(primary, primary, replica)
    assert replica.call("TTL", "k") <= 1000


def test_a_restarted_primary_neither_waits_for_it_nor_recovers_from_it(cluster, redis):
    primary = cluster.node(save=(3600, 1))
    replica = attach(cluster, redis, primary)
    write_all(primary, [("SET", "saved", 1), ("SAVE",), ("SET", "unsaved", 1)])
    catch_up(primary, replica)
    with replica.paused():
        primary.kill()
        primary.start()
        wait_for(lambda: primary.attempt("KEYS", "*") == [b"saved"], timeout_s=4)
    assert_follows(primary, primary, replica)
    assert primary.info("stats")["sync_recoveries"] == "0"


@pytest.mark.lapse_only
@pytest.mark.parametrize("cause", ["order", "crash"])
def test_sentinel_fails_over_to_redis(cluster, redis, cause):
    """Between two Redis nodes, a crash loses nothing that the replica's socket had been given. An
    ordered failover loses what the old primary takes after the promotion."""
    def ask(port, *command):
        with Connection(port) as connection:
            return connection.attempt(*command)

    def could_promote():
        return [(each[b"master-link-status"], each[b"slave-priority"]) for each in
                map(as_dict, sentinel("SENTINEL", "REPLICAS", "cache"))] == [(b"ok", b"100")]

    primary = cluster.node()
    replica = attach(cluster, redis, primary)
    wait_until_online(primary)
    port = start_sentinels(cluster, redis, primary, 1, "down-after-milliseconds cache 1500")[0].port
    sentinel = functools.partial(ask, port)
    wait_for(could_promote, "Sentinel to see the replica")
    writer = Writer([port], "cache")
    if cause == "order":
        writer.stop()
        order_failover(sentinel, "cache")
    else:
        primary.kill()
    address = wait_for_successor([sentinel], "cache", ("127.0.0.1", primary.port))
    assert address == ("127.0.0.1", replica.port)
    if cause == "crash":
        writer.await_progress()
        writer.stop()
        primary.start()
    assert not writer.missing_from(ask(replica.port, "SMEMBERS", "written"))

    # It closes its clients as it is demoted, so it is asked only afterwards.
    wait_for(lambda: "Now a replica" in primary.log(), "lapse to follow Redis")
    wait_for(could_promote, "lapse to be fit to take over again")
    assert ask(primary.port, "ROLE")[0] == b"slave"
    for node in primary, replica:
        node.close_connections()
    wait_for_sync(replica, primary)
    wait_for(lambda: field(primary, "replica_lag_ms") != "-1", "a known lag")
    assert_same_contents(replica, primary)
