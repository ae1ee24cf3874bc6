"""The image's health check."""

import os
import subprocess

from .documents import ROOT


def is_healthy(port: int) -> bool:
    environment = {**os.environ, "HEALTH_PORT": str(port)}
    return subprocess.run(ROOT / "docker" / "check-health", env=environment).returncode == 0
