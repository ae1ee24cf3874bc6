"""A real Redis Cluster, to compare with and to move in from."""

from typing import Any, Sequence

from support import Cluster, Node, Program, free_port, wait_for, wait_for_sync


def start_redis_cluster(cluster: Cluster, redis: Program, ranges: Sequence[Sequence[int]],
                        with_replica: bool = False, **directives: Any) -> list[Node]:
    """A primary for each list of first and last slots, and then a replica of the first."""
    bus_ports = [free_port() for _ in range(len(ranges) + with_replica)]
    nodes = [cluster.node(redis, cluster_enabled="yes", cluster_port=port, **directives)
             for port in bus_ports]
    for node, slots in zip(nodes, ranges):
        node.call("CLUSTER", "ADDSLOTSRANGE", *slots)
    for node in nodes[1:]:
        node.call("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, bus_ports[0])
    wait_for(lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
             "Redis's cluster to be up")
    if with_replica:
        nodes[-1].call("CLUSTER", "REPLICATE", nodes[0].call("CLUSTER", "MYID"))
        wait_for_sync(nodes[0], nodes[-1])
    return nodes
