"""Runs experiments in alternating rounds, with one product awake at a time."""

import contextlib
import signal
import statistics
from typing import Iterator, Sequence

from support import ReplyError

from .cluster import Cluster, Stage
from .results import Cell
from .rows import Cut, Experiment, Figure, Rounds, Row
from .settings import LAPSE, Failure, Product, Settings

# The last is how the test support gives up waiting.
FAILURES = (Failure, ReplyError, OSError, KeyError, AssertionError)


class Stand:
    """The clusters of one stage, started when first needed and stopped between turns."""

    def __init__(self, settings: Settings, stage: Stage) -> None:
        self._settings = settings
        self._stage = stage
        self._clusters: dict[Product, Cluster] = {}

    def close(self) -> None:
        while self._clusters:
            self._clusters.popitem()[1].close()

    @contextlib.contextmanager
    def turn(self, product: Product, spoils: bool) -> Iterator[Cluster]:
        """After a failure the cluster's state is unknown, so the next turn gets a new one."""
        cluster = self._clusters.pop(product, None) or Cluster(product, self._settings, self._stage)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(cluster.close)
            cluster.send_signal(signal.SIGCONT)
            yield cluster
            if not spoils:
                cluster.send_signal(signal.SIGSTOP)
                self._clusters[product] = cluster
                cleanup.pop_all()


def round_count(experiment: Experiment, settings: Settings) -> int:
    if any(row.headline for row in experiment.rows):
        return max(settings.rounds, settings.long_rounds)
    return {Rounds.SHORT: settings.rounds, Rounds.LONG: settings.long_rounds,
            Rounds.ONCE: 1}[experiment.rounds]


def _cell(row: Row, figures: Sequence[Figure]) -> Cell:
    values = [figure.value if isinstance(figure, Cut) else figure for figure in figures]
    return Cell(max(values) if row.worst_counts else statistics.median(values), values,
                any(isinstance(figure, Cut) for figure in figures))


def _describe(failure: Exception) -> str:
    if isinstance(failure, KeyError):
        return f"INFO has no field {failure}"
    return " ".join(str(failure).split())[-300:] or type(failure).__name__


def _run(experiment: Experiment, stand: Stand, products: list[Product],
         settings: Settings) -> Iterator[tuple[Row, dict[str, Cell]]]:
    products = [each for each in products if experiment.only_peer in (None, each.name)
                or each.name == LAPSE]
    rounds: dict[Product, list[Sequence[Figure]]] = {product: [] for product in products}
    failures: dict[Product, str] = {}
    for number in range(round_count(experiment, settings)):
        first = number % len(products)
        for product in products[first:] + products[:first]:
            if product in failures:
                continue
            try:
                with stand.turn(product, experiment.spoils) as cluster:
                    if experiment.prepare is not None and (number == 0 or experiment.spoils):
                        experiment.prepare(cluster)
                    rounds[product].append(experiment.measure(cluster))
            except FAILURES as failure:
                failures[product] = _describe(failure)
    for index, row in enumerate(experiment.rows):
        yield row, {product.name: Cell(failure=failures[product]) if product in failures
                    else _cell(row, [figures[index] for figures in rounds[product]])
                    for product in products}


def run(experiments: Sequence[Experiment], products: list[Product],
        settings: Settings) -> Iterator[tuple[Row, dict[str, Cell]]]:
    by_stage: dict[Stage, list[Experiment]] = {}
    for experiment in experiments:
        by_stage.setdefault(experiment.stage, []).append(experiment)
    for stage, sharing in by_stage.items():
        with contextlib.closing(Stand(settings, stage)) as stand:
            for experiment in sorted(sharing, key=lambda each: each.spoils):
                yield from _run(experiment, stand, products, settings)
