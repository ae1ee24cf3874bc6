"""Users, TLS and idle connections."""

import contextlib
import time
from typing import Optional

from support import Authority, Connection, free_port

from ..cluster import Cluster, Stage
from ..measures import per_cpu_second, repeated
from ..rows import BYTES, COST, PER_CPU_SECOND, Experiment, Rounds, Row
from .strings import GET, MILLION, MIXED

IDLE_CONNECTIONS = 5000
# The peers shrink a connection's buffers after two idle seconds.
IDLE_S = 3.5


def user_cost(cluster: Cluster, seconds: Optional[float]) -> list[float]:
    cluster.primary.call("ACL", "SETUSER", "app", "reset", "on", ">secret", "~session:*",
                         "~cart:*", "~key:*", "+@read", "+@write", "+ping")
    as_user = MIXED.but(flags=("--setup", "AUTH app secret"))
    # In this order a steady drift of the machine cancels out.
    first, second, third, fourth = (
        1 / per_cpu_second(cluster, work, (seconds or cluster.settings.seconds) / 2)[0]
        for work in (MIXED, as_user, as_user, MIXED))
    return [100 * ((second + third) / (first + fourth) - 1)]


def get_over_tls(cluster: Cluster, seconds: Optional[float]) -> list[float]:
    port = int(cluster.primary.call("CONFIG", "GET", "tls-port")[1])
    return per_cpu_second(cluster, GET.but(flags=("--tls",)), seconds, port)


def tls_config(cluster: Cluster) -> tuple[str, ...]:
    certificate, key = Authority(cluster.directory).issue("node")
    return (f"tls-port {free_port()}", f'tls-cert-file "{certificate}"', f'tls-key-file "{key}"',
            "tls-auth-clients no")


def idle_connection(cluster: Cluster) -> list[float]:
    primary, count = cluster.primary, cluster.settings.scaled(IDLE_CONNECTIONS)
    primary.call("PING")
    before = primary.resident_bytes()
    with contextlib.ExitStack() as connections:
        for _ in range(count):
            connections.enter_context(Connection(primary.port)).call("GET", "any")
        time.sleep(IDLE_S)
        after = primary.resident_bytes()
    return [(after - before) / count]


EXPERIMENTS = [
    repeated([Row("access/acl", "Extra CPU for 9 GET to 1 SET as a user with three key patterns",
                  COST, bound=10)], MILLION, user_cost),
    repeated([Row("access/tls", "GET over TLS", PER_CPU_SECOND, 1.8, headline="GET over TLS")],
             Stage(MILLION.data, make_config=tls_config), get_over_tls),
    Experiment((Row("access/idle", "Resident bytes for each of 5,000 idle connections", BYTES, 2),),
               Stage(), idle_connection, Rounds.ONCE, spoils=True),
]
