"""Fixtures for all cluster tests.

LAPSE_BUILD       the build folder under test (default: build)
LAPSE_IO_THREADS  the io-threads of each node that a test does not set it for
LAPSE_SERVER      another server to stand in for lapse, to check the tests themselves
REDIS_SERVER      the Redis to compare with (default: see support/peers.py)
VALKEY_SERVER     the same for Valkey
ETCD_SERVER       the etcd to coordinate nodes with (default: the one on the PATH)
RELEASED_SERVER   the last release of lapse (default: see support/release.py)
"""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

import pytest

from support import Authority, Cluster, Etcd, Program, find_peer, output_of, release

ROOT = Path(__file__).resolve().parent.parent
NPM_PACKAGES = ROOT / "cluster-tests" / "compat" / "clients" / "node" / "package.json"
NPM_FOLDER = ROOT / "build" / "npm"


@pytest.fixture(scope="session")
def build():
    """The folder that holds lapse-server and lapse-lab."""
    return Path(os.environ.get("LAPSE_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def lapse(build):
    path = shutil.which(os.environ.get("LAPSE_SERVER", build / "lapse-server"))
    assert path, f"no lapse-server in {build}: run make, or set LAPSE_BUILD"
    return Program(os.path.abspath(path))


def named_or_found(variable, name):
    if variable in os.environ:
        path = shutil.which(os.environ[variable])
        assert path, f"{variable} names no program"
    else:
        path = find_peer(name)
    return path and Program(os.path.abspath(path))


@pytest.fixture(scope="session")
def redis():
    program = named_or_found("REDIS_SERVER", "redis")
    assert program, "no redis-server: install it, or set REDIS_SERVER"
    return program


@pytest.fixture(scope="session")
def valkey():
    return named_or_found("VALKEY_SERVER", "valkey") or pytest.skip(
        "needs Valkey: install micromamba, or set VALKEY_SERVER")


@pytest.fixture(scope="session")
def released():
    if "RELEASED_SERVER" in os.environ:
        return named_or_found("RELEASED_SERVER", None)
    reason = release.why_no_release()
    return pytest.skip(reason) if reason else Program(release.build_release())


@pytest.fixture(scope="session")
def redis_7():
    """For lists of commands, categories and settings: later versions have more than lapse."""
    path = find_peer("redis-7.4")
    if path is None or Program(path).version[0] != 7:
        pytest.skip("needs Redis 7: install micromamba")
    return Program(path)


@pytest.fixture(scope="session")
def npm():
    """An environment in which `node` is a recent Node.js, and finds the client libraries."""
    path = find_peer("node")
    if (path is None or not Path(path).with_name("npm").exists() or
            int(output_of(path, "--version")[1:].split(".")[0]) < 20):
        pytest.skip("needs Node.js 20 and npm: install micromamba")
    found = {"PATH": f"{Path(path).parent}:{os.environ['PATH']}",
             "NODE_PATH": str(NPM_FOLDER / "node_modules")}
    NPM_FOLDER.mkdir(parents=True, exist_ok=True)
    wanted, installed = NPM_PACKAGES.read_text(), NPM_FOLDER / "installed.json"
    with open(NPM_FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != wanted:
            (NPM_FOLDER / "package.json").write_text(wanted)
            output_of("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts",
                      cwd=NPM_FOLDER, environment=found)
            installed.write_text(wanted)
    return found


@pytest.fixture
def cluster(lapse, tmp_path):
    """Starts nodes and relays. The test fails if a node crashes or does not stop cleanly."""
    with contextlib.closing(Cluster(lapse, tmp_path)) as started:
        yield started
        # pytest shows this only for a failed test.
        for node in started.nodes:
            print(f"--- port {node.port} ---\n{node.log()[-3000:]}")


@pytest.fixture
def node(cluster):
    """One lapse node with the default settings."""
    return cluster.node()


@pytest.fixture
def etcd(cluster):
    """An etcd of one member. Its `group` starts nodes that it coordinates."""
    return Etcd(cluster)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def seeds():
    """TEST_SEEDS is one seed or a range, such as 1-50."""
    first, _, last = os.environ.get("TEST_SEEDS", "1").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "seeds" in item.fixturenames:
            item.add_marker("seeded")
        if "own_allocator" in item.fixturenames:
            item.add_marker("release_build")


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def protocol(request):
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    """Maps a name to that folder of public test data, and skips the test where it is absent."""
    def find(name):
        folder = ROOT.parent / "shared" / "data" / name
        if not folder.is_dir():
            pytest.skip(f"no test data in {folder}")
        return folder
    return find


@pytest.fixture(autouse=True)
def skip_for_a_stand_in(request):
    if request.node.get_closest_marker("lapse_only"):
        if not request.getfixturevalue("lapse").is_lapse:
            pytest.skip("a peer stands in for lapse")
