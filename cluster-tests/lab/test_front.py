"""The proxy before the nodes: it changes nothing until it is told to, and then just that."""

import contextlib
import random
import select
import socket
import time

import pytest

from support import Connection, Error, encode, wait_for


@pytest.fixture
def port(lab):
    lab.up("--replicas", 0, "--real-clocks")
    return lab.node("n1")["port"]


def named(port, name, protocol=2):
    client = Connection(port, protocol)
    client.call("CLIENT", "SETNAME", name)
    return client


def has_input(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def test_an_error_lands_on_its_own_request_however_the_traffic_is_cut(lab, port, protocol):
    """Each of these upsets the pairing of requests and replies, on which the error's place
    depends."""
    large = random.Random(1).randbytes(1 << 20)
    with Connection(port, protocol) as client:
        client.pipeline([("SET", "large", large), ("HSET", "h", "f", "\r\n")])
        lab.run("reject", "n1", "READONLY")
        commands = [("GET", "large"), ("HGETALL", "h"), ("CLIENT", "REPLY", "SKIP"), ("PING",),
                    ("CLIENT", "REPLY", "OFF"), ("DEL", "h"), ("CLIENT", "REPLY", "ON"),
                    ("SUBSCRIBE", "a", "b"), ("PSUBSCRIBE", "c*"), ("PING",), ("UNSUBSCRIBE",),
                    ("PUNSUBSCRIBE",), ("BLPOP", "nothing", 0), ("XGROUP", "DESTROY", "s", "g")]
        for byte in b"".join(encode(*command) for command in commands) + b"\r\nEXISTS h\r\n":
            client.socket.sendall(bytes([byte]))
        replies = [client.read() for _ in range(13)]
    assert replies[0] == large and replies[-1] == 1
    assert [index for index, reply in enumerate(replies) if isinstance(reply, Error)] == [10, 11]
    assert replies[10].code == replies[11].code == "READONLY"


def test_messages_are_not_taken_for_replies(lab, port):
    with named(port, "listener", 3) as listener, Connection(port) as publisher:
        listener.call("SUBSCRIBE", "news")
        lab.run("lose-reply", "client:listener")
        listener.send("BLPOP", "jobs", 0)
        wait_for(lambda: publisher.info()["blocked_clients"] == "1", "the listener to block")
        publisher.call("PUBLISH", "news", "hello")
        assert listener.read() == [b"message", b"news", b"hello"]
        publisher.call("RPUSH", "jobs", "one")
        assert listener.read_until_closed() == b""
        assert publisher.call("LLEN", "jobs") == 0


def test_other_protocols_and_half_closed_connections_pass(port):
    with Connection(port) as monitor, Connection(port) as client:
        client.call("DBSIZE")
        monitor.call("MONITOR")
        client.socket.sendall(b"SET k v\r\n" * 20_000)
        client.socket.shutdown(socket.SHUT_WR)
        assert client.read_until_closed() == b"+OK\r\n" * 20_000
        wait_for(lambda: '"SET" "k" "v"' in monitor.read(), "MONITOR to show the command")
    with Connection(port) as client:
        client.socket.sendall(b"PING\r\n*1\r\n$x\r\n")
        assert client.read_until_closed().startswith(b"+PONG\r\n-ERR Protocol error")


def test_a_node_that_is_down_refuses_connections(lab, port):
    with Connection(port) as client:
        assert client.call("CONFIG", "GET", "port")[1] == b"%d" % port
        lab.run("kill", "n1")
        assert client.read_until_closed() == b""
    with pytest.raises(ConnectionRefusedError):
        Connection(port)


def test_many_clients_wait_for_a_paused_node(lab, port):
    lab.run("pause", "n1")
    with contextlib.ExitStack() as cleanup:
        clients = [cleanup.enter_context(Connection(port)) for _ in range(600)]
        lab.run("resume", "n1")
        assert all(client.call("PING") == "PONG" for client in clients)


def test_each_error_answers_the_commands_that_it_would(lab, port):
    commands = [("SET", "k", "v"), ("DEL", "k"), ("GET", "k"), ("INFO",), ("HELLO", 2)]
    with Connection(port) as client:
        for error, count in [("oom", 1), ("READONLY", 2), ("LOADING", 3), ("BUSY", 4),
                             ("TRYAGAIN my own", 3)]:
            lab.run("reject", "all", error)
            codes = [getattr(reply, "code", None) for reply in client.pipeline(commands)]
            assert codes == [error.split()[0].upper()] * count + [None] * (5 - count)
        lab.run("heal")
        assert client.pipeline([("MULTI",), ("INCR", "n")]) == ["OK", "QUEUED"]
        lab.run("reject", "n1", "OOM")
        replies = client.pipeline([("INCR", "n"), ("EXEC",), ("DBSIZE",)])
        assert (replies[0].code, replies[1].code, replies[2]) == ("OOM", "EXECABORT", 0)


def test_a_write_is_applied_and_its_reply_lost(lab, port):
    lab.run("lose-reply", "n1", 2)
    for commands, before in [([("GET", "n"), ("INCR", "n")], b"$-1\r\n"),
                             ([("MULTI",), ("INCR", "n"), ("EXEC",)], b"+OK\r\n+QUEUED\r\n")]:
        with Connection(port) as client:
            client.socket.sendall(b"".join(encode(*command) for command in commands))
            assert client.read_until_closed() == before
    assert lab.call("n1", "INCR", "n") == 3


def test_a_stall_and_a_reset_hit_only_the_client_with_that_name(lab, port):
    with named(port, "web") as web, Connection(port) as other:
        other.call("HELLO", 2, "SETNAME", "worker")
        lab.run("stall", "client:web")
        web.send("INCR", "n")
        assert "Clients named web: stall" in lab.run("status")
        assert other.call("GET", "n") is None and not has_input(web)
        lab.run("heal", "client:web")
        assert web.read() == 1
        assert "1 connection" in lab.run("reset", "client:worker")
        with pytest.raises(ConnectionResetError):
            other.read()
        assert web.call("PING") == "PONG"


def test_a_delay_holds_the_reply_and_a_throttle_lets_it_trickle(lab, port):
    with named(port, "slow") as slow:
        lab.run("delay", "client:slow", "1h")
        slow.send("SET", "k", "x" * 20_000)
        wait_for(lambda: lab.call("n1", "EXISTS", "k"), "the write to be applied")
        assert not has_input(slow)
        lab.run("throttle", "client:slow", "100kb/s")
        lab.run("heal", "client:slow", "delay")
        assert slow.read() == "OK"
        began = time.monotonic()
        assert len(slow.call("GET", "k")) == 20_000
        assert time.monotonic() - began >= 20_000 / 102_400
        lab.run("throttle", "client:slow", "100b/s")
        slow.send("GET", "k")
        assert 0 < len(slow.socket.recv(30_000)) < 20_000


def test_a_scenario_breaks_its_own_connections(lab, scenario):
    lab.run("run", scenario('reject n2 LOADING\nn2 GET k -> error LOADING\nn3 GET k -> nil\n'
                            'lose-reply primary\nn1 INCR n -> error\nn1 GET n -> 1\n'
                            'heal\nn2 GET k -> nil'))
