"""How a replica reaches its primary, and what it does with a peer that is not one."""

import socket

import pytest

from support import free_port, wait_for, wait_for_sync

pytestmark = pytest.mark.lapse_only


def wait_for_line(node, text):
    wait_for(lambda: text in node.log(), f"'{text}' in the log")


@pytest.fixture
def pair(cluster):
    """A primary and a replica that hold the key k."""
    primary, replica = cluster.primary_with_replicas(recover_from_replicas="no")
    primary.call("SET", "k", "v")
    wait_for_sync(primary, replica)
    return primary, replica


def test_a_primary_is_found_by_name_and_lists_the_announced_address(cluster):
    primary = cluster.node()
    replica = cluster.node(replicaof=("localhost", primary.port), replica_priority=7,
                           replica_announce_ip="cache-2.example", replica_announce_port=7777)
    wait_for_sync(primary, replica)
    assert replica.call("ROLE")[:4] == [b"slave", b"localhost", primary.port, b"connected"]
    assert replica.info("replication")["slave_priority"] == "7"
    listed = wait_for(lambda: primary.call("ROLE")[2], "the replica to be online")
    assert listed[0][:2] == [b"cache-2.example", b"7777"]
    assert primary.info("replication")["slave0"].startswith(
        "ip=cache-2.example,port=7777,state=online,offset=")


def test_a_replica_waits_for_a_primary_that_starts_later(cluster):
    port = free_port()
    replica = cluster.node(replicaof=("127.0.0.1", port))
    wait_for_line(replica, "Connection refused")
    assert replica.attempt("GET", "k").text.startswith("LOADING")
    assert replica.attempt("PING") == replica.attempt("GET", "k")
    wait_for_sync(cluster.node(port=port), replica)
    assert replica.log().count("Connection refused") == 1


def test_a_replica_needs_the_password_and_the_right_to_psync(cluster):
    primary = cluster.node(requirepass="admin-secret")
    primary.call("AUTH", "admin-secret")
    primary.call("ACL", "SETUSER", "follower", "on", ">link-secret", "+@all", "-psync")
    replica = cluster.replica(primary, wait=False)
    wait_for_line(replica, "set masterauth")
    replica.call("CONFIG", "SET", "masteruser", "follower", "masterauth", "wrong-secret")
    wait_for_line(replica, "WRONGPASS")
    replica.call("CONFIG", "SET", "masterauth", "link-secret")
    wait_for_line(replica, "NOPERM")
    primary.call("ACL", "SETUSER", "follower", "-@all", "+psync", "+replconf", "+ping")
    wait_for_sync(primary, replica)
    primary.call("ACL", "DELUSER", "follower")
    wait_for(lambda: replica.info("replication")["master_link_status"] == "down", "the link to end")
    assert "secret" not in primary.log() + replica.log()


@pytest.mark.parametrize("answer, complaint", [
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not answer as a cache node does"),
    (b"-ERR \x1b[2J\r\n", "ERR ?[2J"),
    (b"+OK\r\n" + bytes(range(64)), "a frame with a corrupt header"),
], ids=["http", "error", "noise"])
def test_a_peer_that_is_no_cache_node_costs_no_data(pair, answer, complaint):
    _, replica = pair
    with socket.create_server(("127.0.0.1", 0)) as listener:
        replica.call("REPLICAOF", *listener.getsockname())
        with listener.accept()[0] as connection:
            connection.sendall(answer)
            wait_for_line(replica, complaint)
    assert replica.call("GET", "k") == b"v"


def test_a_node_refuses_to_follow_itself_under_any_name(cluster, pair):
    primary, _ = pair
    assert "itself" in primary.attempt("REPLICAOF", "127.0.0.1", primary.port).text
    primary.call("REPLICAOF", "127.0.0.1", cluster.relay(primary).port)
    wait_for_line(primary, "cannot be a replica of itself")
    primary.call("REPLICAOF", "NO", "ONE")
    assert primary.call("GET", "k") == b"v"


def test_a_client_that_sends_no_hello_frame_stays_a_client(node):
    assert "corrupt header" in node.attempt("LAPSE.SYNC", "STREAM", "x" * 40).text
    assert node.info("replication")["connected_slaves"] == "0"


def test_client_kill_ends_links_and_they_resync_in_part(pair):
    primary, replica = pair
    for count, (node, kind) in enumerate([(primary, "replica"), (replica, "master")], 1):
        assert node.call("CLIENT", "LIST", "TYPE", kind).count(b"\n") == 1
        assert node.call("CLIENT", "KILL", "TYPE", kind) == 1
        wait_for(lambda: primary.info("stats")["sync_partial_ok"] == str(count), "a resync")
        wait_for_sync(primary, replica)
    assert primary.info("stats")["sync_full"] == "1"


def test_a_stalled_link_refuses_reads_but_not_administration(cluster):
    node = cluster.node()
    relay = cluster.relay(node)
    replica = cluster.replica(node, relay, replica_max_lag_ms=200)
    wait_for(lambda: node.call("ROLE")[2], "the replica to be online")
    relay.stall()
    refusal = wait_for(lambda: replica.attempt("GET", "k"), "a refusal")
    assert refusal.text.startswith("MASTERDOWN") and " ms behind" in refusal.text
    state = replica.info("replication")
    assert state["master_link_status"] == "up" and int(state["replica_lag_ms"]) >= 200
    assert replica.attempt("PING").code == "MASTERDOWN"
    wait_for(lambda: int(node.info("replication")["slave0"].split("lag_ms=")[1]) >= 200, "the lag")
    relay.heal()
    wait_for(lambda: replica.attempt("GET", "k") is None, "reads to be served")


def test_a_primary_that_stops_first_hands_over_its_last_writes(pair):
    primary, replica = pair
    replica.call("CLIENT", "PAUSE", 200, "WRITE")
    primary.call("SET", "large", bytes(24 << 20))
    primary.stop()
    assert replica.call("STRLEN", "large") == 24 << 20
