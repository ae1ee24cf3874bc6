"""What a lost primary costs: lapse under etcd, beside the peers under Sentinel and as clusters."""

import contextlib
import itertools
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, Optional

from support import Connection, Error

from ..cluster import Cluster, Stage
from ..groups import SLOTS, Group
from ..network import FAR, NEAR, Network
from ..rows import COUNT, SECONDS, Experiment, Rounds, Row
from ..server import Server
from ..settings import LAPSE, Failure

FAULTS = "killed", "frozen", "cut off"
KEY = "{b}written"  # in the first third of the slots
CAP_S = 90
PACE_S = 0.001
TUNED_MS = 200
SLACK_S = 0.15


class Writer(threading.Thread):
    """Adds numbers of its own to the set, one at a time, and notes when each was acknowledged."""

    def __init__(self, connection: Connection, name: str, key: str = KEY) -> None:
        super().__init__(name=name, daemon=True)
        self._connection, self._key = connection, key
        connection.socket.settimeout(None)
        self.acknowledged: dict[bytes, tuple[float, float]] = {}  # sent at, and answered at
        self.errors = 0
        self.is_stopping = False
        self.start()

    def run(self) -> None:
        with contextlib.suppress(OSError):
            for number in itertools.count():
                member, sent_at = f"{self.name}:{number}".encode(), time.monotonic()
                if self.is_stopping:
                    return
                if isinstance(self._connection.attempt("SADD", self._key, member), Error):
                    self.errors += 1
                else:
                    self.acknowledged[member] = sent_at, time.monotonic()
                time.sleep(PACE_S)

    def finish(self, patience_s: float = 1) -> None:
        self.is_stopping = True
        self.join(patience_s)

    def first_answer_since(self, since: float) -> Optional[float]:
        times = list(self.acknowledged.values())
        return min((answered for sent, answered in times if sent > since), default=None)

    def longest_gap_s(self) -> float:
        times = [answered for _, answered in self.acknowledged.values()]
        return max(late - early for early, late in zip(times, times[1:]))


def _shard(group: Group, cluster: Cluster, scheme: str) -> list[Server]:
    if cluster.product.name == LAPSE:
        return group.start_coordinated(3)
    if scheme == "sentinel":
        return group.start_under_sentinels()
    nodes = group.start_peer_cluster([0, SLOTS // 3, 2 * SLOTS // 3, SLOTS], replicas=2)
    return [nodes[0], *nodes[3:]]


def _lose_primary(base: Cluster, scheme: str, timeout_ms: Optional[int], fault: str) -> list[float]:
    """The seconds until a survivor acknowledges a write, and how many were lost."""
    with contextlib.closing(Network()) as network, \
            contextlib.closing(Cluster(base.product, base.settings, Stage())) as cluster:
        primary, *replicas = _shard(Group(cluster, timeout_ms, (FAR, NEAR), network.far), cluster,
                                    scheme)
        with network.far():
            stayer = Writer(primary.connect(), "stayer")
        seekers = [Writer(each.connect(), f"seeker{each.port}") for each in replicas]
        time.sleep(1.5)
        started = time.monotonic()
        if fault == "cut off":
            network.cut()
        else:
            primary.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
        struck = time.monotonic()
        while not (answers := [at for each in seekers if (at := each.first_answer_since(struck))]):
            if time.monotonic() > struck + CAP_S:
                raise Failure(f"no survivor took a write within {CAP_S} s")
            # Sentinel closes the connections of a node that it promotes.
            seekers += [Writer(node.connect(), f"seeker{len(seekers)}:{node.port}")
                        for node in replicas if not any(each.is_alive() and each.name.endswith(
                            str(node.port)) for each in seekers)]
            time.sleep(0.01)
        primary.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        for writer in stayer, *seekers:
            writer.finish(0.2)
        successor = next(each for each in replicas
                         if each.connect().info("replication")["role"] == "master")
        kept = set(successor.connect().call("SMEMBERS", KEY))
        return [min(answers) - started,
                sum(len(each.acknowledged.keys() - kept) for each in (stayer, *seekers))]


def _experiment(scheme: str, timeout_ms: Optional[int]) -> Experiment:
    def measure(cluster: Cluster) -> list[float]:
        """The three faults at once, each on a network of its own: the nodes are all but idle."""
        with ThreadPoolExecutor(len(FAULTS)) as pool:
            runs = [pool.submit(_lose_primary, cluster, scheme, timeout_ms, each)
                    for each in FAULTS]
        outcomes = [run.result() for run in runs]
        return [*(seconds for seconds, _ in outcomes), sum(lost for _, lost in outcomes)]

    def rows() -> Iterator[Row]:
        name = f"outages/{scheme}-{'tuned' if timeout_ms else 'default'}"
        how = (f"the peers {'under Sentinel' if scheme == 'sentinel' else 'as a cluster'}, "
               f"{f'all timeouts at {timeout_ms} ms' if timeout_ms else 'all at their defaults'}")
        for fault in FAULTS:
            yield Row(f"{name}-{fault.split()[0]}",
                      f"Primary {fault}{f'; {how}' * (fault == FAULTS[0])}", SECONDS,
                      bound=(timeout_ms or 1000) / 1000 + SLACK_S, worst_counts=True)
        yield Row(f"{name}-lost", "Acknowledged writes lost in those three", COUNT, bound=0,
                  worst_counts=True)
    return Experiment(tuple(rows()), Stage(), measure, Rounds.SHORT if timeout_ms else Rounds.LONG)


EXPERIMENTS = [_experiment(scheme, timeout_ms) for scheme in ("sentinel", "cluster")
               for timeout_ms in (None, TUNED_MS)]
