"""TLS for clients and for replication."""

import os
import shutil
import ssl

import pytest

from support import (Authority, Connection, Error, assert_same_data, encode, free_port, output_of,
                     wait_for, wait_for_sync)


@pytest.fixture
def outside_ca(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def start(cluster, authority):
    def start_node(**directives):
        node = cluster.node(**{"port": 0, "tls_port": free_port(), **authority.directives(),
                               **directives})
        node.tls = authority.client_context(authority.issue("client"))
        return node
    return start_node


def is_served(port, context):
    try:
        with Connection(port, tls=context) as client:
            return client.call("PING") == "PONG"
    except (ssl.SSLError, ConnectionError):
        return False


def name_in_certificate(node):
    return node.connect().socket.getpeercert()["subject"][0][0][1]


@pytest.mark.parametrize("io_threads", [1, 3])
def test_pipelines_and_large_values(start, io_threads):
    node = start(io_threads=io_threads)
    for size in 1, 16_350, 16_384, 70_000, 3_000_000:
        value = os.urandom(size)
        assert node.client.pipeline([("SET", "k", value), ("GET", "k")] * 3) == ["OK", value] * 3
    assert node.client.pipeline([("INCR", "n")] * 5000) == list(range(1, 5001))


def test_a_slow_reader_gets_all_its_replies(start):
    node = start()
    value = os.urandom(200_000)
    node.call("SET", "k", value)
    reader = node.connect()
    reader.socket.sendall(encode("GET", "k") * 100)
    wait_for(lambda: b"omem=0" not in node.call("CLIENT", "LIST").splitlines()[1])
    reader.send("PING")
    assert [reader.read() for _ in range(101)] == [value] * 100 + ["PONG"]


def test_redis_cli_connects(start, authority):
    certificate, key = authority.issue("client")
    assert output_of("redis-cli", "-p", start().port, "--tls", "--cacert", authority.certificate,
                     "--cert", certificate, "--key", key, "PING") == "PONG\n"


@pytest.mark.parametrize("mode, without, foreign", [
    ("yes", False, False), ("optional", True, False), ("no", True, True)])
def test_client_certificates(start, authority, outside_ca, mode, without, foreign):
    node = start(tls_auth_clients=mode)
    assert is_served(node.port, node.tls)
    assert is_served(node.port, authority.client_context(None)) == without
    assert is_served(node.port, authority.client_context(outside_ca.issue("client"))) == foreign


def test_plain_text_and_silence_on_the_tls_port_harm_nobody(start):
    node = start()
    with Connection(node.port) as silent, Connection(node.port) as plain:
        silent.socket.sendall(b"\x16\x03")
        plain.send("SET", "k", "v")
        assert b"OK" not in plain.read_until_closed()
        assert node.call("EXISTS", "k") == 0


def test_protocol_versions_can_be_restricted(start, authority):
    node = start(tls_protocols="TLSv1.3")
    old = authority.client_context(authority.issue("client"))
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    assert not is_served(node.port, old)
    node.call("CONFIG", "SET", "tls-protocols", "TLSv1.2 TLSv1.3")
    assert is_served(node.port, old)


def test_a_renewed_certificate_is_loaded_at_run_time(start, authority, tmp_path):
    files = tmp_path / "live.crt", tmp_path / "live.key"
    list(map(shutil.copy, authority.issue("node"), files))
    node = start(tls_cert_file=files[0], tls_key_file=files[1])
    earlier = node.client
    list(map(shutil.copy, authority.issue("renewed"), files))
    assert name_in_certificate(node) == "node"
    earlier.call("CONFIG", "SET", "tls-cert-file", str(files[0]))
    assert name_in_certificate(node) == "renewed"
    assert earlier.call("PING") == "PONG"


@pytest.mark.lapse_only
def test_a_bad_file_is_named_and_the_old_certificate_stays(start, authority):
    node = start()
    wrong_key = authority.issue("renewed")[1]
    for directive, path, cause in [("tls-cert-file", "/no/such.crt", "No such file"),
                                   ("tls-key-file", wrong_key, "mismatch")]:
        refusal = node.attempt("CONFIG", "SET", directive, str(path))
        assert isinstance(refusal, Error) and str(path) in refusal.text and cause in refusal.text
    assert name_in_certificate(node) == "node"


def test_tls_can_be_switched_on_beside_the_plain_port(node, authority):
    port = free_port()
    assert node.attempt("CONFIG", "SET", "tls-port", port).code == "ERR"
    words = [word for name, path in authority.directives().items()
             for word in (name.replace("_", "-"), str(path))]
    node.call("CONFIG", "SET", *words, "tls-port", port)
    assert is_served(port, authority.client_context(authority.issue("client")))
    assert is_served(node.port, None)


@pytest.mark.lapse_only
def test_a_key_may_have_a_passphrase(start, authority):
    certificate, key = authority.issue("locked", passphrase="open sesame")
    with pytest.raises(AssertionError, match="cannot load the key"):
        start(tls_cert_file=certificate, tls_key_file=key)
    node = start(tls_cert_file=certificate, tls_key_file=key, tls_key_file_pass="open sesame")
    assert name_in_certificate(node) == "locked"


@pytest.mark.parametrize("io_threads", [1, 2])
def test_replication(start, io_threads):
    primary = start(tls_replication="yes", io_threads=io_threads)
    primary.client.pipeline(("SET", f"k{i}", os.urandom(i * 40)) for i in range(1000))
    replica = start(tls_replication="yes", replicaof=("localhost", primary.port))
    wait_for_sync(primary, replica)
    primary.client.pipeline(("SET", f"l{i}", os.urandom(100_000), "EX", 100) for i in range(100))
    wait_for_sync(primary, replica)
    assert_same_data(primary, replica)
    assert f"port={replica.port}," in primary.info("replication")["slave0"]


@pytest.mark.lapse_only
def test_a_replica_refuses_a_primary_that_its_authority_did_not_sign(start, outside_ca):
    certificate, key = outside_ca.issue("impostor")
    impostor = start(tls_cert_file=certificate, tls_key_file=key)
    replica = start(tls_replication="yes", replicaof=("127.0.0.1", impostor.port))
    wait_for(lambda: "certificate" in replica.log(), "the cause in the log")
    assert replica.info("replication")["master_link_status"] == "down"


@pytest.mark.lapse_only
def test_renewed_files_are_read_by_themselves(start, authority, tmp_path):
    paths = [shutil.copy(path, tmp_path) for path in authority.issue("node")]
    node = start(tls_cert_file=paths[0], tls_key_file=paths[1], tls_auto_reload_interval=1)
    certificate, key = authority.issue("renewed")
    shutil.copy(certificate, paths[0])
    wait_for(lambda: "stay in use" in node.log(), "a warning that the key does not fit")
    assert name_in_certificate(node) == "node"
    shutil.copy(key, paths[1])
    wait_for(lambda: name_in_certificate(node) == "renewed", "the new certificate")


@pytest.mark.parametrize("size", [1, 1000, 9000, 16_300])
def test_records_that_arrive_together_are_all_served(start, size):
    node = start()
    client = node.connect()
    count = 60_000 // (size + 100)
    with node.paused():
        for _ in range(count):
            client.send("ECHO", b"x" * size)
    assert [client.read() for _ in range(count)] == [b"x" * size] * count
