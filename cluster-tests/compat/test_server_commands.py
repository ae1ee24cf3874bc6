"""Commands about the server that came after Redis 7.4, each beside the peer that has it."""

import re

import pytest

from support import Error, as_dict, wait_for

from .expiry import let_pass
from .side_by_side import assert_same_replies
from .test_operations import listed, wait_until_blocked

pytestmark = pytest.mark.lapse_only

AS_IN_VALKEY = """
    COMMANDLOG LEN nosuch
    COMMANDLOG GET -2 slow
    COMMANDLOG GET 1 nosuch
    COMMANDLOG RESET LARGE-REPLY
    COMMANDLOG LEN large-request
    CLIENT CAPA nosuch REDIRECT
    CLIENT IMPORT-SOURCE on
    CLIENT IMPORT-SOURCE off
    SCRIPT LOAD "return 1"
    SCRIPT SHOW e0e1f9fabfc9d4800c877a703b823ac0578ff8db
    SCRIPT SHOW abc
    BGSAVE CANCEL
    BGSAVE CANCEL now
    SHUTDOWN FAILOVER
    SHUTDOWN SAFE ABORT
    READONLY
    READWRITE
    CLIENT LIST FLAGS Q
    CLIENT LIST NOT-FLAGS Q
    CLIENT LIST CAPA x
    CLIENT LIST NOT-CAPA x
    CLIENT LIST DB 16
    CLIENT LIST DB x
    CLIENT LIST IDLE 0
    CLIENT LIST IDLE x
    CLIENT LIST NOT-IDLE 1
    CLIENT LIST NOT-ID 0
    CLIENT LIST NOT-USER nobody
    CLIENT LIST NAME
    CLIENT KILL ID 998 999 USER default
    CLIENT KILL NAME nobody
"""

AS_IN_REDIS = """
    HOTKEYS GET
    HOTKEYS STOP
    HOTKEYS RESET
    HOTKEYS START COUNT 1
    HOTKEYS START METRICS 3 CPU NET CPU
    HOTKEYS START METRICS 2 CPU
    HOTKEYS START METRICS 2 NET NET
    HOTKEYS START METRICS 1 disk
    HOTKEYS START METRICS 1 CPU COUNT 65
    HOTKEYS START METRICS 1 CPU COUNT
    HOTKEYS START METRICS 1 CPU DURATION 0
    HOTKEYS START METRICS 1 CPU SAMPLE 0
    HOTKEYS START METRICS 1 CPU SLOTS 1 1
    HOTKEYS START METRICS 1 CPU
    HOTKEYS START METRICS 1 CPU
    HOTKEYS RESET
    HOTKEYS STOP
    HOTKEYS RESET
    HOTKEYS GET
"""


def test_replies_are_those_of_the_peers(cluster, node, redis, valkey, protocol):
    assert_same_replies(node, cluster.node(valkey), AS_IN_VALKEY, protocol)
    assert_same_replies(node, cluster.node(redis), AS_IN_REDIS, protocol)


def test_filters_select_the_same_clients_as_in_valkey(cluster, node, valkey):
    def selections(server):
        clients = {name: server.connect() for name in "abc"}
        for name, client in clients.items():
            client.call("CLIENT", "SETNAME", name)
        clients["a"].pipeline([("SELECT", 1), ("CLIENT", "SETINFO", "LIB-NAME", "x"), ("MULTI",)])
        clients["b"].pipeline([("CLIENT", "CAPA", "redirect"), ("READONLY",),
                               ("CLIENT", "NO-TOUCH", "on"), ("CLIENT", "SETINFO", "LIB-VER", 2)])
        ids = [clients[name].call("CLIENT", "ID") for name in "bc"]
        server.call("CLIENT", "SETNAME", "me")
        conditions = [("NAME", "a"), ("DB", 1), ("LIB-NAME", "x"), ("LIB-VER", 2), ("CAPA", "r"),
                      ("FLAGS", "x"), ("FLAGS", "rT"), ("FLAGS", "N"), ("IP", "127.0.0.1"),
                      ("IP", "127.0.0"), ("USER", "default"), ("TYPE", "normal"),
                      ("ID", *ids, "SKIPME", "no"), ("DB", 0, "SKIPME", "yes", "NOT-NAME", "c")]
        conditions += [(f"NOT-{name}", *rest) for name, *rest in conditions]
        conditions += [("IDLE", 1000), ("MAXAGE", 1000)]
        found = [(each[0], sorted(row["name"] for row in listed(server, *each) if row["name"]))
                 for each in conditions]
        return found, server.call("CLIENT", "KILL", "NOT-DB", 1, "FLAGS", "r")
    assert selections(node) == selections(cluster.node(valkey))


def test_large_requests_and_replies_are_logged_as_in_valkey(cluster, node, valkey):
    def logs(server):
        # These make lapse stop timing each call.
        server.client.pipeline([("HSET", "h", "f", 1), ("HGET", "h", "f"), ("GET", "k")] * 1100)
        large = "x" * 2**20
        for command in [("HSET", "h", "f", large), ("HGET", "h", "f"), ("SET", "k", large),
                        ("GET", "k"), ("SET", "k", large[:-100]), ("GET", "k")]:
            server.call(*command)
        return [[entry[2:4] for entry in server.call("COMMANDLOG", "GET", -1, kind)]
                for kind in ("large-request", "large-reply")]
    ours = logs(node)
    assert ours == logs(cluster.node(valkey)) and list(map(len, ours)) == [2, 2]
    node.call("CONFIG", "SET", "commandlog-large-reply-max-len", 1)
    assert node.call("COMMANDLOG", "LEN", "large-reply") == 1


def test_hot_keys_are_those_that_redis_finds(cluster, node, redis):
    def report(server):
        server.call("HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "COUNT", 3)
        for command in [("SET", "a", "x" * 500), *[("GET", "a")] * 20, *[("MGET", "bb", "a")] * 50,
                        *[("INCR", "c")] * 30]:
            server.call(*command)
        server.call("HOTKEYS", "STOP")
        server.call("GET", "a")
        return as_dict(server.call("HOTKEYS", "GET")[0])
    ours, theirs = report(node), report(cluster.node(redis))
    assert list(ours) == list(theirs) and len(ours[b"by-cpu-time-us"]) == 6
    for field in b"by-net-bytes", b"total-net-bytes", b"tracking-active", b"selected-slots":
        assert ours[field] == theirs[field]


def test_hot_keys_stand_out_of_many_until_the_time_is_up(node):
    node.call("HOTKEYS", "START", "METRICS", 1, "NET", "COUNT", 2, "SAMPLE", 2)
    node.client.pipeline(("GET", "hot" if key % 100 == 0 else key) for key in range(30_000))
    assert as_dict(node.call("HOTKEYS", "GET")[0])[b"by-net-bytes"][0] == b"hot"
    node.call("HOTKEYS", "STOP")
    node.call("HOTKEYS", "START", "METRICS", 1, "NET", "DURATION", 1)
    wait_for(lambda: as_dict(node.call("HOTKEYS", "GET")[0])[b"tracking-active"] == 0, "its end")


def test_a_replica_redirects_the_clients_that_ask_for_it(cluster, lapse, valkey):
    def replies(program):
        primary = cluster.node(program)
        replica = cluster.replica(primary)
        wait_for(lambda: replica.attempt("GET", "k") is None, "the replica to serve reads")
        return repr(replica.client.pipeline([
            ("CLIENT", "CAPA", "redirect"), ("GET", "k"), ("SET", "k", 1), ("PING",), ("READONLY",),
            ("GET", "k"), ("SET", "k", 1), ("MULTI",), ("SET", "k", 1), ("EXEC",), ("READWRITE",),
            ("GET", "k")]) + [replica.connect().call("GET", "k")]).replace(str(primary.port), "P")
    ours = replies(lapse)
    assert ours == replies(valkey) and ours.count("REDIRECT 127.0.0.1:P") == 5


def test_under_import_mode_only_the_source_sees_and_deletes_expired_keys(cluster, lapse, valkey):
    def replies(program):
        node = cluster.node(program, import_mode="yes")
        node.client.pipeline(("SET", key, 1, "PX", 1) for key in "abc")
        let_pass(node, 5)
        found = node.client.pipeline([
            ("GET", "a"), ("DBSIZE",), ("INCR", "b"), ("CLIENT", "IMPORT-SOURCE", "on"),
            ("INCR", "a"), ("SET", "d", 1, "EXAT", 1), ("GET", "d"), ("DEL", "a"),
            ("CLIENT", "IMPORT-SOURCE", "off"), ("GET", "d"), ("DBSIZE",)])
        node.call("CONFIG", "SET", "import-mode", "no")
        wait_for(lambda: node.call("DBSIZE") == 1, "expiry to go on")
        return found
    assert replies(lapse) == replies(valkey)


def test_a_save_can_be_cancelled(node):
    node.call("SET", "k", 1)
    assert node.client.pipeline([("MULTI",), ("BGSAVE",), ("BGSAVE", "CANCEL"), ("EXEC",)])[3] == [
        "Background saving scheduled", "Scheduled background saving cancelled"]
    assert node.info("persistence")["rdb_bgsave_in_progress"] == "0"
    assert not (node.directory / "dump.rdb").exists()
    node.client.send("SHUTDOWN", "SAFE", "SAVE")
    assert node.client.read_until_closed() == b"" and node.wait_for_exit() == 0
    assert (node.directory / "dump.rdb").exists()


def test_debug_object_answers_as_in_redis(cluster, lapse, redis):
    def replies(program):
        node = cluster.node(program, enable_debug_command="yes")
        node.call("SET", "s", "hello")
        return [re.sub(r"(at|lru|idle):\w+", "", repr(node.attempt("DEBUG", "OBJECT", key)))
                for key in ("s", "absent")]
    assert replies(lapse) == replies(redis)


@pytest.mark.parametrize("command, ending", [
    (("BLPOP", "l", 0), ("LPUSH", "l", 1)),
    (("BZPOPMIN", "z", 0), ("ZADD", "z", 1, 1)),
    (("XREAD", "BLOCK", 0, "STREAMS", "s", "$"), ("XADD", "s", "1-1", "f", "v")),
    (("BLPOP", "l", 0), ("CLIENT", "UNBLOCK", "ID", "TIMEOUT")),
    (("BLPOP", "l", 0), ("CLIENT", "UNBLOCK", "ID", "ERROR")),
    (("WAIT", 1, 0), ("CLIENT", "UNBLOCK", "ID", "TIMEOUT"))])
def test_a_command_that_waits_is_recorded_as_in_redis(cluster, lapse, redis, command, ending):
    def recorded(node):
        stats = node.info("commandstats").get(f"cmdstat_{command[0].lower()}", "")
        names = [entry[3][0] for entry in node.call("SLOWLOG", "GET", -1)]
        return (re.findall(r"\w*calls=\d+", stats),
                [name for name in names if name.decode() in (command[0], ending[0])])

    def records(program):
        node = cluster.node(program, slowlog_log_slower_than=0)
        node.call("DEL", "k")  # A new primary holds its first write for a moment.
        waiter, monitor = node.connect(), node.connect()
        waiter_id = waiter.call("CLIENT", "ID")
        monitor.call("MONITOR")
        waiter.send(*command)
        wait_until_blocked(node)
        before = recorded(node)
        node.call(*(waiter_id if word == "ID" else word for word in ending))
        is_error = isinstance(waiter.read(), Error)
        after = recorded(node)
        node.call("PING")
        shown = [name for name in iter(lambda: monitor.read().split('"')[1], "PING")
                 if name != "INFO"]
        return before, is_error, after, shown
    assert records(lapse) == records(redis)
