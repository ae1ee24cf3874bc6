"""Settings for the nodes of these tests, and waiting for what they report."""

from support import Node, wait_for

# On a busy machine nodes may also fail over unasked, so no test with these counts on who leads.
QUICK = {"failover_after_ms": 300, "replica_wait_ms": 15000}
# Nobody is replaced for silence within a test.
PATIENT = {"failover_after_ms": 60000, "replica_wait_ms": 15000}


def state(node: Node, field: str) -> str:
    return node.info("coordination")[field]


def wait_for_trouble(node: Node, *words: str) -> None:
    """In INFO and in the log."""
    try:
        wait_for(lambda: all(word in state(node, "trouble") for word in words), f"{words}")
    except AssertionError as error:
        raise AssertionError(f"{error}: {node.info('coordination')}") from None
    wait_for(lambda: all(word in node.log() for word in words), f"{words} in the log")


def wait_for_etcd(*nodes: Node, status: str = "ok") -> None:
    wait_for(lambda: all(state(node, "coordinator_status") == status for node in nodes),
             f"etcd to be {status}")


def knows_of(node: Node, text: str) -> bool:
    """Whether it is anywhere in the node's list of shards."""
    return text in repr(node.call("LAPSE.SHARDS"))
