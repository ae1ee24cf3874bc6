"""A sharded cluster on one etcd, and a small client for it."""

import binascii
import contextlib
import itertools
from typing import Any, Optional

from .etcd import Etcd, wait_for_group
from .nodes import Node
from .resp import Argument, Connection, Error, ReplyError, to_bytes
from .waiting import wait_for

SLOT_COUNT = 16384


def slot_of(key: Argument) -> int:
    name = to_bytes(key)
    tag, brace, _ = name.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag if tag and brace else name, 0) % SLOT_COUNT


def key_in(first: int, last: int, prefix: str = "key") -> str:
    """A name without a hash tag whose slot lies in that range."""
    names = (f"{prefix}{number}" for number in itertools.count())
    return next(name for name in names if first <= slot_of(name) <= last)


class Shards:
    """Shards s0, s1 and so on, each of `copies` nodes. With `assign` they share the slots evenly.

    `groups` has the nodes of each shard, the primary first as of the last `settle`.
    """

    def __init__(self, etcd: Etcd, count: int = 3, copies: int = 1, *, assign: bool = True,
                 **directives: Any) -> None:
        self.etcd = etcd
        self.directives = {"cluster_enabled": "yes", **directives}
        self.groups: dict[str, list[Node]] = {}
        for index in range(count):
            self._start(f"s{index}", copies)
        self.settle()
        for index, name in enumerate(self.groups if assign else ()):
            self.assign(name, index * SLOT_COUNT // count, (index + 1) * SLOT_COUNT // count - 1)
        self.settle()

    def _start(self, name: str, copies: int, **directives: Any) -> None:
        self.groups[name] = [self.etcd.node(shard=name, **{**self.directives, **directives})
                             for _ in range(copies)]

    def add(self, name: str, copies: int = 1, **directives: Any) -> list[Node]:
        """A further shard, without slots."""
        self._start(name, copies, **directives)
        self.settle()
        return self.groups[name]

    @property
    def nodes(self) -> list[Node]:
        """Those that run."""
        return [node for group in self.groups.values() for node in group if node.is_running]

    @property
    def primaries(self) -> list[Node]:
        return [group[0] for group in self.groups.values()]

    def ranges(self, name: str) -> list[list[int]]:
        """As etcd has them."""
        return list(self.etcd.record(name).get("slots", []))

    def key_of(self, name: str, prefix: str = "key") -> str:
        first, last = self.ranges(name)[0]
        return key_in(first, last, prefix)

    def assign(self, name: str, first: int, last: int) -> None:
        self.groups[name][0].call("LAPSE.SLOTS", "ASSIGN", first, last)
        self._wait_for_owner(name, first, last)

    def move(self, source: str, target: str, first: int, last: int) -> None:
        """Returns once all nodes know."""
        self.groups[source][0].call("LAPSE.SLOTS", "MOVE", target, first, last)
        self._wait_for_owner(target, first, last)
        self.settle()

    def _wait_for_owner(self, name: str, first: int, last: int) -> None:
        wait_for(lambda: any(low <= first and last <= high for low, high in self.ranges(name)),
                 f"{name} to have slots {first} to {last}")

    def settle(self) -> None:
        """Waits until the running nodes of each shard are in sync, and all know the same layout."""
        for name, group in self.groups.items():
            running = [node for node in group if node.is_running]
            self.groups[name] = [*wait_for_group(*running),
                                 *(node for node in group if not node.is_running)]

        def agree() -> bool:
            stored = sorted((first, last, group[0].port) for name, group in self.groups.items()
                            for first, last in self.ranges(name))
            views = [node.call("CLUSTER", "SLOTS") for node in self.nodes]
            counts = {len(node.call("CLUSTER", "SHARDS")) for node in self.nodes}
            return counts <= {len(self.groups)} and all(
                view == views[0] and
                [(first, last, primary[1]) for first, last, primary, *_ in view] == stored
                for view in views)
        wait_for(agree, "all nodes to know the layout")


class Router:
    """Sends a command to the shard of its first argument, and follows MOVED. Any other error is
    raised, as is a lost connection."""

    REDIRECTS_MAX = 5

    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self.redirect_count = 0
        self._ports: dict[int, int] = {}
        self._connections: dict[int, Connection] = {}

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def call(self, *command: Argument, key: Optional[Argument] = None) -> Any:
        slot = slot_of(command[1] if key is None else key)
        port = self._ports.get(slot) or self.shards.nodes[0].port
        for _ in range(self.REDIRECTS_MAX):
            reply = self._attempt(port, *command)
            if not isinstance(reply, Error):
                self._ports[slot] = port
                return reply
            if not reply.text.startswith("MOVED "):
                break
            self.redirect_count += 1
            port = int(reply.text.rpartition(":")[2])
        raise ReplyError(reply.text)

    def _attempt(self, port: int, *command: Argument) -> Any:
        try:
            if port not in self._connections:
                self._connections[port] = Connection(port)
            return self._connections[port].attempt(*command)
        except OSError:
            self._ports.clear()
            with contextlib.suppress(KeyError):
                self._connections.pop(port).close()
            raise
