import contextlib

import pytest

from .lab import Lab


@pytest.fixture
def lab(build, tmp_path):
    with contextlib.closing(Lab(build / "lapse-lab", tmp_path / "tmp")) as made:
        yield made


@pytest.fixture
def scenario(tmp_path):
    """Saves a text as a scenario file, and returns its path."""
    def save(text):
        path = tmp_path / "test.scenario"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path
    return save
