"""How soon the lab is ready, and what its audit leaves of an application's request rate."""

import json
import re
import sys
import tempfile
import time
from dataclasses import replace
from typing import Callable, Optional

from support import output_of, run

from ..cluster import Cluster, Stage
from ..measures import repeated
from ..rows import MILLISECONDS, SHARE, Experiment, Row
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


def unpinned(settings: Settings) -> list[object]:
    """What the driver starts would otherwise share its one core."""
    return ["taskset", "-c", f"{settings.server_core},{settings.client_core}"]


def rate_in(output: str) -> float:
    found = re.search(r'\{\s*"requests".*?\}', output, re.DOTALL)
    if found is None:
        raise Failure(output)
    outcome = json.loads(found[0])
    return float(outcome["requests"] / outcome["seconds"])


def share_kept(name: str, title: str, command: Command) -> Experiment:
    def measure(cluster: Cluster, seconds: Optional[float]) -> list[float]:
        settings = cluster.settings
        words = command(settings, seconds or settings.seconds)
        servers = [cluster.primary, *cluster.replicas]
        # The lab pins nothing either.
        for server in servers:
            server.move_to(settings.server_core, settings.client_core)
        urls = [f"redis://127.0.0.1:{server.port}" for server in servers]
        direct = run(*unpinned(settings), *words,
                     environment={"REDIS_URL": urls[0], "REDIS_REPLICA_URLS": ",".join(urls[1:])})
        audited = run(*unpinned(settings), settings.build / "lapse-lab", "audit", "--faults", "lag",
                      "--seed", 1, "--server", cluster.product.path, "--", *words)
        return [100 * rate_in(audited.stdout + audited.stderr) /
                rate_in(direct.stdout + direct.stderr)]
    row = Row(f"lab/audit-{name}", f"Requests a second under audit, of direct ones; {title}", SHARE,
              bound=70)
    return replace(repeated([row], STAGE, measure), only_peer=LAPSE)


def time_to_be_ready(cluster: Cluster, _: Optional[float]) -> list[float]:
    lab = cluster.settings.build / "lapse-lab"
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        output_of(*unpinned(cluster.settings), lab, "up", "--detach", "--port", 0, "--dir", folder,
                  "--server", cluster.product.path)
        seconds = time.monotonic() - start
        output_of(lab, "down", "--dir", folder)
    return [1000 * seconds]


EXPERIMENTS = [
    replace(repeated([Row("lab/up", "Until `lapse-lab up` has a primary and two replicas in sync",
                          MILLISECONDS, bound=100)], Stage(), time_to_be_ready), only_peer=LAPSE),
    share_kept("single", "redis-py, one at a time", application(1)),
    share_kept("pipelined", "redis-py, pipelined", application(32)),
    share_kept("generator-single", "the load generator, one at a time", generator(1)),
    share_kept("generator-pipelined", "the load generator, pipelined", generator(32)),
]
