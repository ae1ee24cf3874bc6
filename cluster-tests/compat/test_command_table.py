"""Tests driven by COMMAND, so that a new command cannot escape them."""

import functools
import random

import pytest

from support import Error, wait_for_sync

from .expiry import expire_now, lazy_node
from .families import FAMILIES
from .generator.grammar import Draw
from .generator.report import command_line

# Not in the tables: MIGRATE needs a second server, no peer has LAPSE.RESTORE, and the others touch
# no data or are for debugging.
TESTED_APART = {"migrate", "lapse.restore|commit", "lolwut", "pfdebug"}
# As in Redis, it counts stored keys.
SEES_EXPIRED_KEYS = {"dbsize"}


def flagged_commands(node, *wanted):
    def walk(rows):
        for name, _, flags, *rest in rows:
            if set(wanted) & set(flags):
                yield name.decode()
            yield from walk(rest[6])
    return set(walk(node.call("COMMAND")))


@functools.cache
def drawn_commands():
    """Commands from every row, by the names that COMMAND gives them."""
    draw = Draw(random.Random(1))
    commands = {}
    for family in FAMILIES.values():
        for row in [*family.rows] * 40:
            for step in family.expand(draw, row):
                words = [word.decode("latin-1").lower() for word in step.command[:2]]
                for name in {words[0], "|".join(words)}:
                    commands.setdefault(name, []).append(step.command)
    return commands


def test_the_generator_covers_every_read_and_write_command(node):
    names = flagged_commands(node, "readonly", "write")
    assert {"get", "set", "xinfo|stream"} <= names
    assert names - drawn_commands().keys() - TESTED_APART == set()


def fill_every_family(primary):
    draw = Draw(random.Random(1), stream_ms=4)
    for family in FAMILIES.values():
        primary.client.pipeline(step.command for step in family.opening(draw, 4))
    primary.call("MSET", "lcs:0", "abc", "lcs:1", "abd")
    keys = primary.call("KEYS", "hash:*")
    for key in keys:
        fields = primary.call("HKEYS", key)
        primary.call("HEXPIRE", key, 10**6, "FIELDS", len(fields), *fields)


def read_commands(node):
    names = flagged_commands(node, "readonly") - TESTED_APART - SEES_EXPIRED_KEYS
    # These read nothing by themselves; each command also runs inside a script.
    names -= {"eval_ro", "evalsha_ro", "fcall_ro"}
    return {name: drawn_commands()[name] for name in sorted(names)}


def in_every_way(command):
    yield [command]
    yield [["MULTI"], command, ["EXEC"]]
    if b"BLOCK" not in map(bytes.upper, command):
        yield [["EVAL_RO", "return redis.pcall(unpack(ARGV))", 0, *command]]


def answers(connection, commands):
    """A scan's cursor means nothing to another server, so only its page counts."""
    sent = [part for command in commands for way in in_every_way(command) for part in way]
    replies = connection.pipeline(sent)
    if commands[0][0].upper().endswith(b"SCAN"):
        replies = [without_cursor(reply) for reply in replies]
    return list(zip(sent, replies))


def without_cursor(reply):
    if isinstance(reply, list):
        return reply[1] if len(reply) == 2 else [without_cursor(part) for part in reply]
    return reply


def assert_reads_as_empty(replica, empty, names, protocol):
    ours, theirs = replica.connect(protocol), empty.connect(protocol)
    leaks = []
    for commands in names.values():
        leaks += [f"{sent!r:.200} gave {reply!r:.100}, not {expected!r:.100}"
                  for (sent, reply), (_, expected)
                  in zip(answers(ours, commands[:40]), answers(theirs, commands[:40]))
                  if reply != expected][:1]
    assert not leaks, "\n".join(leaks)


def test_no_read_command_on_a_replica_shows_an_expired_key(cluster, protocol):
    primary, empty = lazy_node(cluster), cluster.node()
    replica = cluster.replica(primary)
    fill_every_family(primary)
    wait_for_sync(primary, replica)
    names = read_commands(replica)
    primary.client.pipeline(("EXPIRE", key, 10**6) for key in primary.call("KEYS", "*"))
    wait_for_sync(primary, replica)
    for name, commands in names.items():
        assert answers(replica.client, commands[:40]) != answers(empty.client, commands[:40]), \
            f"{name} shows no live key either, as in: {command_line(commands[0])}"

    keys = primary.call("KEYS", "*")
    expire_now(primary, *keys)
    wait_for_sync(primary, replica)
    assert_reads_as_empty(replica, empty, names, protocol)
    assert replica.call("DBSIZE") == len(keys)


@pytest.mark.lapse_only
def test_no_read_command_on_a_replica_shows_a_hash_whose_fields_expired(cluster):
    primary, empty = lazy_node(cluster), cluster.node()
    replica = cluster.replica(primary)
    expiries = []
    for step in FAMILIES["hashes"].opening(Draw(random.Random(1)), 4):
        assert not isinstance(primary.attempt(*step.command), Error)
        fields = step.command[2::2]
        expiries.append(("HPEXPIRE", step.command[1], 20, "FIELDS", len(fields), *fields))
    primary.client.pipeline(expiries)
    primary.call("SET", "last", "v")
    expire_now(primary, "last")
    wait_for_sync(primary, replica)
    assert_reads_as_empty(replica, empty, read_commands(replica), 2)
