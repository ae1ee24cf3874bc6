"""The recipe of docs/scaling-reads.md, from its own text, under applications that know nothing
of it."""

import contextlib
import itertools
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import Connection, Process, fetch, free_port, output_of, running, scrape, wait_for

from .documents import code_blocks

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]

HERE = Path(__file__).parent
HOST = "127.0.0.1"
PASSWORD = "change-me"
LAG_S = 0.2
FAILOVERS = 20

PAGE = code_blocks("scaling-reads.md")


class Machine:
    """One of the page's three. The others reach it through a relay."""

    def __init__(self, cluster):
        self.metrics_port = free_port()
        config = cluster.directory / f"lapse{self.metrics_port}.conf"
        config.write_text(PAGE["lapse.conf"])
        self.node = cluster.node(config=config, metrics_port=self.metrics_port)
        self.relay = cluster.relay(self.node)
        self.node.call("AUTH", PASSWORD)
        self.node.call("CONFIG", "SET", "replica-announce-port", self.relay.port)

    def has_replicas(self, count):
        return len(self.node.call("ROLE")[2]) == count


def run_block(title, machines):
    """With these machines as the page's first, second and third."""
    text = PAGE[title]
    ports = ""
    for number, machine in enumerate(machines, 1):
        text = text.replace(f"10.0.0.{number} 6379", f"{HOST} {machine.relay.port}")
        text = text.replace(f"10.0.0.{number}:9121", f"{HOST}:{machine.metrics_port}")
        ports += f"10.0.0.{number}) port={machine.node.port};; "
    redirect = f'cli() {{ case $2 in {ports}esac; shift 2; redis-cli -e -p $port "$@"; }}\n'
    output_of("sh", "-ec", redirect + text.replace("redis-cli", "cli"), timeout_s=20,
              environment={"REDISCLI_AUTH": PASSWORD, "no_proxy": "*"})


@pytest.fixture
def machines(cluster):
    started = [Machine(cluster) for _ in range(3)]
    run_block("Make the first node the primary", started)
    wait_for(lambda: started[0].has_replicas(2) and
             all(fetch(each.metrics_port, "/ready")[0] == 200 for each in started), "the replicas")
    return started


@pytest.fixture
def balancer(machines, tmp_path):
    """Its port."""
    def is_up():
        with contextlib.suppress(OSError), Connection(port):
            return True

    port = free_port()
    text = PAGE["haproxy.cfg"].replace("bind :6379", f"bind {HOST}:{port}")
    for number, machine in enumerate(machines, 1):
        text = text.replace(f"10.0.0.{number}:6379 port 9121",
                            f"{HOST}:{machine.node.port} port {machine.metrics_port}")
    assert "10.0.0." not in text
    (tmp_path / "haproxy.cfg").write_text(text)
    with running("/usr/sbin/haproxy", "-db", "-f", tmp_path / "haproxy.cfg"):
        wait_for(is_up, "HAProxy")
        yield port


@contextlib.contextmanager
def connected(port):
    with Connection(port) as connection:
        connection.call("AUTH", PASSWORD)
        yield connection


def connect_to_each(balancer, stack):
    def has_reached_all():
        connection = stack.enter_context(connected(balancer))
        by_port[connection.info("server")["tcp_port"]] = connection
        return len(by_port) == 3

    by_port = {}
    wait_for(has_reached_all, "the balancer to lead to every node")
    return list(by_port.values())


def count_around(connections, stopped):
    """Each write is read at once on the other nodes, and none may be lost or run twice."""
    count = 0
    while not stopped.is_set():
        count += 1
        assert connections[count % 3].call("INCR", "count") == count
        for connection in connections:
            connection.send("GET", "count")
        assert [connection.read() for connection in connections] == [b"%d" % count] * 3
    return count


@contextlib.contextmanager
def celery_worker(directory, environment):
    arguments = ["-B", "-m", "celery", "--workdir", HERE, "-A", "celery_sums", "worker",
                 "--pool=solo", "--without-mingle", "--without-gossip"]
    worker = Process(sys.executable, directory, arguments, environment)
    worker.start()
    try:
        yield
        # It would reconnect, and only its log tells.
        assert not re.search("Traceback|ERROR|CRITICAL|[Cc]onnection", worker.log())
    finally:
        print(worker.log())
        worker.kill()


def assert_only_routine_errors(node):
    """A library sends a script's text once its hash is unknown. A node that asks for a forwarding
    link just as roles change is told to try again. After each HELLO, ioredis tries a command of
    Redis Enterprise."""
    commands, errors = node.info("commandstats"), node.info("errorstats")
    failed = {name for name, counts in commands.items()
              if not counts.endswith("rejected_calls=0,failed_calls=0")}
    assert failed <= {"cmdstat_evalsha", "cmdstat_lapse.sync"}
    hellos = re.match(r"calls=(\d+)", commands.get("cmdstat_hello", "calls=0"))[1]
    assert errors.pop("errorstat_ERR", "count=0") == f"count={hellos}"
    assert set(errors) <= {"errorstat_NOSCRIPT", "errorstat_TRYAGAIN"}


def test_applications_notice_nothing_of_twenty_failovers(machines, balancer, npm, tmp_path):
    environment = {**npm, "CACHE": f"redis://:{PASSWORD}@{HOST}:{balancer}"}
    with contextlib.ExitStack() as stack:
        connections = connect_to_each(balancer, stack)
        stack.enter_context(celery_worker(tmp_path, environment))
        applications = [
            stack.enter_context(running(*command, environment=environment, cwd=HERE))
            for command in [(sys.executable, "-B", "django_site.py"),
                            (sys.executable, "-B", "celery_sums.py"), ("node", "bullmq_jobs.js")]]
        assert [each.stdout.readline() for each in applications] == ["running\n"] * 3
        for machine in machines:
            machine.relay.lag(LAG_S)
        stopped = threading.Event()
        counting = stack.enter_context(ThreadPoolExecutor()).submit(
            count_around, connections, stopped)
        stack.callback(stopped.set)

        for _ in range(FAILOVERS):
            run_block("Hand over from the first node to the second", machines)
            machines = [*machines[1:], machines[0]]
            wait_for(lambda: machines[0].has_replicas(2), "both replicas")

        for machine in machines:
            machine.relay.heal()
        stopped.set()
        counts = [counting.result()]
        for application in applications:
            output = application.communicate("stop\n", timeout=30)[0]
            assert application.returncode == 0, application.args
            counts.append(int(output))
        print("rounds, pages, tasks and jobs:", counts)
        assert min(counts) > 2
    for machine in machines:
        assert_only_routine_errors(machine.node)
        figures = scrape(machine.metrics_port)
        assert figures["fresh_reads_total"] > 0 and figures["forwarded_commands_total"] > 0


def test_a_scan_can_go_from_node_to_node(machines):
    keys = {b"%d" % number for number in range(3000)}
    machines[1].node.client.pipeline([("SET", key, "v") for key in keys])
    found, cursor = set(), 0
    for machine in itertools.cycle(machines):
        cursor, batch = machine.node.call("SCAN", cursor, "COUNT", 100)
        found.update(batch)
        if cursor == b"0":
            break
    assert found == keys


def test_the_balancer_leaves_a_replica_that_is_cut_off_and_returns(machines, balancer):
    def ports_reached():
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            return {int(stack.enter_context(connected(balancer)).info("server")["tcp_port"])
                    for _ in machines}

    primary, replica, _ = machines
    for machine in machines:
        machine.node.call("CONFIG", "SET", "replica-wait-ms", 300)
    primary.relay.cut()
    wait_for(lambda: ports_reached() == {primary.node.port}, "the replicas to be left")
    primary.relay.heal()
    wait_for(lambda: replica.node.port in (ports_reached() or ()), "one to be back")
