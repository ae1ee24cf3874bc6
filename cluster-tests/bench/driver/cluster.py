"""One product's primary and replicas, loaded with a data set."""

import contextlib
import shutil
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional

from support import wait_for, wait_for_sync

from .load import Load, Outcome, Work, give_way
from .server import Server
from .settings import LAPSE, Failure, Product, Settings

# Without the last two, the peers wait five seconds for a full sync, and take it through a file.
COMMON_CONFIG = ('save ""', "appendonly no", "repl-diskless-sync-delay 0",
                 "repl-diskless-load on-empty-db")


@dataclass(frozen=True)
class Stage:
    """Each work of `data` is sent once for each member of each key."""
    data: tuple[Work, ...] = ()
    config: tuple[str, ...] = ()
    replicas: int = 0
    make_config: Optional[Callable[["Cluster"], tuple[str, ...]]] = None
    replicas_are_peers: bool = False
    # Starts further servers before the data is loaded, and may have the cluster adopt them.
    arrange: Optional[Callable[["Cluster"], None]] = None


class Cluster:
    def __init__(self, product: Product, settings: Settings, stage: Stage,
                 environment: Optional[Mapping[str, str]] = None) -> None:
        self.product = product
        self.settings = settings
        self.stage = stage
        self.replicas: list[Server] = []
        self._servers: list[Server] = []
        self._environment = environment or {}
        self._twin: Optional[Cluster] = None
        self._cleanup = contextlib.ExitStack()
        self.directory = Path(tempfile.mkdtemp(prefix="bench-", dir=settings.build))
        try:
            made = stage.make_config(self) if stage.make_config else ()
            self.primary = self.start(product.path, settings.server_core,
                                      (*COMMON_CONFIG, *stage.config, *made))
            if stage.arrange is not None:
                stage.arrange(self)
            self.empty_bytes = self.primary.resident_bytes()
            self.replicas += [self.start_replica() for _ in range(stage.replicas)]
            self.await_replicas()
            for work in stage.data:
                self.fill(work)
            if stage.data:
                self.await_replicas()
                self.primary.settle()
            self.data_bytes = self.primary.resident_bytes() - self.empty_bytes
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for server in self._servers:
            server.end()
        self._cleanup.close()
        shutil.rmtree(self.directory, ignore_errors=True)

    def at_close(self, action: Callable[[], object]) -> None:
        self._cleanup.callback(action)

    def send_signal(self, number: signal.Signals) -> None:
        """Servers that watch each other would take a stop for a failure, so they idle on."""
        for server in self._servers if self.stage.arrange is None else ():
            server.send_signal(number)

    def adopt(self, primary: Server, *replicas: Server) -> None:
        self.primary.end()
        self.primary, self.replicas = primary, list(replicas)

    def twin(self, stage: Stage) -> "Cluster":
        """The same product on another stage, for as long as this cluster lasts."""
        if self._twin is None:
            self._twin = Cluster(self.product, self.settings, stage)
            self.at_close(self._twin.close)
        return self._twin

    @contextlib.contextmanager
    def on_both_cores(self) -> Iterator[None]:
        """For work that a server shares with a thread or a forked child."""
        self.primary.move_to(self.settings.server_core, self.settings.client_core)
        try:
            yield
        finally:
            if self.primary.is_running:
                self.primary.move_to(self.settings.server_core)

    def start(self, path: str, core: int, config: tuple[str, ...], *flags: str) -> Server:
        server = Server(path, self.directory / str(len(self._servers)), core, config,
                        self._environment, *flags)
        self._servers.append(server)
        server.start()
        return server

    def start_replica(self, attached: bool = True) -> Server:
        follow = (f"replicaof 127.0.0.1 {self.primary.port}",) if attached else ()
        path: Optional[str] = self.product.path
        if self.stage.replicas_are_peers and self.product.name == LAPSE:
            path = self.settings.sentinel
        if path is None:
            raise Failure("there is no peer to be the replica")
        return self.start(path, self.settings.client_core,
                          (*COMMON_CONFIG, *self.stage.config, *follow))

    def await_replicas(self) -> None:
        if self.replicas:
            wait_for_sync(self.primary, *self.replicas)

    def await_streaming(self) -> None:
        """After a sync the peers hold back the stream for up to a second."""
        self.primary.call("SET", "streaming", 1)
        count = len(self.replicas)
        wait_for(lambda: int(self.primary.call("WAIT", count, 1000)) == count,
                 "the replicas to acknowledge")

    def connect(self, work: Work, *limit: object, port: Optional[int] = None) -> Load:
        if work.script is not None:
            self.primary.call("SCRIPT", "LOAD", work.script)
        return Load(self.settings, port or self.primary.port, work, *limit)

    def run(self, work: Work, *limit: object) -> Outcome:
        with self.connect(work, *limit) as load:
            load.start()
            return load.finish()

    def count_of(self, work: Work) -> int:
        return self.settings.scaled(work.keys) * self.settings.scaled(work.members)

    def fill(self, work: Work) -> Outcome:
        """Few connections, so that their buffers do not count as data."""
        pipeline = max(1, min(256, 65536 // int(work.value_size.rpartition("-")[2])))
        return self.run(work.but(connections=4, pipeline=pipeline), "--sequential",
                        "--requests", self.count_of(work))

    @contextlib.contextmanager
    def background(self, work: Work, yields: bool = True) -> Iterator[None]:
        with self.connect(work) as load:
            if yields:
                give_way(load.process.pid)
            load.start()
            yield
            load.stop()

    @contextlib.contextmanager
    def configured(self, directives: Mapping[str, str]) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for name, value in directives.items():
                before = self.primary.call("CONFIG", "GET", name)
                self.primary.call("CONFIG", "SET", name, value)
                undo.callback(self.primary.call, "CONFIG", "SET", *before)
            yield
