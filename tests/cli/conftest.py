import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from lpdsl.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in its own copy of the example models."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run():
    """Runs a command in this process. `model=` is first saved as `m.lpm`."""

    def invoke(*arguments, model=None, code=0):
        if model is not None:
            Path("m.lpm").write_text(model, "utf-8")
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == code, outcome.output
        return outcome

    return invoke
