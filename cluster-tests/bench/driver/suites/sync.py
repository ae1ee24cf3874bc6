"""A full sync while writes go on."""

import time

from support import wait_for_sync

from ..cluster import Cluster
from ..measures import seconds_until
from ..rows import COST, SECONDS, Cut, Experiment, Figure, Rounds, Row
from ..server import PeakMemory, Server
from ..settings import Failure
from .strings import THREE_MILLION

CAP_S = 20
WRITES = THREE_MILLION.data[0].but(rate=20_000, pipeline=4)


def is_in_step(replica: Server) -> bool:
    state = replica.info("replication")
    return state["master_link_status"] == "up" and state["master_sync_in_progress"] == "0"


def full_sync(cluster: Cluster) -> list[Figure]:
    primary, replica = cluster.primary, cluster.start_replica(attached=False)

    def is_done() -> bool:
        peak.sample()
        return is_in_step(replica)

    with cluster.on_both_cores(), cluster.background(WRITES, yields=False):
        peak = PeakMemory(primary)
        started = time.monotonic()
        replica.call("REPLICAOF", "127.0.0.1", primary.port)
        seconds = seconds_until(is_done, CAP_S, started)
        extra = peak.extra_percent()
    if not isinstance(seconds, Cut):
        wait_for_sync(primary, replica)
        if replica.call("DBSIZE") != primary.call("DBSIZE"):
            raise Failure("the replica has another number of keys than its primary")
    replica.end()
    return [seconds, extra]


EXPERIMENTS = [
    Experiment((Row("sync/time", "Full sync of three million keys under 20,000 writes a second",
                    SECONDS, 3, headline="Full sync under writes"),
                Row("sync/memory", "The primary's extra memory meanwhile", COST, bound=10)),
               THREE_MILLION, full_sync, Rounds.LONG),
]
