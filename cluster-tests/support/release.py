"""The last release of lapse, built from the repository's own history."""

import fcntl
import shutil
from pathlib import Path
from typing import Optional

from .processes import output_of, run

COMMIT = "b27b838"
ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / f"release-{COMMIT}"
# Of those that today's build may do without.
HEADERS = "luajit-2.1/luajit.h", "lua-cjson.h", "msgpack.h", "liblzf/lzf.h"


def why_no_release() -> Optional[str]:
    if not shutil.which("git") or run("git", "cat-file", "-e", COMMIT, cwd=ROOT).returncode != 0:
        return f"needs the repository's history, for commit {COMMIT}"
    missing = [name for name in HEADERS if not any(Path("/usr/include").glob(f"**/{name}"))]
    return f"needs {missing[0]} for commit {COMMIT}: see .ci/packages/test" if missing else None


def build_release() -> str:
    """The server's path. It is built on first use."""
    server = FOLDER / "build" / "debug" / "lapse-server"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not server.exists():
            print(f"Building commit {COMMIT} in {FOLDER}", flush=True)
            output_of("git", "archive", "--output", FOLDER / "sources.tar", COMMIT, cwd=ROOT)
            output_of("tar", "xf", "sources.tar", cwd=FOLDER)
            output_of("make", "VARIANT=debug", "VARIANT_FLAGS=-O0", "WARNINGS=-w",
                      server.relative_to(FOLDER), cwd=FOLDER, timeout_s=None,
                      environment={"MAKEFLAGS": None, "MAKELEVEL": None})
    return str(server)
