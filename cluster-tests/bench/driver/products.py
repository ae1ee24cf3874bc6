"""Finds the servers to measure."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Optional

from support import find_peer, run

from .settings import LAPSE, Product


def find_product(name: str, given: Optional[str], build: Path) -> Optional[Product]:
    """None for a peer that this machine cannot get."""
    if given is None:
        given = str(build / "lapse-server") if name == LAPSE else find_peer(name)
    if given is None:
        print(f"No {name}-server was found, so it is left out; name one with --{name}.")
        return None
    path = shutil.which(given)
    if path is None:
        sys.exit(f"bench: {given} is not a program")
    banner = run(path, "--version").stdout
    # lapse's own version follows that of Redis.
    version = re.search(r"\d+\.\d+\.\d+", banner.split("lapse_version=")[-1])
    if version is None:
        sys.exit(f"bench: {given} --version names no version")
    # The banner's own name shows when one server stands in for another.
    return Product(name, os.path.abspath(path), f"{banner.split()[0]} {version[0]}")
