"""A lab that is set up like production: passwords, users, TLS, files, and a changing size."""

import json
import ssl
import urllib.request

import pytest
import redis

from support import Connection, free_port

SURVIVES_FAILOVER = "n1 SET k v\nsync\nfailover n2\nsync\nn3 GET k -> v\n"


def client(status, index=0):
    options = {"ssl_ca_certs": status["tls"]["ca_file"]} if status["tls"] else {}
    return redis.from_url(status["nodes"][index]["url"], **options)


@pytest.mark.parametrize("options", [
    ["--password", "a b\"c@é"], ["--set", "requirepass='a b\"c@é'"],
    ["--set", "user=default on '>a b\"c@é' ~* &* +@all"]], ids=["option", "directive", "user"])
def test_a_password_guards_the_nodes_and_stays_off_the_page(lab, scenario, options):
    lab.up(*options)
    status = lab.status()
    with Connection(status["nodes"][1]["port"]) as stranger:
        assert stranger.attempt("GET", "k").code == "NOAUTH"
        assert stranger.call("AUTH", 'a b"c@é') == "OK"
    lab.run("run", scenario(SURVIVES_FAILOVER), "--dir", lab.folder)
    assert client(status, 2).get("k") == b"v"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(status["page"] + "state") as response:
        state = response.read().decode()
    assert "redis://" not in state and status["lab_password"] not in state


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_users_come_from_a_file_that_stays_as_it_is(lab, tmp_path, server, request):
    rules = "user default off\nuser web on >pw ~web:* +@all"
    (tmp_path / "users.acl").write_text(rules)
    lab.up("--set", f"aclfile={tmp_path}/users.acl",
           "--server", request.getfixturevalue(server).path)
    with Connection(lab.node("n1")["port"]) as web:
        web.call("AUTH", "web", "pw")
        assert web.call("SET", "web:1", "v") == "OK"
        assert web.attempt("SET", "other", "v").code == "NOPERM"
        web.call("ACL", "SAVE")
    lab.run("sync")
    assert lab.node("n3")["keys"] == 1
    assert (tmp_path / "users.acl").read_text() == rules


def test_tls_with_the_labs_own_certificates(lab, scenario):
    lab.up("--tls", "--password", "secret")
    status = lab.status()
    large = bytes(range(256)) * 8192
    assert client(status).set("large", large) and client(status).get("large") == large
    with Connection(status["nodes"][0]["port"]) as plain, pytest.raises(ConnectionError):
        plain.call("PING")
    lab.run("run", scenario(SURVIVES_FAILOVER), "--dir", lab.folder)
    lab.run("reject", "n3", "LOADING")
    with pytest.raises(redis.BusyLoadingError):
        client(status, 2).get("k")


def test_tls_ports_with_the_users_certificates(lab, authority):
    port = free_port(3)
    settings = {**authority.directives(), "tls_port": port, "tls_replication": "yes"}
    lab.up(*(f"--set={name.replace('_', '-')}={value}" for name, value in settings.items()))
    lab.call("n1", "SET", "k", "v")
    lab.run("sync")
    with Connection(port + 2, tls=authority.client_context(authority.issue("web"))) as known:
        assert known.call("GET", "k") == b"v"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        with Connection(port + 2, tls=authority.client_context(None)) as unknown:
            unknown.call("PING")


@pytest.mark.parametrize("options, order, kept", [
    ([], "stop", None), (["--persist"], "kill", b"v"),
    (["--set", "save=3600 1"], "stop", b"v"), (["--set", "save=3600 1"], "kill", None)])
def test_a_node_restarts_with_what_it_has_on_disk(lab, options, order, kept):
    lab.up("--replicas", 0, *options)
    lab.call("n1", "SET", "k", "v")
    lab.run(order, "n1")
    assert lab.node("n1")["state"] == "down"
    lab.run("restart", "n1")
    assert lab.call("n1", "GET", "k") == kept


def test_nodes_come_and_go(lab):
    lab.up("--replicas", 1)
    lab.call("n1", "SET", "k", "v")
    assert "n3 added" in lab.run("add")
    assert lab.call("n3", "GET", "k") == b"v"
    assert "give `failover` first" in lab.complaint("remove", "n1")
    lab.run("failover", "n3")
    lab.run("remove", "n1")
    assert not (lab.folder / "n1").exists()
    assert "this lab has n2 to n3" in lab.complaint("kill", "n1")
    lab.run("stop", "primary")
    assert lab.roles() == ["primary", "down"]
    lab.run("add")
    assert (lab.node("n1")["follows"], lab.call("n1", "GET", "k")) == ("n2", b"v")


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_time_advances_for_every_node(lab, server, request):
    lab.up("--server", request.getfixturevalue(server).path)
    lab.call("n1", "SET", "hour", "v", "EX", 3600)
    lab.call("n1", "SET", "day", "v", "EX", 86400)
    lab.run("advance", "2h")
    lab.run("add")
    for name in "n3", "n4", "n1":
        assert lab.call(name, "GET", "hour") is None
        assert 79_000 < lab.call(name, "TTL", "day") <= 79_200


def test_every_command_speaks_json(lab, scenario):
    def answer(*arguments):
        return json.loads(lab.attempt(*arguments, "--json").stdout)

    assert "no lab is running" in answer("status")["error"]
    assert "stale-read" in [demo["name"] for demo in answer("demo")["demos"]]
    port = free_port(3)
    failed = answer("run", scenario('n3 CONFIG GET port\nn1 ECHO "\\xff" -> 1'), "--port", port)
    assert not failed["passed"] and "expected 1" in failed["error"]
    assert [row["reply"] for row in failed["timeline"]] == [f"[port, {port + 2}]", '"\\xff"']
    assert answer("up", "--detach", "--port", 0)["primary"] == "n1"
    assert answer("pause", "n2")["events"] == ["n2 paused"]
    assert "unknown node" in answer("pause", "n9")["error"]
    assert answer("down") == {"stopped": True, "cleared": False}
