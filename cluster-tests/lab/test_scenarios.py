"""The demos, and the language that they are written in."""

import re
from pathlib import Path

import pytest

from scenarios.documents import code_blocks

DEMOS = sorted(path.stem for path in (Path(__file__).parents[2] / "tools/lab/demos").iterdir())

EVERY_FORM = """\
title Every form
# A comment.
cluster --replicas 1 --set "maxmemory-policy=allkeys-lfu"

n1 CONFIG GET maxmemory-policy -> [maxmemory-policy, allkeys-lfu]
repeat 3 n1 SET key:$i "two words\\x21" EX 100 -> OK   # a remark
let life = primary PEXPIRETIME key:3
eventually n2 PEXPIRETIME key:3 -> $life
within 10s n2 GET key:2 -> two words!
n2 TTL key:1 -> 1..100
n2 GET key:4 -> nil
n1 ECHO "nil" -> not nil
n1 ECHO '$5 # -> café' -> contains '# -> café'
n2 SET k v -> error READONLY
set all maxmemory-policy noeviction
info n2 maxmemory_policy -> noeviction
wait 1ms
failover
role n1 -> replica
"""


def test_demo_lists_them_all(lab):
    assert sorted(re.findall(r"^  (\S+)", lab.run("demo"), re.M)) == DEMOS


@pytest.mark.parametrize("name", DEMOS)
def test_a_demo_holds(lab, name):
    assert "Skipped" not in lab.run("demo", name)


@pytest.mark.parametrize("name, pitfall, lacking", [
    ("lost-writes", "<- LOST", "sync-replicas"),
    ("empty-primary", "<- WIPED", "recover-from-replicas"),
])
def test_redis_shows_the_pitfall_and_lacks_the_cure(lab, redis, name, pitfall, lacking):
    output = lab.run("demo", name, "--server", redis.path)
    assert pitfall in output and re.search(rf"Skipped: \w+ [\d.]+ has no {lacking}\.", output)


def test_the_example_in_the_manual_holds(lab, scenario):
    text = code_blocks("lab-scenarios.md")["failover.scenario"]
    assert "promoted" in lab.run("run", scenario(text))


def in_capitals(text):
    return re.sub(r"^(\w+)|\b(n\d|nil|primary|error)\b(?!\")", lambda word: word[0].upper(), text,
                  flags=re.M)


@pytest.mark.parametrize("save", [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    lambda text: in_capitals(text).replace(" -> ", "\t->\t", 5).replace("\n", " \n\n\t"),
], ids=["plain", "windows", "capitals-and-tabs"])
def test_a_scenario_reads_the_same_however_it_is_saved(lab, scenario, save):
    output = lab.run("run", scenario(save(EVERY_FORM)))
    assert re.search(r'n2 +GET key:2 +"two words!"$', output, re.M)
    assert re.search(r"n1 +role +replica\n$", output)


@pytest.mark.parametrize("line, cause", [
    ("n1 SET k 'v", "a quote is not closed"),
    ("n1 SET k\u00a0v", "a no-break space is outside quotes"),
    ("n1", "a command must follow n1"),
    ("GET k", "'GET' is neither a node nor a step"),
    ("n1 GET k ->", "nothing follows ->"),
    ("n1 EXISTS k ->1", "write -> between spaces, or put '->1' in quotes"),
    ("n1 EXISTS k => 1", "write -> between spaces"),
    ("n1 EXISTS k \u2192 1", "write -> between spaces"),
    ("wait soon", "bad duration 'soon'"),
    ("lag replica 1s", "unknown node 'replica'"),
    ("kill n1 -> OK", "kill has no reply"),
    ("repeat 0 n1 PING", "repeat takes a count"),
    ("let x n1 PING", "write `let NAME = NODE COMMAND`"),
    ("cluster --replica 1", "unknown option '--replica'"),
])
def test_a_malformed_line_is_named_before_anything_runs(lab, scenario, line, cause):
    path = scenario(f"n1 PING\r\n\r\n{line}\r\n")
    result = lab.attempt("run", path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert f"{path}:3: {cause}" in result.stderr


@pytest.mark.parametrize("text, cause", [
    (b"# nothing\n", "has no steps"),
    ("n1 PING\n".encode("utf-16"), "is not UTF-8 text"),
    (b"n1 PING\n" * 140_000, "is over 1 MB"),
], ids=["empty", "utf-16", "large"])
def test_a_file_that_is_no_scenario(lab, scenario, text, cause):
    assert cause in lab.complaint("run", scenario(text), status=2)


def test_a_line_that_does_not_hold_is_named_with_its_reply(lab, scenario):
    lab.up("--replicas", 1)
    lab.call("n1", "MSET", "k", "7", "screen", "\x1b[2J")
    for line, cause in [("n1 GET k -> 8", 'expected 8, got "7"'),
                        ("n1 GET k -> nil", 'expected nil, got "7"'),
                        ("n1 GET k -> 8..", 'expected 8.., got "7"'),
                        ("n1 GET k -> error", 'expected error, got "7"'),
                        ("n1 GET screen -> 1", 'expected 1, got "\\x1b[2J"'),
                        ("n2 SET k 1 -> not OK", "expected not OK, got (error) READONLY"),
                        ("n2 SET k 1", "expected no error, got (error) READONLY"),
                        ("within 20ms role n2 -> primary", "expected primary, got replica"),
                        ("repeat 3 n1 ECHO $i -> 1..2", 'expected 1..2, got "3"'),
                        ("n1 GET $key", "$key has no value"),
                        ("n3 PING", "unknown node 'n3'")]:
        path = scenario(f"n1 PING\n{line}\nn1 DEL k")
        assert f"{path}:2: `{line}`: {cause}" in lab.complaint("run", path, "--dir", lab.folder)
    assert "already running" in lab.complaint("run", scenario("n1 DEL k"), "--dir", lab.folder,
                                              "--set", "sync-replicas=1", status=2)
    assert lab.call("n1", "GET", "k") == b"7"
