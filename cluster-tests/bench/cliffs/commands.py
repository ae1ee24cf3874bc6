"""Every command of the table against every shape that it takes."""

import functools
import re
from typing import Iterator, Mapping, Optional

from support import encode
from support.resp import Command

from ..driver.server import Server
from ..driver.settings import LAPSE
from .meter import (Finding, all_confirmed, await_rest, cost_us, exchange, requests_of,
                    round_trip_us)
from .shapes import GROUPS, Shape
from .usages import Extent, Usage, usages_of

# They talk to another server, take no key, or take a payload; `jobs` and `crowds` have some.
LEFT_OUT = ("migrate", "restore", "restore-asking", "flushall", "flushdb", "swapdb", "pfselftest",
            "pfdebug", "lcs")
FURTHER = {"memory|usage": "generic", "sort": "generic", "sort_ro": "generic"}
ENOUGH_US = 2000
TURNS_MAX = 512
GROWTH_FACTOR = 3


def _usages(lapse: Server, kind: str, draws: int, seed: int) -> Iterator[tuple[Usage, bool]]:
    """Each with whether it writes."""
    client = lapse.connect(3)
    for parent, page in client.call("COMMAND", "DOCS").items():
        for name, docs in page.get(b"subcommands", {parent: page}).items():
            name = name.decode()
            group = FURTHER.get(name, docs[b"group"].decode())
            if group in ("generic", *GROUPS[kind]) and name not in LEFT_OUT:
                writes = "write" in client.call("COMMAND", "INFO", name)[0][2]
                for usage in usages_of(name, docs.get(b"arguments", []), draws, seed):
                    yield usage, writes


@functools.lru_cache(TURNS_MAX)
def _request(usage: Usage, shape: Shape, turn: int) -> bytes:
    """Making one takes far longer than serving it."""
    return encode(*usage.words(shape, turn))


class _Bench:
    """The keys of one shape on every server. Writes get copies of them, in database 1."""

    def __init__(self, servers: Mapping[str, Server], shape: Shape) -> None:
        self._servers, self._shape = servers, shape
        self._round_trips_us = {name: round_trip_us(each) for name, each in servers.items()}
        self._keys = [f"key{number}" for number in range(shape.keys)]
        self._send(requests_of([("SELECT", 0), ("FLUSHALL", "SYNC"),
                                *(each for key in self._keys for each in shape.build(key))]))

    def _send(self, requests: bytes) -> None:
        for server in self._servers.values():
            exchange(server.client, requests)

    def _prepare(self, writes: bool, turns: int) -> None:
        copies: list[Command] = [
            ("SELECT", 2), ("FLUSHDB", "SYNC"), ("SELECT", 1), ("FLUSHDB", "SYNC"), ("SELECT", 0),
            *(("COPY", key, key, "DB", 1) for key in self._keys[:turns + 1]), ("SELECT", 1)]
        self._send(requests_of(copies if writes else [("SELECT", 0)]))
        if writes:
            await_rest(self._servers[LAPSE])

    def _batch(self, usage: Usage, writes: bool, turns: int) -> dict[str, float]:
        requests = b"".join(_request(usage, self._shape, turn) for turn in range(turns))
        self._prepare(writes, turns)
        costs_us = {}
        for name, server in self._servers.items():
            heads: list[bytes] = []
            spent_us = cost_us(server, lambda: heads.append(exchange(server.client, requests)))
            if usage.parts[0] in ("DEL", "UNLINK"):
                spent_us += await_rest(server)
            if not heads[0].startswith(b"-"):
                costs_us[name] = max(spent_us - self._round_trips_us[name], 1)
        return costs_us

    def measure(self, usage: Usage, writes: bool) -> Optional[tuple[Finding, int]]:
        """With the number of calls. None if the drawn options do not go together."""
        costs_us = self._batch(usage, writes, 1)
        if LAPSE not in costs_us or len(costs_us) == 1:
            return None
        limit = self._shape.keys
        if usage.extent is Extent.ONE or not writes:
            limit *= max(1, self._shape.count // 4)
        turns = max(1, min(limit, TURNS_MAX, int(4 * ENOUGH_US / max(costs_us.values()))))
        firsts = [costs_us] if turns == 1 else []

        def once() -> list[Finding]:
            figures = firsts.pop() if firsts else self._batch(usage, writes, turns)
            work = f"{turns} x {usage} on {self._shape}"
            return [Finding(str(usage.parts[0]), work, "us", figures)] if LAPSE in figures else []
        findings = all_confirmed(once)
        return (findings[0], turns) if findings else None


def _growth(small: tuple[Finding, int], large: tuple[Finding, int]) -> Finding:
    """Steep growth from a low start is flagged once it is on its way past the peer."""
    growth = {name: cost / large[1] / (small[0].figures[name] / small[1])
              for name, cost in large[0].figures.items() if name in small[0].figures}
    peers = max((value for name, value in growth.items() if name != LAPSE), default=float("inf"))
    matters = large[0].ratio > 0.7 and large[0].figures[LAPSE] > ENOUGH_US / 2
    return Finding(large[0].topic, f"growth of {large[0].work}", "times", growth,
                   max(peers, 1) * GROWTH_FACTOR if matters else float("inf"))


def survey(servers: Mapping[str, Server], pair: tuple[Shape, Shape], draws: int, seed: int,
           only: str) -> Iterator[Finding]:
    kind = pair[0].kind
    usages = [(usage, writes) for usage, writes in _usages(servers[LAPSE], kind, draws, seed)
              if re.search(only, f"{usage} on {kind} {pair[0].form}")]
    smaller: dict[Usage, tuple[Finding, int]] = {}
    for shape in pair if usages else ():
        measure = _Bench(servers, shape).measure
        seen = set()
        for usage, writes in usages:
            request = _request(usage, shape, 0)
            if request not in seen and (measured := measure(usage, writes)) is not None:
                yield measured[0]
                if shape is pair[1] and usage in smaller:
                    yield _growth(smaller[usage], measured)
                smaller[usage] = measured
            seen.add(request)
