"""A node at its memory limit: with replicas, greedy clients and the system's view of it."""

import re
from pathlib import Path

import pytest

from support import as_dict, assert_same_data, encode, output_of, wait_for, wait_for_sync

pytestmark = pytest.mark.lapse_only

MB = 1 << 20
KILOBYTE = b"v" * 1000


def number(node, field):
    return int(node.info()[field])


def fill(node, prefix, count, value=KILOBYTE, *options):
    replies = node.client.pipeline(("SET", f"{prefix}{i}", value, *options) for i in range(count))
    assert set(replies) == {"OK"}


def count_present(node, prefix, count):
    return node.call("EXISTS", *(f"{prefix}{i}" for i in range(count)))


def resident(node):
    return node.memory_bytes("RssAnon")


@pytest.fixture
def own_allocator(build):
    if build.name in ("sanitize", "threads"):
        pytest.skip("the sanitizer's allocator keeps what is freed")


def test_replicas_follow_evictions_and_announce_them(cluster):
    primary, replica = cluster.primary_with_replicas(
        maxmemory="1mb", maxmemory_policy="allkeys-lfu", notify_keyspace_events="Ee")
    listeners = [node.connect() for node in (primary, replica)]
    for listener in listeners:
        listener.call("SUBSCRIBE", "__keyevent@0__:evicted")
    fill(primary, "k", 2000)
    evicted = number(primary, "evicted_keys")
    assert evicted == 2000 - primary.call("DBSIZE") > 900
    on_primary, on_replica = ([each.read()[2] for _ in range(evicted)] for each in listeners)
    assert on_primary == on_replica
    assert primary.call("EXISTS", *on_primary) == 0
    wait_for_sync(primary, replica)
    assert_same_data(primary, replica)


def test_a_smaller_replica_keeps_all_and_warns_until_it_is_promoted(cluster):
    primary = cluster.node()
    replica = cluster.replica(primary, maxmemory="1mb", maxmemory_policy="allkeys-lru")
    fill(primary, "k", 3000)
    wait_for_sync(primary, replica)
    wait_for(lambda: "more than its maxmemory" in replica.log(), "the warning")
    assert replica.call("DBSIZE") == 3000
    assert number(replica, "maxmemory_excess") > MB
    assert replica.attempt("SET", "k", "v").text.startswith("READONLY")
    replica.call("REPLICAOF", "NO", "ONE")
    wait_for(lambda: number(replica, "maxmemory_excess") == 0, "eviction")
    assert 900 < replica.call("DBSIZE") < 1024


@pytest.mark.parametrize("policy", ["allkeys-lfu", "allkeys-lru"])
def test_keys_that_are_read_only_on_a_replica_stay(cluster, policy):
    primary, replica = cluster.primary_with_replicas(maxmemory="1mb", maxmemory_policy=policy)
    fill(primary, "old", 1500)
    fill(primary, "hot", 30)
    fill(primary, "cold", 30)
    hot = [key for key in (f"hot{i}" for i in range(30)) if primary.call("EXISTS", key)]
    for batch in range(40):
        fill(primary, f"new{batch}:", 100)
        wait_for_sync(primary, replica)
        replica.call("MGET", *hot)
    assert number(primary, "replica_reads_counted") > 0
    assert count_present(primary, "hot", 30) >= 20
    assert count_present(primary, "cold", 30) <= 12


def test_nothing_is_evicted_while_writes_are_paused(cluster):
    node = cluster.node(maxmemory_policy="allkeys-random")
    fill(node, "k", 2000)
    node.call("CLIENT", "PAUSE", 100_000, "WRITE")
    node.call("CONFIG", "SET", "maxmemory", "1mb")
    writer = node.connect()
    writer.send("SET", "late", "v")
    wait_for(lambda: number(node, "current_eviction_exceeded_time") > 0, "background work")
    assert node.call("DBSIZE") == 2000
    node.call("CLIENT", "UNPAUSE")
    assert writer.read() == "OK"
    wait_for(lambda: number(node, "maxmemory_excess") == 0, "eviction")


def test_buffers_evict_nothing(cluster):
    primary = cluster.node(maxmemory="2mb", maxmemory_policy="allkeys-lru")
    relay = cluster.relay(primary)
    cluster.replica(primary, relay)
    fill(primary, "k", 1500)
    relay.stall()
    primary.connect().socket.sendall(encode("MGET", *["k0"] * 1000) * 20)
    for _ in range(12):
        fill(primary, "k", 1500)
    assert number(primary, "mem_not_counted_for_evict") > 4 * MB
    assert number(primary, "evicted_keys") == 0


def test_the_greediest_client_is_closed_first(cluster):
    node = cluster.node(maxmemory_clients="8mb")
    node.call("SET", "k", b"v" * MB)
    modest, exempt, reader, sender = (node.connect() for _ in range(4))
    modest.call("MULTI")
    modest.call("SET", "other", b"v" * MB)
    exempt.call("CLIENT", "NO-EVICT", "ON")
    exempt.send("MGET", *["k"] * 20)
    reader.send("MGET", *["k"] * 20)
    assert reader.read_until_closed() == b""
    with pytest.raises(ConnectionError):
        sender.socket.sendall(encode("SET", "huge", b"v" * 30 * MB)[:-9])
        sender.read()
    assert len(exempt.read()) == 20
    assert modest.call("EXEC") == ["OK"]
    assert number(node, "evicted_clients") == 2


def test_a_large_value_waits_for_room_and_gets_it(cluster):
    node = cluster.node(maxmemory="1mb", maxmemory_policy="allkeys-lfu")
    node.call("EVAL", "for i = 1, 30000 do redis.call('SET', i, 'a short value') end", 0)
    assert node.call("SET", "large", b"v" * (MB // 2)) == "OK"
    assert node.call("STRLEN", "large") == MB // 2
    assert number(node, "maxmemory_excess") == 0


def test_a_collection_of_short_members_beyond_the_limit_is_refused(cluster):
    node = cluster.node(maxmemory="1mb", maxmemory_policy="allkeys-lfu")
    fill(node, "k", 500)
    for command in "SADD", "HSET", "ZADD":
        assert node.attempt(command, "large", *range(80_000)).code == "OOM"
    assert node.call("DBSIZE") == 500


def test_scripts_in_a_full_node(node):
    node.call("SET", "k", KILOBYTE)
    node.call("CONFIG", "SET", "maxmemory", 100)
    write = "return redis.call('SET', 'new', 'v')"
    for script in (write, "#!lua\nreturn 1"):
        assert node.attempt("EVAL", script, 0).text.startswith("OOM")
    assert node.call("EVAL", "return redis.call('STRLEN', 'k')", 0) == 1000
    assert node.call("EVAL", "#!lua flags=allow-oom\n" + write, 0) == "OK"
    assert node.call("EVAL", "redis.call('DEL', 'new') " + write, 0) == "OK"


def test_no_key_vanishes_under_a_script(cluster):
    node = cluster.node(maxmemory="1mb", maxmemory_policy="allkeys-lru")
    script = "for i = 1, 3000 do redis.call('SET', i, ARGV[1]) end return redis.call('DBSIZE')"
    assert node.call("EVAL", script, 0, KILOBYTE) == 3000
    wait_for(lambda: number(node, "maxmemory_excess") == 0, "eviction")


def test_redis_cli_finds_the_hot_key(cluster):
    node = cluster.node(maxmemory_policy="allkeys-lfu")
    fill(node, "k", 50, "v")
    node.call("MGET", *["k7"] * 2000)
    report = output_of("redis-cli", "-p", node.port, "--hotkeys")
    assert re.search(r"hot key found with counter: \d+\tkeyname: \"?(\w+)", report)[1] == "k7"


@pytest.mark.usefixtures("own_allocator")
@pytest.mark.parametrize("size", [1000, 400_000])
@pytest.mark.parametrize("way", ["flush", "evict", "expire"])
def test_memory_goes_back_to_the_system(cluster, way, size):
    node = cluster.node(maxmemory_policy="allkeys-random")
    empty = resident(node)
    count = 48 * MB // size
    script = "for i = 1, ARGV[1] do redis.call('SET', i, ARGV[2]) end"
    node.call("EVAL", script, 0, count, b"v" * size)
    assert resident(node) > empty + 45 * MB
    node.call(*{
        "flush": ["FLUSHALL"],
        "evict": ["CONFIG", "SET", "maxmemory", "2mb"],
        "expire": ["EVAL", "for i = 1, ARGV[1] do redis.call('PEXPIRE', i, 1) end", 0, count],
    }[way])
    wait_for(lambda: resident(node) < empty + 8 * MB, "resident memory to fall")


@pytest.mark.usefixtures("own_allocator")
@pytest.mark.parametrize("purges", [False, True])
def test_the_tracking_table_goes_back_to_the_system(node, purges):
    empty = resident(node)
    node.call("CLIENT", "TRACKING", "ON")
    node.call("EVAL", "for i = 1, 100000 do redis.call('GET', ARGV[1] .. i) end", 0, "k" * 300)
    assert resident(node) > empty + 30 * MB
    node.call("CLIENT", "TRACKING", "OFF")
    if purges:
        node.call("MEMORY", "PURGE")
        assert resident(node) < empty + 8 * MB
    wait_for(lambda: resident(node) < empty + 8 * MB, "resident memory to fall")


@pytest.mark.usefixtures("own_allocator")
def test_gaps_are_closed_unless_activedefrag_is_off(cluster):
    node = cluster.node(activedefrag="no")
    empty = resident(node)
    node.call("EVAL", "for i = 1, 30000 do redis.call('SET', i, ARGV[1]) end "
              "for i = 1, 30000 do if i % 10 > 0 then redis.call('DEL', i) end end", 0, KILOBYTE)
    assert number(node, "allocator_frag_bytes") > 24 * MB
    assert number(node, "active_defrag_hits") == 0
    node.call("CONFIG", "SET", "activedefrag", "yes")
    wait_for(lambda: resident(node) < empty + 8 * MB, "resident memory to fall")
    assert node.call("MGET", *range(10, 30001, 10)) == [KILOBYTE] * 3000


def test_the_accounts_add_up(cluster):
    node, _ = cluster.primary_with_replicas(maxmemory="1mb", maxmemory_policy="allkeys-lfu")
    fill(node, "k", 3000)
    stats = {name.decode(): value for name, value in as_dict(node.call("MEMORY", "STATS")).items()}
    parts = ("startup.allocated", "clients.normal", "clients.slaves", "replication.backlog",
             "aof.buffer", "lua.caches", "eviction.history")
    assert sum(stats[part] for part in parts) == stats["overhead.total"]
    assert stats["overhead.total"] + stats["dataset.bytes"] == stats["total.allocated"]
    assert stats["keys.count"] * 1000 < stats["dataset.bytes"] <= MB - stats["eviction.history"]
    assert stats["allocator.allocated"] <= stats["allocator.active"] <= stats["allocator.resident"]
    info = node.info("memory")
    assert 0.98 * MB < int(info["used_memory"]) - int(info["mem_not_counted_for_evict"]) <= MB


def test_huge_pages_are_off_unless_asked_for(cluster):
    def has_them(node):
        return "THP_enabled:\t1" in Path(f"/proc/{node.process.pid}/status").read_text()

    assert not has_them(cluster.node())
    inherited = "THP_enabled:\t1" in Path("/proc/self/status").read_text()
    assert has_them(cluster.node(disable_thp="no")) == inherited
