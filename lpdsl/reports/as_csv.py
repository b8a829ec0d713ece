"""A result as a folder with a CSV file for each declaration.

`summary.csv` lists the files that lpdsl wrote. No other file in the folder is ever replaced or removed.
"""

from __future__ import annotations

import csv
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.core.arrays import Array
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.reports.interrupts import deferring_interrupt
from lpdsl.reports.output import check_writable
from lpdsl.reports.sections import Section
from lpdsl.reports.sheets import SUMMARY, Namer, summary_rows, tables

if TYPE_CHECKING:
    from lpdsl.reports.result import Result

_SUMMARY_FILE = f"{SUMMARY}.csv"
_FORMAT = ["format", "lpdsl results 1"]
#: Windows cannot have files of these names.
_DEVICES = ["con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(1, 10))]
#: Text that a spreadsheet would run as a formula. A signed number, such as -1.5, is not.
_FORMULA = re.compile(r"(?![+-][0-9]*\.?[0-9]+\Z)\s*[=+\-@]|[\t\r]")
_CHUNK = 100_000


def check_folder(folder: Path, problem: Problem, inputs: Sequence[Path]) -> None:
    """Refuses a folder where the tables of `problem` would replace a file that lpdsl did not write."""
    names = [
        *(variable.name for variable in problem.variables if not variable.hidden),
        *(f"{placed.name}.{name}" for placed in problem.blocks for name in placed.block.variables),
        *(expression.name for expression in problem.expressions),
        *(objective.name for objective in (problem.objective, *problem.later_objectives) if objective.name),
        *(constraint.name for constraint in problem.constraints if not constraint.hidden),
    ]
    _check_replaceable(folder, _file_names(names), _written_before(folder), inputs)


def write_folder(result: Result, folder: Path) -> None:
    sections = tables(result)
    files = _file_names(section.name for section in sections)
    before = _written_before(folder)
    _check_replaceable(folder, files, before, result.inputs)
    # An earlier run's table must not pass for part of this answer. Another model's tables stay, and so do
    # results that this run has read back.
    read = {path.resolve() for path in result.inputs if os.path.isfile(path)}  # noqa: PTH113
    earlier = {file: model for file, model in before.items() if file not in files}
    stale = [f for f, model in earlier.items() if model == result.name and (folder / f).resolve() not in read]
    listed = dict.fromkeys(files, result.name) | {f: model for f, model in earlier.items() if f not in stale}
    listed.pop(_SUMMARY_FILE, None)
    folder = folder.resolve()
    home = folder if folder.is_dir() else folder.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lpdsl-", dir=home) as temporary:
        staged = Path(temporary, "results")
        staged.mkdir()
        for file, section in zip(files, sections, strict=True):
            _write_text(staged / file, _lines(section))
        rows = [("item", "value"), _FORMAT, *summary_rows(result)]
        rows += [(f"table of {model}", f"./{file}") for file, model in listed.items()]
        _write_text(staged / _SUMMARY_FILE, (",".join(map(_cell, row)) + "\n" for row in rows))
        with deferring_interrupt():
            if home != folder:
                staged.rename(folder)
                return
            for file in [_SUMMARY_FILE, *files]:
                (staged / file).replace(folder / file)
            for file in stale:
                (folder / file).unlink(missing_ok=True)


def _file_names(names: Iterable[str]) -> list[str]:
    namer = Namer(200, "utf-8", _DEVICES)
    return [f"{namer(name)}.csv" for name in names]


def _written_before(folder: Path) -> dict[str, str]:
    """The files in `folder` that an earlier run wrote, each with the name of its model."""
    try:
        with (folder / _SUMMARY_FILE).open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.reader(file) if len(row) == 2]
    except (OSError, UnicodeError, csv.Error):
        return {}
    if _FORMAT not in rows:
        return {}
    listed = {
        Path(file).name: item.removeprefix("table of ") for item, file in rows if item[:9] == "table of "
    }
    present = {file: model for file, model in listed.items() if (folder / file).is_file()}
    return present | {_SUMMARY_FILE: ""}


def _check_replaceable(
    folder: Path, files: Sequence[str], before: dict[str, str], inputs: Sequence[Path]
) -> None:
    for file in [*files, _SUMMARY_FILE]:
        if os.path.lexists(folder / file):
            check_writable(folder / file, inputs)
            if file not in before:
                message = f"cannot write {folder / file}: it would replace a file that lpdsl did not write"
                raise ModelError(message, None, "name another folder, or move that file")


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    pieces = list(pieces)
    # Without a byte-order mark, Excel shows Genève as GenÃ¨ve.
    encoding = "utf-8" if all(piece.isascii() for piece in pieces) else "utf-8-sig"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        file.writelines(pieces)


def _lines(section: Section) -> Iterator[str]:
    headings = [*section.headings, *section.fields]
    yield ",".join(_cell(heading) for heading in headings) + "\n"
    template = ",".join(["{}"] * len(headings)) + "\n"
    for chunk in section.chunks(_CHUNK):
        keys = [column.tolist() for column in chunk.spelled(_cell)]
        yield "".join(map(template.format, *keys, *map(_cells, chunk.fields.values())))


def _cells(cells: Array) -> list[Any]:
    """Values that `format` spells as CSV."""
    if cells.dtype.kind in "iuf" and not np.isnan(cells).any():
        return list(cells.tolist())
    return list(map(_cell, cells.tolist()))


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value)
    text = str(value)
    if _FORMULA.match(text):
        text = "'" + text
    # Words need no quotes. All else gets them, for a spreadsheet that splits at semicolons too.
    return text if text.isidentifier() else '"' + text.replace('"', '""') + '"'
