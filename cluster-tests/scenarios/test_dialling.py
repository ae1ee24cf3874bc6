"""A replica gets through to its primary soon after an outage, and however slow the way is."""

import contextlib
import signal
import socket
import ssl
from pathlib import Path

import pytest

from support import wait_for, wait_for_sync
from support.waiting import PATIENCE_S

pytestmark = pytest.mark.lapse_only

HOST = "127.0.0.1"


def has_repeated_syn(port):
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
    return any(remote.endswith(f":{port:04X}") and state == "02" and int(retransmits, 16) > 0
               for _, _, remote, state, _, _, retransmits, *_ in rows)


@pytest.mark.parametrize("host", [HOST, "localhost"])
def test_a_primary_that_starts_empty_hears_a_replica_whose_syns_were_dropped(cluster, node, host):
    replica = cluster.node(replicaof=(host, node.port))
    node.call("SET", "k", "v")
    wait_for_sync(node, replica)
    replica.process.send_signal(signal.SIGSTOP)
    node.kill()
    for file in node.directory.iterdir():
        file.unlink()
    # The kernel drops SYNs while a listener's queue is full.
    with socket.create_server((HOST, node.port), backlog=0), \
            socket.create_connection((HOST, node.port)):
        replica.process.send_signal(signal.SIGCONT)
        wait_for(lambda: has_repeated_syn(node.port), "a SYN to go unanswered")
    node.start()
    assert node.call("APPEND", "k", "w") == 2


def test_a_replica_whose_hello_went_unanswered_finds_the_restarted_primary(cluster, node):
    replica = cluster.replica(node)
    node.call("SET", "k", "v")
    wait_for_sync(node, replica)
    node.kill()
    # As a machine that hung, and then lost power: it took the Hello, and never closes.
    with socket.create_server((HOST, node.port)) as listener:
        listener.settimeout(PATIENCE_S)
        unanswered, _ = listener.accept()
    with unanswered:
        assert b"LAPSE.SYNC" in unanswered.recv(4096).upper()
        node.start()
        assert node.call("APPEND", "k", "w") == 2


def is_open(connection):
    connection.setblocking(False)
    try:
        while connection.recv(4096):
            pass
    except BlockingIOError:
        return True
    return False


def test_a_slow_handshake_succeeds_and_the_attempts_beside_it_are_few(cluster, authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("node"))
    with socket.create_server((HOST, 0)) as listener, contextlib.ExitStack() as cleanup:
        listener.settimeout(PATIENCE_S)
        cluster.node(replicaof=listener.getsockname(), tls_replication="yes",
                     **authority.directives())
        # These take two and a half seconds to come.
        first, *later = (cleanup.enter_context(listener.accept()[0]) for _ in range(26))
        assert sum(map(is_open, later)) < 10
        with context.wrap_socket(first, server_side=True) as secured:
            assert b"LAPSE.SYNC" in secured.recv(4096).upper()
        assert not any(map(is_open, later))
