"""lapse-lab, driven through its command line as a user drives it."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any, Optional

from support import ELECTION_PATIENCE_S, Connection, Process, run, wait_for
from support.resp import Argument


class Lab:
    """Its TMPDIR is `root`, so its state is there too, and no other test's is."""

    def __init__(self, program: Path, root: Path) -> None:
        self.program = program
        self.root = root
        self.folder = root / f"lapse-lab-{os.getuid()}"
        self._processes: list[Process] = []
        self._connections: list[Connection] = []
        self._environment = {"TMPDIR": str(root)}
        root.mkdir()

    def attempt(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        return run(self.program, *arguments, environment=self._environment)

    def run(self, *arguments: Argument) -> str:
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def complaint(self, *arguments: Argument, status: int = 1) -> str:
        """The one line that a failing command prints."""
        result = self.attempt(*arguments)
        assert (result.returncode, result.stderr.count("\n")) == (status, 1), result.stderr
        return result.stderr

    def start(self, *arguments: Argument, until: str) -> Process:
        """Leaves a command running, once it has printed that text."""
        directory = self.root.parent / f"command{len(self._processes)}"
        directory.mkdir()
        process = Process(self.program, directory, arguments, self._environment)
        self._processes.append(process)
        process.start()
        wait_for(lambda: until in process.log() or not process.is_running,
                 f"lapse-lab to print '{until}'", ELECTION_PATIENCE_S)
        process.assert_started()
        return process

    def up(self, *options: Argument) -> Process:
        return self.start("up", "--port", 0, *options, until="Stop it")

    def status(self) -> Any:
        return json.loads(self.run("status", "--json"))

    def roles(self) -> list[str]:
        return [node["role"] for node in self.status()["nodes"]]

    def node(self, name: str) -> Any:
        return next(node for node in self.status()["nodes"] if node["name"] == name)

    def call(self, name: str, *command: Argument) -> Any:
        with Connection(self.node(name)["port"]) as connection:
            return connection.call(*command)

    def connect(self) -> list[Connection]:
        """One connection to each node, in the order of their names."""
        made = [Connection(node["port"]) for node in self.status()["nodes"]]
        self._connections += made
        return made

    def close(self) -> None:
        """Fails if a node has crashed, or the lab does not end cleanly."""
        for connection in self._connections:
            connection.close()
        running = [process for process in self._processes if process.is_running]
        crash: Optional[str] = None
        try:
            for node in self.status()["nodes"] if (self.folder / "lab.sock").exists() else ():
                crash = crash or node["crash"]
                print(f"--- {node['name']} ---\n{Path(node['log']).read_text()[-3000:]}")
        finally:
            with contextlib.ExitStack() as ending:
                ending.callback(self.attempt, "down")
                for process in running:
                    ending.callback(process.stop)
        assert crash is None
        assert not list(self.root.iterdir())
