"""What a shape keeps in memory, and how long the work in the background stops for it."""

import functools
import re
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

from support import wait_for
from support.resp import Command

from ..driver.settings import LAPSE, Product
from .meter import PATIENCE_S, Finding, all_confirmed, await_rest, exchange, requests_of, servers_of
from .shapes import BATCH, Shape
from .turns import MeteredServer, metered_server

PAUSE_US = 2000
DATA_BYTES = 16 << 20
ELEMENTS = 200_000
# Within one or two of these, the servers give back the buffers that loading took.
TRIM_S = 1.2
# Within this, lapse starts to compact and to give pages back.
TICKS_S = 0.21


@dataclass(frozen=True)
class Scene:
    """The jobs run in their order, so `spare` holds a copy once there has been a full sync."""
    shape: Shape
    server: MeteredServer
    spare: MeteredServer


def _keys(shape: Shape) -> list[str]:
    count = min(ELEMENTS // shape.built_count, DATA_BYTES // (shape.built_count * shape.width))
    return [f"key{number:06}" for number in range(max(1, count))]


def _build(shape: Shape) -> bytes:
    """Each key is built as the first, so that none is spared its history by a copy."""
    first, *_ = keys = _keys(shape)
    requests = requests_of(shape.build(first))
    return b"".join(requests.replace(first.encode(), key.encode()) for key in keys)


def _pause_us(server: MeteredServer, start: Command, is_done: Callable[[], object]) -> float:
    """The longest turn from the command that starts a job until the server is idle again."""
    await_rest(server)
    server.take_longest_turn_us()
    server.call(*start)
    wait_for(is_done, "the job", PATIENCE_S)
    await_rest(server)
    return server.take_longest_turn_us()


def _is_freed(server: MeteredServer) -> Callable[[], bool]:
    return lambda: (server.call("DBSIZE") == 0
                    and server.number("memory", "lazyfree_pending_objects") == 0)


def _save(scene: Scene) -> float:
    return _pause_us(scene.server, ("BGSAVE",),
                     lambda: not scene.server.number("persistence", "rdb_bgsave_in_progress"))


def _rewrite(scene: Scene) -> float:
    def is_done() -> bool:
        fields = scene.server.info("persistence")
        return fields["aof_rewrite_in_progress"] == fields["aof_rewrite_scheduled"] == "0"
    pause_us = _pause_us(scene.server, ("CONFIG", "SET", "appendonly", "yes"), is_done)
    scene.server.call("CONFIG", "SET", "appendonly", "no")
    return pause_us


def _sync(scene: Scene, measured: MeteredServer) -> float:
    replica = scene.spare
    replica.call("FLUSHALL", "SYNC")
    await_rest(replica)
    measured.take_longest_turn_us()
    replica.call("REPLICAOF", "127.0.0.1", scene.server.port)
    wait_for(lambda: replica.info("replication")["master_link_status"] == "up", "the copy",
             PATIENCE_S)
    await_rest(measured)
    pause_us = measured.take_longest_turn_us()
    replica.call("REPLICAOF", "NO", "ONE")
    return pause_us


def _deadlines(shape: Shape, key: str) -> Iterator[Command]:
    if shape.kind != "timed-hash":
        yield "PEXPIRE", key, 1
        return
    for start in range(0, shape.count, BATCH):
        numbers = range(start, min(start + BATCH, shape.count))
        yield "HPEXPIRE", key, 500, "FIELDS", len(numbers), *map(shape.field, numbers)


def _expire(scene: Scene) -> float:
    """All that is due waits, and is then expired in one go."""
    server, shape = scene.spare, scene.shape
    server.call("CONFIG", "SET", "expire-strategy", "lazy")
    exchange(server.client, requests_of(each for key in _keys(shape)
                                        for each in _deadlines(shape, key)))
    return _pause_us(server, ("CONFIG", "SET", "expire-strategy", "timer"), _is_freed(server))


def _evict(scene: Scene) -> float:
    server = scene.spare
    server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    pause_us = _pause_us(server, ("CONFIG", "SET", "maxmemory", 1), _is_freed(server))
    server.call("CONFIG", "SET", "maxmemory", 0)
    return pause_us


def _compact(scene: Scene) -> float:
    server = scene.server
    server.call("CONFIG", "SET", "activedefrag", "no")
    exchange(server.client, requests_of(("UNLINK", key) for key in _keys(scene.shape)[1::2]))
    until = time.monotonic() + TICKS_S
    return _pause_us(server, ("CONFIG", "SET", "activedefrag", "yes"),
                     lambda: time.monotonic() > until)


def _flush(scene: Scene) -> float:
    is_freed, until = _is_freed(scene.server), time.monotonic() + TICKS_S / 2
    return _pause_us(scene.server, ("FLUSHALL", "ASYNC"),
                     lambda: time.monotonic() > until and is_freed())


JOBS: dict[str, Callable[[Scene], float]] = {
    "a snapshot": _save,
    "a rewrite of the append-only file": _rewrite,
    "sending a full sync": lambda scene: _sync(scene, scene.server),
    "eviction": _evict,
    "receiving a full sync": lambda scene: _sync(scene, scene.spare),
    "expiry": _expire,
    "compaction": _compact,
    "freeing": _flush,
}


def _memory(products: Sequence[Product], core: int, shape: Shape, requests: bytes) -> Finding:
    with servers_of(products, core) as servers:
        empty = {name: server.memory_bytes("RssAnon") for name, server in servers.items()}
        for server in servers.values():
            with server.connect() as loader:
                exchange(loader, requests)

        def weigh() -> list[Finding]:
            time.sleep(TRIM_S)
            return [Finding("memory", f"memory of {len(_keys(shape))} x {shape}", "kB",
                            {name: (server.memory_bytes("RssAnon") - empty[name]) / 1000
                             for name, server in servers.items()})]
        return all_confirmed(weigh)[0]


def _pauses(lapse: Product, core: int, shape: Shape, requests: bytes) -> list[Finding]:
    """The peers fork, so their pause goes by the size of the whole data set: lapse has a bound."""
    with metered_server(lapse, core) as server, metered_server(lapse, core) as spare:
        scene = Scene(shape, server, spare)
        exchange(server.client, requests)
        return [Finding(title, f"pause in {title} of {len(_keys(shape))} x {shape}", "us",
                        {LAPSE: job(scene)}, PAUSE_US) for title, job in JOBS.items()]


def survey(products: Sequence[Product], core: int, shape: Shape, only: str) -> Iterator[Finding]:
    lapse = next(product for product in products if product.name == LAPSE)
    build = functools.cache(functools.partial(_build, shape))
    if re.search(only, f"memory on {shape.kind} {shape.form}"):
        yield _memory(products, core, shape, build())
    if re.search(only, f"pauses on {shape.kind} {shape.form}"):
        yield from all_confirmed(functools.partial(_pauses, lapse, core, shape, build()))
