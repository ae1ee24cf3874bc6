"""A pinned server process, and what the kernel says of it."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path
from typing import Callable, Iterable, Mapping, Optional

from support import Node, Program, free_port

from .settings import pinned


def poll(condition: Callable[[], object], cap_s: float, every_s: float = 0.005) -> Optional[float]:
    """The seconds until the condition held, or None if it did not within the cap."""
    started = time.monotonic()
    while not condition():
        if time.monotonic() - started > cap_s:
            return None
        time.sleep(every_s)
    return time.monotonic() - started


def process_cpu_seconds(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives; it counts all threads, in nanoseconds.
    return time.clock_gettime(~pid << 3 | 2)


def _private_bytes(pid: int) -> int:
    found = re.findall(r"Private_\w+:\s+(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text())
    return sum(map(int, found)) * 1024


class Server(Node):
    """Starts from a config file, which Sentinel needs in order to rewrite it."""

    def __init__(self, path: str, directory: Path, core: int, config: Iterable[str],
                 environment: Mapping[str, str], *flags: str) -> None:
        directory.mkdir()
        port = free_port()
        file = directory / "server.conf"
        lines = [f"port {port}", "bind 127.0.0.1", f'dir "{directory}"', *config]
        file.write_text("".join(f"{line}\n" for line in lines))
        super().__init__(Program(path), directory, port, [file, *flags], environment, pinned(core))

    def number(self, section: str, field: str) -> int:
        return int(self.info(section)[field])

    def threads(self) -> list[int]:
        return [int(name) for name in os.listdir(f"/proc/{self.pid}/task")]

    def move_to(self, *cores: int) -> None:
        for thread in self.threads():
            os.sched_setaffinity(thread, cores)

    def children(self) -> list[int]:
        found = []
        for thread in self.threads():
            with contextlib.suppress(OSError):
                found += Path(f"/proc/{self.pid}/task/{thread}/children").read_text().split()
        return [int(pid) for pid in found]

    def send_signal(self, number: signal.Signals) -> None:
        if self.is_running:
            for pid in [*self.children(), self.pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

    def end(self) -> None:
        self.send_signal(signal.SIGKILL)
        if self.process is not None:
            self.wait_for_exit()

    def own_cpu_seconds(self) -> float:
        """Of all threads."""
        return process_cpu_seconds(self.pid)

    def cpu_seconds(self) -> float:
        """Of all threads, and of all children, living or not."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        total = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        for child in self.children():
            with contextlib.suppress(OSError):
                total += process_cpu_seconds(child)
        return total + self.own_cpu_seconds()

    def main_thread_cpu_seconds(self) -> float:
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def resident_bytes(self) -> int:
        """With the pages that a forked child no longer shares."""
        total = self.memory_bytes("VmRSS")
        for child in self.children():
            with contextlib.suppress(OSError):
                total += _private_bytes(child)
        return total

    def peak_resident_bytes(self) -> int:
        return self.memory_bytes("VmHWM")

    def settle(self) -> None:
        """Gives work in the background, such as rehashing, up to a second to end."""
        def is_idle() -> bool:
            before = self.cpu_seconds()
            time.sleep(0.11)
            return self.cpu_seconds() - before < 0.0008
        poll(is_idle, 1, 0)


class PeakMemory:
    """How far a server's resident memory rises above its present level."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._base = self._peak = server.resident_bytes()
        self._next_sample = 0.0
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")

    def sample(self) -> None:
        """Call it often. Reading a child's pages is slow, so most calls do nothing."""
        if time.monotonic() >= self._next_sample:
            self._peak = max(self._peak, self._server.resident_bytes())
            self._next_sample = time.monotonic() + 0.2

    def extra_percent(self) -> float:
        return 100 * (max(self._peak, self._server.peak_resident_bytes()) / self._base - 1)
