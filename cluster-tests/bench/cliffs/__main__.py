"""Runs generated work beside Redis and Valkey, and prints where lapse costs more, grows faster,
keeps more memory or pauses. Run it as: make cliffs CLIFFS="ARGUMENTS"."""

import argparse
import os
import re
import resource
import sys
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from ..driver.products import find_product
from ..driver.results import hardware
from ..driver.settings import LAPSE, PEERS, ROOT, Product
from . import commands, crowds, jobs
from .meter import Finding, servers_of
from .record import record
from .shapes import GROUPS, Shape, largest_of, pairs_of
from .workers import Survey, findings_of

PARTS = "commands", "jobs", "crowds"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cliffs", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all)")
    add("--only", default="", metavar="REGEX",
        help="work whose description matches, such as 'ZADD|ZREM' or 'on list huge'")
    add("--draws", type=int, default=4, help="of each command's options (default: %(default)s)")
    add("--seed", type=int, default=1, help="of the draws (default: %(default)s)")
    add("--scale", type=float, default=1.0, help="multiplies the larger shapes")
    add("--all", action="store_true", help="also print what is not flagged")
    add("--build", type=Path, default=ROOT / "build", help="holds lapse-server")
    add("--record", action="store_true", help="write the outcome into docs/performance.md")
    arguments = parser.parse_intermixed_args()
    if arguments.record and (arguments.parts or arguments.only):
        parser.error("--record is for the whole search: name no part, and leave out --only")
    try:
        re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only takes a regular expression: {error}")
    for name in set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {name}; there are {', '.join(PARTS)}")
    return arguments


def _commands(products: Sequence[Product], core: int, pair: tuple[Shape, Shape],
              arguments: argparse.Namespace) -> Iterator[Finding]:
    with servers_of(products, core) as servers:
        yield from commands.survey(servers, pair, arguments.draws, arguments.seed, arguments.only)


def surveys_of(part: str, products: Sequence[Product],
               arguments: argparse.Namespace) -> list[Survey]:
    scale, only = arguments.scale, arguments.only
    if part == "crowds":
        return [partial(crowds.survey, products, title=title, scale=scale)
                for title in crowds.CASES if re.search(only, f"{title} in crowds")]
    if part == "jobs":
        return [partial(jobs.survey, products, shape=shape, only=only)
                for kind in GROUPS for shape in largest_of(kind, scale)]
    return [partial(_commands, products, pair=pair, arguments=arguments)
            for kind in GROUPS for pair in pairs_of(kind, scale)]


def main() -> int:
    arguments = parse_arguments()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    products = [product for name in (LAPSE, *PEERS)
                if (product := find_product(name, os.environ.get(f"{name.upper()}_SERVER"),
                                            arguments.build.resolve()))]
    found: dict[str, list[Finding]] = {part: [] for part in arguments.parts or PARTS}
    for part, findings in found.items():
        for finding in findings_of(surveys_of(part, products, arguments)):
            findings.append(finding)
            if finding.is_flagged or arguments.all:
                print("!" if finding.is_flagged else " ", finding, flush=True)
        print(f"{part}: {sum(each.is_flagged for each in findings)} of {len(findings)} flagged",
              flush=True)
    if arguments.record:
        record(ROOT / "docs" / "performance.md", found,
               f"{', '.join(product.version for product in products)} on {hardware()}; "
               f"{arguments.draws} draws, seed {arguments.seed}, scale {arguments.scale:g}")
        return 0
    return int(any(each.is_flagged for findings in found.values() for each in findings))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("cliffs: interrupted")
