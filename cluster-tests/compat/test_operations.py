"""The commands about the server and its connections."""

import re
import signal

import pytest

from support import Connection, Error, NULL_ARRAY, as_dict, output_of, wait_for, wait_for_sync

from .expiry import expire_now, lazy_node, let_pass
from .side_by_side import assert_same_replies

SESSION = """
    PING
    PING a
    PING a b
    ECHO a
    SELECT 16
    SELECT x
    HELLO 4
    HELLO x
    HELLO 3 SETNAME
    7.4 HELLO 3 SETNAME "a b"
    CLIENT
    CLIENT NOSUCH
    CLIENT GETNAME
    CLIENT SETNAME "a b"
    CLIENT SETNAME a
    CLIENT GETNAME
    7.4 CLIENT SETINFO LIB-NAME a
    7.4 CLIENT SETINFO lib-ver "a b"
    7.4 CLIENT SETINFO other a
    7.4 CLIENT NO-TOUCH on
    CLIENT NO-EVICT maybe
    CLIENT REPLY maybe
    CLIENT LIST TYPE nosuch
    CLIENT LIST TYPE pubsub
    CLIENT LIST ID x
    CLIENT LIST ID 0 999
    CLIENT LIST a b c
    CLIENT KILL 127.0.0.1:1
    CLIENT KILL ID 0
    CLIENT KILL ID 999
    CLIENT KILL ID 1 TYPE
    CLIENT KILL USER nobody
    CLIENT KILL SKIPME maybe
    7.4 CLIENT KILL MAXAGE 0
    7.4 CLIENT KILL MAXAGE x
    7.4 CLIENT KILL MAXAGE 999
    CLIENT PAUSE -1
    CLIENT PAUSE x
    CLIENT PAUSE 1 SOME
    CLIENT PAUSE 1 ALL x
    CLIENT PAUSE 0
    CLIENT UNPAUSE
    CLIENT UNBLOCK 999
    CLIENT UNBLOCK 999 SOON
    CLIENT CACHING yes
    CLIENT GETREDIR
    CLIENT TRACKINGINFO
    CLIENT TRACKING maybe
    CLIENT TRACKING on REDIRECT 999
    CLIENT TRACKING on PREFIX a
    CLIENT TRACKING on OPTIN OPTOUT
    CLIENT TRACKING on BCAST OPTIN
    CLIENT TRACKING on BCAST PREFIX a PREFIX ab
    CLIENT TRACKING on BCAST PREFIX a NOLOOP
    CLIENT TRACKING on BCAST PREFIX ab
    CLIENT TRACKING on
    CLIENT TRACKINGINFO
    CLIENT TRACKING off
    CLIENT TRACKING on OPTIN
    CLIENT TRACKING on OPTOUT
    CLIENT CACHING no
    CLIENT CACHING yes
    CLIENT TRACKINGINFO
    CLIENT GETREDIR
    COMMAND INFO nosuch
    COMMAND DOCS nosuch
    COMMAND LIST FILTERBY PATTERN config|g*
    COMMAND LIST FILTERBY ACLCAT nosuch
    COMMAND LIST FILTERBY MODULE x
    COMMAND LIST FILTERBY
    COMMAND GETKEYS MSET a 1 b 2
    COMMAND GETKEYS ZUNIONSTORE d 2 a b
    COMMAND GETKEYS ZUNION 3 a b
    COMMAND GETKEYS EVAL s 0
    COMMAND GETKEYS EVAL s 1 a b
    COMMAND GETKEYS XREAD COUNT 1 STREAMS a b 0 0
    COMMAND GETKEYS SORT a STORE b
    COMMAND GETKEYS OBJECT ENCODING a
    COMMAND GETKEYS GET a b
    COMMAND GETKEYS PING a
    COMMAND GETKEYS NOSUCH a
    COMMAND GETKEYSANDFLAGS GET a
    COMMAND GETKEYSANDFLAGS SET a 1 GET
    CONFIG GET nosuch
    CONFIG SET nosuch 1
    CONFIG SET timeout 1 hz
    CONFIG SET timeout x
    CONFIG SET timeout -1
    CONFIG SET timeout 100 timeout 200
    CONFIG SET timeout 100 maxmemory-policy nosuch
    CONFIG GET timeout
    CONFIG SET databases 1
    CONFIG SET appendfsync nosuch
    CONFIG SET protected-mode maybe
    CONFIG SET maxmemory 1gb hash-max-ziplist-entries 5
    CONFIG GET MAXMEMOR?
    CONFIG GET hash-max-listpack-entries
    CONFIG SET notify-keyspace-events KEA
    CONFIG GET notify-keyspace-events
    CONFIG SET notify-keyspace-events Elg$xm
    CONFIG GET notify-keyspace-events
    CONFIG SET client-output-buffer-limit "pubsub 1mb 2kb 3"
    CONFIG GET client-output-buffer-limit
    CONFIG REWRITE
    CONFIG RESETSTAT
    INFO nosuch
    SLOWLOG GET -2
    SLOWLOG GET 1 2
    SLOWLOG GET 0
    LATENCY LATEST
    LATENCY HISTORY nosuch
    LATENCY GRAPH nosuch
    LATENCY RESET
    LATENCY HISTOGRAM nosuch
    MEMORY USAGE absent
    MEMORY USAGE absent SAMPLES -1
    MEMORY USAGE absent SAMPLES x
    MEMORY USAGE absent SAMPLES
    MEMORY PURGE
    SHUTDOWN SAVE NOSAVE
    SHUTDOWN NOW ABORT
    SHUTDOWN ABORT
    CLUSTER INFO
    NOSUCH
    ASKING
    LOLWUT VERSION x
    MULTI
    MONITOR
    EXEC
    MULTI
    SHUTDOWN
    EXEC
    SELECT 1
    SET k v
    MULTI
    RESET
    GET k
    CLIENT GETNAME
    CLIENT GETREDIR
"""


def listed(node, *filters):
    return [dict(field.split("=", 1) for field in line.split(" "))
            for line in node.call("CLIENT", "LIST", *filters).decode().splitlines()]


def wait_until_blocked(node):
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "the client to wait")


def test_replies_are_those_of_redis(cluster, node, redis, protocol):
    assert_same_replies(node, cluster.node(redis), SESSION, protocol)


def test_hello_gives_the_identity_that_clients_check(cluster):
    for node, role in zip(cluster.primary_with_replicas(), [b"master", b"replica"]):
        hello = node.connect().call("HELLO", 3, "SETNAME", "me")
        assert hello == {b"server": b"redis", b"version": b"8.8.0", b"proto": 3, b"role": role,
                         b"id": hello[b"id"], b"mode": b"standalone", b"modules": []}
        assert listed(node, "ID", hello[b"id"])[0]["name"] == "me"
        server = node.info("server")
        assert (server["redis_version"], server["server_name"]) == ("8.8.0", "lapse")
        assert int(server["process_id"]) == node.process.pid
        assert re.fullmatch("[0-9a-f]{40}", server["run_id"])


def test_info_names_each_field_once(node):
    lines = node.call("INFO", "everything").decode().split("\r\n")
    names = [line.split(":")[0] for line in lines if line]
    assert len(names) == len(set(names))
    assert "# Commandstats" in names and b"# Commandstats" not in node.call("INFO")
    assert re.findall(rb"# \w+", node.call("INFO", "CPU", "server")) == [b"# Server", b"# CPU"]


def test_info_counts_calls_and_errors_until_a_reset(node):
    node.client.pipeline([("SET", "k", "v", "EX", 100), ("INCR", "k"), ("INCR",), ("LLEN", "k"),
                          ("GET", "absent"), ("CONFIG", "GET", "port")])
    info = node.info("all")
    assert re.fullmatch(r"calls=1,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=1",
                        info["cmdstat_incr"])
    assert info["cmdstat_config|get"].startswith("calls=1,")
    assert (info["errorstat_ERR"], info["errorstat_WRONGTYPE"]) == ("count=2", "count=1")
    assert (info["keyspace_misses"], info["total_error_replies"]) == ("1", "3")
    assert info["db0"].startswith("keys=1,expires=1,avg_ttl=")
    node.call("CONFIG", "RESETSTAT")
    info = node.info("all")
    assert not {"cmdstat_incr", "errorstat_ERR"} & info.keys()
    assert info["total_commands_processed"] == "1"


@pytest.mark.lapse_only
def test_info_follows_a_key_through_expiry(cluster):
    primary = lazy_node(cluster)
    hiding, naive = cluster.replica(primary), cluster.replica(primary, replica_expiry="naive")
    primary.call("MSET", "a", 1, "b", 1, "c", 1, "kept", 1)
    expire_now(primary, "a", "b", "c")
    wait_for_sync(primary, hiding, naive)
    assert (hiding.call("GET", "a"), naive.call("GET", "a")) == (None, b"1")
    for node, counts in (hiding, ["3", "1", "0"]), (naive, ["3", "0", "1"]):
        assert counts == [node.info()[name] for name in
                          ("overdue_keys", "expired_reads_hidden", "expired_reads_served")]
    primary.call("GET", "a")
    let_pass(primary, 10)
    primary.call("CONFIG", "SET", "expire-strategy", "timer")
    wait_for(lambda: primary.info()["overdue_keys"] == "0", "active expiry")
    info = primary.info()
    assert [info[f"expired_keys{kind}"] for kind in ("", "_lazy", "_active")] == ["3", "1", "2"]
    assert int(info["expire_lateness_max_ms"]) >= int(info["expire_lateness_p50_ms"]) >= 10


@pytest.mark.lapse_only
def test_many_overdue_keys_are_estimated(cluster):
    node = lazy_node(cluster)
    node.call("EVAL", "for n = 1, 60000 do redis.call('SET', n, 1, 'PX', n % 2 * 1e9 + 1) end", 0)
    let_pass(node, 1)
    assert int(node.info("stats")["overdue_keys"]) == pytest.approx(30000, rel=0.1)


def test_client_list_and_kill(cluster):
    primary, replica = cluster.primary_with_replicas()
    subscriber, worker = primary.connect(), primary.connect()
    subscriber.call("SUBSCRIBE", "a")
    worker.pipeline([("CLIENT", "SETNAME", "w"), ("SELECT", 2), ("MULTI",), ("GET", "k")])
    [row] = [row for row in listed(primary, "TYPE", "normal") if row["name"] == "w"]
    assert (row["db"], row["flags"], row["multi"], row["cmd"]) == ("2", "x", "1", "get")
    assert row["addr"] == "127.0.0.1:%d" % worker.socket.getsockname()[1]
    assert [row["flags"] for row in listed(primary, "TYPE", "pubsub")] == ["P"]
    assert [row["flags"] for row in listed(replica, "TYPE", "master")] == ["M"]

    assert primary.call("CLIENT", "KILL", row["addr"]) == "OK"
    assert primary.call("CLIENT", "KILL", "TYPE", "pubsub") == 1
    assert worker.read_until_closed() == subscriber.read_until_closed() == b""
    for node, kind, resyncs in (primary, "replica", "1"), (replica, "master", "2"):
        assert node.call("CLIENT", "KILL", "TYPE", kind) == 1
        wait_for(lambda: primary.info("stats")["sync_partial_ok"] == resyncs, "the replica")
        wait_for_sync(primary, replica)
    identity = primary.call("CLIENT", "ID")
    assert primary.call("CLIENT", "KILL", "ID", identity) == 0
    assert primary.call("CLIENT", "KILL", "ID", identity, "SKIPME", "no") == 1
    assert primary.client.read_until_closed() == b""


def test_a_pause_holds_writes_and_expiry_and_hides_expired_keys(node):
    writer = node.connect()
    node.client.pipeline([("MULTI",), ("SET", "k", "v", "PX", 5),
                          ("CLIENT", "PAUSE", 100000, "WRITE"), ("EXEC",)])
    writer.send("SET", "new", "v")
    wait_until_blocked(node)
    let_pass(node, 20)
    assert node.client.pipeline([("MGET", "k", "new"), ("DBSIZE",)]) == [[None, None], 1]
    node.call("CLIENT", "UNPAUSE")
    assert writer.read() == "OK"
    wait_for(lambda: node.info("stats")["expired_keys"] == "1", "the key to expire")


def test_a_pause_of_all_commands_ends_by_itself(node):
    start_ms = node.client.now_ms()
    node.call("CLIENT", "PAUSE", 50)
    assert node.client.now_ms() >= start_ms + 50


def test_unblock(node):
    waiter = node.connect()
    identity = waiter.call("CLIENT", "ID")
    # A starting primary holds its first writes back, and they count as blocked too.
    node.call("DEL", "k")
    for how, reply in ("TIMEOUT", NULL_ARRAY), (
            "ERROR", Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")):
        waiter.send("BLPOP", "k", 0)
        wait_until_blocked(node)
        assert node.call("CLIENT", "UNBLOCK", identity, how) == 1
        assert waiter.read() == reply


def test_replies_can_be_skipped_but_not_the_one_to_quit(node):
    node.client.socket.sendall(
        b"CLIENT REPLY SKIP\r\nINCR k\r\nINCR k\r\nCLIENT REPLY OFF\r\nINCR k\r\nNOSUCH\r\n"
        b"CLIENT REPLY ON\r\nINCR k\r\nQUIT\r\nINCR k\r\n")
    assert node.client.read_until_closed() == b":2\r\n+OK\r\n:4\r\n+OK\r\n"


def test_monitor_shows_commands_in_the_order_run(node):
    monitor = node.connect()
    monitor.call("MONITOR")
    node.client.pipeline([("SELECT", 1), ("MULTI",), ("SET", "k", b'"\n\xff'), ("EXEC",),
                          ("CONFIG", "GET", "port"), ("EVAL", "redis.call('DEL', 'k')", 0)])
    lines = [re.fullmatch(r"\d+\.\d{6} \[1 (lua|[\d.:]+)\] (.*)", monitor.read()) for _ in range(6)]
    assert [line[2] for line in lines] == [
        '"SELECT" "1"', '"MULTI"', r'"SET" "k" "\"\n\xff"', '"EXEC"',
        '''"EVAL" "redis.call('DEL', 'k')" "0"''', '"DEL" "k"']
    assert lines[-1][1] == "lua"
    assert monitor.call("RESET") == "RESET"
    node.call("PING")
    assert monitor.call("ECHO", "own") == b"own"


def test_slow_commands_are_recorded(cluster):
    node = cluster.node(enable_debug_command="local", latency_monitor_threshold=20)
    node.client.pipeline([("CLIENT", "SETNAME", "me"), ("DEBUG", "SLEEP", 0.03)])
    [[_, _, duration_us, words, _, name]] = node.call("SLOWLOG", "GET", 1)
    assert (words, name) == ([b"DEBUG", b"SLEEP", b"0.03"], b"me") and duration_us >= 30000
    pauses = {event: worst_ms for event, _, _, worst_ms in node.call("LATENCY", "LATEST")}
    assert pauses[b"command"] >= 30
    assert node.call("LATENCY", "HISTORY", "command")[-1][1] >= 30
    assert b"command" in node.call("LATENCY", "GRAPH", "command")
    histogram = as_dict(as_dict(node.call("LATENCY", "HISTOGRAM", "debug"))[b"debug"])
    [bound_us, count] = histogram[b"histogram_usec"]
    assert histogram[b"calls"] == count == 1 and bound_us >= 30000
    assert node.call("LATENCY", "RESET", "command") == 1

    node.call("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1)
    node.call("DEL", "k" * 200, *range(40))
    [[_, _, _, words, _, _]] = node.call("SLOWLOG", "GET", -1)
    assert words[1] == b"k" * 128 + b"... (72 more bytes)"
    assert words[-1] == b"... (11 more arguments)"


def test_memory_usage_follows_the_value(node):
    node.call("SET", "small", "v")
    node.call("SADD", "large", *(f"{n:0100}" for n in range(999)))
    assert 6 < node.call("MEMORY", "USAGE", "small") < 100
    assert 99900 < node.call("MEMORY", "USAGE", "large", "SAMPLES", 0) < 200000
    assert as_dict(node.call("MEMORY", "STATS"))[b"keys.count"] == 2


def test_idle_clients_time_out_but_not_those_that_wait(cluster):
    node = cluster.node(timeout=1)
    subscriber, waiter = node.connect(), node.connect()
    subscriber.call("SUBSCRIBE", "a")
    waiter.send("BLPOP", "k", 0)
    assert node.connect().read_until_closed() == b""
    assert node.connect().pipeline([("PUBLISH", "a", 1), ("RPUSH", "k", 1)]) == [1, 1]
    assert waiter.read() == [b"k", b"1"]


def test_the_kernel_probes_an_idle_connection_after_tcp_keepalive(cluster):
    node = cluster.node(tcp_keepalive=3000)
    node.call("PING")
    ends = f"sport = :{node.port} and dport = :{node.client.socket.getsockname()[1]}"
    wait_for(lambda: re.search(r"keepalive,(49|50)min",
                               output_of("ss", "-tno", ends)))


def test_a_unix_socket(cluster):
    node = cluster.node(unixsocket="s", unixsocketperm=700)
    path = node.directory / "s"
    wait_for(path.exists)
    with Connection(str(path)) as client:
        assert b" flags=U " in client.call("CLIENT", "INFO")
    assert path.stat().st_mode & 0o777 == 0o700
    node.stop()
    assert not path.exists()


def test_shutdown_waits_for_replicas_and_can_be_called_off(cluster):
    primary, replica = cluster.primary_with_replicas()
    operator, writer = primary.connect(), primary.connect()
    replica.process.send_signal(signal.SIGSTOP)
    try:
        primary.call("SET", "k", "v")
        operator.send("SHUTDOWN")
        wait_until_blocked(primary)
        primary.call("CLIENT", "UNPAUSE")
        writer.send("SET", "k", "late")
        wait_for(lambda: primary.info("clients")["blocked_clients"] == "2", "the write to wait")
        assert primary.call("SHUTDOWN", "ABORT") == "OK"
        assert (operator.read().code, writer.read()) == ("ERR", "OK")
        operator.send("SHUTDOWN")
    finally:
        replica.process.send_signal(signal.SIGCONT)
    assert operator.read_until_closed() == b""
    assert primary.wait_for_exit() == 0
    assert replica.call("GET", "k") == b"late"


def test_a_shutdown_and_a_client_pause_end_each_on_its_own(cluster):
    primary, replica = cluster.primary_with_replicas()
    operator, writer = primary.connect(), primary.connect()
    replica.process.send_signal(signal.SIGSTOP)
    try:
        primary.call("SET", "k", "v")
        operator.send("SHUTDOWN")
        wait_until_blocked(primary)
        primary.call("CLIENT", "PAUSE", 1, "ALL")
        assert primary.call("GET", "k") == b"v"
        primary.call("CLIENT", "PAUSE", 600_000, "WRITE")
        assert primary.call("SHUTDOWN", "ABORT") == "OK"
        assert operator.read().code == "ERR"
        writer.send("SET", "k", "late")
        wait_until_blocked(primary)
        assert primary.call("GET", "k") == b"v"
        primary.call("CLIENT", "UNPAUSE")
        assert writer.read() == "OK"
    finally:
        replica.process.send_signal(signal.SIGCONT)


def test_a_shutdown_that_cannot_save_leaves_a_client_pause_in_force(cluster):
    node = cluster.node()
    (node.directory / "dump.rdb").mkdir()
    node.call("CLIENT", "PAUSE", 600_000, "WRITE")
    operator, writer = node.connect(), node.connect()
    operator.send("SHUTDOWN", "SAVE")
    assert operator.read().code == "ERR"
    (node.directory / "dump.rdb").rmdir()
    writer.send("SET", "k", "late")
    wait_for(lambda: node.call("EXISTS", "k") or node.info("clients")["blocked_clients"] == "1")
    assert node.call("GET", "k") is None


@pytest.mark.parametrize("cut", ["CLIENT KILL TYPE replica", "ACL DELUSER copier"])
def test_a_write_right_after_its_replica_is_cut_off_is_refused(cluster, cut):
    primary = cluster.node()
    primary.call("ACL", "SETUSER", "copier", "on", ">secret", "+@all", "~*", "&*")
    replica = cluster.node(masteruser="copier", masterauth="secret")
    primary.call("SET", "k", "first")
    replica.call("REPLICAOF", "127.0.0.1", primary.port)
    wait_for_sync(primary, replica)
    primary.call("CONFIG", "SET", "min-replicas-to-write", 1)
    wait_for(lambda: primary.info("replication")["min_slaves_good_slaves"] == "1")
    client = primary.connect()
    client.socket.sendall(f"{cut}\r\nSET k v\r\n".encode())
    assert client.read() == 1
    assert client.read().code == "NOREPLICAS"


@pytest.mark.lapse_only
def test_there_are_no_modules(node):
    assert node.call("MODULE", "LIST") == []
