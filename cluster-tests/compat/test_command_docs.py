"""What COMMAND and HELP say about the commands."""

import re
from pathlib import Path

import pytest

from support import output_of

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


def test_arity_and_key_positions_are_those_of_redis(cluster, node, redis_7):
    ours, theirs = described(node), described(cluster.node(redis_7))
    # Shard channels count as keys only to route them in a cluster.
    names = ours.keys() & theirs.keys() - {"spublish", "ssubscribe", "sunsubscribe"}
    # MIGRATE's third argument is a key only without KEYS, and SORT_RO's patterns are no keys.
    names -= {"migrate", "sort_ro"}
    if redis_7.version < (7, 4):
        names -= {"command|getkeys", "command|getkeysandflags", "zrank", "zrevrank"}

    def shape(row):
        return row[1], row[3:6], "movablekeys" in row[2], "write" in row[2]
    assert {name: (shape(ours[name]), shape(theirs[name])) for name in names
            if shape(ours[name]) != shape(theirs[name])} == {}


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
