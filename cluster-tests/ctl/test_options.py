"""Reaching a node, and mistakes on the command line."""

import pytest

from support import free_port

from .ctl import UNREACHABLE, USAGE, name


@pytest.mark.parametrize("words, cause", [
    ([], "say what to do"),
    (["stats"], "unknown verb stats"),
    (["status", "--colour"], "unknown option --colour"),
    (["status", "-p", "70000"], "-p takes a port"),
    (["status", "-t", "soon"], "-t takes a number"),
    (["status", "--shard"], "--shard needs a value"),
    (["status", "now"], "takes no argument"),
    (["backup"], "needs the path"),
    (["drain", "a", "b"], "one argument too many"),
    (["restore", "x", "--dry-run"], "restore does not take --dry-run"),
    (["status", "-u", "http://user:secret@127.0.0.1"], "-u takes a URL"),
    (["status", "--cacert", "x"], "without --tls"),
    (["status", "--tls", "--cacert", "absent.crt"], "--cacert: No such file"),
])
def test_wrong_usage_is_named(ctl, words, cause):
    error = ctl(None, "-p", free_port(), *words, code=USAGE)["error"]
    assert cause in error and "secret" not in error


def test_a_node_that_is_not_there(ctl):
    port = free_port()
    assert ctl(None, "-p", port, "status", code=UNREACHABLE)["error"] == (
        f"127.0.0.1:{port}: Connection refused")


def test_each_way_to_give_a_password(ctl, cluster):
    password = "p@ss word%"
    node = cluster.node(requirepass=password)
    node.call("AUTH", password)
    node.call("ACL", "SETUSER", "ops", "on", ">other", "+@all")
    assert "needs a password" in ctl(node, "status", code=UNREACHABLE)["error"]
    assert "WRONGPASS" in ctl(node, "-a", "x", "status", code=UNREACHABLE)["error"]
    ctl(node, "-a", password, "--no-auth-warning", "status")
    ctl(node, "status", environment={"REDISCLI_AUTH": password})
    ctl(node, "--askpass", "status", stdin=password + "\r\n")
    ctl(node, "--user", "ops", "--pass=other", "status")
    for login in ":p%40ss%20word%25", "p%40ss%20word%25", "ops:other":
        ctl(None, "-u", f"redis://{login}@{name(node)}/0", "status")


def test_a_socket_leads_to_the_other_nodes(ctl, cluster):
    primary = cluster.node(unixsocket="node.sock")
    replica = cluster.replica(primary)
    shard, = ctl(None, "-s", "node.sock", "status", cwd=primary.directory)["shards"]
    assert shard["in_sync"] == [name(primary), name(replica)]


def test_tls(ctl, cluster, authority, tmp_path):
    port = free_port()
    node = cluster.node(tls_port=port, **authority.directives())
    node.call("SETRANGE", "large", 1 << 20, "x")
    certificate, key = authority.issue("client")
    identity = ["--cert", certificate, "--key", key]
    trusting = ["-p", port, "--tls", "--cacert", authority.certificate]
    ctl(None, *trusting, *identity, "backup", tmp_path / "b.rdb")
    ctl(None, *trusting, *identity, "restore", "--yes", tmp_path / "b.rdb")
    ctl(None, *trusting, "status", code=UNREACHABLE)
    url = ["-u", f"rediss://127.0.0.1:{port}", *identity]
    assert "certificate" in ctl(None, *url, "status", code=UNREACHABLE)["error"]
    ctl(None, *url, "--insecure", "status")
