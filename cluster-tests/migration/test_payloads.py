"""DUMP, RESTORE and MIGRATE between lapse and a peer, both ways."""

import struct

import pytest

from compat.families.payloads import seal
from support import Error, wait_for_sync

from .contents import RandomWriter, assert_same_contents, contents, is_valkey, write_all


def can_take(program, payload):
    version = int.from_bytes(payload[-10:-8], "little")
    return version <= (10 if program.version < (7, 2) else
                       11 if is_valkey(program) or program.version < (7, 4) else 99)


@pytest.mark.parametrize("way", ["in", "out"])
def test_random_data_migrates(cluster, peer, seeds, way):
    for seed in seeds:
        source, target = (cluster.node(peer), cluster.node())[::1 if way == "in" else -1]
        RandomWriter(source, seed).fill_databases()
        source.call("FUNCTION", "FLUSH")
        for database in range(3):
            write_all(source, [("SELECT", database)])
            write_all(target, [("SELECT", database)])
            for key in source.call("KEYS", "*"):
                if way == "out" and not can_take(peer, source.call("DUMP", key)):
                    source.call("DEL", key)
                    continue
                # A TTL travels as the time left, so the deadline would move.
                source.call("PERSIST", key)
                assert source.call("MIGRATE", "127.0.0.1", target.port, key, database, 5000,
                                   "COPY") == "OK"
        assert {record.type for record in contents(target).values()} >= {
            "string", "list", "set", "zset", "hash", "stream"}
        assert_same_contents(source, target)


def listpack(code, *items):
    """Of short texts, and integers below 128."""
    bodies = [bytes([item]) if isinstance(item, int) else bytes([0x80 | len(item)]) + item
              for item in items]
    rest = b"".join(body + bytes([len(body)]) for body in bodies) + b"\xff"
    return struct.pack("<BBIH", code, 6 + len(rest), 6 + len(rest), len(items)) + rest


def test_packed_members_that_are_out_of_order_are_sorted(node):
    node.call("RESTORE", "scores", 0, seal(listpack(17, b"a", 2, b"b", b"1.5")))
    node.call("RESTORE", "names", 0, seal(listpack(17, 9, 0, 10, b"-0")))
    node.call("RESTORE", "integers", 0, seal(b"\x0b\x0c" + struct.pack("<IIhh", 2, 2, 7, -1)))
    assert node.call("ZRANGE", "scores", 0, -1) == [b"b", b"a"]
    assert node.call("ZRANGE", "names", 0, -1) == [b"10", b"9"]
    assert node.call("SMISMEMBER", "integers", -1, 7) == [1, 1]


def test_a_packed_set_takes_the_form_of_its_members(node):
    for key, members in ("intset", (7, b"3")), ("listpack", (7, b"a", b"3")):
        node.call("RESTORE", key, 0, seal(listpack(20, *members)))
        assert node.call("OBJECT", "ENCODING", key) == key.encode()
        assert node.call("SMISMEMBER", key, *members, 8) == [1] * len(members) + [0]
    assert "twice" in str(node.attempt("RESTORE", "bad", 0, seal(listpack(20, b"a", 7, b"7"))))


def test_a_bad_payload_changes_and_claims_nothing(cluster):
    node, _ = cluster.primary_with_replicas()
    huge = b"\x81" + struct.pack(">Q", 2**62)
    bodies = {
        b"\0\x80\x3f\xff\xff\xffa": "cut short",
        b"\0\xc3\x02\x80\x3f\xff\xff\xff\0a": "damaged compressed string",
        b"\1" + huge + b"\1a": "cut short",
        b"\2\3\1a\1b\1a": "twice",
        b"\2\0": "empty",
        b"\5\1\1a" + struct.pack("<d", float("nan")): "not a number",
        b"\x0b\x0a" + struct.pack("<IIh", 2, 2**31, 1): "damaged intset",
        b"\x10\x0a\x0a\0\0\0\1\0\x81a\2\xff": "damaged listpack",
        b"\x0b\x0c" + struct.pack("<IIhh", 2, 2, 7, 7): "twice",
        listpack(16, 7, b"a", b"b", b"b", b"7", b"c"): "twice",
        listpack(17, b"a", 1, b"b", 2, b"a", 3): "twice",
        listpack(17, b"a", b"nan"): "not a number",
        b"\x15" + huge: "cut short",
        b"\7\0": "module",
        b"\x1c\0": "array",
    }
    node.call("SET", "k", "old")
    offset = node.info("replication")["master_repl_offset"]
    for body, cause in bodies.items():
        reply = node.attempt("RESTORE", "k", 0, seal(body), "REPLACE")
        assert isinstance(reply, Error) and cause in reply.text, body
    assert node.call("GET", "k") == b"old"
    assert node.info("replication")["master_repl_offset"] == offset
    assert int(node.info("memory")["used_memory_peak"]) < 100 << 20


@pytest.mark.parametrize("head", [b"\0", b"\1\1", b"\2\1"], ids=["string", "list", "set"])
def test_a_small_payload_of_a_value_above_maxmemory(cluster, head):
    node = cluster.node(maxmemory="2mb", maxmemory_policy="allkeys-lru")
    compressed = b"\0a" + b"\xe0\xff\0" * 10_000
    body = head + struct.pack(">BBIBI", 0xc3, 0x80, len(compressed), 0x80, 2_640_001) + compressed
    node.call("SET", "k", "old")
    assert node.attempt("RESTORE", "k", 0, seal(body), "REPLACE").code == "OOM"
    assert node.call("GET", "k") == b"old"
    node.call("CONFIG", "SET", "maxmemory", "20mb")
    assert node.call("RESTORE", "k", 0, seal(body), "REPLACE") == "OK"


def test_a_replaced_key_is_announced_as_new(cluster):
    primary, replica = cluster.primary_with_replicas(notify_keyspace_events="KAn")
    write_all(primary, [("SET", "string", 1), ("RPUSH", "list", 1)])
    wait_for_sync(primary, replica)
    listeners = [node.connect() for node in (primary, replica)]
    for listener in listeners:
        listener.call("PSUBSCRIBE", "*")
    for key in "string", "list":
        primary.call("RESTORE", key, 0, primary.call("DUMP", key), "REPLACE")
    for listener in listeners:
        assert [listener.read()[-1] for _ in range(4)] == [b"new", b"restore"] * 2
