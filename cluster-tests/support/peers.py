"""Programs of which Debian has too old a version, or none: conda-forge's builds where there is
micromamba, else those on PATH."""

import fcntl
import os
import re
import shutil
from pathlib import Path
from typing import Optional

from .processes import output_of

# The program, and the package that holds it.
PACKAGES = {
    "redis": ("redis-server", "redis-server=8.8"),
    "valkey": ("valkey-server", "valkey-server=9.1"),
    "redis-7.4": ("redis-server", "redis-server=7.4"),
    "node": ("node", "nodejs=22"),
    "python": ("python", "redis-py=7"),
}


def find_peer(name: str) -> Optional[str]:
    """The program's path. Its package is installed on first use."""
    program, package = PACKAGES[name]
    if shutil.which("micromamba") is None:
        return shutil.which(program)
    return str(_installed(package) / "bin" / program)


def _installed(package: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lapse"
    prefix = cache / package.replace("=", "-")
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Installing conda-forge's {package} in {prefix}", flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            output_of("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                      "--override-channels", "--channel", "conda-forge", package, timeout_s=None)
            (prefix / "complete").touch()
    return prefix


def install_all() -> None:
    """Also says which versions the tests will meet."""
    def version(name: str) -> str:
        path = find_peer(name)
        found = re.search(r"\d+\.\d+\.\d+", output_of(path, "--version")) if path else None
        return found[0] if found else "none"
    print("Peers:", ", ".join(f"{name} = {version(name)}" for name in PACKAGES))
