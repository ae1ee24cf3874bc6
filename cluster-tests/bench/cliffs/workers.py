"""Runs surveys side by side. Each has a core to itself and its servers: the kernel brings a
process's CPU time up to date when it leaves the core."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Callable, Iterable, Iterator, Sequence

from .meter import Finding

Survey = Callable[[int], Iterable[Finding]]  # takes its core
# More would measure the memory bus, and take gigabytes.
WORKERS_MAX = 4


def _take_core(cores: "multiprocessing.SimpleQueue[int]") -> None:
    os.sched_setaffinity(0, {cores.get()})


def _run(survey: Survey) -> list[Finding]:
    return list(survey(min(os.sched_getaffinity(0))))


def findings_of(surveys: Sequence[Survey]) -> Iterator[Finding]:
    """In the order of the surveys."""
    chosen = sorted(os.sched_getaffinity(0))[-WORKERS_MAX:]
    cores: "multiprocessing.SimpleQueue[int]" = multiprocessing.SimpleQueue()
    for core in chosen:
        cores.put(core)
    with ProcessPoolExecutor(len(chosen), initializer=_take_core, initargs=(cores,)) as workers:
        for findings in workers.map(_run, surveys):
            yield from findings
