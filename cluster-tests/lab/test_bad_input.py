"""Each mistake on the lab's command line gets one line that names its cause."""

import socket

import pytest

from support import free_port

USAGE = 2


@pytest.mark.parametrize("command, status, cause", [
    ("explode", USAGE, "unknown command 'explode'"),
    ("up --replicas many", USAGE, "--replicas takes a number from 0 to 15, not 'many'"),
    ("up --port 65535", USAGE, "no room for the replicas"),
    ("up --port", USAGE, "--port needs a value"),
    ("up --set port=1", USAGE, "--set cannot change port"),
    ("up --sentinel --no-failover", USAGE, "contradict"),
    ("status --seed 1", USAGE, "unknown option '--seed'"),
    ("lag n2", USAGE, "write `lag NODE 200ms`"),
    ("lag n2 200", USAGE, "bad duration '200'"),
    ("lag n2 -1s", USAGE, "cannot be negative"),
    ("skew n2 1e9s", USAGE, "bad duration '1e9s'"),
    ("up --etcd --sentinel", USAGE, "etcd decides who leads"),
    ("up --shards 16 --replicas 3", USAGE, "at most 48 nodes"),
    ("up --set tls-port=yes", USAGE, "--set tls-port takes"),
    ("throttle n1 fast", USAGE, "bad rate 'fast'"),
    ("reject n1 SORRY", USAGE, "unknown error 'SORRY'"),
    ("stall client:", USAGE, "write client:NAME"),
    ("partition n1 n2 up", USAGE, "a direction is `in` or `out`"),
    ("heal n1 skew", USAGE, "heal undoes lag"),
    ("advance -1h", USAGE, "cannot be negative"),
    ("move b 10 16384", USAGE, "slots run from 0 to 16383"),
    ("check --duration 2h", USAGE, "at most 1h"),
    ("run absent.scenario", USAGE, "cannot read absent.scenario: No such file"),
    ("kill n1", 1, "no lab is running"),
    ("demo absent", 1, "unknown demo 'absent'"),
    ("up --port 0 --server /absent/redis-server", 1, "'/absent/redis-server': no such program"),
    ("up --port 0 --server true", 1, "is not a lapse, Redis or Valkey server"),
    ("up --port 0 --sentinel --sentinel-server /absent", 1, "cannot run the Sentinel '/absent'"),
    ("up --port 0 --detach --set maxmemory=plenty", 1, "maxmemory"),
    ("up --port 0 --etcd --etcd-server /absent", 1, "cannot run the etcd '/absent'"),
    ("up --port 0 --set aclfile=/absent", 1, "cannot read /absent"),
    ("up --port 0 --tls --set tls-cert-file=/a --set tls-key-file=/b", 1, "cannot use /a: No such"),
    ("up --port 0 --dir /dev/null/lab", 1, "cannot create /dev/null/lab"),
])
def test_a_bad_command_line(lab, command, status, cause):
    assert cause in lab.complaint(*command.split(), status=status)


def test_a_taken_port_says_what_to_do(lab):
    port = free_port(3)
    with socket.create_server(("127.0.0.1", port + 1)):
        line = lab.complaint("up", "--port", port)
    assert f"port {port + 1} is already in use" in line and "--port" in line


def test_a_folder_with_a_nodes_name_in_it_is_left_alone(lab, tmp_path):
    (tmp_path / "n2").write_text("mine")
    assert "n2 is in the lab's way" in lab.complaint("up", "--port", 0, "--dir", tmp_path)
    lab.run("down", "--dir", tmp_path)
    assert (tmp_path / "n2").read_text() == "mine"


def test_a_refused_order_changes_nothing(lab):
    lab.up("--real-clocks")
    lab.run("kill", "n3")
    lab.run("cut", "n2")
    for order, cause in [("kill n4", "unknown node 'n4': this lab has n1 to n3"),
                         ("kill \x1b[2J", "unknown node '?[2J'"),
                         ("pause n3", "n3 is down"),
                         ("failover n1", "n1 is already the primary"),
                         ("failover n2", "n2 cannot reach the primary"),
                         ("failover n3", "n3 is down"),
                         ("skew n2 5s", "--real-clocks")]:
        assert cause in lab.complaint(*order.split())
    assert lab.roles() == ["primary", "replica", "down"]
