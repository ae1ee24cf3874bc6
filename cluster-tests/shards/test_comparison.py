"""The same commands to lapse and to Redis in cluster mode."""

import random
import re

import pytest

from compat.families import FAMILIES
from compat.generator.grammar import Draw
from compat.generator.pair import Mismatch, Pair
from compat.generator.report import command_line
from compat.generator.versions import is_comparable
from compat.test_command_docs import described
from compat.test_command_table import drawn_commands
from compat.test_random import play_round
from support import Error, Shards, as_dict
from support.resp import to_bytes

from .redis_cluster import start_redis_cluster

KEY_OR_PATTERN = re.compile(rb"[a-z]+:|(weight|object|partial)_")


def tagged(command):
    """Puts most keys into one slot, so that commands with several keys run."""
    return [b"{tag}" + word if KEY_OR_PATTERN.match(word) else word
            for word in map(to_bytes, command)]


class TaggedPair(Pair):
    def run(self, steps, pipeline_depth=1):
        super().run((step._replace(command=tagged(step.command)) for step in steps), pipeline_depth)

    def call(self, *command):
        return super().call(*tagged(command))


def is_routed_alike(versions, command):
    """In a script, Redis lets an MSETEX through whose keys lie in several slots, and finds no keys
    in a malformed XREAD, so that it gives the other of the two errors."""
    return (is_comparable(versions, command, with_events=False) and
            {b"MSETEX", b"XREAD", b"XREADGROUP"}.isdisjoint(map(bytes.upper, command[1:])))


def one_of_each(cluster, etcd, redis):
    reference, = start_redis_cluster(
        cluster, redis, [(0, 16383)], environment={"LC_ALL": "C"}, hz=500,
        stream_node_max_bytes=0, stream_node_max_entries=0)
    return Shards(etcd, 1).nodes[0], reference


@pytest.mark.parametrize("kind, protocol", [(Pair, 2), (TaggedPair, 3)], ids=["plain", "tagged"])
def test_replies(cluster, etcd, redis, seeds, kind, protocol):
    pair = kind(*one_of_each(cluster, etcd, redis), protocol, with_events=False)
    reports = []
    for seed in seeds:
        for name in sorted(FAMILIES.keys() - {"valkey", "dump"}):
            draw = Draw(random.Random(f"{seed} {name} {protocol}"))
            draw.allows = lambda command: is_routed_alike(pair.versions, command)
            try:
                play_round(pair, FAMILIES[name], draw, 400)
            except Mismatch as mismatch:
                reports.append(f"TEST_SEEDS={seed} {name}: {command_line(mismatch.command):.300}\n"
                               f"  {mismatch}")
    assert not reports, "\n".join(reports)


def test_malformed_commands_are_routed_by_the_keys_that_they_have(cluster, etcd, redis):
    for node in one_of_each(cluster, etcd, redis):
        for line in "MSETEX 2 a 1 b", "XREAD bogus STREAMS a b 0 0", "XREAD COUNT STREAMS a b 0 0":
            assert node.attempt(*line.split()).code == "CROSSSLOT"


def routing_of(reply, nodes):
    if not isinstance(reply, Error) or reply.text.split()[0] not in ("MOVED", "CROSSSLOT"):
        return "admitted"
    for index, node in enumerate(nodes):
        if reply.text.endswith(f" 127.0.0.1:{node.port}"):
            return reply.text.split()[:2], index
    return reply.text


def test_each_command_is_redirected_as_by_redis(cluster, etcd, redis):
    theirs = start_redis_cluster(cluster, redis, [(0, 8191), (8192, 16383)], with_replica=True)
    shards = Shards(etcd, 2, 2)
    ours = [*shards.primaries, shards.groups["s0"][1]]
    known = described(theirs[0]).keys() - {"multi", "exec", "discard", "watch"}
    versions = frozenset([redis.version])
    commands = [command for name in sorted(known) for command in drawn_commands().get(name, [])[:6]
                if is_comparable(versions, command, with_events=False)]
    commands += [(name, *channels) for name in ("SSUBSCRIBE", "SUNSUBSCRIBE", "SPUBLISH")
                 for channels in ("aa", "bb", "ab")]

    def outcomes(nodes, index, mode):
        connection = nodes[index].connect()
        connection.call(mode)
        # Queueing has a command routed, and does not run it.
        replies = connection.pipeline(part for command in commands
                                      for part in (["MULTI"], command, ["DISCARD"]))
        return [routing_of(reply, nodes) for reply in replies[1::3]]

    for index, mode in (0, "READWRITE"), (1, "READONLY"), (2, "READWRITE"), (2, "READONLY"):
        actual, expected = outcomes(ours, index, mode), outcomes(theirs, index, mode)
        assert 100 < expected.count("admitted") < len(commands) - 100
        assert [(command_line(command)[:200], one, other) for command, one, other
                in zip(commands, actual, expected) if one != other] == [], (index, mode)


SHEBANG = "#!lua\nredis.call('get', 'a') return redis.call(ARGV[1], 'b', 'c')"
SAME_REPLIES = [
    *[("CLUSTER", "KEYSLOT", key) for key in ("", "{}", "{}{a}", "a{b}c{d}", "{{a}}", "}{a", "{a")],
    *[("CLUSTER", "KEYSLOT", random.Random(size).randbytes(size)) for size in range(1, 100)],
    *[line.split() for line in """MSET {a}1 1 {a}2 2; SET b 1; CLUSTER COUNTKEYSINSLOT 15495
        CLUSTER COUNTKEYSINSLOT 1; CLUSTER COUNTKEYSINSLOT 16384; CLUSTER COUNTKEYSINSLOT x
        CLUSTER GETKEYSINSLOT 3300 5; CLUSTER GETKEYSINSLOT 3300 0; CLUSTER GETKEYSINSLOT -1 1
        CLUSTER GETKEYSINSLOT 1 -1; DEL b; CLUSTER COUNTKEYSINSLOT 3300; CLUSTER FAILOVER
        CLUSTER SLOT-STATS SLOTSRANGE 15494 15496; CLUSTER SLOT-STATS ORDERBY key-count LIMIT 3
        CLUSTER SLOT-STATS ORDERBY key-count LIMIT 2 ASC; CLUSTER SLOT-STATS SLOTSRANGE 2 1
        CLUSTER FAILOVER x; CLUSTER REPLICAS x; CLUSTER COUNT-FAILURE-REPORTS x; CLUSTER LINKS
        CLUSTER SAVECONFIG; CLUSTER BOGUS; CLUSTER; ASKING; READONLY; READWRITE; SELECT 0; SELECT 1
        SELECT -1; SELECT x; MOVE a 0; SWAPDB 0 0; COPY {a}1 {a}3 DB 1; COPY {a}1 {a}3 DB 0
        SORT a BY x*; SORT a BY {a}x* GET {a}*->f GET #; SORT a BY *{a}; SORT a GET b; SORT a GET a
        MULTI; GET a; GET b; EXEC; EXEC; MULTI; MGET a b; EXEC; MULTI; SPUBLISH b x; GET a; EXEC
        WATCH a b; WATCH a; MULTI; GET b; EXEC; MULTI; CLUSTER COUNTKEYSINSLOT 15495; EXEC
        PUBLISH a b""".replace("\n", ";").split(";")],
    ("EVAL", "return redis.pcall('mget', 'a', 'b')", 0),
    ("EVAL", "redis.call('get', 'a') return redis.call('get', 'b')", 0),
    ("EVAL", SHEBANG, 0, "set"), ("EVAL", SHEBANG, 0, "spublish"), ("EVAL", SHEBANG, 0, "publish"),
    ("EVAL", SHEBANG.replace("lua", "lua flags=allow-cross-slot-keys"), 0, "set"),
    ("EVAL", "#!lua\nreturn redis.pcall('get', 'b')", 1, "a"), ("EVAL", "return 1", 2, "a", "b"),
    ("EVAL", "#!lua flags=no-cluster\nreturn 1", 0),
]


def shape_of(reply):
    if isinstance(reply, dict):
        return {name: shape_of(value) for name, value in reply.items()}
    return [shape_of(part) for part in reply] if isinstance(reply, list) else type(reply)


def test_the_commands_of_a_cluster(cluster, etcd, redis):
    nodes = one_of_each(cluster, etcd, redis)
    for protocol in 2, 3:
        ours, theirs = (node.connect(protocol) for node in nodes)
        assert [(command, one, other) for command, one, other
                in zip(SAME_REPLIES, ours.pipeline(SAME_REPLIES), theirs.pipeline(SAME_REPLIES))
                if one != other] == []
        for name in "SLOTS", "SHARDS", "NODES", "INFO", "MYID", "MYSHARDID":
            assert shape_of(ours.call("CLUSTER", name)) == shape_of(theirs.call("CLUSTER", name))
        assert as_dict(ours.call("HELLO"))[b"mode"] == b"cluster"
    assert (ours.info()["redis_mode"], ours.info()["cluster_enabled"]) == ("cluster", "1")

    def routing(row):
        specs = [{field: value for field, value in spec.items() if field != b"notes"}
                 for spec in row[8]]
        return row[1], row[3:6], sorted(row[6]), row[7], specs
    ours, theirs = map(described, nodes)
    assert {name for name in theirs.keys() - ours.keys() if name.startswith("cluster")} == set()
    assert [name for name in ours.keys() & theirs.keys()
            if routing(ours[name]) != routing(theirs[name])] == []
