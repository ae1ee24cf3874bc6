"""What nodes hold once a restart or a sync has run its course."""

import shutil
from pathlib import Path
from typing import Any

from support import Cluster, Error, Node, output_of, wait_for

from .files import SNAPSHOT, start


def served(node: Node, *command: Any) -> Any:
    """The first reply that is not -LOADING."""
    def attempt() -> list[Any]:
        reply = node.attempt(*command)
        return [] if isinstance(reply, Error) and reply.code == "LOADING" else [reply]
    return wait_for(attempt, f"port {node.port} to serve")[0]


def wait_until_level(primary: Node, *replicas: Node) -> None:
    """Unlike offsets alone, this cannot be met by data from before the primary's restart."""
    def place(node: Node) -> tuple[str, str]:
        state = node.info("replication")
        return state["master_replid"], state["master_repl_offset"]

    def is_level(replica: Node) -> bool:
        return (replica.info("replication")["master_link_status"] == "up" and
                place(replica) == place(primary))

    served(primary, "DBSIZE")
    wait_for(lambda: all(map(is_level, replicas)), "the replicas to follow")


def fail_over(primary: Node, replica: Node) -> None:
    wait_until_level(primary, replica)
    primary.call("FAILOVER", "TO", "127.0.0.1", replica.port)
    wait_for(lambda: f"port={primary.port},state=online" in str(replica.info("replication")),
             "the handover")
    primary.close_connections()
    wait_for(lambda: "state:no-failover" in output_of("redis-cli", "-p", primary.port, "INFO"))


def key_counts(primary: Node, *replicas: Node) -> list[int]:
    wait_until_level(primary, *replicas)
    return [served(node, "DBSIZE") for node in (primary, *replicas)]


def set_aside_files(node: Node) -> list[Path]:
    return sorted(node.directory.glob("set-aside-*"))


def node_from(cluster: Cluster, file: Path) -> Node:
    """A new node that has loaded a copy of the file as its snapshot."""
    node = cluster.node()
    node.stop()
    shutil.copy(file, node.directory / SNAPSHOT)
    start(node)
    return node
