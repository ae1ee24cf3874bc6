"""A node that starts on the files of Redis or Valkey."""

import os
import re

import pytest

from compat.families.payloads import seal
from support import encode, free_port, run, wait_for

from .contents import (EMPTY_CONSUMERS, FAR_MS, RandomWriter, assert_same_contents, contents,
                       folder_with, node_from, wait_until_loaded, write_all)
from .sample_data import COMMANDS, SAMPLES

SERVERS = ["redis-7.4", "redis-8.8", "valkey-9.1"]
MANIFEST = "appendonlydir/appendonly.aof.manifest"


def rdb(records, header=b"REDIS0011"):
    return header + records + b"\xff" + bytes(8)


def lay_out(cluster, files):
    folder = folder_with(cluster)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def start_on(cluster, files, **directives):
    return wait_until_loaded(cluster.node(dir=lay_out(cluster, files), **directives))


def refusal_of(cluster, files, *arguments):
    folder = lay_out(cluster, files)
    result = run(cluster.program.path, "--port", free_port(), "--dir", folder, *arguments)
    assert result.returncode == 1, result
    assert all((folder / name).read_bytes() == content for name, content in files.items())
    assert not list(folder.glob("*.from-redis"))
    return result.stderr


def test_public_dumps(cluster, redis, shared_data):
    """Those of sripathikrishnan/redis-rdb-tools (MIT)."""
    files = sorted(shared_data("rdb").glob("*.rdb"))
    assert len(files) >= 26
    for file in files:
        nodes = node_from(cluster, file, program=redis), node_from(cluster, file)
        assert_same_contents(*nodes)
        for node in nodes:
            node.kill()


def test_old_encodings(cluster, redis):
    file = SAMPLES / "old-encodings.rdb"
    node = node_from(cluster, file)
    assert len(contents(node)) == 9
    assert_same_contents(node_from(cluster, file, program=redis), node)


@pytest.mark.parametrize("server", SERVERS)
def test_samples_of_newer_servers(cluster, node, server):
    write_all(node, COMMANDS)
    saved = node_from(cluster, SAMPLES / f"{server}.rdb")
    assert_same_contents(saved, node_from(cluster, SAMPLES / f"{server}.aof", "appendonly.aof"))
    write_all(saved, [("SELECT", 1), ("FLUSHDB",)])
    assert_same_contents(node, saved)
    assert saved.call("FCALL", "answer", 0) == 42


def test_a_dump_of_random_data(cluster, peer, seeds):
    for seed in seeds:
        source = cluster.node(peer, maxmemory_policy=("allkeys-lru", "allkeys-lfu")[seed % 2])
        RandomWriter(source, seed).fill_databases()
        source.call("SAVE")
        assert_same_contents(source, node_from(cluster, source.directory / "dump.rdb"))


@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_an_append_only_folder(cluster, peer, seeds, preamble):
    for seed in seeds:
        source = cluster.node(peer, appendonly="yes", aof_use_rdb_preamble=preamble,
                              aof_timestamp_enabled="yes")
        writer = RandomWriter(source, seed)
        writer.fill_databases()
        source.call("BGREWRITEAOF")
        wait_for(lambda: source.info("persistence")["aof_rewrite_in_progress"] == "0")
        for family in "transactions", "strings", "lists", "streams":
            writer.write(family, 100)
        source.stop()
        node = node_from(cluster, source.directory / "appendonlydir", "appendonlydir")
        source.start()
        # Redis 7.0 creates no consumer for a claim that finds nothing.
        assert_same_contents(wait_until_loaded(source), node,
                             (EMPTY_CONSUMERS,) if peer.version < (7, 2) else ())


@pytest.mark.parametrize("directives", [{"save": (3600, 1)}, {"appendonly": "yes"}],
                         ids=["snapshot", "log"])
def test_the_file_is_kept_as_it_is_and_own_data_goes_first(cluster, directives):
    files = {"old.rdb": rdb(b"\0\1a\0011\0\1b\0012")}
    folder = lay_out(cluster, files)
    node = wait_until_loaded(cluster.node(dir=folder, dbfilename="old.rdb", **directives))
    assert node.call("DEL", "a") == 1
    node.stop()
    node.start()
    assert wait_until_loaded(node).call("MGET", "a", "b") == [None, b"2"]
    kept = folder / ("old.rdb.from-redis" if "save" in directives else "old.rdb")
    assert kept.read_bytes() == files["old.rdb"]


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_file_that_is_put_there_after_a_first_start(cluster, appendonly):
    node = cluster.node(save=(3600, 1), appendonly=appendonly)
    node.stop()
    file = node.directory / "dump.rdb"
    file.write_bytes(rdb(b"\0\1a\0011"))
    node.start()
    assert wait_until_loaded(node).call("GETDEL", "a") == b"1"
    node.stop()
    file.write_bytes(rdb(b"\0\1b\0012"))
    os.utime(file, (FAR_MS / 10_000,) * 2)
    node.start()
    # As in Redis, the append-only file wins.
    assert wait_until_loaded(node).call("KEYS", "*") == ([] if appendonly == "yes" else [b"b"])
    assert (f"{file} is newer" in node.log()) == (appendonly == "yes")


def test_what_fell_due_goes_only_after_the_whole_load(cluster):
    node = start_on(cluster, {"appendonly.aof": b"".join(encode(*command) for command in [
        ("SET", "due", 1, "PXAT", 5), ("INCR", "due"),
        ("SET", "saved", 1, "PXAT", 5), ("INCR", "saved"), ("PEXPIREAT", "saved", FAR_MS),
        ("HSET", "h", "due", 1, "kept", 2), ("HPEXPIREAT", "h", 5, "FIELDS", 1, "due")])})
    assert node.call("MGET", "due", "saved") == [None, b"2"]
    assert node.call("HGETALL", "h") == [b"kept", b"2"]


def test_a_file_of_redis_4_with_a_preamble_and_scripts(cluster):
    script = "return redis.call('incrby', KEYS[1], ARGV[1])"
    node = start_on(cluster, {"appendonly.aof": rdb(b"\0\1n\0011", b"REDIS0008")
                              + encode("EVAL", script, 1, "n", 5)})
    assert node.call("GET", "n") == b"6"


@pytest.mark.parametrize("appendonly, newer, loaded", [
    ("yes", "dump.rdb", b"log"), ("no", "dump.rdb", b"rdb"), ("no", "appendonly.aof", b"log")])
def test_the_choice_between_both_kinds(cluster, appendonly, newer, loaded):
    folder = lay_out(cluster, {"dump.rdb": rdb(b"\0\1k\3rdb"),
                               "appendonly.aof": encode("SET", "k", "log")})
    for file in folder.iterdir():
        os.utime(file, (0, 1000 + (file.name == newer)))
    node = wait_until_loaded(cluster.node(dir=folder, appendonly=appendonly))
    assert node.call("GET", "k") == loaded


@pytest.mark.parametrize("tail", [encode("SET", "b", 2)[:-3],
                                  encode("MULTI") + encode("SET", "b", 2)])
def test_a_torn_tail(cluster, tail):
    files = {"appendonly.aof": encode("SET", "a", 1) + tail}
    node = start_on(cluster, files)
    assert node.call("MGET", "a", "b") == [b"1", None]
    assert f"{len(tail)} bytes from offset 27" in node.log()
    assert "--aof-load-truncated yes" in refusal_of(cluster, files, "--aof-load-truncated", "no")


def test_a_manifest_as_people_save_it(cluster):
    node = start_on(cluster, {
        MANIFEST: b'\xef\xbb\xbf# mine\r\n\r\nfile "b 2" seq 2 type i\r\n'
                  b"file gone seq 1 type h\r\nTYPE\tb\tfile a\r\n",
        "appendonlydir/a": rdb(b"\0\1k\1a"), "appendonlydir/b 2": encode("APPEND", "k", "b")})
    assert node.call("GET", "k") == b"ab"


def test_the_state_that_a_module_keeps_apart_from_keys_is_skipped(cluster):
    """Redis Stack writes such records before and after the keys, even with no module's data."""
    parts = b"\1\x40\xff" b"\2\0" b"\3\xff\xff\xff\xff" b"\4" + b"\xff" * 8 + b"\5\3idx" b"\5\xc0\7"
    before, after = (b"\xf7\x81" + b"scdtype0" + b"\2" + when + parts + b"\0"
                     for when in (b"\1", b"\2"))
    node = start_on(cluster, {"dump.rdb": rdb(before + b"\0\1k\1v" + after)})
    assert node.call("GET", "k") == b"v"


@pytest.mark.parametrize("files, complaint", [
    ({"dump.rdb": b""}, "dump.rdb, offset 0: .*cut short"),
    ({"dump.rdb": b"some other file"}, "offset 0: .*not that of an RDB file"),
    ({"dump.rdb": rdb(b"", b"REDIS0015")}, "RDB version 15"),
    ({"dump.rdb": rdb(b"\0\1k\1v")[:-1] + b"?"}, "offset 15: .*checksum"),
    ({"dump.rdb": rdb(b"\0\1k\1v")[:13]}, "offset 12: .*cut short"),
    ({"dump.rdb": rdb(b"\1\1k\x81" + b"\x7f" * 8 + b"\1a")}, 'key "?k"? has'),
    ({"dump.rdb": rdb(b"\0\1k\1v\7\4json\0")}, 'offset 14: key "?json"? has a module'),
    ({"dump.rdb": rdb(b"\xf7\1\2\2\x09")}, "a module's state that is damaged"),
    ({"dump.rdb": rdb(b"\0\1k\1v\0\1k\1w\0\1l\1x")}, 'key "?k"? has .*twice'),
    ({"dump.rdb": rdb(b"\0\1k\1v\1\1k\1\1w")}, 'key "?k"? has .*twice'),
    ({"dump.rdb": rdb(b"\xfe\x10\0\1k\1v")}, "database 16.*raise `databases`"),
    ({"dump.rdb": rdb(b"\xf5\3lua")}, "function library"),
    ({"appendonly.aof": encode("SET", "a", 1) + b"?" + encode("SET", "b", 1)},
     "appendonly.aof, offset 27: a command is damaged"),
    ({"appendonly.aof": encode("SET", "a", 1) + encode("JSON.SET", "b", "$", 1)},
     "offset 27: .*JSON.SET"),
    ({"appendonly.aof": encode("SET", "a", 1) + encode("LPUSH", "a", 1)}, "WRONGTYPE"),
    ({"appendonly.aof": encode("SUBSCRIBE", "a")}, "not in a form that Redis writes"),
    ({MANIFEST: b"file gone seq 1 type b\n"}, "gone: No such file"),
    ({MANIFEST: b"file ../a seq 1 type b\n"}, "manifest, line 1"),
    ({MANIFEST: b"file a type b\nfile b type i\n", "appendonlydir/a": b"*2\r\n",
      "appendonlydir/b": b""}, "not the last file"),
])
def test_a_bad_file_stops_the_start(cluster, files, complaint):
    assert re.search(complaint, refusal_of(cluster, files))


def test_check(cluster):
    def check(path):
        result = run(cluster.program.path, "--check", path)
        return result.returncode, result.stdout + result.stderr
    folder = lay_out(cluster, {
        MANIFEST: b"file a type b\nfile b type i\n", "appendonlydir/a": rdb(b"\0\1k\1a"),
        "appendonlydir/b": encode("SET", "l", "b"), "torn.aof": encode("DEL", "a") + b"*1",
        "bad.rdb": rdb(b"\2\1k\2\1a\1a"), "payload": seal(b"\0\1a")})
    for name, count in ("appendonlydir/a", 1), ("appendonlydir", 2), (MANIFEST, 2):
        assert check(folder / name) == (0, f"{folder / name} is sound: {count} keys, in the "
                                           "format of Redis\n")
    for name, complaint in (("bad.rdb", "twice"), ("torn.aof", "offset 20"),
                            ("payload", "not a lapse file"), ("missing", "No such file")):
        status, text = check(folder / name)
        assert status == 1 and complaint in text and name in text
