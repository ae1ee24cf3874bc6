"""Describes work for lapse-load, runs it, and refuses a run that went wrong."""

import hashlib
import contextlib
import itertools
import json
import os
import subprocess
from dataclasses import dataclass, replace
from typing import Any, Optional

from support import running

from .settings import Failure, Settings, pinned

ENDLESS = 1 << 60
_seeds = itertools.count(1)


@dataclass(frozen=True)
class Work:
    """`templates` are those of lapse-load, joined by "; ". SHA stands for the script's digest."""
    templates: str
    keys: int = 1_000_000
    members: int = 1
    value_size: str = "32"
    pipeline: int = 32
    connections: int = 50
    subscribers: int = 0
    rate: Optional[float] = None
    flags: tuple[str, ...] = ()
    script: Optional[str] = None
    may_miss: bool = False
    may_answer_zero: bool = True

    def but(self, **changes: Any) -> "Work":
        return replace(self, **changes)

    def doing(self, templates: str, **changes: Any) -> "Work":
        """Other requests for the same keys and members."""
        return replace(self, templates=templates, **changes)


@dataclass(frozen=True)
class Outcome:
    requests: int
    errors: int
    misses: int
    zeros: int
    messages: int
    seconds: float
    p50_ms: float
    p99_ms: float
    p999_ms: float
    worst_ms: float


def _arguments(work: Work, settings: Settings) -> list[object]:
    templates = work.templates
    if work.script is not None:
        digest = hashlib.sha1(work.script.encode()).hexdigest()
        templates = templates.replace(" SHA ", f" {digest} ")
    return ["--keys", settings.scaled(work.keys), "--members", settings.scaled(work.members),
            "--value-size", work.value_size, "--pipeline", work.pipeline,
            "--connections", work.connections, "--subscribers", work.subscribers,
            *(("--rate", work.rate) if work.rate else ()), *work.flags, *templates.split("; ")]


class Load:
    """A connected generator that waits for `start`. Without a limit it runs until `stop`."""

    def __init__(self, settings: Settings, port: int, work: Work, *limit: object) -> None:
        self._work = work
        self._cleanup = contextlib.ExitStack()
        self.process = self._cleanup.enter_context(running(
            *pinned(settings.client_core, settings.build / "lapse-load", "--controlled",
                    "--port", port, "--seed", next(_seeds), *limit, *_arguments(work, settings)),
            stderr=subprocess.PIPE))
        assert self.process.stdout is not None
        if self.process.stdout.readline() != "ready\n":
            raise Failure(self.process.communicate()[1].strip())

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        assert self.process.stdin is not None
        os.write(self.process.stdin.fileno(), b"\n")

    def finish(self) -> Outcome:
        """Waits until the limit is reached."""
        self.process.wait()
        return self.stop()

    def stop(self) -> Outcome:
        output, complaint = self.process.communicate()
        if self.process.returncode != 0:
            raise Failure(complaint.strip() or f"lapse-load ended with {self.process.returncode}")
        outcome = Outcome(**json.loads(output))
        work = self._work
        if outcome.misses and not work.may_miss or outcome.zeros and not work.may_answer_zero:
            raise Failure(f"{outcome.misses} misses and {outcome.zeros} zeros in the replies to "
                          f"{outcome.requests} requests")
        if work.rate and outcome.requests < 0.8 * work.rate * (outcome.seconds - 0.2):
            raise Failure(f"{outcome.requests / outcome.seconds:.0f} requests a second were "
                          f"answered of the {work.rate:.0f} wanted")
        return outcome


def give_way(pid: int) -> None:
    """Lets a probe on the same core run at once, so that it times the server alone."""
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
