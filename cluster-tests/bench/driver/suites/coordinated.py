"""A shard of three under etcd while nothing fails, or only etcd does."""

import os
import random
import time
from typing import Callable

from support import wait_for

from ..cluster import Cluster, Stage
from ..groups import SLOTS, Group
from ..measures import per_cpu_second, repeated
from ..rows import COUNT, MILLISECONDS, PER_CPU_SECOND, Experiment, Rounds, Row
from ..settings import LAPSE, Failure
from .outages import Writer
from .strings import MIXED, SET

LOAD_S = 600
ABSENCE_S = 60


def _three_nodes(cluster: Cluster) -> None:
    if cluster.product.name == LAPSE:
        cluster.adopt(*Group(cluster).start_coordinated(3))
    else:
        cluster.replicas += [cluster.start_replica() for _ in range(2)]


def _lapse_only(
        measure: Callable[[Cluster, Group], list[float]]) -> Callable[[Cluster], list[float]]:
    def run(cluster: Cluster) -> list[float]:
        group = Group(cluster)
        cluster.adopt(*group.start_coordinated(3))
        return measure(cluster, group)
    return run


def switchover(cluster: Cluster) -> list[float]:
    """The peers' clients are redirected, so there is a writer on each of the two nodes."""
    group = Group(cluster)
    is_lapse = cluster.product.name == LAPSE
    nodes = (group.start_coordinated(3) if is_lapse else
             group.start_peer_cluster([0, SLOTS // 3, 2 * SLOTS // 3, SLOTS], replicas=1))
    old, new = nodes[0], nodes[-1]
    writers = [Writer(each.connect(), str(each.port)) for each in (old, new)[is_lapse:]]
    time.sleep(1.1 + random.random() / 10)
    started = time.monotonic()
    if is_lapse:
        old.call("FAILOVER", "TO", "127.0.0.1", new.port)
    else:
        new.call("CLUSTER", "FAILOVER")
    time.sleep(0.3)
    wait_for(lambda: new.info("replication")["role"] == "master", "the switchover")
    time.sleep(0.05)
    for writer in writers:
        writer.finish()
    times = sorted(at for each in writers for _, at in each.acknowledged.values())
    if times[-1] < started + 0.3:
        raise Failure("the new primary took no write")
    return [1000 * max(late - early for early, late in zip(times, times[1:]) if late > started)]


def _epoch(cluster: Cluster) -> int:
    nodes = cluster.primary, *cluster.replicas
    return max(each.number("coordination", "epoch") for each in nodes)


def full_load(cluster: Cluster, _: Group) -> list[float]:
    """Every node has clients that send as fast as they can, and no process is pinned."""
    epoch, cores = _epoch(cluster), {cluster.settings.server_core, cluster.settings.client_core}
    nodes = [cluster.primary, *cluster.replicas]
    seconds = max(1, LOAD_S * cluster.settings.scale)
    loads = [cluster.connect(work.but(may_miss=True), "--seconds", seconds, port=node.port)
             for node, work in zip(nodes, (SET, MIXED, MIXED))]
    for node, load in zip(nodes, loads):
        node.move_to(*cores)
        os.sched_setaffinity(load.process.pid, cores)
        load.start()
    for load in loads:
        with load:
            load.finish()
    return [_epoch(cluster) - epoch]


def etcd_away(cluster: Cluster, group: Group) -> list[float]:
    assert group.etcd is not None
    writers = [Writer(each.connect(), str(each.port)) for each in group.nodes]
    time.sleep(0.5)
    group.etcd.kill()
    time.sleep(max(1, ABSENCE_S * cluster.settings.scale))
    for writer in writers:
        writer.finish()
    return [sum(each.errors for each in writers),
            1000 * max(each.longest_gap_s() for each in writers)]


EXPERIMENTS = [
    repeated([Row("coordinated/set", "SET with two in-sync replicas; the peers' two are "
                  "asynchronous", PER_CPU_SECOND, 3, headline="SET that waits for two replicas")],
             Stage((SET,), arrange=_three_nodes),
             lambda cluster, seconds: per_cpu_second(cluster, SET, seconds)[:1]),
    Experiment((Row("coordinated/switchover", "Switchover, or the peers' `CLUSTER FAILOVER`: "
                    "longest gap in writes a millisecond apart", MILLISECONDS, bound=10),),
               Stage(), switchover, spoils=True),
    Experiment((Row("coordinated/etcd-away-errors", "etcd down for a minute: errors for a writer "
                    "on each node", COUNT, bound=0),
                Row("coordinated/etcd-away-gap", "Their longest gap", MILLISECONDS)),
               Stage(), _lapse_only(etcd_away), Rounds.ONCE, spoils=True, only_peer=LAPSE),
    Experiment((Row("coordinated/full-load", "Failovers in ten minutes of full load on all three "
                    "nodes", COUNT, bound=0),),
               Stage(), _lapse_only(full_load), Rounds.ONCE, spoils=True, only_peer=LAPSE),
]
