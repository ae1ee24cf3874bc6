"""The pytest fixture and the helper for node:test in docs/examples, run as a user runs them."""

import os
import shutil
import sys
from pathlib import Path

from support import output_of

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def test_the_pytest_fixture(build, tmp_path):
    folder = shutil.copytree(EXAMPLES / "pytest", tmp_path / "example")
    output = output_of(sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "base",
                       cwd=folder, environment={"PATH": f"{build}:{os.environ['PATH']}"})
    assert "3 passed" in output
    assert not list(tmp_path.glob("base/*/lab"))


def test_the_helper_for_node_test(build, npm, tmp_path):
    output = output_of("node", "--test", "--test-reporter=tap", cwd=EXAMPLES / "node-test",
                       environment={**npm, "PATH": f"{build}:{npm['PATH']}",
                                    "TMPDIR": str(tmp_path)})
    assert "# pass 2" in output
    assert not list(tmp_path.iterdir())
