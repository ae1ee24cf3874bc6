"""The stated limits, and clients that are many, slow or not reading."""

import contextlib
import ctypes
import resource
import socket
from pathlib import Path

import pytest

from support import Connection, Error, as_dict, encode, wait_for, wait_for_sync

from .capped import MB, capped_nodes

pytestmark = pytest.mark.lapse_only


@pytest.fixture(params=[1, 2], ids=["one-thread", "io-threads"])
def start(cluster, request):
    with capped_nodes(cluster, io_threads=request.param) as start_capped:
        yield start_capped


@pytest.fixture
def start_one(cluster):
    """For what has nothing to do with I/O threads."""
    with capped_nodes(cluster) as start_capped:
        yield start_capped


def used_memory(node):
    return int(node.info("memory")["used_memory"])


def client_count(node):
    return int(node.info("clients")["connected_clients"])


def assert_refused(client, request, cause):
    client.socket.sendall(request)
    assert client.read() == Error(f"ERR Protocol error: {cause}")
    assert client.read_until_closed() == b""


def test_an_argument_past_the_limit_is_refused_by_its_header(start):
    node = start()
    earlier = node.connect()
    earlier.call("PING")
    node.call("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    assert earlier.call("SET", "k", b"x" * MB) == "OK"
    assert_refused(earlier, b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (MB + 1), "invalid bulk length")
    for growth in ("APPEND", "k", "x"), ("SETRANGE", "k", MB, "x"), ("SETBIT", "k", 8 * MB, 1):
        assert node.attempt(*growth).code == "ERR"
    node.call("CONFIG", "SET", "proto-max-bulk-len", "8gb")
    assert node.attempt("SETRANGE", "k", 1024 * MB, "x").code == "ERR"
    assert node.call("STRLEN", "k") == MB


def test_requests_are_small_before_authentication(start):
    node = start(requirepass="secret")
    assert_refused(node.connect(), b"*11\r\n", "unauthenticated multibulk length")
    assert_refused(node.connect(), b"*2\r\n$16385\r\n", "unauthenticated bulk length")
    assert node.client.pipeline([("AUTH", "secret"), ("SET", "k", b"x" * MB)]) == ["OK", "OK"]


@pytest.mark.parametrize("output_limit", ["normal 0 0 0", "normal 1gb 0 0"])
def test_an_unauthenticated_client_that_never_reads_is_closed_early(start, output_limit):
    node = start(requirepass="secret")
    node.call("AUTH", "secret")
    node.call("CONFIG", "SET", "client-output-buffer-limit", output_limit)
    client = node.connect()
    # Each is answered with more than 200 bytes.
    with contextlib.suppress(ConnectionError):
        client.socket.sendall(b"HELLO\n" * 400_000)
    wait_for(lambda: node.info("stats")["client_query_buffer_limit_disconnections"] == "1")
    assert int(node.info("stats")["total_error_replies"]) * 200 < 32 * MB


def test_an_unauthenticated_client_that_reads_late_gets_every_reply(start):
    client = start(requirepass="secret").connect()
    client.socket.sendall(b"HELLO\n" * 2000 + b"AUTH secret\n")
    assert {client.read().code for _ in range(2000)} == {"NOAUTH"}
    assert client.read() == "OK"


def test_lifting_the_password_lifts_the_small_limits(start):
    node = start(requirepass="secret")
    waiting = node.connect()
    assert waiting.attempt("PING").code == "NOAUTH"
    node.call("AUTH", "secret")
    node.call("CONFIG", "SET", "requirepass", "")
    assert waiting.call("EXISTS", *range(20)) == 0


@pytest.mark.parametrize("opening", [b"*1000000\r\n", b"MULTI\r\n", b"BLPOP l 0\r\n"])
def test_waiting_requests_are_held_to_the_query_buffer_limit(start, opening):
    node = start(client_query_buffer_limit="1mb")
    client = node.connect()
    piece = encode("SET", "k", "x" * 10_000)
    with contextlib.suppress(ConnectionError):
        client.socket.sendall(opening + (piece[4:] if opening[:1] == b"*" else piece) * 300)
    client.read_until_closed()
    assert node.info("stats")["client_query_buffer_limit_disconnections"] == "1"
    assert node.call("EXISTS", "k") == 0


def test_maxclients(start):
    node = start(maxclients=3)
    wait_for(lambda: client_count(node) == 1)
    clients = [node.connect(), node.connect()]
    assert node.connect().read() == Error("ERR max number of clients reached")
    clients[0].close()
    wait_for(lambda: client_count(node) == 2)
    assert node.connect().call("PING") == "PONG"


def test_maxclients_cannot_be_raised_past_the_limit_on_open_files(start):
    node = start(maxclients=50)
    resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    assert "try with 16" in node.attempt("CONFIG", "SET", "maxclients", 200).text
    assert node.call("CONFIG", "GET", "maxclients")[1] == b"50"
    assert node.call("CONFIG", "SET", "maxclients", 150) == "OK"


def test_running_out_of_descriptors_leaves_clients_served(start):
    node = start()
    wait_for(lambda: client_count(node) == 1)
    open_count = len(list(Path(f"/proc/{node.process.pid}/fd").iterdir()))
    limits = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (open_count + 5, limits[1]))
    clients = [node.connect() for _ in range(20)]
    wait_for(lambda: "Cannot accept a connection" in node.log())
    assert node.call("PING") == "PONG"
    for client in clients[:-1]:
        client.close()
    assert clients[-1].call("PING") == "PONG"
    resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, limits)


def test_ten_thousand_idle_connections_hold_no_buffers(start_one):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most_files < 11_000:
        pytest.skip("the limit on open files is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    node = start_one(maxclients=10_100, tcp_backlog=4096)
    before = used_memory(node)
    with contextlib.ExitStack() as sockets:
        for number in range(10_000):
            idle = sockets.enter_context(socket.create_connection(("127.0.0.1", node.port)))
            idle.sendall(b"PING\r\n")
            if number % 100 == 0:
                idle.recv(100)
        wait_for(lambda: client_count(node) == 10_001)
        wait_for(lambda: used_memory(node) - before < 10_000 * 1024)


def test_keys_that_collide_without_the_seed_are_spread(start_one):
    # These words of XXH3's public secret turn both of its products into zero.
    first, second = bytes.fromhex("b8fe6c3923a44bbe"), bytes.fromhex("ded46de9839097db")
    keys = [first + b"%08d" % number + second + b"collides" for number in range(20_000)]
    unseeded = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    assert len({unseeded(key, ctypes.c_size_t(len(key))) for key in keys}) == 1

    orders = []
    for node in start_one(), start_one():
        assert node.call("SADD", "members", *keys) == len(keys)
        node.call("MSET", *(word for key in keys for word in (key, 1)))
        assert len(node.call("SCAN", 0)[1]) < 100
        assert len(node.call("SSCAN", "members", 0)[1]) < 100
        orders.append(node.call("KEYS", "*"))
    assert orders[0] != orders[1]


def test_a_client_that_sends_one_byte_at_a_time_leaves_others_served(start):
    node = start()
    slow = node.connect()
    for number, byte in enumerate(encode("MSET", *range(100)), 1):
        slow.socket.sendall(bytes([byte]))
        assert node.call("INCR", "n") == number
    assert slow.read() == "OK"


def test_a_client_that_never_reads_is_held_back_and_loses_nothing(start):
    node = start()
    node.call("SET", "k", b"x" * MB)
    slow_reader = node.connect()
    slow_reader.socket.sendall((encode("GET", "k") + encode("INCR", "n")) * 200)
    slow_reader.socket.shutdown(socket.SHUT_WR)
    wait_for(lambda: node.call("GET", "n"))
    for _ in range(20):
        assert int(node.call("GET", "n")) < 100
    for number in range(1, 201):
        assert (len(slow_reader.read()), slow_reader.read()) == (MB, number)
    assert slow_reader.read_until_closed() == b""


@pytest.mark.parametrize("command", [("MGET", "k"), ("COMMAND", "INFO", "client"),
                                     ("COMMAND", "DOCS", "client")], ids=" ".join)
def test_one_reply_cannot_grow_past_the_output_limit(start, command):
    node = start(client_output_buffer_limit=("normal", "8mb", 0, 0))
    node.call("SET", "k", b"x" * MB)
    with Connection(node.port) as greedy:
        greedy.send(*command, *command[-1:] * 200_000)
        assert greedy.read_until_closed() == b""
    assert node.info("stats")["client_output_buffer_limit_disconnections"] == "1"


def test_a_connection_may_end_while_a_busy_script_holds_back_its_turn(start):
    node = start(busy_reply_threshold=1)
    leaver, runner = node.connect(), node.connect()
    leaver_id = leaver.call("CLIENT", "ID")
    node.call("SET", "k", b"x" * MB)
    leaver.socket.sendall(encode("MGET", *["k"] * 20) + encode("QUIT"))
    wait_for(lambda: b"flags=c" in node.call("CLIENT", "LIST", "ID", leaver_id))
    runner.socket.sendall(encode("PING") + encode("CLIENT", "KILL", "ID", leaver_id) +
                          encode("EVAL", "while true do end", 0))
    wait_for(lambda: "is still running" in node.log())
    leaver.read_until_closed()
    assert node.call("SCRIPT", "KILL") == "OK"
    assert [runner.read(), runner.read(), runner.read().code] == ["PONG", 1, "ERR"]


def test_a_subscriber_that_stays_above_the_soft_limit_is_closed(start):
    node = start(client_output_buffer_limit=("pubsub", 0, "1mb", 0))
    node.connect().call("SUBSCRIBE", "news")
    node.client.pipeline([("PUBLISH", "news", b"x" * MB)] * 16)
    wait_for(lambda: node.info("stats")["client_output_buffer_limit_disconnections"] == "1")


def test_a_negative_count_cannot_ask_for_more_than_an_argument_may_hold(start_one):
    node = start_one(proto_max_bulk_len="1mb")
    member = b"x" * 1000
    node.call("SADD", "s", member)
    node.call("HSET", "h", member, 1)
    node.call("ZADD", "z", 1, member)
    for command in ("SRANDMEMBER", "s"), ("HRANDFIELD", "h"), ("ZRANDMEMBER", "z"):
        assert node.call(*command, -500) == [member] * 500
        assert node.attempt(*command, -2000).code == node.attempt(*command, -2 ** 62).code == "ERR"


def test_tracking_remembers_only_so_many_keys_and_prefixes(start_one):
    node = start_one(tracking_table_max_keys=10)
    tracker = node.connect(3)
    tracker.call("CLIENT", "TRACKING", "ON")
    tracker.send("MGET", *range(1000))
    assert len(tracker.read()) == 1000 and tracker.read()[0] == b"invalidate"
    assert node.info("stats")["tracking_total_keys"] == "10"

    prefixes = [word for number in range(1024) for word in ("PREFIX", f"{number}:")]
    assert node.call("CLIENT", "TRACKING", "ON", "BCAST", *prefixes) == "OK"
    assert "1024" in node.attempt("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "x").text


def test_a_client_cannot_park_much_in_the_slow_log_or_the_acl_log(start_one):
    node = start_one(slowlog_log_slower_than=0)
    node.call("ACL", "SETUSER", "u", "on", "nopass", "+@all", "~mine")
    client = node.connect()
    client.call("AUTH", "u", "")
    assert client.call("CLIENT", "SETNAME", "n" * 1024) == "OK"
    for command in ("CLIENT", "SETNAME"), ("CLIENT", "SETINFO", "LIB-VER"), ("HELLO", 2, "SETNAME"):
        assert "longer than 1024" in client.attempt(*command, "n" * 1025).text
    client.pipeline(("GET", str(number) + "x" * 5000) for number in range(150))
    client.pipeline([("HMGET", "mine", *["x" * 200] * 40)] * 150)
    slow, denied = node.call("SLOWLOG", "GET", -1), node.call("ACL", "LOG", 1000)
    assert (len(slow), len(slow[0][3])) == (128, 32)
    assert slow[0][3][2] == b"x" * 128 + b"... (72 more bytes)"
    assert (len(denied), len(as_dict(denied[0])[b"object"])) == (128, 1024)


def test_a_chain_of_replicas_ends_at_32(start_one):
    chain = [start_one()]
    for _ in range(32):
        chain.append(start_one(replicaof=("127.0.0.1", chain[-1].port)))
        wait_for_sync(chain[0], chain[-1])
    extra = start_one(replicaof=("127.0.0.1", chain[-1].port))
    wait_for(lambda: "chain" in extra.log(), "the refusal")
    chain[0].call("SET", "k", "v")
    wait_for(lambda: chain[-1].call("GET", "k") == b"v")
    assert extra.info("replication")["master_link_status"] == "down"


def test_a_request_of_a_million_arguments_fits_under_the_caps(start):
    node = start()
    node.call("SET", "k", "v")
    node.client.socket.sendall(b"*1000001\r\n$6\r\nEXISTS\r\n" + b"$1\r\nk\r\n" * 1_000_000)
    assert node.client.read() == 1_000_000
