"""The image's health check."""

from support import run

from .documents import ROOT


def is_healthy(port: int) -> bool:
    check = run(ROOT / "docker" / "check-health", environment={"HEALTH_PORT": str(port)})
    return check.returncode == 0
