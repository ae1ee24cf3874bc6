"""What COMMAND and HELP say about the commands."""

import re
from pathlib import Path

import pytest

from support import output_of

from .test_command_table import drawn_commands

DOCS = Path(__file__).resolve().parents[2] / "docs"


def described(node):
    rows = node.connect(3).call("COMMAND")
    return {part[0].decode(): part for row in rows for part in [row, *row[9]]}


@pytest.mark.lapse_only
def test_the_manual_lists_exactly_the_commands_served(node):
    section = (DOCS / "commands.md").read_text().split("\n## Supported\n")[1].split("\n## ")[0]
    listed = set()
    for name, subcommands in re.findall(r"`([A-Z._-]+)`(?: \(([A-Z, -]+)\))?", section):
        listed |= {name, *(f"{name}|{each}" for each in subcommands.split(", ") if each)}
    assert listed == {name.upper() for name in described(node) if not name.endswith("|help")}


def test_redis_has_no_command_that_lapse_lacks(cluster, node, redis_7):
    missing = described(cluster.node(redis_7)).keys() - described(node).keys()
    assert {name for name in missing if not name.startswith("cluster|")} == set()


def in_both(cluster, node, redis, valkey):
    """Names with their rows in lapse and in Redis, or in Valkey if only that has them. The peers
    have SENTINEL only as Sentinels."""
    theirs = described(cluster.node(valkey)) | described(cluster.node(redis))
    return [(name, row, theirs[name]) for name, row in described(node).items()
            if not name.startswith("lapse.") and name != "sentinel"]


def test_arity_keys_categories_and_tips_are_those_of_the_peers(cluster, node, redis, valkey):
    def shape(row):
        specs = [{field: value for field, value in spec.items() if field != b"notes"}
                 for spec in row[8]]
        return row[1], row[3:6], sorted(row[6]), row[7], specs
    assert [(name, shape(ours), shape(theirs))
            for name, ours, theirs in in_both(cluster, node, redis, valkey)
            if shape(ours) != shape(theirs)] == []


def test_flags_are_those_of_the_peers(cluster, node, redis, valkey):
    # These two are about Redis's insides.
    ignored = {"no_async_loading", "skip_monitor"}
    # The flags tell the truth where lapse admits these in other states than Redis does.
    allowed = {"stale": {"function|kill", "script|kill", "psync", "sync", "cluster"},
               "loading": {"cluster"}, "allow_busy": {"replconf"},
               "denyoom": {"subscribe", "psubscribe", "ssubscribe"}}
    assert [(name, flag) for name, ours, theirs in in_both(cluster, node, redis, valkey)
            for flag in (set(ours[2]) ^ set(theirs[2])) - ignored
            if name not in allowed.get(flag, ())] == []


def test_keys_and_their_flags_are_picked_out_as_in_redis(cluster, node, redis):
    reference = cluster.node(redis)
    commands = [command for name in described(reference).keys() & described(node).keys()
                for command in drawn_commands().get(name, [])[:20]]
    commands += [("MIGRATE", "host", 1, "k", 0, 1), ("MIGRATE", "host", 1, "", 0, 1, "KEYS", 1, 2)]
    questions = [("COMMAND", "GETKEYSANDFLAGS", *command) for command in commands]
    assert [(command, ours, theirs) for command, ours, theirs
            in zip(commands, node.client.pipeline(questions), reference.client.pipeline(questions))
            if ours != theirs] == []


def leaves(arguments):
    for argument in arguments:
        if b"arguments" in argument:
            yield from leaves(argument[b"arguments"])
        else:
            yield argument[b"name"].decode()


@pytest.mark.lapse_only
def test_every_command_has_a_summary_and_well_formed_arguments(node):
    docs = node.connect(3).call("COMMAND", "DOCS")
    assert len(docs) == node.call("COMMAND", "COUNT")
    for entry in list(docs.values()):
        docs.update(entry.get(b"subcommands", {}))
    assert [name for name, entry in docs.items() if not entry[b"summary"]] == []
    assert [(name, leaf) for name, entry in docs.items()
            for leaf in leaves(entry.get(b"arguments", []))
            if not re.fullmatch(r"[\w:=~*$-]+", leaf)] == []


@pytest.mark.lapse_only
def test_help_lists_every_subcommand(node):
    for name, row in described(node).items():
        lines = node.call(name, "HELP") if row[9] else []
        assert {line.split()[0].lower() for line in lines} >= {
            part[0].decode().split("|")[1] for part in row[9]}, name


@pytest.mark.parametrize("command, hint", [
    ("mset", "MSET key value [key value ...]"),
    ("getex", "GETEX key [EX seconds|PX milliseconds|"),
    ("client reply", "CLIENT REPLY ON|OFF|SKIP"),
    ("hello", "HELLO [protover [AUTH username password] [SETNAME clientname]]")])
def test_redis_cli_makes_its_hints_from_the_docs(node, command, hint):
    output = output_of("redis-cli", "-p", node.port, stdin=f"help {command}\n")
    assert hint in re.sub(r"\x1b\[\d+m", "", output)
