"""RDB files, DUMP and RESTORE of collections, and a replica that is Redis."""

import contextlib
import shutil
from typing import Iterator, Optional

from ..cluster import Cluster, Stage
from ..load import Work
from ..measures import per_cpu_second, repeated, speed
from ..rows import PER_CPU_SECOND, SECONDS, Experiment, Rounds, Row
from ..settings import LAPSE, Failure, Product
from .extras import XADD
from .persistence import _restart
from .strings import SET, THREE_MILLION
from .types import FAMILIES

ADDS = {**{family.name: family.add for family in FAMILIES}, "stream": XADD.templates}
COLLECTIONS = Stage(tuple(Work(add, keys=20_000, members=30, value_size="16")
                          for add in ADDS.values()))
# lapse takes writes faster than Redis applies them, so the replica catches up after each round.
FOLLOWED = Stage((SET,), ("client-output-buffer-limit replica 0 0 0",), replicas=1,
                 replicas_are_peers=True)


def _write_rdb(cluster: Cluster) -> None:
    """A peer loads its own file, and lapse one that a peer wrote of the same data."""
    if cluster.product.name != LAPSE:
        cluster.primary.call("SAVE")
    elif cluster.settings.sentinel is None:
        raise Failure("there is no peer to write the file")
    else:
        peer = Product("peer", cluster.settings.sentinel, "")
        with contextlib.closing(Cluster(peer, cluster.settings, cluster.stage)) as writer:
            _write_rdb(writer)
            shutil.move(writer.primary.directory / "dump.rdb", cluster.primary.directory)


def _load(name: str, what: str, stage: Stage) -> Experiment:
    row = Row(f"migration/load-{name}", f"From a start on an RDB file of {what} to the first read",
              SECONDS, 1)
    return Experiment((row,), stage, lambda cluster: [_restart(cluster)], Rounds.LONG,
                      prepare=_write_rdb)


def _payload_rows(name: str, members: int) -> Iterator[Experiment]:
    data = Work(ADDS[name], keys=1000, members=members, value_size="16")
    stage, key = Stage((data,)), data.templates.split()[1]

    def restore(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        payload = cluster.primary.call("DUMP", cluster.primary.call("RANDOMKEY")).hex()
        work = data.doing(f"RESTORE {key} 0 {{hex:{payload}}} REPLACE", pipeline=4)
        return per_cpu_second(cluster, work, seconds)

    yield speed(f"migration/dump-{name}-{members}", f"DUMP of a {name} of {members}", stage,
                data.doing(f"DUMP {key}", pipeline=4), 1)
    yield repeated([Row(f"migration/restore-{name}-{members}", "RESTORE of it", PER_CPU_SECOND, 1)],
                   stage, restore)


EXPERIMENTS = [
    speed("migration/set-redis-replica", "SET with a TTL, with Redis as the replica", FOLLOWED, SET,
          2),
    _load("strings", "three million strings", THREE_MILLION),
    _load("collections", "100,000 collections of 30", COLLECTIONS),
    *(row for name in ADDS for members in (20, 600) for row in _payload_rows(name, members)),
]
