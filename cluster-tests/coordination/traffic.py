"""Clients that write and read while something goes wrong, and then say what they saw."""

import contextlib
import itertools
import threading
from typing import Iterator

from support import Connection, Error, Node, wait_for

KEY = "written"


class Traffic:
    """One client on each node adds numbers to a set, and looks up the last that any has added."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        self.acknowledged: list[int] = []
        self.unconfirmed = 0
        self._faults: list[str] = []
        self._rounds = [0] * len(nodes)
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(index, node), daemon=True)
                         for index, node in enumerate(nodes)]
        for thread in self._threads:
            thread.start()

    def await_progress(self) -> None:
        goals = [rounds + 10 for rounds in self._rounds]
        wait_for(lambda: bool(self._faults) or all(map(int.__ge__, self._rounds, goals)),
                 "every client to be served")
        assert not self._faults, self._faults

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def assert_nothing_lost(self, *nodes: Node) -> None:
        assert not self._faults, self._faults
        wanted = set(self.acknowledged)
        for node in nodes:
            assert not wanted - set(map(int, node.call("SMEMBERS", KEY))), f"port {node.port}"

    def _run(self, index: int, node: Node) -> None:
        try:
            with Connection(node.address) as connection:
                while not self._stopping.wait(0.002):
                    self._write_and_read(connection)
                    self._rounds[index] += 1
        except Exception as fault:
            self._faults.append(f"port {node.port}: {fault!r}")

    def _write_and_read(self, connection: Connection) -> None:
        number = next(self._numbers)
        reply = connection.attempt("SADD", KEY, number)
        if isinstance(reply, Error) and reply.text.startswith("UNCONFIRMED"):
            self.unconfirmed += 1
        else:
            assert reply == 1, reply
            self.acknowledged.append(number)
        for last in self.acknowledged[-2:]:
            assert connection.call("SISMEMBER", KEY, last) == 1, f"a stale read of {last}"


@contextlib.contextmanager
def traffic_on(*nodes: Node) -> Iterator[Traffic]:
    """Fails if a client is not served before and after the block, reads something stale, or gets
    any error but UNCONFIRMED, or if one of the nodes then lacks an acknowledged write."""
    traffic = Traffic(nodes)
    try:
        traffic.await_progress()
        yield traffic
        traffic.await_progress()
    finally:
        traffic.stop()
    traffic.assert_nothing_lost(*nodes)
