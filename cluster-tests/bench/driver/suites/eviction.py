"""A cache at its memory limit."""

import time
from typing import Optional

from ..cluster import Cluster, Stage
from ..load import ENDLESS
from ..measures import READER, per_cpu_second, repeated
from ..rows import COST, MILLISECONDS, PER_CPU_SECOND, Experiment, Rounds, Row
from ..settings import Failure
from . import hit_ratios
from .memory import KEY_BYTES
from .strings import SET

LIMIT_BYTES = 64 << 20
NEW_KEYS = SET.but(keys=ENDLESS)
DRIFT = ((20, 60), (100, 300), (500, 1500), (2000, 6000), (10_000, 20_000))
# By default the peers do not defragment, and then only once 100 MB are wasted.
DEFRAGMENTATION = {"activedefrag": "yes", "active-defrag-ignore-bytes": "1mb",
                   "active-defrag-threshold-lower": "5", "active-defrag-cycle-min": "25",
                   "active-defrag-cycle-max": "75", "maxmemory-eviction-tenacity": "100"}


def _limit_bytes(cluster: Cluster) -> int:
    return max(8 << 20, cluster.settings.scaled(LIMIT_BYTES))


def _limited(cluster: Cluster) -> tuple[str, ...]:
    return (f"maxmemory {_limit_bytes(cluster)}",)


def _full(policy: str) -> Stage:
    return Stage(config=(f"maxmemory-policy {policy}",), make_config=_limited)


def _evicted(cluster: Cluster) -> int:
    return cluster.primary.number("stats", "evicted_keys")


def _reach_limit(cluster: Cluster) -> None:
    for _ in range(100):
        if _evicted(cluster) > 0:
            return
        cluster.run(NEW_KEYS, "--requests", _limit_bytes(cluster) // 400)
    raise Failure("nothing was evicted")


def set_at_limit(cluster: Cluster, seconds: Optional[float]) -> list[float]:
    _reach_limit(cluster)
    return per_cpu_second(cluster, NEW_KEYS, seconds)


def reader_at_limit(cluster: Cluster) -> list[float]:
    with cluster.background(NEW_KEYS):
        reader = READER.but(may_miss=True)
        return [cluster.run(reader, "--seconds", cluster.settings.seconds).p99_ms]


def drifting_sizes(cluster: Cluster) -> list[float]:
    limit = _limit_bytes(cluster)
    for name, value in DEFRAGMENTATION.items():
        cluster.primary.call("CONFIG", "SET", name, value)
    for least, most in DRIFT + DRIFT[::-1]:
        work = NEW_KEYS.but(value_size=f"{least}-{most}", connections=8, pipeline=16)
        cluster.run(work, "--requests", limit // (KEY_BYTES + (least + most) // 2))
    time.sleep(1)
    return [100 * ((cluster.primary.resident_bytes() - cluster.empty_bytes) / limit - 1)]


LFU = _full("allkeys-lfu")

EXPERIMENTS = [
    repeated([Row("eviction/set", "SET of new keys at a limit of 64 MB, `allkeys-lfu`",
                  PER_CPU_SECOND, 2, headline="SET at the memory limit")], LFU, set_at_limit),
    Experiment((Row("eviction/p99", "A reader's p99 meanwhile", MILLISECONDS, bound=2),), LFU,
               reader_at_limit, prepare=_reach_limit),
    repeated([Row("eviction/set-lru", "The same SET with `allkeys-lru`", PER_CPU_SECOND, 2)],
             _full("allkeys-lru"), set_at_limit),
    Experiment((Row("eviction/drift", "Resident memory over the limit and the empty server, after "
                    "ten limits of values from 20 B up to 20 KB and back", COST, bound=15),),
               LFU, drifting_sizes, Rounds.LONG, spoils=True),
    *hit_ratios.EXPERIMENTS,
]
