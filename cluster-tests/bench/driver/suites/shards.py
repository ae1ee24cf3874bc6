"""The three servers in cluster mode."""

import contextlib
import threading
import time
from typing import Optional

from support import Error, as_dict, wait_for

from ..cluster import Cluster, Stage
from ..groups import SLOTS, Group
from ..load import Work
from ..measures import per_cpu_second, repeated, speed
from ..rows import BYTES_MORE, COST, MILLISECONDS, SECONDS, Experiment, Rounds, Row
from ..server import PeakMemory, Server
from ..settings import LAPSE, Failure
from .strings import GET, SET

HALF = ("--slots-below", str(SLOTS // 2))
MOVED_SLOTS = 4096
PROBED_KEY = "{b}probed"  # in a slot that moves


def _two_shards(cluster: Cluster) -> None:
    """The first is measured. It has half of the slots, so it must check every key."""
    cluster.adopt(Group(cluster).start_shards([0, SLOTS // 2, SLOTS])[0])


HALF_SET, HALF_GET = SET.but(flags=HALF), GET.but(flags=HALF)
SHARDED = Stage((HALF_SET,), arrange=_two_shards)


def _cost(name: str, work: Work) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        alone = cluster.twin(Stage(SHARDED.data))
        # In this order a steady drift of the machine cancels out.
        first, second, third, fourth = (1 / per_cpu_second(each, work, seconds)[0]
                                        for each in (alone, cluster, cluster, alone))
        return [100 * ((second + third) / (first + fourth) - 1)]
    return repeated([Row(f"shards/{name}-cost", "Its extra CPU over a node on its own", COST,
                         bound=7)], SHARDED, measure)


def extra_bytes(cluster: Cluster) -> list[float]:
    """Of further keys, so that what a node takes once does not count as theirs."""
    def growth(each: Cluster) -> int:
        before = each.primary.resident_bytes()
        each.fill(HALF_SET.but(keys=2 * HALF_SET.keys))
        each.primary.settle()
        return each.primary.resident_bytes() - before
    return [(growth(cluster) - growth(cluster.twin(Stage(SHARDED.data)))) /
            cluster.count_of(HALF_SET)]


def _start_move(product: str, source: Server, target: Server) -> None:
    last = MOVED_SLOTS - 1
    if product == LAPSE:
        source.call("LAPSE.SLOTS", "MOVE", "s1", 0, last)
    elif product == "redis":
        target.call("CLUSTER", "MIGRATION", "IMPORT", 0, last)
    else:
        source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, last, "NODE",
                    target.call("CLUSTER", "MYID"))


def move(cluster: Cluster) -> list[float]:
    """A probe writes to a slot that moves, until it is redirected."""
    source, target = Group(cluster).start_shards([0, SLOTS // 2, SLOTS])
    cluster.adopt(source)
    cluster.fill(HALF_SET)
    source.settle()
    source.move_to(cluster.settings.server_core, cluster.settings.client_core)
    keys, probe, waits_s = source.call("DBSIZE"), source.connect(), [0.0]
    peak, is_done = PeakMemory(source), threading.Event()

    def watch_memory() -> None:
        while not is_done.wait(0.05):
            with contextlib.suppress(OSError):
                peak.sample()
    threading.Thread(target=watch_memory, daemon=True).start()
    started = time.monotonic()
    _start_move(cluster.product.name, source, target)
    reply = None
    while not isinstance(reply, Error) and time.monotonic() < started + 30:
        time.sleep(0.0005)
        sent = time.monotonic()
        reply = probe.attempt("INCR", PROBED_KEY)
        waits_s.append(time.monotonic() - sent)
    seconds = time.monotonic() - started
    is_done.set()
    if not isinstance(reply, Error) or reply.code != "MOVED":
        status = source.call("LAPSE.SLOTS", "STATUS") if cluster.product.name == LAPSE else []
        raise Failure(f"the probe got {reply} {as_dict(status).get(b'error', '')}")
    extra = peak.extra_percent()
    wait_for(lambda: int(source.call("DBSIZE") + target.call("DBSIZE")) == int(keys) + 1,
             "all the keys")
    if int(target.call("GET", PROBED_KEY)) != len(waits_s) - 2:
        raise Failure("a write was lost")
    return [seconds, extra, 1000 * max(waits_s)]


EXPERIMENTS = [
    speed("shards/get", "GET on one of two shards", SHARDED, HALF_GET, 2.8,
          headline="GET in cluster mode"),
    _cost("get", HALF_GET),
    speed("shards/set", "SET with a TTL on it", SHARDED, HALF_SET, 4),
    _cost("set", HALF_SET),
    Experiment((Row("shards/memory", "Its extra resident bytes a key, for a second million",
                    BYTES_MORE, bound=0.5),), SHARDED, extra_bytes, Rounds.ONCE, spoils=True),
    Experiment((Row("shards/move", "Moving 4,096 slots with 500,000 keys atomically", SECONDS, 2),
                Row("shards/move-memory", "The source's extra memory meanwhile", COST, bound=10),
                Row("shards/move-hold", "The longest wait of a request", MILLISECONDS, bound=5)),
               Stage(), move, spoils=True),
]
