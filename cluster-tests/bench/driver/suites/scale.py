"""Past one machine: 500 simulated shards, one real node that knows of as many, and 16 real ones."""

import base64
import contextlib
import itertools
import json
import statistics
import threading
import time
from http.client import HTTPConnection, HTTPResponse
from typing import Any, Callable, Iterator

from support import Error, Node, wait_for
from support.etcd import Etcd
from support.processes import output_of
from support.shards import SLOT_COUNT, Shards, slot_of

from ..cluster import Cluster, Stage
from ..groups import start_etcd, unpinned
from ..rows import COST, COUNT, MEGABYTES, MILLISECONDS, SECONDS, Experiment, Rounds, Row, Unit
from ..server import process_cpu_seconds
from ..settings import LAPSE, Failure
from .outages import Writer

PLANNED_SHARDS = 500
REAL_SHARDS = 16
KEYS = 200_000
REST_S = 4
WATCHES = 200
MICROSECONDS = Unit(" µs")
REQUESTS = "probes", "pages", "audits", "transactions", "watches"

Figures = Iterator[float]


def _once(rows: list[Row], measure: Callable[[Cluster], Figures]) -> Experiment:
    def run(cluster: Cluster) -> list[float]:
        with unpinned(cluster):
            return list(measure(cluster))
    return Experiment(tuple(rows), Stage(), run, Rounds.ONCE, spoils=True, only_peer=LAPSE)


def _shard_count(cluster: Cluster, full: int) -> int:
    return max(3, round(full * min(1, cluster.settings.scale)))


def _output_of(cluster: Cluster, program: str, *arguments: object) -> str:
    return output_of(cluster.settings.build / program, *arguments, timeout_s=None)


def _seconds_of(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


# The simulation

def _load_rows(name: str) -> list[Row]:
    return [Row(f"scale/{name}-requests", "etcd's requests a second meanwhile", COUNT),
            Row(f"scale/{name}-events", "Its watch events a second", COUNT),
            Row(f"scale/{name}-bytes", "Its traffic a second", MEGABYTES),
            Row(f"scale/{name}-cpu", "The CPU of its three members, of one core", COST)]


def _load_of(phase: dict[str, Any]) -> Figures:
    for total in (sum(phase[each] for each in REQUESTS), phase["events"], phase["bytes"] / 1e6,
                  phase["cpu_us"] / 1e4):
        yield total / phase["seconds"]


def simulated(cluster: Cluster) -> Figures:
    lines = _output_of(cluster, "lapse-scale", "ready", _shard_count(cluster, PLANNED_SHARDS))
    phases = {phase["phase"]: phase for phase in map(json.loads, lines.splitlines())}
    failover = phases["failover"]
    yield from (phases["rest"]["seconds"], *_load_of(phases["rest"]))
    yield from (1000 * phases["change"]["seconds"], phases["break"]["seconds"])
    yield from (failover["median"], failover["worst"], failover["known"], *_load_of(failover))


# What the simulation's etcd is checked against

def _etcd_cpu_seconds(etcd: Etcd) -> float:
    return sum(process_cpu_seconds(member.pid) for member in etcd.members)


def etcd_costs(cluster: Cluster) -> Figures:
    etcd = start_etcd(cluster)
    key = base64.b64encode(b"key").decode()
    put = {"success": [{"request_put": {"key": key, "value": 400 * "v"}}]}

    def ask(connection: HTTPConnection, path: str, body: object) -> HTTPResponse:
        connection.request("POST", f"/v3/{path}", json.dumps(body))
        return connection.getresponse()

    def cpu_us(times: int, path: str, body: object, *watches: HTTPResponse) -> float:
        before = _etcd_cpu_seconds(etcd)
        for _ in range(times):
            ask(caller, path, body).read()
            for watch in watches:
                watch.readline()
        return 1e6 * (_etcd_cpu_seconds(etcd) - before) / times

    with contextlib.ExitStack() as cleanup:
        caller, *watchers = (
            cleanup.enter_context(contextlib.closing(HTTPConnection(
                "127.0.0.1", etcd.members[number % 3].port, timeout=10)))
            for number in range(1 + WATCHES))
        yield cpu_us(500, "kv/range", {"key": key, "count_only": True})
        yield (transaction_us := cpu_us(200, "kv/txn", put))
        yield 1000 * statistics.median(_seconds_of(lambda: ask(caller, "kv/txn", put).read())
                                       for _ in range(21))
        watches = [ask(each, "watch", {"create_request": {"key": key}}) for each in watchers]
        for watch in watches:
            watch.readline()
        yield (cpu_us(30, "kv/txn", put, *watches) - transaction_us) / WATCHES


# One real node

def _put_record(etcd: Etcd, cluster_id: str, number: int, count: int, epoch: int) -> None:
    """Of a shard that does not run. Its primary changes with the epoch."""
    members = [{"name": f"s{number}-{copy}.invalid:7000", "id": f"{3 * number + copy + 1:016x}",
                "in_sync": True} for copy in range(3)]
    etcd.put(f"lapse/shards/other{number}", json.dumps({
        "format": 1, "cluster": cluster_id, "epoch": epoch, "members": members,
        "primary": members[epoch % 3]["name"],
        "slots": [[number * SLOT_COUNT // count, (number + 1) * SLOT_COUNT // count - 1]]}))


def _cluster_info_has(node: Node, line: str) -> bool:
    return f"{line}\r\n".encode() in node.call("CLUSTER", "INFO")


def one_node(cluster: Cluster) -> Figures:
    etcd, count = start_etcd(cluster), _shard_count(cluster, PLANNED_SHARDS)
    node = Shards(etcd, 1, assign=False).nodes[0]
    cluster_id, empty_bytes = etcd.record("s0")["cluster"], node.memory_bytes("VmRSS")
    for number in range(count):
        _put_record(etcd, cluster_id, number, count, 1)
    wait_for(lambda: _cluster_info_has(node, f"cluster_size:{count}"), "the records")
    for subcommand in "SLOTS", "SHARDS", "NODES":
        node.call("CLUSTER", subcommand)
    yield (node.memory_bytes("VmRSS") - empty_bytes) / 1e6

    epochs = itertools.count(2)

    def change() -> None:
        _put_record(etcd, cluster_id, 0, count, next(epochs))

    def cpu_us(times: int, *actions: Callable[[], object]) -> float:
        before = process_cpu_seconds(node.pid)
        for _, action in itertools.product(range(times), actions):
            action()
        return 1e6 * (process_cpu_seconds(node.pid) - before) / times
    change_us = cpu_us(200, change)
    yield change_us
    for subcommand in "SLOTS", "SHARDS", "NODES":
        def ask(subcommand: str = subcommand) -> None:
            node.call("CLUSTER", subcommand)
        ask()
        yield cpu_us(20, ask)
        yield cpu_us(20, change, lambda: time.sleep(0.005), ask) - change_us


# Sixteen real shards

def _fill(shards: Shards, count: int) -> None:
    by_slot: list[list[str]] = [[] for _ in range(SLOT_COUNT)]
    for key in (f"key:{number:016}" for number in range(count)):
        by_slot[slot_of(key)].append(key)
    for name, (primary, *_) in shards.groups.items():
        primary.client.pipeline([("SET", key, 32 * "v") for first, last in shards.ranges(name)
                                 for keys in by_slot[first:last + 1] for key in keys])


def _key_count(shards: Shards) -> int:
    return sum(primary.call("DBSIZE") for primary in shards.primaries)


def _etcd_cpu_percent(etcd: Etcd) -> float:
    before = _etcd_cpu_seconds(etcd)
    seconds = _seconds_of(lambda: time.sleep(REST_S))
    return 100 * (_etcd_cpu_seconds(etcd) - before) / seconds


def _spread_of_a_switchover_s(shards: Shards) -> float:
    """From the command, until the last node has announced the new primary."""
    with contextlib.ExitStack() as cleanup:
        listeners = [cleanup.enter_context(node.connect()) for node in shards.nodes]
        for listener in listeners:
            listener.call("SUBSCRIBE", "+switch-master")
        seconds = _seconds_of(lambda: [shards.primaries[0].call("FAILOVER"),
                                       *(listener.read() for listener in listeners)])
    return seconds


def _kill_a_third(shards: Shards) -> Figures:
    victims = {shards.key_of(name, "set"): shards.groups[name]
               for name in list(shards.groups)[:len(shards.groups) // 3]}
    writers = {key: Writer(primary.connect(), key, key) for key, (primary, _) in victims.items()}
    wait_for(lambda: all(len(each.acknowledged) > 100 for each in writers.values()), "writes")
    connections = {key: replica.connect() for key, (_, replica) in victims.items()}
    outages_s: list[float] = []

    def await_successor(key: str) -> None:
        while isinstance(connections[key].attempt("SADD", key, "after"), Error):
            time.sleep(0.001)
        outages_s.append(time.monotonic() - killed_at)
    killers = [threading.Thread(target=primary.kill) for primary, _ in victims.values()]
    probes = [threading.Thread(target=await_successor, args=[key], daemon=True) for key in victims]
    killed_at = time.monotonic()
    for threads in killers, probes:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(30)
    if len(outages_s) < len(victims):
        raise Failure("a shard has no new primary")
    yield max(outages_s)
    yield sum(len(writer.acknowledged.keys() - set(connections[key].call("SMEMBERS", key)))
              for key, writer in writers.items())


def real(cluster: Cluster) -> Figures:
    count, keys = _shard_count(cluster, REAL_SHARDS), cluster.settings.scaled(KEYS)
    etcd = start_etcd(cluster)
    yield _etcd_cpu_percent(etcd)
    shards = Shards(etcd, count - 1, 2, assign=False, save="")

    def rebalance() -> None:
        _output_of(cluster, "lapse-ctl", "-p", shards.nodes[0].port, "rebalance")
    yield _seconds_of(rebalance)
    shards.settle()
    _fill(shards, keys)
    added = shards.add(f"s{count - 1}", 2)[0]
    yield _seconds_of(rebalance)
    shards.settle()
    if _key_count(shards) != keys or added.call("DBSIZE") == 0:
        raise Failure("the keys are not where they belong")
    yield 1000 * _spread_of_a_switchover_s(shards)
    shards.settle()
    yield _etcd_cpu_percent(etcd)
    yield from _kill_a_third(shards)


def _reply_rows(name: str) -> list[Row]:
    return [Row(f"scale/node-{name.lower()}", f"Its CPU for `CLUSTER {name}`", MICROSECONDS),
            Row(f"scale/node-{name.lower()}-new", "The same just after a change", MICROSECONDS)]


EXPERIMENTS = [
    _once([Row("scale/rest", "500 simulated shards of three nodes rest for", SECONDS),
           *_load_rows("rest"),
           Row("scale/change", "One change, until every node has it", MILLISECONDS),
           Row("scale/break", "The same just after a member of etcd has broken all its watches",
               SECONDS),
           Row("scale/third", "A third of the primaries die at once: until a shard acknowledges a "
               "write, median", SECONDS),
           Row("scale/third-worst", "The worst", SECONDS),
           Row("scale/third-known", "Until every node knows every new primary", SECONDS),
           *_load_rows("third")], simulated),
    _once([Row("scale/etcd-probe", "A real etcd: the CPU of its three members for a probe",
               MICROSECONDS),
           Row("scale/etcd-transaction", "For a transaction", MICROSECONDS),
           Row("scale/etcd-commit", "The time that one takes, median", MILLISECONDS),
           Row("scale/etcd-event", "Their CPU for a watch event", MICROSECONDS)], etcd_costs),
    _once([Row("scale/node-memory", "A real node with 500 records in a real etcd: its extra "
               "resident memory", MEGABYTES),
           Row("scale/node-change", "Its CPU for a change to another shard", MICROSECONDS),
           *_reply_rows("SLOTS"), *_reply_rows("SHARDS"), *_reply_rows("NODES")], one_node),
    _once([Row("scale/real-idle", "The CPU of etcd's three members without nodes, of one core",
               COST),
           Row("scale/real-assign", "15 real shards of two: `rebalance` assigns the slots",
               SECONDS),
           Row("scale/real-rebalance", "With 200,000 keys, it fills a 16th", SECONDS),
           Row("scale/real-change", "A switchover, until all 32 nodes have announced it",
               MILLISECONDS),
           Row("scale/real-rest", "etcd's CPU at rest", COST),
           Row("scale/real-third", "Five primaries die at once: until the last shard acknowledges "
               "a write", SECONDS),
           Row("scale/real-lost", "Acknowledged writes lost", COUNT, bound=0)], real),
]
