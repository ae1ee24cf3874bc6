"""A fresh lapse-lab for each test. Copy this file beside your tests."""

import json
import subprocess

import pytest


class Lab:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words):
        """Gives an order, as in lab("lag", "n2", "1s"), and returns once it has taken effect."""
        command = ["lapse-lab", *map(str, words), "--dir", self.folder, "--json"]
        answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer

    def url(self, node="primary"):
        status = self("status")
        name = status["primary"] if node == "primary" else node
        return {each["name"]: each["url"] for each in status["nodes"]}[name]


@pytest.fixture
def lab_options():
    """Override this fixture for another cluster, such as ["--etcd"]."""
    return []


@pytest.fixture
def lab(tmp_path, lab_options):
    started = Lab(tmp_path / "lab")
    started("up", "--detach", "--port", 0, *lab_options)
    yield started
    started("down")
