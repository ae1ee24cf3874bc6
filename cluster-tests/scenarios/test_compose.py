"""The compose files, as docker-compose reads them, with each service run as a plain process."""

import functools
import os
import re

import pytest
import yaml

from support import (Connection, Node, Process, Program, free_port, output_of, run, wait_for,
                     wait_for_group, wait_for_sync)

from .documents import ROOT
from .health import is_healthy
from .sentinels import order_failover, wait_for_successor, wait_until_acquainted

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]

DOCKER = ROOT / "docker"
HOST = "127.0.0.1"
PASSWORD = r"$HOME;`id`#*\n"


def read_services(name):
    written = yaml.safe_load((DOCKER / name).read_text())
    # Debian 12's docker-compose is older than the project's name.
    assert written.pop("name").startswith("lapse")
    resolved = output_of("docker-compose", "--project-directory", DOCKER, "-f", "-", "config",
                         stdin=yaml.safe_dump(written), environment={"LAPSE_PASSWORD": PASSWORD})
    services = yaml.safe_load(resolved.replace("$$", "$"))["services"]
    published = [port for service in services.values() for port in service.get("ports", ())]
    assert published and all(HOST in str(port) for port in published)
    assert all(service["stop_grace_period"] in ("2m", "2m0s")
               for name, service in services.items() if name != "network")
    return services


@pytest.fixture
def start_service(build, cluster):
    def start(port, command, environment):
        path = f"{DOCKER}:{build}:{os.environ['PATH']}"
        node = cluster.start(Node(Program("env"), cluster.new_directory(), port, command,
                                  {**environment, "PATH": path}))
        node.call("AUTH", PASSWORD)
        return node
    return start


def ask(port, *command):
    with Connection(port) as connection:
        return connection.pipeline([("AUTH", PASSWORD), command])[1]


def test_the_cluster_fails_over_and_keeps_its_roles_through_restarts(start_service):
    services = read_services("compose.yaml")
    del services["network"]
    written = {name: service["environment"]["HEALTH_PORT"] for name, service in services.items()}
    ports = {port: free_port() for port in written.values()}

    def start(name):
        service = services[name]
        seed = service["environment"]["SEED"].replace("bind *", f"bind {HOST}")
        seed = re.sub(r"\d+", lambda number: str(ports.get(number[0], number[0])), seed)
        return start_service(ports[written[name]], service["entrypoint"] + service["command"],
                             {"SEED": seed})

    nodes = [start(name) for name in ("n1", "n2", "n3")]
    wait_for_sync(*nodes)
    watchers = [start(name) for name in ("s1", "s2", "s3")]
    assert all(is_healthy(node.port) for node in nodes + watchers)
    sentinels = [functools.partial(ask, node.port) for node in watchers]
    wait_until_acquainted(sentinels, "mymaster")
    nodes[0].call("SET", "k", "v")
    order_failover(sentinels[0], "mymaster")
    successor = wait_for_successor(sentinels, "mymaster", (HOST, nodes[0].port))

    for node in watchers[0], nodes[0], next(node for node in nodes if node.port == successor[1]):
        node.stop()
        assert not is_healthy(node.port)
        node.start()
    assert ask(nodes[0].port, "ROLE")[:3] == [b"slave", HOST.encode(), successor[1]]
    assert ask(successor[1], "ROLE")[0] == b"master"
    assert wait_for_successor(sentinels, "mymaster", (HOST, nodes[0].port)) == successor
    wait_for(lambda: ask(successor[1], "GET", "k") == b"v", "the primary to recover its data")


def test_the_nodes_under_etcd_fail_over(cluster, start_service, tmp_path):
    services = read_services("compose.etcd.yaml")
    port_of = functools.cache(lambda written: str(free_port()))

    def command_of(name):
        return [re.sub(r"\b(75|23[78])\d\d\b", lambda port: port_of(port[0]), word)
                .replace("/etc/lapse", str(DOCKER))
                for word in services[name]["entrypoint"] + services[name]["command"]]

    for name in "e1", "e2", "e3":
        (tmp_path / name).mkdir()
        member = Process("env", tmp_path / name, command_of(name), {})
        member.start()
        cluster.at_close(member.kill)
    primary, *others = wait_for_group(*(
        start_service(int(port_of(services[name]["environment"]["HEALTH_PORT"])),
                      [*command_of(name), "--bind", HOST], {}) for name in ("n1", "n2", "n3")))
    assert all(is_healthy(node.port) for node in (primary, *others))
    others[0].call("SET", "k", "v")
    primary.kill()
    assert [node.call("GET", "k") for node in wait_for_group(*others)] == [b"v", b"v"]


def test_the_naive_replica_serves_what_the_default_one_hides(start_service):
    services = read_services("compose.naive.yaml")
    ports = {name: free_port() for name in services}
    here = {"primary": HOST, "6379": str(ports["primary"])}
    primary, replica, naive = (
        start_service(
            ports[name],
            ["lapse-server", DOCKER / "lapse.conf", "--bind", HOST, "--port", str(ports[name]),
             *(here.get(word, word) for word in services[name]["command"])], {})
        for name in ("primary", "replica", "naive"))
    wait_for_sync(primary, replica, naive)
    primary.call("SET", "k", "v", "PX", 1)
    wait_for_sync(primary, replica, naive)
    wait_for(lambda: replica.call("GET", "k") is None, "the key to be hidden")
    assert naive.call("GET", "k") == b"v"


@pytest.mark.parametrize("password", ["two words", "it's", 'a"b', "line\n"])
def test_a_password_that_sentinel_would_corrupt_is_refused(tmp_path, password):
    result = run(DOCKER / "start-from-seed", "true", "--requirepass", password, cwd=tmp_path,
                 environment={"SEED": ""})
    assert result.returncode == 2 and "a space or a quote" in result.stderr
