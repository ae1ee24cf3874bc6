"""What a shape keeps in memory, and how long the work in the background stops for it."""

import functools
import os
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

from support import Connection, encode

from ..driver.server import Server
from ..driver.settings import LAPSE, Product
from .meter import Finding, confirmed, exchange, requests_of, servers_of
from .shapes import Shape

PAUSE_US = 2000
DATA_BYTES = 16 << 20
ELEMENTS = 400_000
QUIET_PINGS = 300
# Within this, the servers give back the buffers that loading took.
TRIM_S = 1.2


@dataclass(frozen=True)
class Scene:
    server: Server
    keys: Sequence[str]
    spare: Server


# Starts the job, and returns how to tell that it is done.
Job = Callable[[Scene], Callable[[], object]]


def _keys(shape: Shape) -> list[str]:
    count = min(ELEMENTS // shape.built_count, DATA_BYTES // (shape.built_count * shape.width))
    return [f"key{number:06}" for number in range(max(1, count))]


def _build(shape: Shape) -> bytes:
    """Each key is built as the first, so that none is spared its history by a copy."""
    first, *_ = keys = _keys(shape)
    requests = requests_of(shape.build(first))
    return b"".join(requests.replace(first.encode(), key.encode()) for key in keys)


def _longest_pause_us(server: Server, probe: Connection, is_done: Callable[[], object]) -> float:
    """The most CPU time that the main thread spends during one PING."""
    longest, quiet = 0.0, 0
    # So that the probe runs as soon as it has its reply.
    os.sched_setscheduler(server.pid, os.SCHED_BATCH, os.sched_param(0))
    os.setpriority(os.PRIO_PROCESS, server.pid, 5)
    while quiet < QUIET_PINGS:
        for _ in range(20):
            before = server.main_thread_cpu_seconds()
            probe.attempt("PING")
            longest = max(longest, server.main_thread_cpu_seconds() - before)
        quiet += 20 * bool(is_done())
    return longest * 1e6


def _flush(scene: Scene) -> Callable[[], object]:
    server = scene.server
    server.call("FLUSHALL", "ASYNC")
    return lambda: server.number("memory", "lazyfree_pending_objects") == 0


def _expire(scene: Scene) -> Callable[[], object]:
    server, keys = scene.server, scene.keys
    date_ms = server.client.now_ms() + 50 + len(keys) // 100
    exchange(server.client, b"".join(encode("PEXPIREAT", key, date_ms) for key in keys))
    return lambda: server.call("DBSIZE") == 0


def _save(scene: Scene) -> Callable[[], object]:
    server = scene.server
    server.call("BGSAVE")
    return lambda: server.number("persistence", "rdb_bgsave_in_progress") == 0


def _sync(scene: Scene) -> Callable[[], object]:
    server, replica = scene.server, scene.spare
    replica.call("REPLICAOF", "127.0.0.1", server.port)
    return lambda: replica.info("replication")["master_link_status"] == "up"


def _compact(scene: Scene) -> Callable[[], object]:
    server, keys = scene.server, scene.keys
    for key in keys[::2]:
        server.call("UNLINK", key)
    before = server.client.now_ms()
    return lambda: server.client.now_ms() > before + 300


JOBS: dict[str, Job] = {"freeing": _flush, "expiry": _expire, "snapshot": _save,
                        "full sync": _sync, "compaction": _compact}


def _memory(products: Sequence[Product], core: int, shape: Shape, requests: bytes) -> Finding:
    figures = {}
    with servers_of(products, core) as servers:
        for name, server in servers.items():
            empty = server.memory_bytes("RssAnon")
            with server.connect() as loader:
                exchange(loader, requests)
            figures[name] = -empty / 1000
        time.sleep(TRIM_S)
        for name, server in servers.items():
            figures[name] += server.memory_bytes("RssAnon") / 1000
    return Finding(f"memory of {len(_keys(shape))} x {shape}", "kB", figures)


def _pause(lapse: Product, core: int, shape: Shape, requests: bytes, title: str) -> Finding:
    """The peers fork, so their pause goes by the size of the whole data set: lapse has a bound."""
    with servers_of([lapse], core) as servers, servers_of([lapse], core) as spares:
        server = servers[LAPSE]
        exchange(server.client, requests)
        probe = server.connect()
        is_done = JOBS[title](Scene(server, _keys(shape), spares[LAPSE]))
        pause_us = _longest_pause_us(server, probe, is_done)
    return Finding(f"pause in {title} of {len(_keys(shape))} x {shape}", "us", {LAPSE: pause_us},
                   PAUSE_US)


def survey(products: Sequence[Product], core: int, pair: tuple[Shape, Shape],
           only: str) -> Iterator[Finding]:
    lapse = next(product for product in products if product.name == LAPSE)
    where = f"on {pair[0].kind} {pair[0].form}"
    for shape in pair:
        build = functools.cache(functools.partial(_build, shape))
        if only in f"memory {where}":
            yield _memory(products, core, shape, build())
        for title in JOBS if shape is pair[1] else ():
            if only in f"{title} {where}":
                finding = confirmed(functools.partial(_pause, lapse, core, shape, build(), title))
                yield from [finding] if finding else []
