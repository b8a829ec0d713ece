import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from textwrap import dedent

import pytest

import lpdsl
from lpdsl.plugin.scaffold import new_plugin, template_folder

DOCS = Path(__file__).parents[2] / "docs"


def test_a_new_plugin_passes_its_own_tests(tmp_path):
    folder = new_plugin("paper-mill", tmp_path)
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["name"] == folder.name == "lpdsl-paper-mill"
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]
    # What `pip install -e` would leave, without the wait.
    (info := folder / "lpdsl_paper_mill-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lpdsl-paper-mill\nVersion: 0.1.0\n")
    entries = [f"{name} = {module}" for name, module in project["entry-points"]["lpdsl"].items()]
    (info / "entry_points.txt").write_text("\n".join(["[lpdsl]", *entries]))
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert "4 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name", ["", "9lives", "../up", "two words", "naïve", "a--b", "plugins"])
def test_a_name_that_cannot_be_a_package_is_refused(tmp_path, name):
    with pytest.raises(lpdsl.ModelError):
        new_plugin(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    (new_plugin("mine", tmp_path) / "README.md").write_text("my work")
    with pytest.raises(lpdsl.ModelError, match="already exists"):
        new_plugin("lpdsl-mine", tmp_path)
    assert (tmp_path / "lpdsl-mine" / "README.md").read_text() == "my work"


def test_the_tutorials_code_is_the_templates():
    text = (DOCS / "writing-plugins.md").read_text("utf-8")
    quoted = re.findall(r"(?s)<!-- from (\S+) -->\n```\w+\n(.*?)```", text)
    assert len(quoted) == text.count("<!-- from") >= 8
    for path, code in quoted:
        source = (template_folder() / path).read_text("utf-8")
        indented = "".join(f"    {line}" if line.strip() else line for line in dedent(code).splitlines(True))
        assert code in source or indented in source, f"{path} no longer has:\n{code}"


def test_the_reference_names_only_what_is_exported():
    text = (DOCS / "plugin-api.md").read_text("utf-8")
    named = set(re.findall(r"`@?lpdsl\.(\w+)", text)) | set(re.findall(r"`([A-Z][a-z]\w+)[(`.]", text))
    assert named - {"testing", "Path", "Figure", "None", "AssertionError"} <= set(lpdsl.__all__)


def test_the_tutorials_first_example_runs():
    text = (DOCS / "writing-plugins.md").read_text("utf-8")
    exec(re.search(r"(?s)```python\n(.*?)```", text)[1], scope := {})
    assert dict(scope["result"]["bag.take"]) == {1: 1, 2: 1, 3: 0}
