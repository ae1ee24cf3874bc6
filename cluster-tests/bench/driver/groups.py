"""Nodes that fail over by themselves: lapse under etcd, and the peers under Sentinel or as a
cluster."""

import contextlib
import os
from typing import Callable, ContextManager, Iterator, Optional, Sequence

from support import Node, free_port, wait_for, wait_for_sync
from support.etcd import Etcd, wait_for_group
from support.nodes import Cluster as Harness
from support.nodes import Program

from .cluster import COMMON_CONFIG, Cluster
from .server import Server
from .settings import LAPSE

SLOTS = 16384


@contextlib.contextmanager
def unpinned(cluster: Cluster) -> Iterator[None]:
    """Processes that start within it may use both cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cluster.settings.server_core, cluster.settings.client_core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def start_etcd(cluster: Cluster, host: str = "127.0.0.1") -> Etcd:
    """Three members, with etcd's own timing and fsync."""
    harness = Harness(Program(cluster.product.path), cluster.directory)
    cluster.at_close(harness.close)
    with unpinned(cluster):
        return Etcd(harness, 3, host=host, is_hasty=False)


class Group:
    """Starts the first node within `apart`, at the first host, and all else at the second."""

    def __init__(self, cluster: Cluster, timeout_ms: Optional[int] = None,
                 hosts: tuple[str, str] = ("127.0.0.1", "127.0.0.1"),
                 apart: Callable[[], ContextManager[None]] = contextlib.nullcontext) -> None:
        self._cluster, self._timeout_ms = cluster, timeout_ms
        self._hosts, self._apart = hosts, apart
        self.nodes: list[Server] = []
        self.etcd: Optional[Etcd] = None

    def _start(self, *config: str) -> Server:
        cluster, is_first = self._cluster, not self.nodes
        host = self._hosts[not is_first]
        lines = (*COMMON_CONFIG, f"bind {' '.join(dict.fromkeys([host, '127.0.0.1']))}",
                 "protected-mode no", f"replica-announce-ip {host}", *config)
        core = cluster.settings.server_core if is_first else cluster.settings.client_core
        with self._apart() if is_first else contextlib.nullcontext():
            self.nodes.append(cluster.start(cluster.product.path, core, lines))
            self.nodes[-1].attempt("PING")  # its kept connection starts on its own side
        return self.nodes[-1]

    def _tuned(self, directive: str) -> tuple[str, ...]:
        return (f"{directive} {self._timeout_ms}",) if self._timeout_ms else ()

    def start_coordinated(self, count: int, *config: str) -> list[Server]:
        """One more shard of lapse, the primary first."""
        self.etcd = self.etcd or start_etcd(self._cluster, self._hosts[1])
        lines = (f"coordinator {self.etcd.urls}", *self._tuned("failover-after-ms"), *config)
        shard = [self._start(*lines)]
        wait_for_group(*shard)
        shard += [self._start(*lines) for _ in range(count - 1)]
        wait_for_group(*shard)
        return shard

    def start_under_sentinels(self) -> list[Server]:
        primary = self._start()
        replicas = [self._start(f"replicaof {self._hosts[0]} {primary.port}") for _ in range(2)]
        wait_for_sync(primary, *replicas)
        config = (f"bind {self._hosts[1]} 127.0.0.1", "protected-mode no",
                  f"sentinel monitor main {self._hosts[0]} {primary.port} 2",
                  *self._tuned("sentinel down-after-milliseconds main"))
        sentinels = [self._cluster.start(self._cluster.product.path,
                                         self._cluster.settings.client_core, config, "--sentinel")
                     for _ in range(3)]
        wait_for(lambda: all("slaves=2,sentinels=3" in each.info("sentinel")["master0"]
                             for each in sentinels), "the Sentinels to meet")
        return [primary, *replicas]

    def start_peer_cluster(self, bounds: Sequence[int], replicas: int = 0) -> list[Server]:
        """A primary from each bound to the next, and then the replicas of the first."""
        config = ("cluster-enabled yes", *self._tuned("cluster-node-timeout"))
        # By default the bus would be among the ephemeral ports, which any connection may hold.
        bus_ports = [free_port() for _ in range(len(bounds) - 1 + replicas)]
        nodes = [self._start(*config, f"cluster-port {port}") for port in bus_ports]
        for number, node in enumerate(nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for node, first, end in zip(nodes, bounds, bounds[1:]):
            if first < end:
                node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for node, bus_port in zip(nodes[1:], bus_ports[1:]):
            nodes[0].call("CLUSTER", "MEET", self._hosts[1], node.port, bus_port)
        ids = [node.call("CLUSTER", "MYID") for node in nodes]

        def all_know(holds: Callable[[bytes], bool]) -> bool:
            return all(is_cluster_ok(node) and holds(node.call("CLUSTER", "NODES"))
                       for node in nodes)
        wait_for(lambda: all_know(lambda text: all(each in text for each in ids)), "the meeting")
        for node in nodes[len(bounds) - 1:]:
            node.call("CLUSTER", "REPLICATE", ids[0])
        wait_for(lambda: all_know(lambda text: text.count(b"slave") == replicas), "the replicas")
        wait_for_sync(nodes[0], *nodes[len(bounds) - 1:])
        return nodes

    def start_shards(self, bounds: Sequence[int]) -> list[Server]:
        """Of any product: a primary from each bound to the next."""
        if self._cluster.product.name != LAPSE:
            return self.start_peer_cluster(bounds)
        nodes = [self.start_coordinated(1, "cluster-enabled yes", f"shard s{number}")[0]
                 for number in range(len(bounds) - 1)]
        for node, first, end in zip(nodes, bounds, bounds[1:]):
            if first < end:
                node.call("LAPSE.SLOTS", "ASSIGN", first, end - 1)
        wait_for(lambda: all(map(is_cluster_ok, nodes)), "every slot to have a shard")
        return nodes


def is_cluster_ok(node: Node) -> bool:
    text = node.call("CLUSTER", "INFO")
    return b"cluster_state:ok" in text and b"cluster_slots_assigned:%d" % SLOTS in text
