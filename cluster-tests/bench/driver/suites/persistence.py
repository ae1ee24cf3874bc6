"""Snapshots and the append-only file."""

import time
from typing import Callable

from support import Error

from ..cluster import Cluster, Stage
from ..load import Work
from ..measures import READER, seconds_until, speed
from ..rows import COST, MEGABYTES, MILLISECONDS, SECONDS, Cut, Experiment, Figure, Rounds, Row
from ..server import PeakMemory
from ..settings import Failure
from .strings import SET, THREE_MILLION
from .sync import CAP_S, WRITES
from .types import HSET, SADD, ZADD

LOGGED = Stage((SET,), ("appendonly yes", "appendfsync everysec"))
COLLECTIONS = Stage(tuple(Work(add, keys=50_000, members=20, value_size="16") for add in (
    HSET, SADD, ZADD, "RPUSH lst:{key} m:{member}", "XADD str:{key} * field {value}")))


def _time_save(cluster: Cluster, meanwhile: Callable[[], object] = lambda: None) -> float:
    primary = cluster.primary

    def is_done() -> bool:
        meanwhile()
        return primary.number("persistence", "rdb_bgsave_in_progress") == 0

    started = time.monotonic()
    with cluster.on_both_cores():
        primary.call("BGSAVE")
        seconds = seconds_until(is_done, CAP_S, started)
    if isinstance(seconds, Cut) or primary.info("persistence")["rdb_last_bgsave_status"] != "ok":
        raise Failure(f"BGSAVE failed, or took over {CAP_S} s")
    return seconds


def _save(cluster: Cluster, writes: Work) -> list[Figure]:
    with cluster.background(writes), cluster.connect(READER.but(keys=writes.keys)) as reader:
        peak = PeakMemory(cluster.primary)
        reader.start()
        seconds = _time_save(cluster, peak.sample)
        p99_ms = reader.stop().p99_ms
    return [seconds, peak.extra_percent(), p99_ms]


def _file_megabytes(cluster: Cluster) -> Figure:
    return (cluster.primary.directory / "dump.rdb").stat().st_size / 1e6


def _restart(cluster: Cluster) -> Figure:
    primary = cluster.primary
    count = primary.call("DBSIZE")
    primary.end()
    started = time.monotonic()
    primary.start()
    seconds = seconds_until(lambda: not isinstance(primary.attempt("GET", "any"), Error), CAP_S,
                            started)
    if not isinstance(seconds, Cut) and primary.call("DBSIZE") != count:
        raise Failure("the snapshot held another number of keys than the server")
    return seconds


EXPERIMENTS = [
    Experiment((Row("persistence/save", "BGSAVE of three million keys under 20,000 writes a second",
                    SECONDS, 3, headline="Saving a snapshot"),
                Row("persistence/save-memory", "Extra memory meanwhile", COST, bound=10),
                Row("persistence/save-p99", "A reader's p99 meanwhile", MILLISECONDS, bound=2),
                Row("persistence/save-size", "The file's size", MEGABYTES, 1),
                Row("persistence/load", "From a restart with that file to the first read", SECONDS,
                    3, headline="Loading a snapshot")),
               THREE_MILLION,
               lambda cluster: [*_save(cluster, WRITES), _file_megabytes(cluster),
                                _restart(cluster)],
               Rounds.LONG, spoils=True),
    Experiment((Row("persistence/busy-save-memory",
                    "Extra memory for BGSAVE under as many writes as the server takes", COST,
                    bound=10),),
               THREE_MILLION, lambda cluster: [_save(cluster, THREE_MILLION.data[0])[1]],
               Rounds.LONG, spoils=True),
    Experiment((Row("persistence/collections-save",
                    "BGSAVE of 250,000 collections of five types, 20 members each", SECONDS, 3),
                Row("persistence/collections-load",
                    "From a restart with that file to the first read", SECONDS, 3)),
               COLLECTIONS, lambda cluster: [_time_save(cluster), _restart(cluster)],
               Rounds.LONG, spoils=True),
    speed("persistence/everysec", "SET with `appendfsync everysec`, rewrites included", LOGGED, SET,
          2),
]
