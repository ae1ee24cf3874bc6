"""The audit finds each wrong read and lost write, of every type, and nothing else."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Error, wait_for

from .audited import audited

READER = "return redis.call('GET', KEYS[1])"
WRITER = "return redis.call('INCR', KEYS[1])"
LIBRARY = ("#!lua name=lib\nredis.register_function{function_name='get', flags={'no-writes'}, "
           "callback=function(keys) return redis.call('GET', keys[1]) end}")

# For each key: a write that makes it, one that changes it, and a read that shows both.
TYPES = {
    "string": ("SET K a", "APPEND K b", "GET K"),
    "hash": ("HSET K a 1 b 2", "HSET K a 2 b 1", "HGETALL K"),
    "list": ("RPUSH K a", "RPUSH K b", "LRANGE K 0 -1"),
    "set": ("SADD K a b", "SPOP K", "SMEMBERS K"),
    "zset": ("ZADD K 1.5 a", "ZINCRBY K 1 a", "ZRANGE K 0 -1 WITHSCORES"),
    "stream": ("XADD K * a 1", "XADD K * a 2", "XREAD STREAMS K 0"),
    "hll": ("PFADD K a", "PFADD K b", "PFCOUNT K"),
    "bitmap": ("SETBIT K 1 1", "SETBIT K 9 1", "BITCOUNT K"),
    "geo": ("GEOADD K 13.4 52.5 a", "GEOADD K 2.3 48.8 a", "GEOPOS K a"),
    "several": ("MSET K a", "SETRANGE K 1 b", "MGET absent K"),
    "script": ("EVAL WRITER 1 K", "EVAL WRITER 1 K", "EVAL READER 1 K"),
    "function": ("INCR K", "INCR K", "FCALL_RO get 1 K"),
}


def words(template, key):
    return [{"K": key, "READER": READER, "WRITER": WRITER}.get(word, word)
            for word in template.split()]


def call(connection, template, key):
    reply = connection.call(*words(template, key))
    assert not isinstance(reply, Error)
    return reply


def keys_of(audit, verdict):
    return {finding["key"] for finding in audit.findings(verdict)}


def named(prefix):
    return {f"{prefix}:{name}" for name in TYPES}


def load_library(connection):
    assert connection.call("FUNCTION", "LOAD", LIBRARY) == b"lib"


@pytest.mark.parametrize("server, protocol, database", [("lapse", 2, 0), ("lapse", 3, 5),
                                                        ("redis", 3, 0)])
def test_stale_reads_and_false_misses_of_every_type(lab, request, server, protocol, database):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0",
                 "--server", request.getfixturevalue(server).path) as audit:
        primary, behind, current = (audit.connect(index, protocol) for index in range(3))
        for connection in primary, behind, current:
            connection.call("SELECT", database)
        behind.call("CLIENT", "SETNAME", "web")
        load_library(primary)
        for name, (make, _, _) in TYPES.items():
            call(primary, make, f"old:{name}")
            call(primary, make, f"same:{name}")
        audit.order("sync")
        audit.order("partition", "n2")
        for name, (make, change, _) in TYPES.items():
            call(primary, change, f"old:{name}")
            call(primary, make, f"new:{name}")
        audit.order("sync")
        for name, (_, _, read) in TYPES.items():
            for prefix in "old", "new", "same":
                call(behind, read, f"{prefix}:{name}")
                call(current, read, f"{prefix}:{name}")
    assert keys_of(audit, "stale read") == named("old")
    assert keys_of(audit, "false miss") == named("new")
    assert (audit.status, audit.report["right_reads"]) == (1, 4 * len(TYPES))
    assert [group["pattern"] for group in audit.report["groups"]] == ["old:*", "new:*"]
    first = audit.findings("stale read")[0]
    assert first.pop("age_ms") > 0 and first.pop("at_ms") > 0
    assert first == {"command": "GET", "key": "old:string", "database": database, "client": "web",
                     "node": "n2", "fault": "partition n2", "got": "a", "expected": "ab"}


def let_time_pass(primary, length_ms):
    primary.call("SET", "clock", 1, "PX", length_ms)
    wait_for(lambda: primary.call("EXISTS", "clock") == 0, "a key to expire")


def test_expired_reads_of_every_type_and_of_a_field(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, naive, default = (audit.connect(index) for index in range(3))
        naive.call("CONFIG", "SET", "replica-expiry", "naive")
        load_library(primary)
        primary.call("HSET", "due:field", "short", 1, "long", 2)
        primary.call("HEXPIRE", "due:field", 3600, "FIELDS", 1, "long")
        for name, (make, _, _) in TYPES.items():
            call(primary, make, f"due:{name}")
            primary.call("PEXPIRE", f"due:{name}", 2000)
        primary.call("HPEXPIRE", "due:field", 2000, "FIELDS", 1, "short")
        audit.order("sync")
        audit.order("partition", "n1")
        let_time_pass(primary, 2300)
        for replica in naive, default:
            replica.call("HGETALL", "due:field")
            for name, (_, _, read) in TYPES.items():
                call(replica, read, f"due:{name}")
    [group] = audit.report["groups"]
    assert keys_of(audit, "expired read") == named("due") | {"due:field"}
    assert {finding["node"] for finding in group["findings"]} == {"n2"}
    assert group["cure"]["setting"] == "replica-expiry=primary-clock"


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_lost_writes_of_every_type(lab, request, server):
    with audited(lab, "--faults", "none", "--server",
                 request.getfixturevalue(server).path) as audit:
        primary = audit.connect(0)
        for name, (make, _, _) in TYPES.items():
            call(primary, make, f"kept:{name}")
        audit.order("sync")
        audit.order("partition", "n1")
        for name, (make, _, _) in TYPES.items():
            call(primary, make, f"lost:{name}")
            assert primary.call("DEL", "absent") == 0
        audit.order("kill", "n1")
        successor = audit.connect(0)
        assert successor.call("EXISTS", *named("kept"), *named("lost")) == len(TYPES)
        assert successor.call("SET", "kept:later", 1) == "OK"
    assert keys_of(audit, "lost acknowledged write") == named("lost")
    [group] = audit.report["groups"]
    assert group["findings"][0]["fault"].startswith("partition n1, kill n1")


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_writes_are_lost_to_a_successor_that_missed_a_whole_primary(lab, request, server):
    with audited(lab, "--faults", "none", "--server",
                 request.getfixturevalue(server).path) as audit:
        for key, order in [("kept", "partition n3"), ("first", "kill n1"), ("second", "kill n2")]:
            audit.connect(0).call("SET", key, 1)
            audit.order("sync")
            audit.order(*order.split())
        assert audit.connect(0).call("KEYS", "*") == [b"kept"]
    assert keys_of(audit, "lost acknowledged write") == {"first", "second"}


def test_a_deposed_primary_that_leads_again_loses_its_successors_writes(lab):
    with audited(lab, "--faults", "none", "--replicas", 1) as audit:
        audit.order("partition", "n1")
        for key, order in [("first", "failover"), ("second", "kill n2")]:
            audit.connect(0).call("SET", key, 1)
            audit.order(*order.split())
        audit.order("heal")
        wait_for(lambda: json.loads(audit.order("status", "--json"))["primary"] == "n1")
    assert keys_of(audit, "lost acknowledged write") == {"first", "second"}


NO_CHANGE = ["SORT list", "GETEX string", "GETEX string PERSIST", "BITFIELD string GET u4 0",
             "GEORADIUS geo 13.4 52.5 5 km", "LTRIM absent 0 1", "LINSERT list BEFORE x y",
             "SET string b NX GET", "HEXPIRE absent 5 FIELDS 1 a", "HGETEX hash FIELDS 1 a",
             "ZADD zset NX 2 a", "ZADD zset GT 0 a", "XREADGROUP GROUP g c STREAMS stream 0"]
LOCKER = "if redis.call('SET', KEYS[1], 1, 'NX') then return 'mine' end return 'taken'"


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_a_write_is_lost_only_if_it_changed_something(lab, request, server):
    with audited(lab, "--faults", "none", "--server",
                 request.getfixturevalue(server).path) as audit:
        primary = audit.connect(0)
        for name, (make, _, _) in TYPES.items():
            call(primary, make, name)
        primary.call("XGROUP", "CREATE", "stream", "g", 0)
        audit.order("sync")
        audit.order("partition", "n1")
        for key in "alone", "string", "also alone":
            primary.call("EVAL", LOCKER, 1, key)
            audit.order("status")
        primary.pipeline([("SET", "real", 1), ("EVAL", LOCKER, 1, "string"),
                          ("EVAL", "redis.call('SET', KEYS[1], 1, 'EX', 99)", 1, "silent"),
                          ("LINSERT", "list", "BEFORE", "a", "z"), *map(str.split, NO_CHANGE)])
        audit.order("kill", "n1")
    assert sorted(finding["key"] for finding in audit.findings("lost acknowledged write")) == [
        "alone", "also alone", "list", "real", "silent"]
    assert audit.report["unjudged_writes"] >= 1


def test_of_several_keys_the_one_that_is_behind_is_blamed(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        primary.call("MSET", "changed", 1, "rewritten", 1, "deleted", 1)
        primary.call("SET", "hidden", 1, "PX", 1000)
        audit.order("sync")
        audit.order("partition", "n2")
        primary.pipeline([("SET", "changed", 2), ("DEL", "deleted"), ("SET", "rewritten", 1)])
        let_time_pass(primary, 1100)
        assert behind.call("MGET", "hidden", "rewritten", "changed") == [None, b"1", b"1"]
        assert behind.call("EXISTS", "hidden", "deleted") == 1
    assert keys_of(audit, "stale read") == {"changed", "deleted"}
    assert audit.report["expired_reads"] == 0


def test_a_range_by_lex_over_unequal_scores_is_not_judged(lab):
    with audited(lab, "--faults", "none") as audit:
        chance = random.Random(1)
        audit.connect(0).pipeline([("ZADD", "z", chance.random(), f"m{n}") for n in range(700)])
        audit.order("restart", "n2")
        audit.order("skew", "n2", "1ms")
        audit.connect(1).pipeline([("ZLEXCOUNT", "z", "[m1", "[m3"),
                                   ("ZRANGE", "z", "[m2", "(m4", "BYLEX")])
    assert (audit.status, audit.report["unjudged_reads"]) == (0, 2)


def test_the_stream_that_the_primary_writes_by_itself_is_not_judged(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        primary.call("CONFIG", "SET", "expired-stream", "expired 100")
        primary.call("XGROUP", "CREATE", "expired", "workers", 0, "MKSTREAM")
        audit.order("sync")
        audit.order("partition", "n2")
        let_time_pass(primary, 1)
        assert (primary.call("XLEN", "expired"), behind.call("XLEN", "expired")) == (1, 0)
    assert (audit.status, audit.report["unjudged_reads"]) == (0, 1)


@pytest.mark.parametrize("recovers", ["yes", "no"])
def test_a_restarted_primary_loses_writes_only_if_it_does_not_recover(lab, recovers):
    with audited(lab, "--faults", "none", "--set", f"recover-from-replicas={recovers}") as audit:
        audit.connect(0).call("SET", "k", 1)
        audit.order("sync")
        audit.order("restart", "n1")
    assert audit.report["lost_writes"] == (recovers == "no")
    assert all(group["cure"]["setting"] == "appendonly=yes" for group in audit.report["groups"])


def test_a_primary_that_comes_back_empty_loses_the_writes_of_those_before_it(lab):
    with audited(lab, "--faults", "none", "--set", "recover-from-replicas=no") as audit:
        for key, order in [("first", "failover n2"), ("second", "restart n2")]:
            audit.connect(0).call("SET", key, 1)
            audit.order("sync")
            audit.order(*order.split())
    assert keys_of(audit, "lost acknowledged write") == {"first", "second"}


def test_transactions_scripts_by_hash_and_deletions_are_judged(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        digest = behind.call("SCRIPT", "LOAD", READER)
        for key in "abcde":
            primary.call("SET", key, 1, "EX", 3600)
        audit.order("sync")
        audit.order("partition", "n2")
        for command in ("MULTI", "INCR a", "INCR b", "EXEC", "DEL c", "MULTI", "INCR d", "DISCARD"):
            primary.call(*command.split())
        for command in ("MULTI", "GET d", "GET a", "EXEC", "GET c"):
            behind.call(*command.split())
        behind.call("EVALSHA", digest, 1, "b")
        primary.call("FLUSHALL")
        behind.call("GET", "e")
    assert keys_of(audit, "stale read") == set("abce") and audit.report["right_reads"] == 1


def test_what_the_application_was_warned_of_is_no_finding(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        audit.order("partition", "n2")
        primary.call("SET", "awaited", 1)
        token = primary.call("LAPSE.POSITION")
        assert behind.pipeline([("LAPSE.AWAIT", token, 1), ("GET", "awaited")])[1] is None
        primary.call("CONFIG", "SET", "sync-replicas", 2, "sync-timeout-ms", 10)
        assert primary.pipeline([("SET", "unconfirmed", 1)])[0].code == "UNCONFIRMED"
        assert behind.call("GET", "unconfirmed") is None
    assert (audit.status, audit.report["unjudged_reads"]) == (0, 2)


def test_a_write_whose_wait_fell_short_was_not_acknowledged(lab):
    with audited(lab, "--faults", "none") as audit:
        primary = audit.connect(0)
        audit.order("partition", "n1")
        assert primary.pipeline([("SET", "pipelined", 1), ("WAIT", 2, 1)]) == ["OK", 0]
        primary.call("SET", "warned", 1)
        assert primary.call("WAIT", 2, 1) == 0
        primary.call("SET", "trusted", 1)
        assert primary.call("WAIT", 0, 1) == 0
        audit.order("kill", "n1")
    assert keys_of(audit, "lost acknowledged write") == {"trusted"}


def test_an_expired_read_is_found_while_the_primary_is_paused(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, naive, default = (audit.connect(index) for index in range(3))
        naive.call("CONFIG", "SET", "replica-expiry", "naive")
        primary.call("SET", "k", "v", "PX", 2000)
        primary.call("SET", "later", "v", "PX", 2300)
        audit.order("sync")
        assert naive.call("GET", "k") == b"v"
        audit.order("pause", "n1")
        wait_for(lambda: default.call("PTTL", "later") == -2, "the keys to expire")
        assert (naive.call("GET", "k"), default.call("GET", "k")) == (b"v", None)
    assert [(finding["node"], finding["fault"]) for finding in audit.findings("expired read")] == [
        ("n2", "pause n1")]
    assert audit.report["right_reads"] == 2


def test_a_key_that_the_primary_evicted_is_not_stale(lab):
    with audited(lab, "--faults", "none", "--set", "replica-max-lag-ms=0") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        primary.call("SET", "k", "v")
        audit.order("sync")
        audit.order("partition", "n2")
        primary.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
        wait_for(lambda: primary.call("DBSIZE") == 0, "the key to be evicted")
        assert behind.call("GET", "k") == b"v"
    assert (audit.status, audit.report["unjudged_reads"]) == (0, 1)


EXTRA_WRITES = ["DEL K", "PEXPIRE K 30", "PEXPIRE K 120", "PERSIST K", "SET K x PX 60",
                "HPEXPIRE K 40 FIELDS 1 a", "COPY string:0 K REPLACE", "MOVE K 1"]
EXTRA_READS = ["EXISTS K", "TYPE K", "PTTL K", "SRANDMEMBER K", "HKEYS K", "SUNION K set:0"]
CHANCY = "return {redis.call('TIME')[2], redis.call('EXISTS', KEYS[1])}"
UNDECLARED = "return redis.call('SET', ARGV[1], redis.call('TIME')[2], 'PX', 50)"


def work_at_random(audit, seed, done, batches):
    """Errors and broken connections are part of it."""
    chance = random.Random(seed)
    connections = {}
    while not done:
        name = chance.choice(list(TYPES))
        key = f"{name}:{chance.randrange(3)}"
        index = chance.choice([0, 1, 2])
        templates = [*TYPES[name][:2] * 4, *EXTRA_WRITES] if index == 0 else (
            [TYPES[name][2]] * 8 + EXTRA_READS)
        commands = [words(chance.choice(templates), key) for _ in range(chance.choice([1, 1, 3]))]
        if chance.random() < 0.01:
            commands = [("EVAL", CHANCY, 1, key) if index else ("EVAL", UNDECLARED, 0, key)]
        if chance.random() < 0.1:
            commands = [("MULTI",), *commands, ("EXEC",)]
        try:
            if index not in connections:
                connections[index] = audit.connect(index, 2 + seed % 2)
                connections[index].attempt("SELECT", seed % 3 // 2)
            connections[index].pipeline(commands)
            batches.append(index)
        except OSError:
            connections.pop(index, None)
        time.sleep(chance.random() / 1000)


FAULTS = ["lag n2 30ms", "skew n3 -5s", "heal", "cut n3", "heal", "lose-reply n1 3", "restart n2",
          "failover", "skew primary 5s", "kill primary", "sync"]


@pytest.mark.parametrize("reads, faults", [("bounded", ["sync"]), ("fresh", FAULTS)])
def test_a_random_workload_has_no_finding(lab, seeds, reads, faults):
    for seed in seeds:
        audit_random_workload(lab, seed, reads, faults)


def audit_random_workload(lab, seed, reads, faults):
    done, batches = [], []
    with audited(lab, "--faults", "none", "--set", f"replica-reads={reads}",
                 "--set", f"sync-replicas={int(reads == 'fresh')}") as audit:
        load_library(audit.connect(0))
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(work_at_random, audit, 4 * seed + number, done, batches)
                       for number in range(4)]
            try:
                for fault in faults:
                    audit.order(*fault.split())
                    target = len(batches) + 2000 // len(faults)
                    wait_for(lambda: len(batches) > target or any(w.done() for w in workers),
                             "more requests")
            finally:
                done.append(True)
            for worker in workers:
                worker.result()
    assert (audit.status, audit.report["groups"]) == (0, [])
    assert audit.report["right_reads"] > audit.report["reads"] / 4
    assert reads == "bounded" or audit.report["ordinary_lag_reads"] == 0
