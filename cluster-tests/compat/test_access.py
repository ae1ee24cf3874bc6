"""Passwords, ACL users and the closed defaults."""

import hashlib
import shlex
from pathlib import Path

import pytest

from support import Error, as_dict, encode, output_of, run, wait_for, wait_for_sync

from .side_by_side import assert_same_replies
from .test_command_table import drawn_commands

RULES = f"""
    AUTH secret
    AUTH a b c
    AUTH nobody secret
    AUTH default anything
    HELLO 2 AUTH nobody secret
    ACL WHOAMI
    ACL SETUSER "a b"
    ACL SETUSER u bogus
    ACL SETUSER u +nosuch
    ACL SETUSER u +@nosuch
    ACL SETUSER u +config|nosuch
    ACL SETUSER u -select|0
    ACL SETUSER c +@all -cluster|reset +cluster|info
    ACL DELUSER c
    ACL SETUSER u allkeys ~a
    ACL SETUSER u allchannels &a
    ACL SETUSER u %X~a
    ACL SETUSER u "~a b"
    ACL SETUSER u (+get ~a
    ACL SETUSER u (on)
    ACL USERS
    ACL SETUSER u
    7.4 ACL GETUSER u
    ACL SETUSER u on >one >two <one #{hashlib.sha256(b"three").hexdigest()}
    ACL SETUSER u ~a:* %R~r:* %W~w:* ~g?[0-9] &news.* +@read +@write -del +select|1 +@pubsub
    ACL SETUSER u +@transaction +@scripting +client|id (+del ~d:*)
    7.4 ACL GETUSER u
    7.4 ACL LIST
    ACL GETUSER nobody
    ACL DRYRUN u GET a:1
    7.4 ACL DRYRUN u GET b
    7.4 ACL DRYRUN u DEL a:1
    7.4 ACL DRYRUN u CONFIG GET port
    7.4 ACL DRYRUN u PUBLISH other m
    ACL DRYRUN u GET
    ACL DRYRUN u NOSUCH
    ACL DRYRUN nobody GET a
    ACL DELUSER default
    ACL DELUSER nobody
    ACL CAT
    ACL CAT nosuch
    ACL CAT a b
    ACL GENPASS 0
    ACL GENPASS x
    ACL LOG x
    AUTH u one
    AUTH u two
    AUTH u three
    SET a:1 v
    SET r:1 v
    GET r:1
    SET w:1 v
    SET w:1 v GET
    GET w:1
    STRLEN w:1
    INCR w:2
    GET gx1
    GET gxx
    MGET a:1 r:1 b
    COPY a:1 w:3
    COPY w:1 a:2
    DEL a:1
    DEL d:1
    DEL d:1 a:1
    SORT a:2 BY b*
    SORT a:2 GET b*
    SORT a:2 STORE b
    SELECT 1
    SELECT 0
    CLIENT LIST
    PUBLISH news.1 m
    PUBLISH other m
    SPUBLISH other m
    SUBSCRIBE news.1 other
    PSUBSCRIBE news.a*
    EVAL "return redis.call('GET', 'a:1')" 0
    EVAL "return redis.pcall('GET', 'b')" 0
    EVAL "return redis.pcall('DEL', 'a:1')" 0
    EVAL "return redis.pcall('PUBLISH', 'other', 'm')" 0
    EVAL "return 1" 1 r:1
    WATCH b
    MULTI
    GET b
    EXEC
    RESET
    ACL WHOAMI
    ACL SETUSER u off
    AUTH u two
    ACL SETUSER u reset
    7.4 ACL GETUSER u
    ACL DELUSER u u
    CONFIG SET requirepass secret
    GET a:1
    RESET
    GET a:1
    HELLO 3
    AUTH wrong
    AUTH secret
    CONFIG SET requirepass ""
    RESET
    GET a:1
"""


def log_in(node, *rules, protocol=2):
    node.call("ACL", "SETUSER", "u", "on", ">secret", *rules)
    client = node.connect(protocol)
    client.call("AUTH", "u", "secret")
    return client


def test_rules_act_as_in_redis(cluster, node, redis_7, protocol):
    assert_same_replies(node, cluster.node(redis_7), RULES, protocol)


@pytest.mark.parametrize("rules", ["+@all %R~*", "+@all %W~*", "+@all ~*[02]", "~* +@read",
                                   "~* +@all -@write", "~* +@fast +@keyspace -@dangerous"])
def test_every_data_command_is_allowed_as_in_redis(cluster, node, redis, rules):
    reference = cluster.node(redis)
    # Redis's star does not match the empty key, and it checks no key of a malformed command.
    commands = [command for drawn in drawn_commands().values() for command in drawn[:6]
                if b"" not in command]
    keys = reference.client.pipeline(("COMMAND", "GETKEYS", *words) for words in commands)
    commands = [command for command, found in zip(commands, keys)
                if isinstance(found, list) and command[0] != b"PFMERGE" or len(command) == 1]
    verdicts = []
    for each in node, reference:
        each.call("ACL", "SETUSER", "u", "on", "&*", *rules.split())
        verdicts.append(each.client.pipeline(("ACL", "DRYRUN", "u", *words) for words in commands))
    known = [(command[:6], ours, theirs) for command, ours, theirs in zip(commands, *verdicts)
             if not isinstance(theirs, Error)]
    assert {theirs == "OK" for _, _, theirs in known} == {True, False}
    assert [row for row in known if (row[1] == "OK") != (row[2] == "OK")] == []


def test_nothing_runs_before_authentication(cluster):
    node = cluster.node(requirepass="secret")
    unauthenticated = node.connect()
    node.call("AUTH", "secret")
    rows = [part for row in node.call("COMMAND") for part in row[9] or [row]]
    commands = [(row[0].split(b"|") + [b"1"] * 20)[:abs(row[1])] for row in rows]
    commands = [command for command in commands if command != [b"quit"]]
    served = {command[0] for command, reply in zip(commands, unauthenticated.pipeline(commands))
              if "NOAUTH" not in repr(reply)}
    assert served == {b"auth", b"reset"}


def test_rules_that_change_catch_queued_and_blocked_commands(node):
    queued, blocked = log_in(node, "+@all", "~*"), log_in(node)
    queued.pipeline([("MULTI",), ("SET", "a", 1), ("SET", "b", 1)])
    node.call("DEL", "list")
    blocked.send("BLPOP", "list", 0)
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1")
    node.call("ACL", "SETUSER", "u", "resetkeys", "~a")
    node.call("RPUSH", "list", "x")
    done, refused = queued.call("EXEC")
    assert (done, refused.code, blocked.read().code) == ("OK", "NOPERM", "NOPERM")
    assert (node.call("EXISTS", "b"), node.call("LLEN", "list")) == (0, 1)


def test_connections_end_with_their_user_or_channel(node):
    subscriber, other = log_in(node, "+@all", "&a", "&b"), log_in(node)
    subscriber.call("SUBSCRIBE", "a")
    node.call("ACL", "SETUSER", "u", "resetchannels", "&b")
    assert subscriber.read_until_closed() == b""
    assert other.call("ACL", "DELUSER", "u") == 1
    assert other.read_until_closed() == b""


@pytest.mark.lapse_only
def test_broadcast_tracking_names_only_readable_keys(node):
    tracker = log_in(node, "+@all", "~mine:*", protocol=3)
    tracker.call("CLIENT", "TRACKING", "ON", "BCAST")
    node.call("MSET", "other:1", 1, "mine:1", 1)
    assert tracker.read() == [b"invalidate", [b"mine:1"]]


def test_the_log_counts_denials(node):
    client = log_in(node, "+get", "+eval", "~a")
    client.pipeline([("GET", "b"), ("GET", "b"), ("DEL", "a"), ("AUTH", "u", "wrong"),
                     ("EVAL", "redis.call('GET', 'c')", 0)])
    entries = [as_dict(entry) for entry in node.call("ACL", "LOG")]
    assert [(entry[b"count"], entry[b"reason"], entry[b"context"], entry[b"object"])
            for entry in entries] == [
        (1, b"key", b"lua", b"c"), (1, b"auth", b"toplevel", b"AUTH"),
        (1, b"command", b"toplevel", b"del"), (2, b"key", b"toplevel", b"b")]
    assert node.info("stats")["acl_access_denied_key"] == "3"
    assert node.client.pipeline([("ACL", "LOG", "RESET"), ("ACL", "LOG")]) == ["OK", []]


def test_secrets_stay_out_of_logs(cluster):
    node = cluster.node(slowlog_log_slower_than=0, loglevel="debug")
    monitor = node.connect()
    monitor.call("MONITOR")
    node.client.pipeline(map(shlex.split, [
        "ACL SETUSER u on >s3cret +@all ~*", "ACL SETUSER u <s3cret2", "AUTH s3cret",
        "AUTH u s3cret", "HELLO 2 AUTH u s3cret", "HELLO 2 AUTH u s3cret2",
        "CONFIG SET masterauth s3cret", "CONFIG SET maxclients 99 requirepass s3cret",
        f"MIGRATE 127.0.0.1 {node.port} absent 0 10 AUTH s3cret",
        f"MIGRATE 127.0.0.1 {node.port} absent 0 10 AUTH2 u s3cret", "ECHO end"]))
    shown = []
    while not shown or "end" not in shown[-1]:
        shown.append(monitor.read())
    for record in shown, node.call("SLOWLOG", "GET", -1):
        assert "(redacted)" in repr(record) and "s3cret" not in repr(record)
    assert "s3cret" not in node.log() + repr(node.call("ACL", "LOG"))


@pytest.mark.lapse_only
def test_secrets_are_erased_from_the_command_line(cluster):
    node = cluster.node(requirepass="--s3cret", user=("u", "on", ">s3cret"), timeout=77)
    arguments = Path(f"/proc/{node.process.pid}/cmdline").read_bytes()
    assert b"s3cret" not in arguments and b"--timeout\x0077" in arguments
    assert node.call("AUTH", "--s3cret") == node.call("AUTH", "u", "s3cret") == "OK"


def test_a_replica_needs_the_right_to_psync_and_ends_with_its_user(cluster, node):
    node.call("ACL", "SETUSER", "r", "on", ">secret", "+@all", "-psync")
    replica = cluster.replica(node, wait=False, masteruser="r", masterauth="secret")
    wait_for(lambda: node.call("ACL", "LOG"), "the refusal")
    assert node.info("replication")["connected_slaves"] == "0"
    node.call("ACL", "SETUSER", "r", "-@all", "+psync", "+replconf", "+ping")
    wait_for_sync(node, replica)
    node.call("ACL", "DELUSER", "r")
    wait_for(lambda: replica.info("replication")["master_link_status"] == "down", "the link to end")
    assert "secret" not in node.log() + replica.log()


def test_the_defaults_are_closed(node, tmp_path):
    for command in [("DEBUG", "SLEEP", 0), ("CONFIG", "SET", "dir", str(tmp_path)),
                    ("CONFIG", "SET", "dbfilename", "x"), ("CONFIG", "SET", "logfile", "x"),
                    ("CONFIG", "SET", "enable-debug-command", "yes"), ("MODULE", "LOAD", "x")]:
        assert isinstance(node.attempt(*command), Error), command


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nHost: x\r\n"])
def test_a_connection_that_speaks_http_is_dropped(node, start):
    browser = node.connect()
    browser.socket.sendall(start + b"\r\n" + encode("SET", "k", "v"))
    browser.read_until_closed()
    assert node.call("EXISTS", "k") == 0


# In a network namespace of its own, where a second address stands for another machine's.
FROM_AFAR = """
    ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
    "$0" --bind 127.0.0.1 192.0.2.1 --save "" --logfile log &
    trap "kill $!; wait" EXIT
    until redis-cli PING > /dev/null 2>&1; do kill -0 $! || exit; done
    redis-cli -h 192.0.2.1 PING
    redis-cli ACL SETUSER default '>secret' > /dev/null
    redis-cli -h 192.0.2.1 PING
    REDISCLI_AUTH=secret redis-cli -h 192.0.2.1 PING
"""


def test_protected_mode_refuses_other_machines_until_there_is_a_password(lapse, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    if run(*isolated, "ip link").returncode != 0:
        pytest.skip("needs root, or user namespaces")
    output = output_of(*isolated, FROM_AFAR, lapse.path, cwd=tmp_path)
    assert [line.split()[0] for line in output.splitlines() if line] == ["DENIED", "NOAUTH", "PONG"]
