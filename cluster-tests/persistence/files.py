"""What the tests of persistence share."""

import random
import subprocess
from typing import Any

from support import Error, Node, processes, wait_for

SNAPSHOT = "dump.rdb"
OLD_SNAPSHOT = "dump.lapse"
LOG = "appendonly.lapse-log"
# Saves at shutdown, and not by itself while a test runs.
RARELY = (3600, 1)
FAR_MS = 32_000_000_000_000


def wait_for_info(node: Node, **fields: Any) -> None:
    def matches() -> bool:
        state = node.info("persistence")
        return all(state[name] == str(value) for name, value in fields.items())
    wait_for(matches, f"INFO to show {fields}")


def wait_until_idle(node: Node) -> None:
    wait_for_info(node, loading=0, rdb_bgsave_in_progress=0, aof_rewrite_in_progress=0)


def start(node: Node, *arguments: str) -> None:
    node.arguments += arguments
    node.start()
    wait_until_idle(node)


def restart(node: Node, *arguments: str) -> None:
    node.stop()
    start(node, *arguments)


def crash_and_restart(node: Node, *arguments: str) -> None:
    node.kill()
    start(node, *arguments)


def run(node: Node, *arguments: Any) -> subprocess.CompletedProcess[str]:
    """Runs the node's program to its end, in the node's folder."""
    return processes.run(node.program.path, *arguments, cwd=node.directory)


def refusal_to_start(node: Node, *arguments: Any) -> str:
    result = run(node, *node.arguments, *arguments)
    assert result.returncode == 1, result
    return result.stderr


def data_files(node: Node) -> set[str]:
    return {file.name for file in node.directory.iterdir()} - {"output.log"}


def write_all(node: Node, commands: Any) -> None:
    errors = [reply for reply in node.client.pipeline(commands) if isinstance(reply, Error)]
    assert not errors, errors


def fill(node: Node, count: int, value_len: int = 10) -> None:
    write_all(node, (("SET", f"key:{i}", str(i).ljust(value_len)) for i in range(count)))


def fill_with_noise(node: Node, count: int, value_len: int) -> None:
    """Values that take their full length in a snapshot."""
    noise = random.Random(1)
    write_all(node, (("SET", f"key:{i}", noise.randbytes(value_len)) for i in range(count)))
