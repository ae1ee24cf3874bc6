"""Scripts give the replies that they give on Redis, and those written for Valkey run."""

import json
from pathlib import Path

import pytest

from support import wait_for_sync

CASES = [line.replace("\\N", "\n")
         for line in Path(__file__).with_name("script_cases.txt").read_text().splitlines()
         if not line.startswith("--")]


def as_script(body):
    return [("EVAL", body, 1, "k", "a")]


def as_function(body):
    return [("FUNCTION", "LOAD", "REPLACE",
             f"#!lua name=l\nredis.register_function('f', function(KEYS, ARGV) {body}\nend)"),
            ("FCALL", "f", 1, "k", "a")]


@pytest.mark.parametrize("commands_for", [as_script, as_function])
def test_replies_and_errors_are_those_of_redis(cluster, node, redis, protocol, commands_for):
    if redis.version < (8, 8):
        pytest.skip("needs Redis 8.8: install micromamba")
    ours, theirs = node.connect(protocol), cluster.node(redis).connect(protocol)
    for body in CASES:
        commands = [("FLUSHALL",), *commands_for(body)]
        assert repr(ours.pipeline(commands)) == repr(theirs.pipeline(commands)), body


def test_the_order_of_keys_is_the_same_at_every_call(cluster, node, redis):
    script = "return redis.call('SADD', 's', cjson.encode(cjson.decode(ARGV[1])))"
    other = "local t = {} for i = 1, 100 do t['k' .. i .. ARGV[1]] = i end"
    text = json.dumps({name: 1 for name in ("id", "name", "at", "tags", "by", "a long key " * 5)})
    reference = cluster.node(redis)
    reference.call("EVAL", script, 0, text)
    for number in range(1000):
        node.client.pipeline([("EVAL", script, 0, text), ("EVAL", other, 0, number)])
        if number % 100 == 0:
            node.call("SCRIPT", "FLUSH")
    assert node.call("SMEMBERS", "s") == reference.call("SMEMBERS", "s")


@pytest.mark.lapse_only
def test_a_library_written_for_valkey_loads_and_runs(cluster):
    primary, replica = cluster.primary_with_replicas()
    primary.call("FUNCTION", "LOAD", """#!lua name=l
        local found = {server.SERVER_NAME, server.VALKEY_VERSION, server.VALKEY_VERSION_NUM}
        server.register_function{function_name = 'f', flags = {'no-writes'},
                                 callback = function() return {found, server.call('PING')} end}""")
    wait_for_sync(primary, replica)
    assert replica.call("FCALL", "f", 0) == [[b"valkey", b"9.1.0", 0x090100], "PONG"]
    assert primary.call("EVAL", "return {server == redis, redis.SERVER_NAME}", 0) == [1, b"valkey"]
