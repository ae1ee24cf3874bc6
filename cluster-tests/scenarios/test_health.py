"""A node that would refuse a read fails its health checks, and those who route reads leave it."""

import contextlib

import pytest
from redis.sentinel import Sentinel

from support import Connection, free_port, running, wait_for, wait_for_sync

from .health import is_healthy
from .sentinels import order_failover, start_sentinels, wait_for_successor

pytestmark = pytest.mark.lapse_only

HOST = "127.0.0.1"


def looks_healthy(node):
    """What PING, INFO and the image's check all say."""
    verdicts = {node.attempt("PING") == "PONG", is_healthy(node.port),
                node.info("replication")["replica_announced"] == "1"}
    assert len(verdicts) == 1
    return verdicts.pop()


@pytest.mark.parametrize("directives, fault, code", [
    ({"replica_max_lag_ms": 500}, "stall", "MASTERDOWN"),
    ({"replica_serve_stale_data": "no"}, "cut", "MASTERDOWN"),
    ({}, None, "LOADING"),
], ids=["stale", "no-link", "never-synced"])
def test_what_refuses_reads_fails_every_check(cluster, node, protocol, directives, fault, code):
    relay = cluster.relay(node)
    if fault is None:
        relay.cut()
    replica = cluster.replica(node, relay, wait=fault is not None, **directives)
    subscriber = replica.connect(protocol)
    subscriber.call("SUBSCRIBE", "news")
    replica.call("CONFIG", "SET", "requirepass", "secret")
    if fault is not None:
        getattr(relay, fault)()
    assert wait_for(lambda: replica.attempt("GET", "k"), "a refusal").code == code
    assert replica.attempt("PING").code == code
    assert not looks_healthy(replica)
    assert subscriber.call("PING") in ("PONG", [b"pong", b""])
    anonymous = replica.connect()
    assert (anonymous.attempt("PING").text ==
            f"{code} This node is not ready. Authenticate to see why")
    assert anonymous.attempt("GET", "k").code == "NOAUTH"

    relay.heal()
    wait_for(lambda: replica.attempt("GET", "k") is None, "reads to be served")
    assert looks_healthy(replica)
    assert anonymous.attempt("PING").code == "NOAUTH"


@pytest.fixture
def replicas(cluster, node):
    """A steady replica, one that refuses reads without its link, and that link."""
    relay = cluster.relay(node)
    steady = cluster.replica(node, replica_priority=0)
    shaky = cluster.replica(node, relay, replica_serve_stale_data="no")
    node.call("SET", "k", "v")
    wait_for_sync(node, steady, shaky)
    return steady, shaky, relay


def assert_leaves_and_returns(port_reached, steady, shaky, relay):
    def wait_until_only(*nodes):
        ports = {node.port for node in nodes}
        wait_for(lambda: {port_reached() for _ in range(4)} == ports, f"reads to go to {ports}")

    wait_until_only(steady, shaky)
    relay.cut()
    wait_until_only(steady)
    relay.heal()
    wait_until_only(steady, shaky)


def test_haproxy_leaves_an_unfit_replica_and_returns(replicas, tmp_path):
    def port_reached():
        with contextlib.suppress(OSError), Connection(port) as connection:
            return int(connection.info("server")["tcp_port"])

    port = free_port()
    servers = "".join(f"  server n{node.port} {HOST}:{node.port} check inter 100ms\n"
                      for node in replicas[:2])
    config = tmp_path / "haproxy.cfg"
    config.write_text(f"global\n  maxconn 50\nlisten reads\n  bind {HOST}:{port}\n"
                      "  balance roundrobin\n  timeout connect 5s\n  timeout client 20s\n"
                      f"  timeout server 20s\n  option redis-check\n{servers}")
    with running("/usr/sbin/haproxy", "-db", "-f", config):
        assert_leaves_and_returns(port_reached, *replicas)


def test_slave_for_leaves_an_unfit_replica_and_returns(cluster, node, replicas, redis):
    def port_reached():
        reader.connection_pool.disconnect()
        return reader.info("server")["tcp_port"]

    sentinel, = start_sentinels(cluster, redis, node, 1)
    reader = Sentinel([(HOST, sentinel.port)]).slave_for("cache")
    assert_leaves_and_returns(port_reached, *replicas)


def test_sentinel_still_promotes_an_unfit_replica(cluster, node, replicas, redis):
    def listed_count():
        return len(sentinel.call("SENTINEL", "REPLICAS", "cache"))

    _, shaky, relay = replicas
    sentinel, = start_sentinels(cluster, redis, node, 1)
    wait_for(lambda: listed_count() == 2, "Sentinel to find the replicas")
    relay.cut()
    wait_for(lambda: listed_count() == 1, "Sentinel to hide one")
    order_failover(sentinel.attempt, "cache")
    wait_for(lambda: "+promoted-slave" in sentinel.log(), "the promotion")
    assert wait_for_successor([sentinel.call], "cache", (HOST, node.port)) == (HOST, shaky.port)
    assert shaky.connect().pipeline([("PING",), ("GET", "k")]) == ["PONG", b"v"]
