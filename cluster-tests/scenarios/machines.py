"""Machines for the manual's set-ups: network namespaces on one switch."""

import contextlib
import functools
import secrets
from typing import Any, Iterator

from support import Cluster, Connection, Node, Program, output_of


def ip(arguments: str) -> None:
    output_of("ip", *arguments.split())


class Machine:
    """Its only interface leads to the switch. The test reaches its servers by Unix sockets."""

    def __init__(self, number: int, switch: str, cluster: Cluster,
                 cleanup: contextlib.ExitStack) -> None:
        self.address = f"192.0.2.{number}"
        self.namespace = f"{switch}-{number}"
        self.switch, self.socket = switch, f"socket{number}"
        self.cluster = cluster
        self.servers: dict[str, Node] = {}
        ip(f"netns add {self.namespace}")
        cleanup.callback(ip, f"netns delete {self.namespace}")
        ip(f"-n {switch} link add {self.socket} up type veth peer eth0 netns {self.namespace}")
        ip(f"-n {self.namespace} address add {self.address}/24 dev eth0")
        ip(f"-n {self.namespace} link set eth0 up")
        ip(f"-n {self.namespace} link set lo up")
        self.plug_in()
        self.node = functools.partial(self.ask, "lapse", "data-secret")
        self.sentinel = functools.partial(self.ask, "sentinel", "sentinel-secret")

    def plug_in(self) -> None:
        ip(f"-n {self.switch} link set {self.socket} master backplane")

    def cut_off(self) -> None:
        """Packets vanish, and the interface stays up."""
        ip(f"-n {self.switch} link set {self.socket} nomaster")

    def inside(self, *command: object) -> list[object]:
        return ["ip", "netns", "exec", self.namespace, *command]

    def start(self, name: str, program: Program, config: str, *options: str) -> None:
        folder = self.cluster.new_directory()
        (folder / f"{name}.conf").write_text(config.replace("/var/lib/lapse", "."))
        server = Node(program, folder, 0, [f"{name}.conf", "--unixsocket", "socket", *options], {},
                      launcher=self.inside())
        server.address = str(folder / "socket")
        self.servers[name] = self.cluster.start(server)

    def ask(self, name: str, password: str, *command: str) -> Any:
        """None if Sentinel has just closed the connection."""
        with contextlib.suppress(ConnectionError):
            with Connection(self.servers[name].address) as client:
                return client.pipeline([("AUTH", password), command])[1]


@contextlib.contextmanager
def three_machines(cluster: Cluster) -> Iterator[list[Machine]]:
    switch = f"lapse-{secrets.token_hex(4)}"
    ip(f"netns add {switch}")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(ip, f"netns delete {switch}")
        ip(f"-n {switch} link add backplane up type bridge")
        yield [Machine(number, switch, cluster, cleanup) for number in (1, 2, 3)]
