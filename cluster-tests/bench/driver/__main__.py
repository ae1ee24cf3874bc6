"""Measures lapse beside Redis and Valkey. Run it as: make bench BENCH="ARGUMENTS"."""

import argparse
import fnmatch
import math
import os
import resource
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Callable, Sequence, TypeVar

from . import report, runner
from .chart import chart
from .products import find_product
from .results import Result, hardware, merge_result, read_results
from .rows import Experiment, Row
from .settings import LAPSE, PEERS, ROOT, Product, Settings
from .suites import SUITES, SURVEYS

Number = TypeVar("Number", int, float)


def positive(kind: type[Number]) -> Callable[[str], Number]:
    def positive_number(text: str) -> Number:
        if not 0 < kind(text) < math.inf:
            raise ValueError(text)
        return kind(text)
    return positive_number


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*",
        help=f"{', '.join(SUITES)}, or all (default: those before {SURVEYS[0]})")
    add("--only", action="append", metavar="PATTERN",
        help="rows whose name holds this text, in which * and ? are wild; may be repeated")
    add("--list", action="store_true", help="name the rows and measure nothing")
    add("--stored", action="store_true", help="show the stored results and measure nothing")
    add("--resume", action="store_true", help="measure only the rows that have no stored result")
    add("--record", action="store_true", help="write the stored results into the docs")
    add("--servers", default=",".join(report.PRODUCTS), help="default: %(default)s")
    add("--server-path", dest=LAPSE, metavar="PATH", help="default: BUILD/lapse-server")
    for peer in PEERS:
        variable = f"{peer.upper()}_SERVER"
        add(f"--{peer}", metavar="PATH", default=os.environ.get(variable),
            help=f"default: ${variable}, else conda-forge's, else {peer}-server on PATH")
    add("--rounds", type=positive(int), default=3, help="default: %(default)s")
    add("--seconds", type=positive(float), default=0.5, help="of a round (default: %(default)s)")
    add("--long-rounds", type=positive(int), default=1,
        help="rounds of the rows that take many seconds (default: %(default)s)")
    add("--scale", type=positive(float), default=1.0,
        help="multiplies the data sets, to try the driver; results are stored apart")
    add("--build", type=Path, default=ROOT / "build", help="holds the programs and the results")
    add("--docs", type=Path, default=ROOT / "docs", help="where --record writes")
    add("--traces", type=Path, default=ROOT.parent / "shared" / "data" / "traces",
        help="holds the request traces for the eviction suite")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = new_parser()
    arguments = parser.parse_intermixed_args()
    arguments.servers = list(dict.fromkeys(arguments.servers.split(",")))
    for name in set(arguments.suites) - {*SUITES, "all"}:
        parser.error(f"no suite is named {name}; there are {', '.join(SUITES)}")
    for name in set(arguments.servers) - set(report.PRODUCTS):
        parser.error(f"no server is named {name}; there are {', '.join(report.PRODUCTS)}")
    if arguments.record and arguments.scale != 1 and arguments.docs == ROOT / "docs":
        parser.error("scaled results do not belong in the docs; give --docs another folder")
    return arguments


def select(suites: Sequence[str], patterns: Sequence[str]) -> list[Experiment]:
    if "all" in suites or not suites:
        suites = [name for name in SUITES
                  if name not in SURVEYS or suites or any(f"{name}/" in each for each in patterns)]
    chosen = [experiment for name in dict.fromkeys(suites) for experiment in SUITES[name]
              if any(fnmatch.fnmatch(row.name, f"*{pattern}*")
                     for row in experiment.rows for pattern in patterns or [""])]
    if not chosen:
        sys.exit("bench: --only matches no row of these suites; see --list")
    return chosen


def rows_of(experiments: Sequence[Experiment]) -> list[Row]:
    return [row for experiment in experiments for row in experiment.rows]


def measure(experiments: list[Experiment], products: list[Product], settings: Settings) -> bool:
    """Returns whether lapse could run every row."""
    os.sched_setaffinity(0, {settings.client_core})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    conditions = (f"{', '.join(product.version for product in products)} on {hardware()}; "
                  f"{settings.rounds} rounds of {settings.seconds:g} s, "
                  f"{settings.long_rounds} of a long row")
    names = {product.name for product in products}
    is_comparison = LAPSE in names and len(names) > 1
    earlier = {} if is_comparison else read_results(settings.results)
    print(conditions)
    if not is_comparison:
        print("Nothing is stored, and the other servers' figures are from an earlier run.")
    print(report.terminal_heading(), flush=True)
    started = time.monotonic()
    all_ran = True
    for row, cells in runner.run(experiments, products, settings):
        if is_comparison:
            merge_result(settings.results, row.name, Result(cells, conditions))
        shown = {**earlier[row.name].cells, **cells} if row.name in earlier else cells
        print(report.terminal_lines(row, Result(shown, conditions)), flush=True)
        all_ran &= LAPSE not in cells or cells[LAPSE].failure is None
    print(f"Measured in {time.monotonic() - started:.0f} s.")
    return all_ran


def measure_as_asked(experiments: list[Experiment], arguments: argparse.Namespace,
                     results: Path) -> bool:
    build = arguments.build.resolve()
    if not (build / "lapse-load").exists():
        sys.exit(f"bench: {build} has no lapse-load; run make bench-programs")
    products = [product for name in arguments.servers
                if (product := find_product(name, getattr(arguments, name), build))]
    if not products:
        sys.exit("bench: there is no server to measure")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) == 1:
        print("With one core the server and the generator share it: times will mean little.")
    sentinel = next((product.path for product in products if product.name != LAPSE),
                    shutil.which("redis-server"))
    return measure(experiments, products, Settings(
        build, results, arguments.traces, sentinel, arguments.rounds, arguments.long_rounds,
        arguments.seconds, arguments.scale, server_core=cores[0], client_core=cores[-1]))


def record(results: dict[str, Result], docs: Path) -> None:
    tables = {}
    for name, experiments in SUITES.items():
        rows = rows_of(experiments)
        if any(row.name in results for row in rows):
            tables[name] = report.table(
                report.worst_first(rows, results) if name in SURVEYS else rows, results)
    if drawing := chart(rows_of(select(["all"], [])), results):
        (docs / "ratios.svg").write_text(drawing, encoding="utf-8")
        tables["chart"] = "![The headline ratios of the tables below](ratios.svg)"
    for page, is_survey in ("performance.md", False), ("performance-survey.md", True):
        report.rewrite_marked(docs / page, {name: table for name, table in tables.items()
                                            if (name in SURVEYS) == is_survey})
    print(f"Recorded in {docs}: {', '.join(tables) or 'nothing'}.")


def main() -> int:
    arguments = parse_arguments()
    experiments = select(arguments.suites, arguments.only or [])
    rows = rows_of(experiments)
    if arguments.list:
        print("\n".join(f"{row.name:42}{row.title}" for row in rows))
        return 0
    suffix = "" if arguments.scale == 1 else f"-scale-{arguments.scale:g}"
    path = arguments.build / f"bench{suffix}.json"
    if arguments.resume:
        stored = read_results(path)
        experiments = [each for each in experiments
                       if any(row.name not in stored for row in each.rows)]
    all_ran = arguments.stored or measure_as_asked(experiments, arguments, path)
    results = read_results(path)
    has_sorted_suite = any(row.name.partition("/")[0] in SURVEYS for row in rows)
    if arguments.stored or has_sorted_suite and len(arguments.servers) > 1:
        print(f"Stored in {path}, worst ratio first:\n{report.terminal_heading()}")
        for row in report.worst_first([row for row in rows if row.name in results], results):
            print(report.terminal_lines(row, results[row.name]))
    if arguments.record:
        record(results, arguments.docs)
    return int(not all_ran)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("bench: interrupted; the rows finished so far are stored: see --resume")
