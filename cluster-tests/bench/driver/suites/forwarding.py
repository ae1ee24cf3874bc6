"""SETs sent to a replica under `replica-writes forward`."""

from typing import Optional

from ..cluster import Cluster, Stage
from ..load import Work
from ..measures import per_cpu_second, repeated
from ..rows import COST, PER_CPU_SECOND, Experiment, Row
from ..settings import LAPSE, Failure
from .strings import MILLION, SET

STAGE = Stage(MILLION.data, replicas=1)


def forwarded(cluster: Cluster, work: Work, seconds: Optional[float]) -> list[float]:
    replica = cluster.replicas[0]
    replica.call("CONFIG", "SET", "replica-writes", "forward")
    return per_cpu_second(cluster, work, seconds, replica.port)


def cost_to_primary(name: str, how: str, work: Work) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        if cluster.product.name != LAPSE:
            raise Failure("it does not forward")
        direct = per_cpu_second(cluster, work, seconds)[0]
        return [100 * direct / forwarded(cluster, work, seconds)[0]]
    return repeated([Row(f"forwarding/primary-{name}",
                         f"What forwarded SETs cost the primary, of direct ones; {how}", COST,
                         bound=100)], STAGE, measure)


def speed_of_replica(cluster: Cluster, seconds: Optional[float]) -> list[float]:
    if cluster.product.name == LAPSE:
        return forwarded(cluster, SET, seconds)[1:]
    return per_cpu_second(cluster, SET, seconds)[:1]


EXPERIMENTS = [
    cost_to_primary("pipelined", "pipelined", SET),
    cost_to_primary("single", "one at a time", SET.but(pipeline=1)),
    repeated([Row("forwarding/replica",
                  "Pipelined SETs that a replica forwards and applies, or a peer's primary runs",
                  PER_CPU_SECOND, 1)], STAGE, speed_of_replica),
]
