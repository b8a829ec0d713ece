import pytest

from lpdsl.core.errors import Source, Span
from lpdsl.data.sources import InlineSource


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes text or bytes to a file in a fresh current folder, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def inline():
    return lambda text: InlineSource(Span(Source("model.lpm", text), text.index("|"), len(text.rstrip())))
