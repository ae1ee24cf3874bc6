"""Every process that a test or a benchmark starts: one that runs to its end, one that is talked
to through pipes, or one that stays and writes a log."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Sequence

from .waiting import wait_for

# A variable whose value is None is taken out of the process's environment.
Environment = Mapping[str, Optional[str]]

RUN_PATIENCE_S = 100.0


def _launch(command: Sequence[object], environment: Optional[Environment],
            **options: Any) -> subprocess.Popen[Any]:
    merged = dict([*os.environ.items(), *(environment or {}).items()])
    return subprocess.Popen(
        [str(word) for word in command],
        env={name: value for name, value in merged.items() if value is not None}, **options)


@contextlib.contextmanager
def running(*command: object, environment: Optional[Environment] = None,
            **options: Any) -> Iterator[subprocess.Popen[str]]:
    """With text pipes to its input and output. It is killed at the end of the block."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with _launch(command, environment, text=True, errors="replace", bufsize=1, **pipes,
                 **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run(*command: object, environment: Optional[Environment] = None, cwd: Optional[Path] = None,
        stdin: str = "",
        timeout_s: Optional[float] = RUN_PATIENCE_S) -> subprocess.CompletedProcess[str]:
    with running(*command, environment=environment, cwd=cwd, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate(stdin, timeout_s)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def output_of(*command: object, **options: Any) -> str:
    """As `run`, for a command that must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, f"{command[0]}: {result.stdout}{result.stderr}"
    return result.stdout


class Process:
    """Runs in `directory` and logs there. `arguments` and `environment` may be changed before a
    restart. `launcher` is a command that executes the rest, such as taskset."""

    def __init__(self, path: object, directory: Path, arguments: Sequence[object],
                 environment: Environment, launcher: Sequence[object] = ()) -> None:
        self.directory = directory
        self.arguments = list(arguments)
        self.environment = dict(environment)
        self.process: Optional[subprocess.Popen[bytes]] = None
        self._program = [*launcher, path]

    def replace_program(self, path: object) -> None:
        """From the next start."""
        self._program[-1] = path

    def start(self) -> None:
        with open(self.directory / "output.log", "ab") as log:
            self.process = _launch([*self._program, *self.arguments], self.environment,
                                   cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log,
                                   stderr=log)

    @property
    def pid(self) -> int:
        assert self.process is not None, "the process has ended"
        return self.process.pid

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def assert_started(self) -> None:
        if not self.is_running:
            raise AssertionError(
                f"the server did not start (status {self.wait_for_exit()}):\n{self.log()}")

    def stop(self) -> None:
        """Ends it with SIGTERM; fails if it had crashed or does not end cleanly."""
        if self.process is None:
            return
        self.process.terminate()
        status = self.wait_for_exit()
        assert status == 0, f"the server ended with status {status}:\n{self.log()[-6000:]}"

    def kill(self) -> None:
        assert self.is_running, self.log()
        os.kill(self.pid, signal.SIGKILL)
        self.wait_for_exit()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def wait_for_exit(self) -> int:
        process = self.process
        assert process is not None
        try:
            wait_for(lambda: not self.is_running, "the server to end")
        finally:
            process.kill()
            self.process = None
        return process.wait()

    def log(self) -> str:
        return (self.directory / "output.log").read_text(errors="replace")

    def memory_bytes(self, field: str) -> int:
        """VmRSS is what it has resident, and VmHWM the most that it ever had."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024
