"""`make install` and `make deb`, with the programs under test."""

import os
import re
import socket

import pytest

from support import Program, run, wait_for

from .test_command_docs import DOCS

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]


def quiet_output_of(*command, **options):
    """Fails at a warning too."""
    result = run(*command, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture
def make(build):
    # Without the variables of a make that runs these tests.
    only_path = dict.fromkeys(os.environ.keys() - {"PATH"})
    return lambda *arguments: quiet_output_of("make", "-C", DOCS.parent, "-o", "all",
                                              f"BUILD={build}", *arguments, environment=only_path)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_an_edited_configuration_outlasts_install_and_uninstall(make, tmp_path):
    places = f"DESTDIR={tmp_path}/with space", "PREFIX=/opt/x"
    make("install", *places)
    prefix = tmp_path / "with space/opt/x"
    assert {"bin/lapse-ctl", "bin/lapse-lab", "share/man/man1/lapse-server.1"} <= files_in(prefix)
    assert "\nExecStart=/opt/x/bin/lapse-server /opt/x/etc/lapse/lapse.conf " in (
        prefix / "lib/systemd/system/lapse.service").read_text()
    config = prefix / "etc/lapse/lapse.conf"
    assert config.stat().st_mode & 0o777 == 0o640
    config.write_text("port 1\n")
    make("install", *places)
    make("uninstall", *places)
    assert files_in(prefix) == {"etc/lapse/lapse.conf"} and config.read_text() == "port 1\n"


def anchors_of(page):
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose)}


def test_every_link_of_the_installed_manual_leads_somewhere(make, tmp_path):
    make("install", f"PREFIX={tmp_path}")
    links = [(page, path, anchor) for page in (tmp_path / "share/doc/lapse").rglob("*.md")
             for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 100
    assert [f"{page.name}: {path}#{anchor}" for page, path, anchor in links
            if not (target := page.parent / (path or page.name)).exists()
            or anchor and anchor not in anchors_of(target)] == []


def test_the_package_holds_a_server_that_runs(make, build, cluster, tmp_path):
    if build.name in ("sanitize", "threads"):
        pytest.skip("slow to compress, and never packaged")
    make("deb-package", f"DEB_FOLDER={tmp_path}")
    [package] = tmp_path.glob("lapse_*.deb")
    assert "libev4" in quiet_output_of("dpkg-deb", "--field", package, "Depends")
    assert "lua5.1 (= " in quiet_output_of("dpkg-deb", "--field", package, "Static-Built-Using")
    root = tmp_path / "root"
    quiet_output_of("dpkg-deb", "--extract", package, root)
    node = cluster.node(Program(f"{root}/usr/bin/lapse-server"),
                        config=root / "etc/lapse/lapse.conf")
    assert f"_{node.info('server')['lapse_version']}_" in package.name


@pytest.mark.parametrize("name", ["lapse", "lapse@"])
def test_systemd_accepts_the_unit_and_finds_it_hardened(make, tmp_path, name):
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / f"lib/systemd/system/{name}.service"
    own = {"StateDirectory=lapse/%i", "WorkingDirectory=/var/lib/lapse/%i",
           "RuntimeDirectory=lapse-%i", f"{tmp_path}/etc/lapse/%i.conf"}
    assert own & set(unit.read_text().split()) == (own if "@" in name else set())
    quiet_output_of("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    quiet_output_of("systemd-analyze", "security", "--offline=yes", "--threshold=15", unit)


def test_the_service_manager_hears_when_the_data_is_loaded(cluster, tmp_path):
    address = f"lapse-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{address}")
        manager.settimeout(20)
        node = cluster.node(supervised="systemd", daemonize="yes", save="100 1",
                            environment={"NOTIFY_SOCKET": f"@{address}"})
        assert b"READY=1" in manager.recv(1000)
        node.call("MSET", *range(40_000))
        node.stop()
        assert b"STOPPING=1" in manager.recv(1000)
        node.start()
        assert b"READY=1" in manager.recv(1000)
        assert node.call("GET", 0) == b"1"


def test_with_no_service_manager_a_supervised_server_may_daemonize(lapse, tmp_path):
    quiet_output_of(lapse.path, *"--supervised auto --daemonize yes --pidfile pid --save --port 0 "
                    "--unixsocket s --logfile log".split(), cwd=tmp_path,
                    environment={"NOTIFY_SOCKET": None})
    assert (tmp_path / "pid").exists()
    quiet_output_of("redis-cli", "-s", "s", "SHUTDOWN", cwd=tmp_path)
    wait_for(lambda: not (tmp_path / "pid").exists(), "the server to end")


def test_a_daemon_that_cannot_start_says_why(lapse, node, tmp_path):
    result = run(lapse.path, "--daemonize", "yes", "--port", node.port, cwd=tmp_path)
    assert result.returncode == 1 and "Address already in use" in result.stderr


@pytest.mark.parametrize("program", ["lapse-server", "lapse-ctl", "lapse-lab"])
def test_a_man_page_has_all_that_the_help_has(build, program):
    page = quiet_output_of("groff", "-ww", "-man", "-Tascii", "-P-cbou", "-rHY=0",
                           DOCS / f"man/{program}.1")
    usage = quiet_output_of(build / program, "--help").split("Examples:")[0]
    names = set(re.findall(r"--[a-z-]+|(?<=^  )[a-z][a-z-]*", usage, re.MULTILINE))
    assert len(names) > 3 and names - set(re.findall(r"[\w-]+", page)) == set()
