"""The port itself: its health pages, who can reach it, and what a bad client can do to it."""

import contextlib
import os
import socket

import pytest

from support import Error, fetch, free_port, output_of, run, scrape, wait_for

pytestmark = pytest.mark.lapse_only


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def watched(cluster, port):
    return cluster.node(metrics_port=port, busy_reply_threshold=10)


def health(port):
    return fetch(port, "/ready")[0], fetch(port, "/primary")[0]


def dial(port, request=b""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=20)
    connection.sendall(request)
    return connection


def descriptor_count(node):
    return len(os.listdir(f"/proc/{node.pid}/fd"))


@pytest.mark.parametrize("directives", [
    {"replica_max_lag_ms": 500}, {"replica_serve_stale_data": "no"},
    {"replica_reads": "fresh", "replica_wait_ms": 500}], ids=["stale", "no-link", "fresh"])
def test_ready_fails_when_reads_do(cluster, node, port, directives):
    relay = cluster.relay(node)
    relay.cut()
    replica = cluster.replica(node, relay, wait=False, metrics_port=port, **directives)
    assert health(port) == (503, 503)
    relay.heal()
    wait_for(lambda: health(port) == (200, 503), "readiness")
    assert replica.call("GET", "k") is None
    relay.cut()
    wait_for(lambda: health(port) == (503, 503), "the check to fail")
    assert replica.attempt("GET", "k").code == "MASTERDOWN"
    assert scrape(port)["ready"] == 0
    replica.call("REPLICAOF", "NO", "ONE")
    assert health(port) == (200, 200)


def test_a_node_in_a_long_script_is_not_ready(watched, port):
    assert health(port) == (200, 200)
    watched.connect().send("EVAL", "while true do end", 0)
    wait_for(lambda: health(port) == (503, 503), "the script")
    assert scrape(port)["ready"] == 0
    watched.call("SCRIPT", "KILL")
    wait_for(lambda: health(port) == (200, 200), "its end")


def test_it_has_only_its_pages(watched, port):
    assert fetch(port, "/ready?from=balancer") == (200, "ready\n")
    assert fetch(port, "/ready", "HEAD") == (200, "")
    assert fetch(port, "/primary", "OPTIONS")[0] == 200
    assert fetch(port, "/metrics", "POST")[0] == 405
    assert [fetch(port, path)[0] for path in ("/", "/metrics/", "/../dump.rdb")] == [404] * 3


def test_config_set_opens_moves_and_closes_it(node, port):
    def is_closed(number, host="127.0.0.1"):
        with socket.socket() as probe:
            return probe.connect_ex((host, number)) != 0

    assert node.call("CONFIG", "GET", "metrics-port")[1] == b"0"
    before = descriptor_count(node)
    node.call("CONFIG", "SET", "metrics-port", port)
    assert health(port) == (200, 200) and is_closed(port, "127.0.0.2")
    refusal = node.attempt("CONFIG", "SET", "metrics-port", node.port)
    assert isinstance(refusal, Error) and "--metrics-port" in refusal.text
    assert health(port) == (200, 200)

    other = free_port()
    node.call("CONFIG", "SET", "metrics-port", other, "bind", "127.0.0.2")
    assert fetch(other, "/ready", host="127.0.0.2")[0] == 200
    assert is_closed(other) and is_closed(port, "127.0.0.2")
    node.call("CONFIG", "SET", "metrics-port", 0)
    assert is_closed(other, "127.0.0.2") and descriptor_count(node) == before


def test_it_can_be_moved_and_stopped_with_requests_under_way(watched, port):
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            for path in b"metrics", b"ready", b"metrics":
                stack.enter_context(dial(port, b"GET /%s HTTP/1.0\r\n\r\n" % path))
            port = free_port()
            watched.call("CONFIG", "SET", "metrics-port", port)
        assert scrape(port)["ready"] == 1
        stack.enter_context(dial(port, b"GET /metrics HTTP/1.0\r\n\r\n"))
        watched.stop()


@pytest.mark.parametrize("start", [
    b"", b"GET /ready HTTP/1.1\r\nHost: a\r\nX-Slow: ", b"GET /metrics HTTP/1.0\r\n\r\n",
    b"GET /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n",
], ids=["silent", "slow", "never-reads", "endless-body"])
def test_a_crowd_takes_few_descriptors_and_fails_no_check(watched, port, start):
    assert watched.call("PING") == "PONG"
    before = descriptor_count(watched)
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            for _ in range(100):
                stack.enter_context(dial(port, start))
            assert health(port) == (200, 200)
            assert descriptor_count(watched) <= before + 36
            assert watched.call("SET", "k", "v") == "OK"
        assert scrape(port)["connected_clients"] == 1
    wait_for(lambda: descriptor_count(watched) == before, "all to be closed")


def test_checks_that_come_all_at_once_are_all_answered(watched, port):
    with contextlib.ExitStack() as stack:
        with watched.paused():
            checks = [stack.enter_context(dial(port, b"GET /ready HTTP/1.0\r\n\r\n"))
                      for _ in range(400)]
        assert {each.recv(12)[9:] for each in checks} == {b"200"}


@pytest.mark.parametrize("request_text", [
    b"GET /" + b"a" * 100_000, b"GET /ready HTTP/1.1\r\n" + b"X: y\r\n" * 20_000,
    b"*1\r\n$8\r\nSHUTDOWN\r\n\r\n", bytes(range(256)) * 100,
], ids=["long-path", "many-headers", "resp", "noise"])
def test_a_bad_request_ends_its_connection(watched, port, request_text):
    with contextlib.suppress(ConnectionError), dial(port, request_text) as connection:
        assert b" 200 " not in connection.makefile("rb").read()
    assert health(port) == (200, 200)


FROM_AFAR = """
    ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
    "$0" --bind 127.0.0.1 192.0.2.1 --metrics-port 9121 --save "" --logfile log &
    trap "kill $!; wait" EXIT
    until redis-cli PING 2> /dev/null | grep -q PONG; do kill -0 $! || exit; done
    ask() { curl --noproxy '*' -s -o /dev/null -w '%{http_code} ' "$1"; }
    for page in metrics ready primary; do ask 192.0.2.1:9121/$page; done
    ask 127.0.0.1:9121/metrics
    redis-cli ACL SETUSER default '>secret' > /dev/null
    ask 192.0.2.1:9121/metrics
"""


def test_protected_mode_refuses_other_machines_until_there_is_a_password(lapse, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    if run(*isolated, "ip link").returncode != 0:
        pytest.skip("needs root, or user namespaces")
    assert output_of(*isolated, FROM_AFAR, lapse.path, cwd=tmp_path) == "403 403 403 200 200 "
