"""Reads under `replica-reads fresh`, against bounded ones on the same replica."""

import contextlib
from typing import Iterator, Optional

from ..cluster import Cluster, Stage
from ..load import Outcome, Work
from ..measures import per_cpu_second, repeated
from ..rows import COST, FACTOR, SHARE, Experiment, Row
from ..server import Server
from ..settings import LAPSE, Failure
from .strings import GET, MILLION

STAGE = Stage(MILLION.data, replicas=1)


@contextlib.contextmanager
def reading(cluster: Cluster, mode: str) -> Iterator[Server]:
    """The replica has the servers' core, and the primary shares the generator's."""
    if cluster.product.name != LAPSE:
        raise Failure("it has no fresh reads")
    replica, settings = cluster.replicas[0], cluster.settings
    replica.call("CONFIG", "SET", "replica-reads", mode)
    replica.move_to(settings.server_core)
    cluster.primary.move_to(settings.client_core)
    try:
        yield replica
    finally:
        replica.move_to(settings.client_core)
        cluster.primary.move_to(settings.server_core)


def speed_and_cost(name: str, how: str, work: Work) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        with reading(cluster, "bounded") as replica:
            _, bounded = per_cpu_second(cluster, work, seconds, replica.port)
        with reading(cluster, "fresh") as replica:
            confirmed, fresh = per_cpu_second(cluster, work, seconds, replica.port)
        served = per_cpu_second(cluster, work, seconds)[0]
        return [100 * fresh / bounded, 100 * served / confirmed]
    return repeated([
        Row(f"fresh/speed-{name}", f"Fresh GETs per CPU second, of bounded ones; {how}", SHARE,
            bound=85),
        Row(f"fresh/primary-{name}", f"Their cost to the primary, of serving them; {how}", COST,
            bound=10)], STAGE, measure)


def added_round_trips(cluster: Cluster, seconds: Optional[float]) -> list[float]:
    def ask(mode: str) -> Outcome:
        with reading(cluster, mode) as replica, cluster.connect(
                GET.but(connections=1, pipeline=1), "--seconds",
                seconds or cluster.settings.seconds, port=replica.port) as load:
            load.start()
            return load.finish()
    return [ask("bounded").requests / ask("fresh").requests - 1]


EXPERIMENTS = [
    speed_and_cost("pipelined", "pipelined", GET),
    speed_and_cost("single", "one at a time", GET.but(pipeline=1)),
    repeated([Row("fresh/latency", "What a lone fresh GET adds, in round trips of a bounded one",
                  FACTOR, bound=1.25)], STAGE, added_round_trips),
]
