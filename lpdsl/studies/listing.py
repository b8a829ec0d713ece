"""One variable's part of a plan, as key cells and value cells that are not yet matched with the model."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lpdsl.core.arrays import Ints
from lpdsl.core.errors import ModelError, plural
from lpdsl.core.index import Index
from lpdsl.core.labels import Words
from lpdsl.core.table import heading_key
from lpdsl.core.values import Values
from lpdsl.data.cells import is_a
from lpdsl.data.columns import Cells, KeyCells, PickedCells, Place, array_cells, list_cells, text_cells
from lpdsl.data.grid import Grid, numbered_rows
from lpdsl.data.keys import AllowedLabels
from lpdsl.data.numerals import Notation
from lpdsl.data.objects import index_cells, is_collection, key_cells, level_cells, sequence_cells
from lpdsl.data.params import load_param

VALUE = "value"


class Wanted(NamedTuple):
    """A variable to look for."""

    name: str
    #: A heading for each part of its key.
    headings: Sequence[str]
    #: Its members, where there is a model to give them.
    keys: Index | None = None
    #: Each key is the name of a scalar, as in an MPS file.
    loose: bool = False
    #: The names of all the model's variables, in order.
    among: Collection[str] = ()
    #: No other variable is asked for, so a table need not say whose values it has.
    is_sole: bool = False


class Listing(NamedTuple):
    keys: Sequence[Cells]
    values: Cells
    source: str
    #: lpdsl wrote it, and so left out no member but those that a block had at 0.
    is_saved: bool = False
    #: It was a matrix, which has cells for keys that a sparse index lacks.
    is_wide: bool = False
    #: Its table has further columns, so a member may stand in several rows, each with the same value.
    may_repeat: bool = False

    def take(self, rows: Ints) -> Listing:
        *keys, values = (PickedCells([column], rows, self.source) for column in (*self.keys, self.values))
        return self._replace(keys=keys, values=values)


def exact_cells(labels: Sequence[Any], cells: Cells) -> Cells:
    """Labels that lpdsl wrote, which must not be read as a typed cell would be: "7" stays text."""
    words = Words()
    return KeyCells(cells, words.encode(labels), words)


def from_values(values: Values, source: str) -> Listing:
    keys = values.index if values.positions is None else values.index.take(values.positions)
    cells = array_cells(values.array, lambda row: Place(source, keys.member(values.name, row)))
    return Listing(index_cells(keys, source), cells, source, is_saved=True)


def from_data(data: Any, wanted: Wanted, source: str) -> Listing:
    """From `Values`, a dict or a Series by key, or anything else that could be the data of a param."""
    if isinstance(data, Values):
        return from_values(data, source)
    if is_a(data, "pandas", "Series"):
        return Listing(level_cells(data.index, source), sequence_cells(data, numbered_rows(source)), source)
    if isinstance(data, Mapping) and data and not any(map(is_collection, data.values())):
        keys = list(data)

        def locate(row: int) -> Place:
            return Place(source, f"the entry {keys[row]!r}")

        return Listing(key_cells(keys, source, locate), list_cells(list(data.values()), locate), source)
    if wanted.keys is None or data is None:
        raise ModelError(f"{source} must give the values of `{wanted.name}` by key")
    cells = load_param(wanted.name, data, wanted.keys, wanted.keys.words)
    assert isinstance(cells, Cells)
    return Listing(index_cells(wanted.keys, source), cells, source)


def from_named_column(grid: Grid, wanted: Wanted) -> Listing | None:
    """From a table with key columns and a column named after the variable, if it has one."""
    named = _headed(grid, wanted.name)
    named = [n for n in named if grid.headings[n] == wanted.name or grid.headings[n] not in wanted.among]
    if len(named) > 1:
        raise grid.locate(named[1]).error(f"{plural(len(named), 'column')} are headed `{wanted.name}`")
    return _from_rows(grid, wanted, named[0]) if named else None


def from_own_table(grid: Grid, wanted: Wanted) -> Listing | None:
    """From a table that holds one variable: under `value` or its name, or with one key across."""
    values = _headed(grid, VALUE)[-1:] or _headed(grid, wanted.name)[-1:]
    down = len(wanted.headings) - 1
    if down > 0 and len(grid.columns) > down:
        is_wide, across = not values, down
        if wanted.keys is not None:
            counts = [_members_among(_across(grid, down), wanted.keys, part) for part in range(down + 1)]
            # Where the headings suit several parts of the key, the last one is meant.
            across = max(range(down, -1, -1), key=counts.__getitem__)
            is_wide = counts[across] == len(grid.columns) - down or (is_wide and counts[across] > 0)
        if is_wide:
            *keys, last = (listing := from_matrix(grid, down)).keys
            return listing._replace(keys=[*keys[:across], last, *keys[across:]])
    return _from_rows(grid, wanted, values[0]) if values else None


def from_matrix(grid: Grid, down: int) -> Listing:
    """From `down` key columns, and then a column for each label of the last key."""
    body, height = grid.columns[down:], grid.size
    rows, columns = np.tile(np.arange(height), len(body)), np.repeat(np.arange(len(body)), height)
    keys = [PickedCells([column], rows, grid.source) for column in grid.columns[:down]]
    keys.append(PickedCells([_across(grid, down)], columns, grid.source))
    values = PickedCells(body[0].joined(body), np.arange(len(rows)), grid.source)
    return Listing(keys, values, grid.source, is_wide=True)


def _across(grid: Grid, down: int) -> Cells:
    headings = grid.headings[down:]
    return text_cells(headings, lambda number: grid.locate(down + number), Notation(lambda: headings))


def _headed(grid: Grid, name: str) -> list[int]:
    exact = [number for number, heading in enumerate(grid.headings) if heading == name]
    return exact or [
        n for n, heading in enumerate(grid.headings) if heading_key(heading) == heading_key(name)
    ]


def _members_among(column: Cells, keys: Index, part: int) -> int:
    try:
        return column.size - len(AllowedLabels(keys, part).match(column)[1])
    except ModelError:
        return 0


def _from_rows(grid: Grid, wanted: Wanted, value: int) -> Listing:
    """Key columns are known by their headings or, failing that, by the labels that they hold."""
    headings = [*grid.headings, *[""] * len(grid.row_labels)]
    columns = [*grid.columns, *grid.row_labels]
    unused = [number for number in range(len(columns)) if number != value]
    chosen: dict[int, int] = {}
    for part, heading in enumerate(map(heading_key, wanted.headings)):
        if named := [n for n in unused if heading in (key := heading_key(headings[n]), f"{key}s")]:
            unused.remove(chosen.setdefault(part, named[0]))
    unused = [number for number in unused if headings[number] not in wanted.among]
    if headings[value] == VALUE:
        # What follows, such as `reduced_cost`, is no key.
        unused = [n for n in unused if not value < n < len(grid.columns)] or unused
    for part in (part for part in range(len(wanted.headings)) if part not in chosen):
        if not unused:
            keys = ", ".join(wanted.headings)
            hint = f"give it a column for each part of the key: {keys}"
            raise grid.locate(value).error(f"{grid.source} has too few key columns for `{wanted.name}`", hint)
        # A column without a heading is more likely to hold row numbers than labels.
        ranks = {
            n: (wanted.keys is not None and _members_among(columns[n], wanted.keys, part), bool(headings[n]))
            for n in unused
        }
        unused.remove(chosen.setdefault(part, max(unused, key=ranks.__getitem__)))
    key_columns = [columns[chosen[part]] for part in sorted(chosen)]
    return Listing(key_columns, columns[value], grid.source, may_repeat=len(grid.columns) > len(chosen) + 1)
