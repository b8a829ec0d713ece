"""Scenarios from a table or from Python, each as the data that it changes."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lpdsl.compiler import Setting
from lpdsl.core.errors import ModelError, did_you_mean
from lpdsl.core.labels import show, text_of
from lpdsl.core.paths import stamp
from lpdsl.core.subscripts import owner_of
from lpdsl.core.table import Column, Table, heading_key
from lpdsl.core.times import TIME_TYPES, code_of, label_of
from lpdsl.data.objects import is_frame
from lpdsl.data.tables import read_table
from lpdsl.sweeps.sources import Inputs, ModelSource, snapshot

#: The column, or the key, that names a scenario.
LABEL = "scenario"

#: Columns for people. Any other that the model lacks may be a misspelt name, so it is refused.
_REMARKS = {"note", "notes", "comment", "comments", "description", "remarks"}
_CODE = re.compile(r"0\d+")
#: A list, set or range as the language writes it.
_LITERAL = re.compile(r"[\[{]|-?\d+\s*\.\.\s*-?\d")


class Scenario(NamedTuple):
    #: Its place among the scenarios, from 0.
    number: int
    #: Its name or, where it has none, its place from 1.
    label: int | str
    changes: Mapping[str, Any]

    def shown(self) -> dict[str, Any]:
        """The changes that fit in a cell of a table."""
        cells = {name: _cell(value) for name, value in self.changes.items()}
        return {name: cell for name, cell in cells.items() if cell is not None}


class Scenarios(NamedTuple):
    """A list, or else an iterator that is read only as far as the sweep has come."""

    items: Iterable[Scenario]
    #: The file that they were read from.
    path: Path | None = None

    @property
    def total(self) -> int | None:
        return len(self.items) if isinstance(self.items, Sized) else None


def read_scenarios(given: Any, source: ModelSource) -> Scenarios:
    """From a table (a file, a data frame, a dict of columns), a dict of dicts by name, or many dicts."""
    inputs = source.inputs
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return Scenarios(
            list(numbered(_rows(read_table(path), inputs, path.parent), inputs)), path.absolute()
        )
    named: _Named
    if isinstance(given, Mapping):
        is_by_name = all(isinstance(changes, Mapping) for changes in given.values())
        named = given.items() if is_by_name else _labelled(_records(given), inputs)
    elif isinstance(given, Table) or is_frame(given):
        named = _rows(given if isinstance(given, Table) else read_table(given), inputs, Path())
    elif not isinstance(given, Iterable):
        raise TypeError(f"scenarios are a table or a list of dicts, not a {type(given).__name__}")
    elif isinstance(given, Sized):
        named = _labelled(given, inputs)
    else:
        return Scenarios(
            numbered(_detached(_labelled(given, inputs), source.detach(), source.files()), inputs)
        )
    return Scenarios(list(numbered(named, inputs)))


_Named: TypeAlias = Iterable[tuple[Any, Mapping[str, Any]]]


def _detached(named: _Named, changed_data: Callable[[], dict[str, Any]], files: Iterable[Path]) -> _Named:
    """A generator may fill the same array or file anew, while the last scenario is yet to be solved.

    `files` are those that the model may read whatever the scenario.
    """
    stamps: dict[Any, object] = {}
    common: list[Path] | None = None
    for label, changes in named:
        if common is None:
            common = list(filter(os.path.isfile, files))
        for value in (*common, *changes.values()):
            now = stamp(value) if isinstance(value, str | os.PathLike) else None
            if now and stamps.setdefault(value, now) != now:
                hint = "give each scenario a file of its own"
                raise ModelError(f"{value} has changed, and an earlier scenario reads it", None, hint)
        yield label, {name: snapshot(value) for name, value in {**changed_data(), **changes}.items()}


def numbered(named: _Named, inputs: Inputs) -> Iterator[Scenario]:
    seen: dict[int | str, int] = {}
    for number, (label, changes) in enumerate(named):
        if label is None:
            label = number + 1
        label = int(label) if isinstance(label, int | np.integer) else text_of(label)
        if (first := seen.setdefault(label, number)) != number:
            raise ModelError(f"scenarios {first + 1} and {number + 1} are both named {show(label)}")
        for name in changes:
            if inputs is not None and owner_of(name) not in inputs:
                raise _unknown(f"scenario {show(label)} sets `{name}`", str(name), inputs)
        yield Scenario(number, label, changes)


def kind_of(name: str, inputs: Inputs) -> str:
    """What a name takes: "plain" where the model is a function, and "scalar" for one cell of a param."""
    if inputs is None:
        return "plain"
    if owner_of(name) not in inputs:
        raise _unknown(f"a scenario sets `{name}`", name, inputs)
    return inputs.get(name, "scalar")


def _unknown(what: str, name: str, inputs: Iterable[str]) -> ModelError:
    hint = did_you_mean(owner_of(name), [*inputs, LABEL]) or f"it has: {', '.join(inputs) or 'none'}"
    return ModelError(f"{what}, but the model has no such set, table or param", None, hint)


def _records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    for name, cells in columns.items():
        if isinstance(cells, str | Mapping) or not isinstance(cells, Sized):
            raise TypeError(f"give a list of scenarios, or for `{name}` a list with a value for each")
    if len({len(cells) for cells in columns.values()}) > 1:
        sizes = ", ".join(f"`{name}` has {len(cells):,}" for name, cells in columns.items())
        raise ModelError("the columns of the scenarios differ in length", None, sizes)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _labelled(records: Iterable[Any], inputs: Inputs) -> _Named:
    for record in records:
        if not isinstance(record, Mapping):
            raise TypeError(f"a scenario is a dict of data by name, not a {type(record).__name__}")
        changes = dict(record)
        yield None if LABEL in (inputs or ()) else changes.pop(LABEL, None), changes


def _rows(table: Table, inputs: Inputs, folder: Path) -> _Named:
    """An empty cell leaves the model's own value."""
    labels: Sequence[Any] = [None] * len(table)
    rows: list[dict[str, Any]] = [{} for _ in labels]
    headings: dict[str, str] = {}
    for heading, column in table.cells.items():
        if heading_key(heading) in _REMARKS - set(map(heading_key, inputs or ())):
            continue
        name = _name_of(heading, table.name, inputs)
        if headings.setdefault(name, heading) != heading:
            columns = f'"{headings[name]}" and "{heading}"'
            raise ModelError(f"the columns {columns} of {table.name} are both `{name}`")
        filled = np.arange(len(table)) if column.present is None else np.flatnonzero(column.present)
        if heading_key(name) == LABEL:
            found = dict(zip(filled.tolist(), _labels(column, filled, table), strict=True))
            labels = [found.get(row) for row in range(len(table))]
            if name not in (inputs or ()):
                continue
        kind = kind_of(name, inputs)
        for row, value in zip(filled.tolist(), cell_values(column, filled, kind, folder), strict=True):
            rows[row][name] = value
    if not rows:
        raise ModelError(f"{table.name} has no scenarios", None, "give it a row for each, under the headings")
    return zip(labels, rows, strict=True)


def _name_of(heading: str, table: str, inputs: Inputs) -> str:
    if owner_of(heading) in (inputs or ()):
        return heading
    matches = [name for name in inputs or () if heading_key(name) == heading_key(heading)]
    if len(matches) == 1:
        return matches[0]
    if heading_key(heading) == LABEL:
        return LABEL
    if inputs is None:
        return heading
    raise _unknown(f'{table} has the column "{heading}"', heading, inputs)


def _labels(column: Column, rows: Any, table: Table) -> list[Any]:
    words = table.index.words
    return list(words.decode(column.labels(words)[rows]).tolist())


def cell_values(column: Column, rows: Any, kind: str, folder: Path) -> Iterator[Any]:
    """Cell by cell, so that one bad cell spoils one scenario."""
    numbers = column.numbers().tolist() if column.kind != "truth" else None
    for row in rows.tolist():
        text = column.written(row).strip()
        number = math.nan if numbers is None or _CODE.fullmatch(text) else numbers[row]
        if number == number and kind not in ("set", "table"):
            yield int(number) if abs(number) < 2**53 and number == int(number) else number
        elif kind == "plain":
            yield text.lower() == "true" if numbers is None else text
        elif kind == "scalar" or numbers is None or _LITERAL.match(text):
            yield Setting(text.lower() if numbers is None else text)
        else:
            yield folder / Path(text.replace("\\", "/")).expanduser()


def _cell(value: Any) -> Any:
    if isinstance(value, TIME_TYPES) and (code := code_of(value)):
        return text_of(label_of(code), iso=True)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Setting):
        return value.text
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int | float | str):
        return value
    return str(value) if isinstance(value, os.PathLike) or hasattr(value, "isoformat") else None
