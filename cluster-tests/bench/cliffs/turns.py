"""A lapse server whose longest turn is known. turn_meter.c is the other side."""

import contextlib
import mmap
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from ..driver.server import Server
from ..driver.settings import Product
from .meter import CONFIG

FIELD_BYTES = 8


class MeteredServer(Server):
    def __init__(self, lapse: Product, folder: Path, core: int, *config: str) -> None:
        path = folder / "longest-turn"
        path.write_bytes(bytes(FIELD_BYTES))
        with open(path, "r+b") as file:
            self._longest_ns = mmap.mmap(file.fileno(), FIELD_BYTES)
        meter = Path(lapse.path).with_name("turn-meter.so")
        if not meter.exists():
            sys.exit(f"cliffs: there is no {meter}; make cliffs builds it")
        super().__init__(lapse.path, folder / "data", core, (*CONFIG, *config),
                         {"LD_PRELOAD": str(meter), "TURN_METER": str(path)})

    def take_longest_turn_us(self) -> float:
        """Since the last call."""
        # The turn that sent the last reply may not have ended, but has by the next.
        self.call("PING")
        longest_ns = int.from_bytes(self._longest_ns[:], sys.byteorder)
        self._longest_ns[:] = bytes(FIELD_BYTES)
        return longest_ns / 1000


@contextlib.contextmanager
def metered_server(lapse: Product, core: int, *config: str) -> Iterator[MeteredServer]:
    with tempfile.TemporaryDirectory(prefix="lapse-cliffs-") as folder:
        server = MeteredServer(lapse, Path(folder), core, *config)
        try:
            server.start()
            yield server
        finally:
            server.end()
