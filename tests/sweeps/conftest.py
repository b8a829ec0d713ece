import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from lpdsl.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the transport example and its scenarios."""
    home = tmp_path / "home"
    home.mkdir()
    for path in (Path(__file__).parents[2] / "models").glob("transport[.-]*"):
        shutil.copy(path, home)
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def run(folder):
    def invoke(*options, scenarios="transport-scenarios.csv"):
        return CliRunner().invoke(main, ["sweep", "transport.lpm", scenarios, *options])

    return invoke
