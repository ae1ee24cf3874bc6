"""The servers side by side, and what work costs each. Costs are CPU time, which a busy machine
disturbs less than it does the time on a clock."""

import contextlib
import select
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterable, Iterator, Mapping, Optional, Sequence

from support import Connection, encode
from support.resp import Command

from ..driver.server import Server
from ..driver.settings import LAPSE, Product

END = b"end of the batch"
PATIENCE_S = 120
# A difference is noise unless it is both of these.
NOISE_FACTOR = 1.5
NOISE = {"us": 150.0, "kB": 1500.0}
TRIES = 3
CONFIG = 'save ""', "repl-diskless-sync-delay 0"


def requests_of(commands: Iterable[Command]) -> bytes:
    return b"".join(encode(*command) for command in commands)


def exchange(connection: Connection, requests: bytes) -> bytes:
    """Reads the replies without parsing them, and returns their first bytes."""
    unsent = memoryview(requests + encode("ECHO", END))
    head = tail = b""
    peer = connection.socket
    waiter = select.poll()
    while unsent or not tail.endswith(END + b"\r\n"):
        waiter.register(peer, select.POLLIN | (select.POLLOUT if unsent else 0))
        events = sum(each for _, each in waiter.poll(1000 * PATIENCE_S))
        if events & select.POLLOUT:
            unsent = unsent[peer.send(unsent[:1 << 18]):]
        if events != select.POLLOUT:
            chunk = peer.recv(1 << 20)
            if not chunk:
                raise ConnectionError("the server closed the connection")
            head, tail = head or chunk[:200], tail[-64:] + chunk[-64:]
    return head


def cost_us(server: Server, work: Callable[[], object]) -> float:
    before = server.own_cpu_seconds()
    work()
    return (server.own_cpu_seconds() - before) * 1e6


def await_rest(server: Server) -> float:
    """Until it has done what it put off, such as freeing. Returns the CPU time of that in us."""
    total_us = 0.0
    while (spent_us := cost_us(server, lambda: time.sleep(0.001))) > 20:
        total_us += spent_us
    return total_us


def round_trip_us(server: Server) -> float:
    return statistics.median(cost_us(server, lambda: exchange(server.client, b""))
                             for _ in range(21))


@dataclass(frozen=True)
class Finding:
    """Less is better. A peer that lacks the work has no figure."""
    topic: str  # the command, job or crowd
    work: str
    unit: str
    figures: Mapping[str, float]
    bound: Optional[float] = None  # that excuses lapse's figure, whatever the peers' are

    @property
    def peer(self) -> float:
        return min((value for name, value in self.figures.items() if name != LAPSE),
                   default=float("inf"))

    @property
    def ratio(self) -> float:
        return self.figures[LAPSE] / max(self.peer, 1e-9)

    @property
    def excess(self) -> float:
        """Over the better peer, or else over the bound."""
        return self.ratio if len(self.figures) > 1 else self.figures[LAPSE] / (self.bound or 1)

    @property
    def is_flagged(self) -> bool:
        own = self.figures[LAPSE]
        if self.bound is not None:
            return own > self.bound
        return own > self.peer * NOISE_FACTOR and own - self.peer > NOISE.get(self.unit, 0)

    def __str__(self) -> str:
        figures = "".join(f"{name:>8} {value:9.1f}" for name, value in self.figures.items())
        return f"{self.excess:6.1f}x{figures} {self.unit:5} {self.work}"


def _best(first: Finding, second: Finding) -> Finding:
    return replace(first, figures={name: min(value, second.figures.get(name, value))
                                   for name, value in first.figures.items()})


def all_confirmed(measure: Callable[[], list[Finding]]) -> list[Finding]:
    """If any is flagged, all are measured again, and each server's best figure counts."""
    best = measure()
    for _ in range(TRIES - 1):
        if not any(finding.is_flagged for finding in best) or not (again := measure()):
            break
        best = list(map(_best, best, again))
    return best


@contextlib.contextmanager
def servers_of(products: Sequence[Product], core: int,
               *config: str) -> Iterator[dict[str, Server]]:
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lapse-cliffs-")))
        servers = {}
        for product in products:
            server = Server(product.path, folder / product.name, core, (*CONFIG, *config), {})
            cleanup.callback(server.end)
            server.start()
            servers[product.name] = server
        yield servers
