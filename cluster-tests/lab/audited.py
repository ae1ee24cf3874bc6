"""An audit whose command only waits, so that a test can be the application."""

import contextlib
import json
import subprocess
from typing import Any, Iterator
from urllib.parse import urlparse

from support import Connection, running
from support.resp import Argument

from .lab import Lab

WAITER = 'echo "at $LAPSE_LAB_DIR $REDIS_URL $REDIS_REPLICA_URLS"; exec cat'


class Audited:
    """`report` and `status` are set at the end of the block."""

    report: Any
    status: int

    def __init__(self, lab: Lab, addresses: str, cleanup: contextlib.ExitStack) -> None:
        _, self.folder, primary, replicas = addresses.split()
        self._lab = lab
        self._cleanup = cleanup
        self._ports = [urlparse(url).port or 0 for url in (primary, *replicas.split(","))]

    def order(self, *words: Argument) -> str:
        return self._lab.run(*words, "--dir", self.folder)

    def connect(self, index: int, protocol: int = 2) -> Connection:
        """0 follows the primary, and the others are the replicas."""
        return self._cleanup.enter_context(Connection(self._ports[index], protocol))

    def findings(self, verdict: str) -> list[Any]:
        return [finding for group in self.report["groups"] if group["verdict"] == verdict
                for finding in group["findings"]]


@contextlib.contextmanager
def audited(lab: Lab, *options: Argument) -> Iterator[Audited]:
    with running(lab.program, "audit", "--json", *options, "--", "sh", "-c", WAITER,
                 environment={"TMPDIR": str(lab.root)}, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        with contextlib.ExitStack() as cleanup:
            audit = Audited(lab, next(line for line in process.stderr if line.startswith("at ")),
                            cleanup)
            yield audit
        output, errors = process.communicate(timeout=60)
        print(errors, output[:5000])
        audit.report, audit.status = json.loads(output), process.returncode
        assert audit.report["problem"] is None
