import pytest

from tests import standin


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A simulated GPU with TensorRT 10.3, for this process and the commands that it runs."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return standin.install(monkeypatch)
