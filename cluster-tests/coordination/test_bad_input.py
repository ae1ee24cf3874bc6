"""Each mistake gets a message that names its cause, and no node gives up data for it."""

import json

import pytest

from support import Error, Etcd, free_port, run, wait_for, wait_for_group

from .gateway import Gateway
from .states import PATIENT, state, wait_for_trouble

pytestmark = pytest.mark.lapse_only


@pytest.mark.parametrize("text, cause", [
    ("coordinator 127.0.0.1:1", "lapse.conf:1: coordinator: URL 1 must start with http://"),
    ("coordinator http://root:hidden@127.0.0.1:1", "coordinator-password"),
    ("coordinator http://127.0.0.1:1\nreplicaof 127.0.0.1 1", "remove replicaof"),
    ("cluster-enabled yes", "needs a coordinator"),
    ("shard a/b", "letters, digits"),
    ("coordinator https://127.0.0.1:1\ncoordinator-key-file absent.key", "absent.key: No such"),
    ("coordinator http://127.0.0.1:1\ncoordinator-ca-cert-file lapse.conf", "there is no TLS")])
def test_a_wrong_file_stops_the_start(lapse, tmp_path, text, cause):
    (tmp_path / "lapse.conf").write_text(text)
    result = run(lapse.path, "lapse.conf", "--port", free_port(), cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr
    assert "hidden" not in result.stdout + result.stderr


def test_a_url_that_leads_elsewhere_is_named_and_can_be_put_right(cluster, etcd, node):
    gateway = Gateway(etcd)
    gateway.redirects_to = etcd.urls
    node.call("SET", "k", "v")
    for url, cause in [
            (f"http://127.0.0.1:{free_port()}", "Connection refused"),
            (etcd.members[0].peer_url, "not etcd's client port"),
            (f"http://127.0.0.1:{cluster.node().port}", "check the port"),
            (etcd.urls.replace("http", "https"), "SSL"),
            (gateway.url, "redirect")]:
        node.call("CONFIG", "SET", "coordinator", url)
        wait_for_trouble(node, url, cause)
        assert node.call("GET", "k") == b"v"
    assert etcd.record() is None
    node.call("CONFIG", "SET", "coordinator", etcd.urls)
    assert wait_for_group(node)[0].call("GET", "k") == b"v"


def test_a_set_that_fails_leaves_the_node_without_a_coordinator(etcd, node):
    reply = node.attempt("CONFIG", "SET", "coordinator", etcd.urls, "port", etcd.members[0].port)
    assert isinstance(reply, Error)
    assert state(node, "coordinator_enabled") == "0"
    assert node.call("CONFIG", "GET", "replica-reads")[1] == b"bounded"
    assert node.call("INCR", "k") == 1 and etcd.record() is None


def test_urls_of_two_etcd_clusters_are_named(cluster, etcd):
    other = Etcd(cluster)
    node, = etcd.group(1)
    node.call("SET", "k", "v")
    node.call("CONFIG", "SET", "coordinator", f"{etcd.urls},{other.urls}")
    wait_for_trouble(node, "not of the same etcd cluster")
    assert node.call("GET", "k") == b"v" and other.record() is None


@pytest.mark.parametrize("change, cause", [
    (lambda record: "{", "JSON"),
    (lambda record: json.dumps({**record, "format": 99}), "format"),
    (lambda record: json.dumps({**record, "primary": "a:1"}), "primary"),
    (lambda record: json.dumps({**record, "cluster": "0123456789abcdef"}), "cluster")],
    ids=["cut-short", "newer", "unknown-primary", "foreign"])
def test_a_bad_record_is_named_and_changes_nothing(etcd, change, cause):
    nodes = etcd.group(2, **PATIENT)
    nodes[0].call("SET", "k", "v")
    text = change(etcd.record())
    etcd.put("lapse/shards/main", text)
    for node in nodes:
        wait_for_trouble(node, "record", cause)
        assert node.call("GET", "k") == b"v"
    assert etcd.get("lapse/shards/main") == text


def test_a_new_node_does_not_write_over_what_is_no_record(etcd):
    etcd.put("lapse/shards/main", "another program's\r\nvalue")
    wait_for_trouble(etcd.node(), "record")
    assert etcd.get("lapse/shards/main") == "another program's\r\nvalue"


def test_a_node_with_data_of_its_own_keeps_it_beside_a_running_shard(cluster, etcd):
    primary, = etcd.group(1)
    primary.call("SET", "theirs", "v")
    node = cluster.node()
    node.call("SET", "ours", "v")
    node.call("SET", "more", "v")
    node.call("CONFIG", "SET", "coordinator", etcd.urls)
    wait_for_trouble(node, "data")
    assert "keys=2" in node.info("keyspace")["db0"]
    assert primary.call("KEYS", "*") == [b"theirs"]


@pytest.mark.parametrize("role", [0, 1], ids=["primary", "replica"])
def test_two_nodes_with_one_name_are_named(etcd, role):
    nodes = etcd.group(2, **PATIENT)
    nodes[0].call("SET", "k", "v")
    record = etcd.record()
    twin = etcd.node(replica_announce_port=nodes[role].port, **PATIENT)
    wait_for(lambda: state(twin, "trouble"), "the trouble")
    wait_for_trouble(twin, "name", f"127.0.0.1:{nodes[role].port}", "bind")
    assert [node.call("INCR", "count") for node in nodes] == [1, 2]
    assert [node.call("GET", "k") for node in nodes] == [b"v", b"v"]
    assert etcd.record() == record and state(twin, "is_serving") == "0"
