"""Moves of slots that go well: what arrives, and what clients see meanwhile."""

import random
import threading

from support import Error, Push, dump, free_port, wait_for
from support.dump import differences
from support.shards import Router, Shards, slot_of

from .moving import MOVED, MOVES, STAYS, THEIRS, copied, fill, outcome, start, status, stored_keys

LIBRARY = "#!lua name=kit\nredis.register_function('read', function(k) return {} end)"


def fill_every_type(node):
    many = range(5000)
    commands = [
        ("SET", "{b}string", "v"), ("SET", "{b}timed", "v", "PX", 900_000),
        ("SET", "{b}long", "x" * 300_000), ("PFADD", "{b}hll", *range(100)),
        ("RPUSH", "{b}list", "a", "b"), ("RPUSH", "{b}long-list", *many),
        ("SADD", "{b}set", 1, "a"), ("SADD", "{b}large-set", *(f"m{n}" for n in many)),
        ("ZADD", "{b}zset", 1.5, "a"), ("ZADD", "{b}large-zset", *(n // 2 for n in range(9000))),
        ("HSET", "{b}hash", "a", 1, "b", 2), ("HEXPIRE", "{b}hash", 700, "FIELDS", 1, "a"),
        ("HSET", "{b}large-hash", *range(9000)), ("EXPIRE", "{b}large-hash", 800),
        ("HEXPIRE", "{b}large-hash", 600, "FIELDS", 2, 10, 4000),
        *(("XADD", "{b}stream", "*", "n", "x" * 30) for _ in many),
        ("XGROUP", "CREATE", "{b}stream", "g", 0),
        ("XREADGROUP", "GROUP", "g", "c", "COUNT", 3, "STREAMS", "{b}stream", ">"),
        ("XGROUP", "CREATE", "{b}empty-stream", "g", "$", "MKSTREAM"),
        ("SET", "{c}stays", "v", "EX", 500), ("FUNCTION", "LOAD", LIBRARY)]
    assert not [reply for reply in node.client.pipeline(commands) if isinstance(reply, Error)]


def test_every_type_arrives_whole_and_survives_a_failover_of_the_target(etcd):
    shards = Shards(etcd, 2, 2, failover_after_ms=500)
    (source, source_replica), (target, target_replica) = shards.groups.values()
    fill_every_type(source)
    moving = dump(source)
    staying = {(0, b"{c}stays"): moving.pop((0, b"{c}stays"))}
    shards.move("s0", "s1", *MOVED)

    assert outcome(source) == {"state": "done", "target": "s1", "slots": 4096, "error": "",
                               "keys_sent": len(moving), "keys_total": len(moving),
                               "is_target_saving": 0}
    assert not differences(dump(source), staying)
    assert not differences(dump(target), moving)
    assert target.call("FCALL", "read", 1, "{b}x") == []
    for node in source, source_replica:
        assert node.info("keyspace")["db0"].startswith("keys=1,expires=1,")
        assert node.attempt("GET", "{b}string") == Error(f"MOVED 3300 127.0.0.1:{target.port}")
        wait_for(lambda: stored_keys(node) == 1, "the sweep")
    target.kill()
    shards.settle()
    assert not differences(dump(target_replica), moving)
    assert target_replica.call("FCALL", "read", 1, "{b}x") == []
    target_replica.call("XADD", "{b}stream", "*", "n", "last")


def test_lifetimes_are_kept_between_shards_whose_clocks_differ(cluster, etcd):
    shards = Shards(etcd, 1)
    source, = shards.primaries
    target = etcd.node(shard="s1", cluster_enabled="yes",
                       environment=cluster.wall_clock(3600).environment)
    shards.groups["s1"] = [target]
    shards.settle()
    fill_every_type(source)
    shards.move("s0", "s1", *MOVED)

    assert 800 < target.call("TTL", "{b}timed") <= 900
    assert 700 < target.call("TTL", "{b}large-hash") <= 800
    assert 600 < target.call("HTTL", "{b}hash", "FIELDS", 1, "a")[0] <= 700
    assert 500 < target.call("HTTL", "{b}large-hash", "FIELDS", 1, 4000)[0] <= 600
    assert target.call("HTTL", "{b}hash", "FIELDS", 1, "b") == [-1]
    assert target.call("ZSCORE", "{b}zset", "a") == b"1.5"
    (_, _, idle_ms, _), = target.call("XPENDING", "{b}stream", "g", "-", "+", 1)
    assert idle_ms < 100_000


def test_staged_keys_are_not_counted_listed_announced_or_expired(etcd):
    shards = Shards(etcd, 2, 2, notify_keyspace_events="AKn")
    source, target = shards.primaries
    fill(source, MOVES, 300)
    source.call("SET", "{b}brief", "v", "PX", 1500)
    target.call("SET", THEIRS, "v")
    listener = target.connect()
    listener.call("PSUBSCRIBE", "__keyspace@0__:*")
    with copied(shards, 301):
        assert status(source)["state"] == "copying"
        wait_for(lambda: source.call("EXISTS", "{b}brief") == 0, "the deadline")
        for node in shards.groups["s1"]:
            assert node.call("DBSIZE") == 1
            assert node.info("keyspace")["db0"] == "keys=1,expires=0,avg_ttl=0,subexpiry=0"
            assert node.call("KEYS", "*") == [b"{a}"]
            assert node.call("SCAN", 0, "COUNT", 1000) == [b"0", [b"{a}"]]
            assert node.call("RANDOMKEY") == b"{a}"
            assert node.call("CLUSTER", "COUNTKEYSINSLOT", slot_of(MOVES)) == 0
            assert node.attempt("GET", "{b}1").code == "MOVED"
            assert stored_keys(node) == 302
        target.call("DEL", THEIRS)
        assert listener.read()[2:] == [b"__keyspace@0__:{a}", b"del"]
    assert outcome(source)["state"] == "done"
    wait_for(lambda: target.call("DBSIZE") == stored_keys(target) == 300, "the key to expire")
    assert source.call("DBSIZE") == 0


def test_writers_see_only_moved_and_lose_nothing(etcd, seeds):
    shards = Shards(etcd, 2, 2)
    stop = threading.Event()
    failures, lengths = [], {}

    def write(name):
        router, choose = Router(shards), random.Random(f"{seeds[0]}{name}")
        try:
            while not stop.is_set():
                key = f"{name}{choose.randrange(40)}"
                length = lengths.get(key, 0) + 1
                assert router.call("RPUSH", key, "x" * 500) == length
                lengths[key] = length
                assert router.call("EVAL", "return redis.call('LLEN', KEYS[1])", 1, key,
                                   key=key) == length
        except Exception as failure:
            failures.append(failure)
        router.close()

    def write_more():
        before = sum(lengths.copy().values())
        wait_for(lambda: failures or sum(lengths.copy().values()) > before + 100, "writes")

    fill(shards.primaries[0], MOVES, 5000)
    writers = [threading.Thread(target=write, args=(name,)) for name in "xy"]
    for writer in writers:
        writer.start()
    try:
        for source, target in [("s0", "s1"), ("s1", "s0")] * 2:
            write_more()
            shards.move(source, target, *MOVED)
        write_more()
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    assert not failures
    assert sum(node.call("DBSIZE") for node in shards.primaries) == 5000 + len(lengths)


def test_blocked_watching_tracking_and_subscribed_clients_are_told(etcd):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    source.call("SET", "{b}key", "v")
    blocked, unmoved, watching = (source.connect() for _ in range(3))
    tracking, subscribed = source.connect(3), source.connect(3)
    blocked.send("BLPOP", "{b}queue", 0)
    unmoved.send("BLPOP", "{c}queue", 0)
    watching.call("WATCH", "{b}key")
    tracking.call("CLIENT", "TRACKING", "ON")
    tracking.call("GET", "{b}key")
    subscribed.call("SSUBSCRIBE", "{b}channel")
    wait_for(lambda: source.info("clients")["blocked_clients"] == "2", "the clients to block")
    shards.move("s0", "s1", *MOVED)

    assert blocked.read() == Error(f"MOVED 3300 127.0.0.1:{target.port}")
    assert tracking.read() == Push([b"invalidate", [b"{b}key"]])
    assert subscribed.read() == Push([b"sunsubscribe", b"{b}channel", 0])
    executed = watching.pipeline([("MULTI",), ("SET", STAYS, "v"), ("EXEC",)])[-1]
    assert executed != ["OK"] and source.call("EXISTS", STAYS) == 0
    source.call("RPUSH", "{c}queue", "v")
    assert unmoved.read() == [b"{c}queue", b"v"]


def test_two_sources_take_turns_at_one_target_that_is_a_source_too(etcd):
    shards = Shards(etcd, 3)
    router = Router(shards)
    for index in range(600):
        router.call("SET", f"key{index}", index)
    for node, target, slots in zip(shards.primaries, ("s2", "s2", "s0"),
                                   ((0, 2000), (6000, 8000), (12000, 14000))):
        node.call("LAPSE.SLOTS", "MOVE", target, *slots)
    assert [outcome(node)["error"] for node in shards.primaries] == [""] * 3
    shards.settle()
    assert all(router.call("GET", f"key{index}") == b"%d" % index for index in range(600))
    assert sum(node.call("DBSIZE") for node in shards.primaries) == 600
    router.close()


def test_a_redis_follower_gets_only_keys_that_its_shard_owns(cluster, etcd, redis):
    shards = Shards(etcd, 2)
    source, target = shards.primaries
    fill(source, MOVES, 200)
    giving, early = (cluster.node(redis, replicaof=("127.0.0.1", node.port))
                     for node in shards.primaries)
    wait_for(lambda: giving.call("DBSIZE") == 200 and
             early.info("replication")["master_link_status"] == "up", "the first syncs")
    with copied(shards, 200):
        late = cluster.node(redis, replicaof=("127.0.0.1", target.port))
        target.call("SET", THEIRS, "v")
        wait_for(lambda: early.call("EXISTS", THEIRS) and late.attempt("EXISTS", THEIRS) == 1,
                 "the write")
        assert early.call("DBSIZE") == late.call("DBSIZE") == 1
    wait_for(lambda: [node.attempt("DBSIZE") for node in (giving, early, late)] == [0, 201, 201],
             "the followers to have their shards' keys")


def test_the_link_logs_in_as_a_replica_does_and_over_tls(etcd, authority):
    source, target = nodes = [etcd.node(
        shard=name, cluster_enabled="yes", port=0, tls_port=free_port(), tls_replication="yes",
        masteruser="peer", masterauth="wrong", user=("peer", "on", ">secret", "+psync"),
        requirepass="other", **authority.directives()) for name in ("s0", "s1")]
    for node in nodes:
        node.tls = authority.client_context(authority.issue("client"))
        node.call("AUTH", "other")
    wait_for(lambda: len(source.call("CLUSTER", "SHARDS")) == 2, "the shards to meet")
    source.call("LAPSE.SLOTS", "ASSIGN", *MOVED)
    fill(source, MOVES, 3000, 100)
    start(source)
    assert "refused the link: WRONGPASS" in outcome(source)["error"]
    source.call("CONFIG", "SET", "masterauth", "secret")
    start(source)
    assert outcome(source)["state"] == "done"
    assert target.call("EXISTS", "{b}2999") == 1
