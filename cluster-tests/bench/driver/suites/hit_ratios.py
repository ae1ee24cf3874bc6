"""Misses of a cache-aside client. Nothing here is timed."""

import contextlib
import functools
import glob
import itertools
import json
import lzma
import random
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Optional

from support import run

from ..cluster import Cluster, Stage
from ..rows import MEGABYTES, MISSES, Experiment, Rounds, Row
from ..settings import LAPSE, Failure, Settings, pinned

REQUESTS = 120_000
WHOLE = 10**7
TRACES = ("web07", "web12", "orm-busy")
GENERATED = ("zipf", "scan", "shift")
# The peers' LRU counts whole seconds. On its real clock a replay would fit in one tick.
PEER_CLOCK_SPEED = 400
# At a higher rate their timer would be due all the time on that clock.
CONFIG = ("hz 1", "dynamic-hz no", "repl-backlog-size 256kb", "repl-timeout 3600")


@dataclass(frozen=True)
class Case:
    """With `copies`, so many clients make the same requests for keys of their own."""
    workload: str
    limit_mb: int
    value_bytes: int = 2000
    copies: int = 1
    replicas: int = 0
    requests: int = REQUESTS


def _zipf(seed: int, count: int) -> list[int]:
    weights = [rank ** -0.9 for rank in range(1, 50_001)]
    return random.Random(seed).choices(range(len(weights)), weights, k=count)


def _generate(name: str, count: int) -> Iterable[int]:
    if name == "shift":
        return (key + phase * 10**6 for phase in range(4) for key in _zipf(phase, count // 4))
    keys = _zipf(0, count)
    if name == "zipf":
        return keys
    # The last third of each quarter reads keys that never come again.
    return (10**6 + at if at * 12 // count % 3 == 2 else key for at, key in enumerate(keys))


@functools.cache
def _keys(name: str, traces: Path, count: int) -> list[int]:
    if name in GENERATED:
        return list(_generate(name, count))
    path = traces / f"cache2k-{name}.txt.xz"
    if not path.exists():
        raise Failure(f"there is no {path.name}; name its folder with --traces")
    with lzma.open(path, "rt") as lines:
        return [int(line) for line in itertools.islice(lines, count)]


@functools.cache
def _requests(name: str, copies: int, traces: Path, count: int) -> str:
    return "".join(f"{key * copies + copy}\n"
                   for key in _keys(name, traces, count) for copy in range(copies))


def _peer_clock(cluster: Cluster) -> dict[str, str]:
    libraries = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
    if not libraries:
        raise Failure("libfaketime is needed to give the peers' LRU clock enough ticks")
    if cluster.product.version.startswith("Redis 7."):
        raise Failure("Debian's Redis 7 hangs under libfaketime")
    return {"LD_PRELOAD": libraries[0], "FAKETIME": f"+0 x{PEER_CLOCK_SPEED}"}


def _replay(cluster: Cluster, case: Case) -> float:
    settings: Settings = cluster.settings
    count = settings.scaled(case.requests)
    requests = _requests(case.workload, case.copies, settings.traces, count)
    ports = [server.port for server in (cluster.primary, *cluster.replicas)]
    done = run(*pinned(settings.server_core, settings.build / "lapse-replay", case.value_bytes,
                       *ports), stdin=requests, timeout_s=None)
    if done.returncode != 0:
        raise Failure(done.stderr)
    counts = json.loads(done.stdout)
    return float(100 * counts["misses"] / counts["requests"])


def _best_policy(base: Cluster, case: Case) -> tuple[float, float]:
    """The share of misses, and the resident megabytes that the replay has added."""
    is_lapse = base.product.name == LAPSE
    outcomes = []
    for policy in ("allkeys-lfu",) if is_lapse else ("allkeys-lfu", "allkeys-lru"):
        stage = Stage((), (f"maxmemory-policy {policy}", *CONFIG), case.replicas)
        with contextlib.closing(Cluster(base.product, base.settings, stage,
                                        None if is_lapse else _peer_clock(base))) as cluster:
            # What an empty server uses does not count against the limit.
            primary = cluster.primary
            primary.call("CONFIG", "SET", "maxmemory",
                         primary.number("memory", "used_memory") + (case.limit_mb << 20))
            empty_bytes = primary.memory_bytes("RssAnon")
            outcomes.append((_replay(cluster, case),
                             (primary.memory_bytes("RssAnon") - empty_bytes) / 2**20))
    return min(outcomes)


def _experiment(group: str, cases: list[Case], headline: Optional[str] = None) -> Experiment:
    def measure(cluster: Cluster) -> list[float]:
        misses, resident = zip(*(_best_policy(cluster, case) for case in cases))
        return [*misses, statistics.geometric_mean(misses), statistics.mean(resident)]

    def row(case: Case) -> Row:
        where = ", all reads on a replica" if case.replicas else ""
        return Row(f"eviction/{group}/{case.workload}-{case.limit_mb}",
                   f"Misses on {case.workload} in {case.limit_mb} MB, "
                   f"{case.value_bytes}-byte values{where}", MISSES, 1)

    on_replica = cases[0].replicas > 0
    return Experiment((
        *map(row, cases),
        Row(f"eviction/{group}/mean", f"Geometric mean of those {len(cases)}", MISSES,
            None if on_replica else 1 / 0.85, headline=headline),
        Row(f"eviction/{group}/resident", "Mean resident memory that they add", MEGABYTES, 1),
    ), Stage(), measure, Rounds.ONCE)


EXPERIMENTS = [
    _experiment("traces", [Case(name, mb, requests=WHOLE) for name in TRACES for mb in (4, 8, 16)],
                "Fewer misses on real traces"),
    _experiment("generated", [Case(name, mb) for name in GENERATED for mb in (4, 8, 16)]),
    # One copy of a trace would fit whole. With small values, what each key costs counts too.
    _experiment("small", [Case(name, mb, 100, copies=8) for name in TRACES for mb in (4, 8)]),
    _experiment("replica", [Case(name, 8, replicas=1) for name in ("web12", "orm-busy", "zipf")]),
]
