"""The tutorial runs as written, and every link in the manual leads somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import lpdsl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fences(page):
    return re.findall(r"^```(\w*) ?(.*)\n((?s:.*?))^```$", page.read_text("utf-8"), re.MULTILINE)


def test_the_tutorial_prints_what_it_shows(tmp_path):
    commands = 0
    for kind, label, text in fences(ROOT / "docs" / "tutorial.md"):
        if label:
            with (tmp_path / label.split()[0]).open("a", encoding="utf-8") as file:
                file.write(text)
        elif kind == "console":
            command, _, shown = text.partition("\n")
            arguments = [sys.executable, "-m", *shlex.split(command)[1:]]
            printed = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True).stdout
            assert re.fullmatch("(?s:.*)".join(map(re.escape, shown.split("...\n"))), printed), printed
            commands += 1
    assert commands == 5


def test_the_models_in_the_language_reference_solve():
    models = [text for kind, _, text in fences(ROOT / "docs" / "language.md") if kind == "lpm"]
    assert [lpdsl.solve(text=text).status for text in models] == ["optimal"] * 3


def test_the_readme_examples_run(monkeypatch, capsys):
    examples = {kind: text for kind, _, text in fences(ROOT / "README.md")}
    data = {
        "plants": {"plant": ["Seattle", "San Diego"], "capacity": [350, 600]},
        "markets": {"market": ["New York", "Chicago", "Topeka"], "demand": [325, 300, 275]},
        "miles": [[2500, 1700, 1800], [2500, 1800, 1400]],
    }
    assert lpdsl.solve(text=examples["lpm"], data=data).objective == pytest.approx(153675)
    monkeypatch.chdir(ROOT)
    exec(examples["python"], {})
    assert capsys.readouterr().out.startswith("172750")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
