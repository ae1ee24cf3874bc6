"""Server processes that a test starts, and that end with it."""

import contextlib
import functools
import os
import random
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, Union

from .processes import Environment, Process, output_of
from .relay import Relay
from .resp import Argument, Connection
from .waiting import wait_for
from .wall_clock import WallClock

_reservations: list[socket.socket] = []


def free_port(count: int = 1) -> int:
    """The first of `count` consecutive ports that no other test will take.

    They lie below the ephemeral range, so no outgoing connection takes one while its server
    restarts. An abstract socket of the port's name reserves it against parallel test processes.
    """
    del _reservations[:-200]
    while True:
        first = random.SystemRandom().randrange(10000, 26000)
        with contextlib.suppress(OSError):
            for port in range(first, first + count):
                _reservations.append(socket.socket(socket.AF_UNIX))
                _reservations[-1].bind(f"\0lapse-test-port-{port}")
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            return first


@dataclass(frozen=True)
class Program:
    """A server that starts as redis-server does."""
    path: str

    @functools.cached_property
    def banner(self) -> str:
        return output_of(self.path, "--version")

    @property
    def is_lapse(self) -> bool:
        return "lapse" in self.banner.lower()

    @property
    def version(self) -> tuple[int, int]:
        """The version of Redis whose commands it has."""
        if self.is_lapse:
            return 7, 4
        found = re.search(r"v=(\d+)\.(\d+)", self.banner)
        assert found, self.banner
        return int(found[1]), int(found[2])


class Node(Process):
    """A server that speaks RESP. `address` is its port, or the path of its Unix socket."""

    def __init__(self, program: Program, directory: Path, port: int, arguments: Sequence[object],
                 environment: Environment, launcher: Sequence[object] = ()) -> None:
        super().__init__(program.path, directory, arguments, environment, launcher)
        self.program = program
        self.port = port
        self.address: Union[int, str] = port
        self.tls: Optional[ssl.SSLContext] = None
        self._connections: list[Connection] = []
        self._client: Optional[Connection] = None

    def start(self) -> None:
        super().start()
        wait_for(self._listens, f"a server at {self.address}")

    def wait_for_exit(self) -> int:
        self.close_connections()
        return super().wait_for_exit()

    def connect(self, protocol: int = 2) -> Connection:
        self._connections.append(Connection(self.address, protocol, self.tls))
        return self._connections[-1]

    def close_connections(self) -> None:
        while self._connections:
            self._connections.pop().close()
        self._client = None

    @property
    def client(self) -> Connection:
        """A RESP2 connection that is kept between calls."""
        if self._client is None:
            self._client = self.connect()
        return self._client

    def call(self, *command: Argument) -> Any:
        return self.client.call(*command)

    def attempt(self, *command: Argument) -> Any:
        return self.client.attempt(*command)

    def info(self, *sections: str) -> dict[str, str]:
        return self.client.info(*sections)

    def _listens(self) -> bool:
        self.assert_started()
        with contextlib.suppress(OSError), Connection(self.address):
            return True
        return False


def wait_for_sync(primary: Node, *replicas: Node) -> None:
    """Returns once each replica has applied all that the primary has written so far."""
    offset = int(primary.info("replication")["master_repl_offset"])

    def has_caught_up(replica: Node) -> bool:
        state = replica.info("replication")
        return state["master_link_status"] == "up" and int(state["slave_repl_offset"]) >= offset

    for replica in replicas:
        wait_for(functools.partial(has_caught_up, replica), f"port {replica.port} to catch up")


class Cluster:
    """The nodes and relays of one test.

    Keywords are directives, with `_` for `-`; a tuple gives a directive several values.
    """

    def __init__(self, program: Program, directory: Path) -> None:
        self.program = program
        self.directory = directory
        self.nodes: list[Node] = []
        self._cleanup = contextlib.ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def at_close(self, end: Callable[[], None]) -> None:
        """Runs after the nodes that are started from now on have stopped."""
        self._cleanup.callback(end)

    def node(self, program: Optional[Program] = None, *, config: Optional[Path] = None,
             environment: Optional[Environment] = None, launcher: Sequence[object] = (),
             **directives: Any) -> Node:
        program = program or self.program
        directory = self.new_directory()
        settings = {"port": free_port(), "bind": "127.0.0.1", "dir": directory}
        if not program.is_lapse:
            settings.update(repl_diskless_sync_delay=0)
        elif "LAPSE_IO_THREADS" in os.environ:
            settings.update(io_threads=os.environ["LAPSE_IO_THREADS"])
        if config is None:
            settings.update(save="")
        settings.update(directives)
        arguments = [str(config)] if config else []
        for name, value in settings.items():
            values = value if isinstance(value, tuple) else (value,)
            arguments += ["--" + name.replace("_", "-"), *map(str, values)]
        port = settings["port"] or settings.get("tls_port", 0)
        return self.start(
            Node(program, directory, int(str(port)), arguments, environment or {}, launcher))

    def new_directory(self) -> Path:
        """For the next node."""
        directory = self.directory / f"node{len(self.nodes)}"
        directory.mkdir()
        return directory

    def start(self, node: Node) -> Node:
        """For a node whose arguments are all the caller's own."""
        self.nodes.append(node)
        self._cleanup.callback(node.stop)
        node.start()
        return node

    def wall_clock(self, offset_s: int = 0) -> WallClock:
        """Give its `environment` to the next node."""
        return WallClock(self.directory / f"clock{len(self.nodes)}", offset_s)

    def relay(self, target: Union[Node, int]) -> Relay:
        """To a node, or to a port."""
        relay = Relay(target if isinstance(target, int) else target.port)
        self._cleanup.callback(relay.close)
        return relay

    def replica(self, primary: Node, via: Optional[Relay] = None, *, wait: bool = True,
                **directives: Any) -> Node:
        port = via.port if via else primary.port
        replica = self.node(primary.program, replicaof=("127.0.0.1", port), **directives)
        if wait:
            wait_for_sync(primary, replica)
        return replica

    def primary_with_replicas(self, count: int = 1, **directives: Any) -> list[Node]:
        """The primary, then its replicas, all with these directives and in sync."""
        primary = self.node(**directives)
        replicas = [self.replica(primary, wait=False, **directives) for _ in range(count)]
        wait_for_sync(primary, *replicas)
        return [primary, *replicas]
