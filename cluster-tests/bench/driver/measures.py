"""The kinds of experiment that several suites use."""

import time
from typing import Callable, Mapping, Optional, Sequence

from support import wait_for

from .cluster import Cluster, Stage
from .load import Work
from .rows import BYTES, PER_CPU_SECOND, Cut, Experiment, Figure, Rounds, Row
from .server import poll
from .settings import LAPSE, Failure

WARM_UP_S = 0.05

# Open loop: while one request waits, the next goes out on another connection.
READER = Work("GET key:{key}", pipeline=1, rate=2000)


def _await_rewrite(cluster: Cluster) -> None:
    if "appendonly yes" in cluster.stage.config:
        wait_for(lambda: cluster.primary.number("persistence", "aof_rewrite_in_progress") == 0,
                 "the log's rewrite to end")


def _full_syncs(cluster: Cluster) -> int:
    return cluster.primary.number("stats", "sync_full") if cluster.replicas else 0


def per_cpu_second(cluster: Cluster, work: Work, seconds: Optional[float] = None,
                   port: Optional[int] = None) -> list[float]:
    """The primary's figure, then each replica's. Work that a round leaves behind counts in it."""
    servers = [cluster.primary, *cluster.replicas]
    syncs = _full_syncs(cluster)
    with cluster.connect(work, "--seconds", seconds or cluster.settings.seconds, port=port) as load:
        before = [server.cpu_seconds() for server in servers]
        load.start()
        outcome = load.finish()
    cluster.await_replicas()
    _await_rewrite(cluster)
    spent = [server.cpu_seconds() - start for server, start in zip(servers, before)]
    if _full_syncs(cluster) != syncs:
        raise Failure("a replica was dropped and synced again")
    return [outcome.requests / max(cpu_s, 1e-9) for cpu_s in spent]


def repeated(rows: Sequence[Row], stage: Stage,
             measure: Callable[[Cluster, Optional[float]], Sequence[float]]) -> Experiment:
    """Short rounds after a warm-up. `measure` takes the seconds, or None for a whole round."""
    def warm_up(cluster: Cluster) -> None:
        if cluster.replicas:
            cluster.await_streaming()
        measure(cluster, WARM_UP_S)
    return Experiment(tuple(rows), stage, lambda cluster: measure(cluster, None), prepare=warm_up)


def speed(name: str, title: str, stage: Stage, work: Work, ratio: float, *,
          headline: Optional[str] = None, on_replica: bool = False,
          config: Optional[Mapping[str, str]] = None,
          lapse_config: Optional[Mapping[str, str]] = None) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        own = lapse_config if cluster.product.name == LAPSE else None
        with cluster.configured({**(config or {}), **(own or {})}):
            if on_replica:
                return _read_from_replica(cluster, work, seconds)
            return per_cpu_second(cluster, work, seconds)[:1]
    return repeated([Row(name, title, PER_CPU_SECOND, ratio, headline=headline)], stage, measure)


def _read_from_replica(cluster: Cluster, work: Work, seconds: Optional[float]) -> list[float]:
    replica = cluster.replicas[0]
    replica.move_to(cluster.settings.server_core)
    try:
        return per_cpu_second(cluster, work, seconds, replica.port)[1:]
    finally:
        replica.move_to(cluster.settings.client_core)


def size(name: str, title: str, stage: Stage, ratio: float, *, payload: int = 0,
         headline: Optional[str] = None) -> Experiment:
    """Resident bytes for each request that loaded the stage, less the payload."""
    def measure(cluster: Cluster) -> list[float]:
        return [cluster.data_bytes / cluster.count_of(stage.data[0]) - payload]
    return Experiment((Row(name, title, BYTES, ratio, headline=headline),), stage, measure,
                      Rounds.ONCE, spoils=headline is not None)


def seconds_until(condition: Callable[[], object], cap_s: float, started: float) -> Figure:
    """Counted from `started`, a reading of time.monotonic()."""
    is_in_time = poll(condition, started + cap_s - time.monotonic()) is not None
    elapsed = time.monotonic() - started
    return elapsed if is_in_time else Cut(elapsed)
