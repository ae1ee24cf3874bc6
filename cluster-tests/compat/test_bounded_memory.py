"""What one client, script or transaction can make a node hold, measured at its peak."""

import contextlib
import ctypes
import os
import socket
import struct

import pytest

from support import as_dict, encode, wait_for, wait_for_sync

from .capped import MB, capped_nodes

pytestmark = pytest.mark.lapse_only

LONG_NAMES = [b"%04d" % number + b"n" * 100_000 for number in range(400)]


@pytest.fixture
def start(cluster):
    # AddressSanitizer would hold on to what is freed.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    with capped_nodes(cluster, environment={"ASAN_OPTIONS": options}) as start_capped:
        yield start_capped


@contextlib.contextmanager
def peak_rises_less_than(megabytes, *nodes):
    peaks = [node.memory_bytes("VmHWM") for node in nodes]
    yield
    for node, peak in zip(nodes, peaks):
        assert (node.memory_bytes("VmHWM") - peak) // MB < megabytes


def number(node, field):
    return int(node.info()[field])


def repeated(count, body):
    return "EVAL", f"for i = 1, {count} do {body} end", 0


def send_until_closed(client, commands):
    with contextlib.suppress(ConnectionError):
        client.socket.sendall(b"".join(encode(*command) for command in commands))
    client.read_until_closed()


def fill_sources(node):
    node.call("SETRANGE", "bits", 5 * MB, "x")
    node.call("SADD", "set", *(b"%04d" % member + b"m" * 2000 for member in range(1000)))
    node.call("RPUSH", "list", *[b"e" * 2000] * 1500)


CHURN = {
    "bitop": [("BITOP", "AND", "result", "bits", "bits")],
    "sunionstore": [("SUNIONSTORE", "result", "set")],
    "unlink": [("COPY", "list", "result"), ("UNLINK", "result")],
    "flush": [("COPY", "set", "result", "DB", 1), ("SELECT", 1), ("FLUSHDB", "ASYNC"),
              ("SELECT", 0)],
}


@pytest.mark.parametrize("unit", ["script", "transaction"])
@pytest.mark.parametrize("churn", CHURN)
def test_replaced_values_are_freed_inside_a_unit(start, churn, unit):
    node = start()
    fill_sources(node)
    calls = " ".join(f"redis.call{command}" for command in CHURN[churn])
    with peak_rises_less_than(40, node):
        if unit == "script":
            node.call(*repeated(40, calls))
        else:
            replies = node.client.pipeline([("MULTI",), *CHURN[churn] * 40, ("EXEC",)])
            assert len(replies[-1]) == 40 * len(CHURN[churn])


def test_replaced_values_are_freed_while_a_unit_is_applied_or_loaded(start):
    primary = start(appendonly="yes")
    replica = start(replicaof=("127.0.0.1", primary.port))
    fill_sources(primary)
    wait_for_sync(primary, replica)
    peak = primary.memory_bytes("VmHWM")
    with peak_rises_less_than(40, replica):
        primary.call(*repeated(40, "redis.call('COPY', 'bits', 'result', 'REPLACE')"))
        wait_for_sync(primary, replica)
    primary.stop()
    primary.start()
    wait_for(lambda: primary.attempt("STRLEN", "result") == 5 * MB + 1)
    assert primary.memory_bytes("VmHWM") < peak + 40 * MB


def test_a_script_cannot_log_more_than_a_replica_may_be_behind(start):
    primary = start(client_output_buffer_limit=("replica", "8mb", 0, 0), repl_backlog_size="1mb")
    replica = start(replicaof=("127.0.0.1", primary.port))
    wait_for_sync(primary, replica)
    with peak_rises_less_than(50, primary, replica):
        primary.call(*repeated(150, "redis.call('SET', 'k', ARGV[1] .. i)"), b"v" * MB)
        assert "beyond client-output-buffer-limit" in primary.log()
        wait_for_sync(primary, replica)
    assert replica.call("GETRANGE", "k", -3, -1) == b"150"


def test_a_stalled_replica_is_dropped_at_its_limit(start, cluster):
    primary = start(client_output_buffer_limit=("replica", "8mb", 0, 0), repl_backlog_size="1mb")
    relay = cluster.relay(primary)
    replica = start(replicaof=("127.0.0.1", relay.port))
    wait_for_sync(primary, replica)
    relay.stall()
    with peak_rises_less_than(50, primary):
        for round_number in range(100):
            primary.call("SET", "k", b"v" * MB + b"%d" % round_number)
    assert "beyond client-output-buffer-limit" in primary.log()
    relay.heal()
    wait_for_sync(primary, replica)
    assert replica.call("GETRANGE", "k", -2, -1) == b"99"


PUSHES = {
    "messages": (("SUBSCRIBE", "news"), "redis.call('PUBLISH', 'news', ARGV[1])"),
    "events": (("SUBSCRIBE", "__keyevent@0__:set"), "redis.call('SET', ARGV[1], i)"),
    "monitor": (("MONITOR",), "redis.call('ECHO', ARGV[1])"),
    "broadcasts": (("CLIENT", "TRACKING", "ON", "BCAST"),
                   "redis.call('SET', ARGV[1] .. i, i) redis.call('DEL', ARGV[1] .. i)"),
}


@pytest.mark.parametrize("sender", ["itself", "another"])
@pytest.mark.parametrize("kind", PUSHES)
def test_pushes_count_while_a_script_makes_them(start, kind, sender):
    node = start(client_output_buffer_limit=("pubsub", "4mb", 0, 0), notify_keyspace_events="E$",
                 busy_reply_threshold=60_000)
    listening, body = PUSHES[kind]
    listener = node.connect(3)
    listener.call(*listening)
    script = *repeated(400, body), b"x" * 250_000
    with peak_rises_less_than(50, node):
        if sender == "itself":
            listener.send(*script)
        else:
            node.call(*script)
        wait_for(lambda: number(node, "client_output_buffer_limit_disconnections") == 1)


def test_a_large_reply_is_not_taken_for_unread_invalidations(start):
    node = start(client_output_buffer_limit=("pubsub", "1mb", 0, 0))
    node.call("SET", "k", b"v" * MB)
    tracker = node.connect(3)
    tracker.call("CLIENT", "TRACKING", "ON")
    tracker.send("MGET", *["k"] * 20)
    wait_for(lambda: number(node, "tracking_total_keys") == 1)
    node.call("DEL", "k")
    assert (len(tracker.read()), tracker.read()) == (20, [b"invalidate", [b"k"]])


def test_closed_subscribers_leave_their_room_before_the_script_ends(start):
    node = start(maxmemory_clients="16mb", client_output_buffer_limit=("pubsub", 0, 0, 0))
    for _ in range(100):
        node.connect().call("SUBSCRIBE", "news")
    script = """for i = 1, 400 do redis.call('PUBLISH', 'news', ARGV[1]) end
                return redis.call('INFO', 'memory'):match('mem_clients_normal:(%d+)')"""
    assert int(node.call("EVAL", script, 0, b"x" * 50_000)) < 32 * MB
    assert number(node, "evicted_clients") == 100


@pytest.mark.parametrize("opening, limit", [
    (("PING",), {"maxmemory_clients": "4mb"}),
    (("SUBSCRIBE", "news"), {"client_output_buffer_limit": ("pubsub", "4mb", 0, 0)}),
], ids=["maxmemory-clients", "subscriber"])
@pytest.mark.parametrize("commands", [
    [("MGET", *["k"] * 200)], [("MULTI",), *[("DUMP", "k")] * 200, ("EXEC",)],
], ids=["command", "transaction"])
def test_one_reply_stops_at_whichever_limit_applies(start, opening, limit, commands):
    node = start(**limit)
    node.call("SET", "k", os.urandom(MB))
    with peak_rises_less_than(50, node):
        send_until_closed(node.connect(3), [opening, *commands])
    assert next(iter(limit)).replace("_", "-") in node.log()


def test_a_client_that_leaves_a_limit_is_rid_of_it_at_once(start):
    node = start(maxmemory_clients="1mb", client_output_buffer_limit=("pubsub", "1mb", 0, 0))
    node.call("SETRANGE", "k", 2 * MB, "x")
    replies = node.connect().pipeline([("CLIENT", "NO-EVICT", "ON"), ("SUBSCRIBE", "news"),
                                       ("UNSUBSCRIBE",), ("MGET", "k")])
    assert len(replies[-1][0]) == 2 * MB + 1


@pytest.mark.parametrize("command", [
    ("SUBSCRIBE",), ("PSUBSCRIBE",), ("SSUBSCRIBE",), ("WATCH",),
    ("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX"),
], ids=lambda command: command[0])
def test_names_count_towards_maxmemory_clients(start, command):
    node = start(maxmemory_clients="4mb")
    client = node.connect()
    with pytest.raises(ConnectionError):
        for name in LONG_NAMES[:50]:
            client.call(*command, name)
    assert number(node, "evicted_clients") == 1
    wait_for(lambda: number(node, "mem_clients_normal") < MB)


def test_blocked_commands_count_towards_maxmemory_clients(start):
    node = start(maxmemory_clients="4mb")
    node.call("DEL", "k")  # a new node holds its first writes
    for count, name in enumerate(LONG_NAMES[:40], 1):
        node.connect().send("BLPOP", name, 0)
        wait_for(lambda: number(node, "blocked_clients") + number(node, "evicted_clients") >= count)
    assert 10 < number(node, "blocked_clients") <= 20
    assert 2 * MB < number(node, "mem_clients_normal") < 5 * MB


def test_watches_count_while_one_command_adds_them(start):
    node = start(maxmemory_clients="12mb")
    node.call("CLIENT", "NO-EVICT", "ON")
    with peak_rises_less_than(70, node):
        send_until_closed(node.connect(), [("WATCH", *range(600_000))])
    assert number(node, "evicted_clients") == 1


def test_a_shared_name_counts_for_each_client_and_once_in_used_memory(start):
    node = start()
    before = number(node, "used_memory")
    for _ in range(10):
        node.connect().call("WATCH", *LONG_NAMES[:10])
    totals = [int(line.split(b"tot-mem=")[1].split()[0])
              for line in node.call("CLIENT", "LIST").splitlines() if b"watch=10" in line]
    assert len(totals) == 10 and min(totals) > 1_000_000
    wait_for(lambda: 1_000_000 < number(node, "used_memory") - before < 2_000_000)


def test_tracked_names_are_held_to_half_of_maxmemory_clients(start):
    node = start(maxmemory_clients="4mb")
    tracker = node.connect()
    tracker.call("CLIENT", "TRACKING", "ON")
    tracker.call("MGET", *range(20_000))
    for name in LONG_NAMES:
        tracker.call("GET", name)
    assert MB < number(node, "mem_clients_normal") < 3 * MB


def test_a_script_is_stopped_at_its_memory_limit(start):
    node = start(script_memory_limit="8mb")
    with peak_rises_less_than(60, node):
        reply = node.attempt("EVAL", "local t = {} while true do t[#t + 1] = {} end", 0)
    assert "script-memory-limit" in reply.text


def test_a_stream_entry_of_more_than_a_gigabyte_is_refused_before_it_is_built(start):
    node = start()
    script = """local words = {'XADD', 's', '*'}
                for i = 1, 1025 do words[2 * i + 2], words[2 * i + 3] = i, ARGV[1] end
                return redis.call(unpack(words))"""
    with peak_rises_less_than(30, node):
        assert "too large" in node.attempt("EVAL", script, 0, b"v" * MB).text
    assert node.call("EXISTS", "s") == 0


def frame_header(message_len, payload_len):
    """That of a frame of changes."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    fields = struct.Struct("<BBHIII")
    check = xxh3(fields.pack(1, 0, 0, message_len, payload_len, 0), ctypes.c_size_t(fields.size))
    return fields.pack(1, 0, check & 0xffff, message_len, payload_len, 0)


@pytest.mark.parametrize("message_len, payload_len", [(4 * MB + 1, 0), (0, 2 ** 32 - 1)])
def test_a_frame_that_is_too_long_is_refused_by_its_header(start, message_len, payload_len):
    node = start()
    with socket.create_server(("127.0.0.1", 0)) as listener, peak_rises_less_than(10, node):
        node.call("REPLICAOF", *listener.getsockname())
        with listener.accept()[0] as connection:
            connection.sendall(b"+OK\r\n" + frame_header(message_len, payload_len))
            wait_for(lambda: "a frame that is too long" in node.log())


def crc64(data):
    library = ctypes.CDLL("libisal.so.2")
    library.crc64_jones_refl.restype = ctypes.c_uint64
    ones = 2 ** 64 - 1
    return library.crc64_jones_refl(ctypes.c_uint64(ones), data, ctypes.c_uint64(len(data))) ^ ones


def test_a_malformed_payload_with_a_right_checksum_evicts_nothing(start):
    node = start(maxmemory="1mb", maxmemory_policy="allkeys-lru")
    node.call("SET", "source", os.urandom(300_000))
    cut = node.call("DUMP", "source")[:-8]
    cut = cut[:1000] + cut[2000:]
    node.client.pipeline(("SET", key, b"v" * 1000) for key in range(600))
    assert "Bad data" in node.attempt("RESTORE", "k", 0, cut + struct.pack("<Q", crc64(cut))).text
    assert node.call("DBSIZE") == 601


def test_a_user_may_have_very_many_patterns(start):
    node = start()
    patterns = [f"~key:{number}" for number in range(200_000)]
    node.call("ACL", "SETUSER", "u", "%R~key:7", "%R~z", *patterns, "%R~z")
    keys = as_dict(node.call("ACL", "GETUSER", "u"))[b"keys"].decode().split()
    assert keys == ["~key:7", "%R~z", *patterns[:7], *patterns[8:]]


def test_web_clients_cannot_fill_the_log(start):
    node = start()
    for _ in range(20):
        send_until_closed(node.connect(), [("POST", "/", "HTTP/1.1")])
    assert node.log().count("speaks HTTP") == 1
