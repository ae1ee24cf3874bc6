"""Active expiry: its cost, its punctuality, and a storm of it."""

import math
import random
import time

from support import Error

from ..cluster import Cluster, Stage
from ..load import Work
from ..measures import READER, seconds_until
from ..rows import (MILLISECONDS, PER_CPU_SECOND, SECONDS, SHARE, Cut, Experiment, Figure, Rounds,
                    Row)
from ..server import poll
from ..settings import Failure
from .strings import MILLION

LIVES = Work("SET key:{key} {value} PX {1000-3000}")
LIVES_CAP_S = 6
DUE_KEYS = 20_000
DUE_SPAN_MS = 1000
DUE_GRACE_S = 1
STORM_KEYS = 2_000_000
STORM_CAP_S = 10
MEMORY_BACK_S = 3


def key_lives(cluster: Cluster) -> list[Figure]:
    primary = cluster.primary
    primary.call("FLUSHALL", "SYNC")  # rows of other suites may have left keys
    before = primary.cpu_seconds()
    count = cluster.count_of(LIVES)
    cluster.run(LIVES, "--sequential", "--requests", count)
    is_empty = poll(lambda: primary.call("DBSIZE") == 0, LIVES_CAP_S, 0.1) is not None
    lives = count / (primary.cpu_seconds() - before)
    return [lives if is_empty else Cut(lives)]


def plant_due_keys(cluster: Cluster) -> dict[bytes, int]:
    """Returns each key's deadline in milliseconds."""
    first_ms = int(time.time() * 1000) + 500
    generator = random.Random(1)
    deadlines = {b"due:%016d" % number: first_ms + generator.randrange(DUE_SPAN_MS)
                 for number in range(cluster.settings.scaled(DUE_KEYS))}
    replies = cluster.primary.client.pipeline(
        ("SET", key, "v" * 32, "PXAT", deadline) for key, deadline in deadlines.items())
    if error := next((reply for reply in replies if isinstance(reply, Error)), None):
        raise Failure(error.text)
    if time.time() * 1000 >= first_ms:
        raise Failure("the keys fell due while they were being written")
    return deadlines


def remove_due_keys(cluster: Cluster, deadlines: dict[bytes, int]) -> None:
    cluster.primary.client.pipeline(("DEL", key) for key in deadlines)


def _sleep_until(wall_time_s: float) -> None:
    time.sleep(max(0, wall_time_s - time.time()))


def due_keys_freed(cluster: Cluster) -> list[float]:
    others = cluster.primary.call("DBSIZE")
    deadlines = plant_due_keys(cluster)
    _sleep_until(max(deadlines.values()) / 1000 + DUE_GRACE_S)
    left = cluster.primary.call("DBSIZE") - others
    remove_due_keys(cluster, deadlines)
    return [100 * (1 - left / len(deadlines))]


def _plant_storm(cluster: Cluster) -> float:
    """Loads keys with one deadline, soon after the load should end, and returns it."""
    trial = Work("SET key:{key} {value} EX 3600", keys=STORM_KEYS // 10)
    lead_s = cluster.fill(trial).seconds * 15 + 0.5
    for _ in range(3):
        cluster.primary.call("FLUSHALL")
        deadline_ms = math.ceil((time.time() + lead_s) * 1000)
        cluster.fill(Work(f"SET key:{{key}} {{value}} PXAT {deadline_ms}", keys=STORM_KEYS))
        if time.time() < deadline_ms / 1000 - 0.1:
            return deadline_ms / 1000
        lead_s *= 2
    raise Failure("the keys fell due while they were being written")


def storm(cluster: Cluster) -> list[Figure]:
    primary = cluster.primary
    deadline_s = _plant_storm(cluster)
    primary.call("SET", "lasting", "v" * 32)
    full_bytes = primary.resident_bytes()
    later_bytes: list[int] = []

    def is_freed() -> bool:
        if not later_bytes and time.time() >= deadline_s + MEMORY_BACK_S:
            later_bytes.append(primary.resident_bytes())
        return bool(primary.call("DBSIZE") == 1)

    with cluster.connect(READER.doing("GET lasting")) as reader:
        _sleep_until(deadline_s - 0.005)
        reader.start()
        freed_s = seconds_until(is_freed, STORM_CAP_S, time.monotonic() + deadline_s - time.time())
        read = reader.stop()
    _sleep_until(deadline_s + MEMORY_BACK_S)
    later_bytes.append(primary.resident_bytes())
    back = 100 * (full_bytes - later_bytes[0]) / (full_bytes - cluster.empty_bytes)
    return [freed_s, read.p99_ms, read.worst_ms, back]


EXPERIMENTS = [
    Experiment((Row("expiry/lives", "A million key lives: SET with a TTL of 1 to 3 s, then expiry",
                    PER_CPU_SECOND, 2, headline="Key lives: SET, then expiry"),),
               Stage(), key_lives, Rounds.LONG, spoils=True),
    Experiment((Row("expiry/due", "20,000 keys fall due among a million: freed a second later",
                    SHARE, bound=100),), MILLION, due_keys_freed, Rounds.LONG),
    Experiment((Row("expiry/storm", "Two million keys with one deadline: time to free them",
                    SECONDS, 5, headline="Freeing two million keys at once"),
                Row("expiry/storm-p99", "A reader's p99 meanwhile", MILLISECONDS, bound=2),
                Row("expiry/storm-worst", "Its worst round trip", MILLISECONDS, 2),
                Row("expiry/storm-memory", "Memory back with the OS 3 s after the deadline", SHARE,
                    bound=80)), Stage(), storm, Rounds.LONG, spoils=True),
]
