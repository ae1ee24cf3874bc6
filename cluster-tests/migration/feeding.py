"""Replicas of a lapse node that are Redis or Valkey, or that only speak as they do."""

from typing import Any, Optional

from support import Cluster, Connection, Node, Program, Relay, wait_for


def field(node: Node, name: str) -> Optional[str]:
    return node.info("replication").get(name)


def sync_counts(node: Node) -> tuple[int, int]:
    stats = node.info("stats")
    return int(stats["sync_full"]), int(stats["sync_partial_ok"])


def attach(cluster: Cluster, peer: Program, source: Node, via: Optional[Relay] = None,
           **directives: Any) -> Node:
    """A command from lapse that fails there ends the peer, and with it the test."""
    return cluster.node(peer, replicaof=("127.0.0.1", (via or source).port),
                        propagation_error_behavior="panic", **directives)


def catch_up(source: Node, replica: Node) -> None:
    def has_caught_up() -> bool:
        sent, taken = source.info("replication"), replica.info("replication")
        return (taken["master_link_status"] == "up" and
                taken["master_replid"] == sent.get("redis_replid") and
                int(taken["slave_repl_offset"]) >= int(sent["redis_repl_offset"]))
    wait_for(has_caught_up, f"port {replica.port} to catch up")


def wait_until_online(source: Node, count: int = 1) -> None:
    def are_online() -> bool:
        return sum("state=online" in line for line in source.info("replication").values()) == count
    wait_for(are_online, f"{count} replicas to be online")


class Consumer:
    """Takes a full sync, or goes on from a position, and acknowledges only when told to."""

    def __init__(self, source: Node, position: Optional[tuple[str, int]] = None) -> None:
        self.link: Connection = source.connect()
        self.link.call("REPLCONF", "listening-port", 1, "capa", "psync2", "version", "9.0.0")
        self.id, self.offset = position or ("?", -2)
        self.link.send("PSYNC", self.id, self.offset + 1)
        self._stream = self.link.socket.makefile("rb")
        self.verdict, self.id, *rest = self._line().decode().split()
        self.rdb = b""
        if self.verdict == "+FULLRESYNC":
            self.offset = int(rest[0])
            self.rdb = self._stream.read(int(self._line()[1:]))

    def _line(self) -> bytes:
        while (line := self._stream.readline()) == b"\n":
            continue
        return line

    def _take(self, data: bytes) -> bytes:
        self.offset += len(data)
        return data[:-2]

    def next_words(self) -> str:
        count = int(self._take(self._stream.readline())[1:])
        lengths = (int(self._take(self._stream.readline())[1:]) for _ in range(count))
        return b" ".join(self._take(self._stream.read(length + 2)) for length in lengths).decode()

    def read(self, count: int) -> list[str]:
        """The next commands that are no signal."""
        commands: list[str] = []
        while len(commands) < count:
            if not (words := self.next_words()).startswith(("PING", "REPLCONF")):
                commands.append(words)
        return commands

    def acknowledge(self, *more: Any) -> None:
        self.link.send("REPLCONF", "ACK", self.offset, *more)

    def close(self) -> None:
        self._stream.close()
        self.link.close()
