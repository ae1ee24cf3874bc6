"""The lab's cluster: starting it, each fault, and ending it."""

import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from scenarios.writer import Writer
from support import Connection, free_port, wait_for


def pids_of(status):
    return [status["pid"], *(node["pid"] for node in status["nodes"] + status["sentinels"])]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until_gone(pids):
    wait_for(lambda: not any(map(is_alive, pids)), "the processes to end")


def test_a_detached_lab_takes_consecutive_ports_and_down_leaves_nothing(lab):
    port = free_port(4)
    side_ports = "--sentinel-port", 0, "--page-port", 0
    banner = lab.run("up", "--detach", "--replicas", 3, "--port", port, *side_ports)
    status = lab.status()
    assert [(node["name"], node["port"], node["role"]) for node in status["nodes"]] == [
        ("n1", port, "primary"), *((f"n{i + 1}", port + i, "replica") for i in (1, 2, 3))]
    assert f"redis-cli -p {port + 3}" in banner and status["page"] in banner
    assert lab.call("n1", "CONFIG", "GET", "recover-from-replicas")[1] == b"yes"
    lab.call("n1", "SET", "k", "v")
    lab.run("sync")
    assert re.search(rf"^n4 +{port + 3} +replica +n1 +up +\d+ ms +1  -$", lab.run("status"), re.M)
    assert "already running" in lab.complaint("up", "--port", 0)
    lab.run("down")
    assert not lab.folder.exists() and not any(map(is_alive, pids_of(status)[1:]))
    wait_until_gone(pids_of(status))


def test_ctrl_c_keeps_the_files_that_are_not_the_labs(lab, tmp_path):
    folder = tmp_path / "my lab's $files"
    folder.mkdir()
    (folder / "notes").write_text("mine")
    process = lab.up("--dir", folder)
    lab.run("pause", "n2", "--dir", folder)
    os.kill(process.pid, signal.SIGINT)
    assert process.wait_for_exit() == 0
    assert os.listdir(folder) == ["notes"]


def test_the_banners_command_can_be_pasted_into_a_shell(lab, tmp_path):
    folder = tmp_path / "my lab's $files"
    banner = lab.run("up", "--detach", "--port", 0, "--replicas", 0, "--dir", folder)
    try:
        assert os.system(re.search("Stop it: +(.*)", banner)[1]) == 0
        assert not folder.exists()
    finally:
        lab.run("down", "--dir", folder)


def test_sigkill_leaves_no_process_and_down_clears_the_rest(lab):
    process = lab.up()
    lab.run("pause", "n3")
    pids = pids_of(lab.status())
    process.kill()
    wait_until_gone(pids)
    assert "left over" in lab.complaint("up", "--port", 0)
    assert "was killed" in lab.complaint("status")
    assert "Cleared" in lab.run("down")


def test_sigkill_in_a_scenario_leaves_no_process_and_no_file(lab, scenario):
    process = lab.start("run", scenario("pause n2\nwait 1h"), until="n2 paused")
    folder, = lab.root.iterdir()
    pids = re.findall(r'"pid": (\d+)', lab.run("status", "--json", "--dir", folder))
    assert len(pids) == 4
    process.kill()
    wait_until_gone(pids)
    assert not folder.exists()


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_each_fault_has_taken_effect_when_its_command_returns(lab, server, request):
    lab.up("--server", request.getfixturevalue(server).path, "--set", "replica-max-lag-ms=0")
    for fault, link in [("lag n2 1h", "up"), ("partition n2", "up"), ("cut n2", "down")]:
        lab.run(*fault.split())
        lab.call("n1", "SET", fault, "v")
        lab.run("sync", "n3")
        assert (lab.call("n2", "GET", fault), lab.call("n3", "GET", fault)) == (None, b"v")
        assert lab.node("n2")["link"] == link
        lab.run("heal")
        assert lab.call("n2", "GET", fault) == b"v"

    lab.run("pause", "n2")
    assert ") T " in Path(f"/proc/{lab.node('n2')['pid']}/stat").read_text()
    lab.call("n1", "SET", "paused", "v")
    lab.run("resume", "n2")
    assert lab.call("n2", "GET", "paused") == b"v"

    lab.run("kill", "n3")
    assert lab.roles() == ["primary", "replica", "down"]
    lab.run("restart", "n3")
    assert lab.call("n3", "DBSIZE") == 4

    lab.run("skew", "n1", "1h")
    assert int(lab.call("n1", "TIME")[0]) - time.time() == pytest.approx(3600, abs=60)


@pytest.mark.parametrize("by", ["lab", "client"])
def test_links_still_pass_the_relay_after_a_failover(lab, by):
    lab.up()
    if by == "lab":
        lab.run("failover", "n3")
    else:
        lab.call("n1", "FAILOVER", "TO", "127.0.0.1", lab.node("n3")["link_port"])
        wait_for(lambda: lab.status()["primary"] == "n3", "the lab to notice")
        lab.call("n2", "REPLICAOF", "127.0.0.1", lab.node("n3")["port"])
        lab.run("sync")
    assert lab.roles() == ["replica", "replica", "primary"]
    lab.run("partition", "n3")
    with Connection(lab.node("n3")["port"]) as client:
        assert client.pipeline([("SET", "k", "v"), ("WAIT", 1, 50)]) == ["OK", 0]
    lab.run("heal")
    assert [lab.call(name, "GET", "k") for name in ("n1", "n2")] == [b"v", b"v"]


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_a_failover_sends_the_old_primarys_clients_away(lab, server, request):
    lab.up("--replicas", 1, "--server", request.getfixturevalue(server).path)
    with Connection(lab.node("n1")["port"]) as client:
        client.call("PING")
        lab.run("failover")
        with pytest.raises(ConnectionError):
            client.call("PING")


def test_the_furthest_replica_is_promoted_and_a_sentinel_client_follows(lab):
    lab.up("--set", "sync-replicas=1")
    lab.run("partition", "n2")
    status = lab.status()
    with Connection(status["sentinel_port"]) as subscriber:
        subscriber.call("SUBSCRIBE", "+switch-master")
        writer = Writer([status["sentinel_port"]])
        lab.run("kill", "n1")
        assert subscriber.read()[2].split()[-1] == b"%d" % status["nodes"][2]["port"]
    lab.run("heal")
    writer.await_progress()
    writer.stop()
    assert lab.roles() == ["down", "replica", "primary"]
    assert not writer.missing_from(lab.call("n3", "SMEMBERS", "written"))
    assert writer.sentinel.discover_slaves("mymaster") == [
        ("127.0.0.1", status["nodes"][1]["port"])]


def test_the_sentinel_port_takes_inline_commands_but_not_a_browsers(lab):
    def exchange(request):
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(request)
            return client.makefile("rb").read()

    lab.up("--replicas", 1)
    port = lab.status()["sentinel_port"]
    assert exchange(b"PING\r\nQUIT\r\n") == b"+PONG\r\n+OK\r\n"
    assert exchange(b"*1\r\n$99999\r\n") == b"-ERR Protocol error: invalid bulk length\r\n"
    assert exchange(b"POST / HTTP/1.1\r\n\r\nSENTINEL FAILOVER mymaster\r\n") == b""
    assert lab.roles() == ["primary", "replica"]


def test_killing_all_promotes_nobody_on_the_way(lab):
    lab.up("--persist")
    lab.run("partition", "n1")
    lab.call("n1", "SET", "k", 1)
    assert lab.run("kill", "all") == "n1 killed\nn2 killed\nn3 killed\n"
    lab.run("restart", "all")
    assert lab.status()["primary"] == "n1" and lab.call("n1", "GET", "k") == b"1"


def test_no_failover_leaves_the_choice_to_the_user(lab):
    lab.up("--no-failover")
    lab.run("kill", "primary")
    lab.run("sync")
    assert lab.roles() == ["down", "replica", "replica"]
    lab.run("failover", "n3")
    lab.run("restart", "n1")
    assert [node["follows"] for node in lab.status()["nodes"]] == ["n3", "n3", None]


def test_a_primary_replaced_behind_a_partition_steps_down_when_it_heals(lab):
    lab.up()
    lab.run("partition", "n1")
    lab.run("failover", "n2")
    lab.call("n1", "SET", "k", "doomed")
    lab.call("n2", "SET", "k", "kept")
    assert lab.roles() == ["primary", "primary", "replica"]
    lab.run("heal")
    assert lab.roles() == ["replica", "primary", "replica"]
    assert lab.call("n1", "GET", "k") == b"kept"
