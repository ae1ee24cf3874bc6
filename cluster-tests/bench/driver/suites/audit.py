"""What `lapse-lab audit` leaves of an application's request rate, while it judges under lag."""

import json
import re
import sys
from typing import Callable, Optional

from support import run

from ..cluster import Cluster, Stage
from ..measures import repeated
from ..rows import SHARE, Experiment, Row
from ..settings import LAPSE, Failure, Settings

STAGE = Stage(replicas=2)

# One SET on the primary to nine GETs on a replica.
APPLICATION = """
import json, os, sys, time, redis
seconds, depth = float(sys.argv[1]), int(sys.argv[2])
primary = redis.from_url(os.environ["REDIS_URL"])
replica = redis.from_url(os.environ["REDIS_REPLICA_URLS"].split(",")[0])
count, start = 0, time.monotonic()
while time.monotonic() < start + seconds:
    writes = count // depth % 10 == 0
    client = primary if writes else replica
    batch = client.pipeline(transaction=False) if depth > 1 else client
    for number in range(count, count + depth):
        key = f"key:{number * 7919 % 1009}"
        batch.set(key, number, ex=60) if writes else batch.get(key)
    if depth > 1:
        batch.execute()
    count += depth
print(json.dumps({"requests": count, "seconds": time.monotonic() - start}))
"""

Command = Callable[[Settings, float], list[object]]


def application(depth: int) -> Command:
    return lambda _, seconds: [sys.executable, "-c", APPLICATION, seconds, depth]


def generator(depth: int) -> Command:
    return lambda settings, seconds: [
        "sh", "-c", 'exec "$0" --port "${REDIS_URL##*:}" "$@"', settings.build / "lapse-load",
        "--seconds", seconds, "--keys", 1009, "--pipeline", depth, "--connections", 50,
        "SET key:{key} {value}", "9*GET key:{key}"]


def rate_in(output: str) -> float:
    found = re.search(r'\{\s*"requests".*?\}', output, re.DOTALL)
    if found is None:
        raise Failure(output)
    outcome = json.loads(found[0])
    return float(outcome["requests"] / outcome["seconds"])


def share_kept(name: str, title: str, command: Command) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        if cluster.product.name != LAPSE:
            raise Failure("it has no audit")
        settings = cluster.settings
        words = command(settings, seconds or settings.seconds)
        servers = [cluster.primary, *cluster.replicas]
        # The lab pins nothing either.
        for server in servers:
            server.move_to(settings.server_core, settings.client_core)
        urls = [f"redis://127.0.0.1:{server.port}" for server in servers]
        direct = run(*words, environment={"REDIS_URL": urls[0],
                                          "REDIS_REPLICA_URLS": ",".join(urls[1:])})
        audited = run(settings.build / "lapse-lab", "audit", "--faults", "lag", "--seed", 1,
                      "--server", cluster.product.path, "--", *words)
        return [100 * rate_in(audited.stdout + audited.stderr) /
                rate_in(direct.stdout + direct.stderr)]
    return repeated([Row(f"audit/{name}", f"Requests a second under audit, of direct ones; {title}",
                         SHARE, bound=70)], STAGE, measure)


EXPERIMENTS = [
    share_kept("single", "redis-py, one at a time", application(1)),
    share_kept("pipelined", "redis-py, pipelined", application(32)),
    share_kept("generator-single", "a load generator, one at a time", generator(1)),
    share_kept("generator-pipelined", "a load generator, pipelined", generator(32)),
]
