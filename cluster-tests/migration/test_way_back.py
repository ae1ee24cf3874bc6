"""The peers load the snapshot itself, and lapse loads what they make of it."""

import random
import shutil
from pathlib import Path

import pytest

from support import run

from .contents import (FAR_MS, RandomWriter, assert_same_contents, contents, is_valkey,
                       node_from, wait_until_loaded, write_all)
from .sample_data import COMMANDS
from .test_export import drop_field_deadlines

EDGES = [0, -1, 127, 128, -129, 4095, 4096, -4096, -4097, 2**15, 2**23, -2**23 - 1, 2**31,
         2**63 - 1, "007", "", "-"]


def prose(draw, length):
    return " ".join(draw.choices(["lapse", "of", "time", "key", "1234"], k=length))[:length]


def sized_values():
    """Each way of writing a value: packed, compressed, as it is, and in slices."""
    draw = random.Random(1)
    names = [f"member:{i}" for i in range(9000)]
    for length in 20, 21, 300, 70_000, 500_000:
        yield "SET", f"prose:{length}", prose(draw, length), "PXAT", FAR_MS + length
        yield "SET", f"noise:{length}", draw.randbytes(length), "EXAT", 2_140_000_000
        yield "RPUSH", "long elements", prose(draw, length), draw.randbytes(length)
    for edge in EDGES:
        yield "SET", edge, edge
    for count in 30, len(names):
        some = names[:count]
        yield "RPUSH", f"a list with a long name, {count}", *EDGES, *some
        yield "SADD", f"set:{count}", *EDGES, *some
        yield "SADD", f"integers:{count}", *range(-10**12, -10**12 + count)
        yield "HSET", f"hash:{count}", *(part for name in (*EDGES, *some) for part in (name, name))
        scores = ["-inf", "inf", 0.1, 1e300, -2**53, *range(count)]
        yield "ZADD", f"zset:{count}", *(part for pair in zip(scores, some) for part in pair)
    yield from (("XADD", "long stream", f"{i}-1", "n", i, "name", name)
                for i, name in enumerate(names))
    yield "XGROUP", "CREATE", "long stream", "group", 0
    yield "XREADGROUP", "GROUP", "group", "reader", "STREAMS", "long stream", ">"


def check_with_the_peers_tool(peer, file):
    path = Path(peer.path)
    tool = path.with_name(path.name.replace("server", "check-rdb"))
    result = run(tool, file)
    assert result.returncode == 0 and "Checksum OK" in result.stdout, result


def drop_what_it_cannot_hold(node, peer):
    if is_valkey(peer):
        drop_field_deadlines(node)
    if is_valkey(peer) or peer.version < (8, 8):
        for database, key in contents(node):
            if database < 0:  # the function libraries
                continue
            node.call("SELECT", database)
            payload_version = node.call("DUMP", key)[-10]
            if payload_version > 12:
                node.call("DEL", key)
        node.call("SELECT", 0)


@pytest.fixture(params=["redis", "redis_7", "valkey"])
def reader(request):
    return request.getfixturevalue(request.param)


def test_every_type_and_encoding_loads_in_a_peer(cluster, node, reader):
    write_all(node, sized_values())
    write_all(node, COMMANDS)
    drop_what_it_cannot_hold(node, reader)
    node.call("SAVE")
    file = node.directory / "dump.rdb"
    assert file.read_bytes().startswith(b"REDIS0011" if is_valkey(reader) else b"REDIS0012")
    check_with_the_peers_tool(reader, file)
    assert_same_contents(node, node_from(cluster, file, program=reader))
    assert_same_contents(node, node_from(cluster, file))


def test_random_data_loads_in_a_peer(cluster, reader, seeds):
    for seed in seeds:
        node = cluster.node()
        RandomWriter(node, seed).fill_databases()
        drop_what_it_cannot_hold(node, reader)
        node.call("SAVE")
        assert_same_contents(node, node_from(cluster, node.directory / "dump.rdb", program=reader))


def test_the_file_is_no_larger_than_that_of_redis(cluster, node, redis):
    other = cluster.node(redis)
    for each in node, other:
        write_all(each, sized_values())
        each.call("SAVE")
    own, theirs = ((each.directory / "dump.rdb").stat().st_size for each in (node, other))
    assert own <= theirs


def test_there_and_back_again(cluster, peer):
    node = cluster.node(save=(3600, 1))
    write_all(node, [("SET", "kept", 1, "PXAT", FAR_MS), ("SET", "where", "lapse")])
    file = node.directory / "dump.rdb"
    theirs = []
    for visit in range(2):
        node.stop()
        other = node_from(cluster, file, program=peer)
        assert other.call("SET", "where", visit, "GET") == b"lapse"
        other.call("SAVE")
        shutil.copy(Path(other.call("CONFIG", "GET", "dir")[1].decode()) / "dump.rdb", file)
        theirs.append(file.read_bytes())
        node.start()
        assert wait_until_loaded(node).call("SET", "where", "lapse", "GET") == b"%d" % visit
        assert node.call("PEXPIRETIME", "kept") == FAR_MS
    node.stop()
    assert [(node.directory / f"dump.rdb.from-redis{number}").read_bytes()
            for number in ("", "-2")] == theirs


def test_a_field_deadline_that_only_valkey_would_give_is_saved_as_it_is(cluster, valkey, redis,
                                                                        redis_7):
    source = cluster.node(valkey)
    write_all(source, [("HSET", "h", "f", 1), ("HPEXPIREAT", "h", 2**47, "FIELDS", 1, "f"),
                       ("SAVE",)])
    node = node_from(cluster, source.directory / "dump.rdb")
    node.call("SAVE")
    file = Path(node.call("CONFIG", "GET", "dir")[1].decode()) / "dump.rdb"
    for program in None, redis, redis_7:
        loaded = node_from(cluster, file, program=program)
        assert loaded.call("HPEXPIRETIME", "h", "FIELDS", 1, "f") == [2**47]
