"""A result as an Excel workbook: a summary, then a sheet for each declaration."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import xlsxturbo

from lpdsl.core.arrays import Array, Ints
from lpdsl.core.errors import ModelError
from lpdsl.core.frames import Coded
from lpdsl.core.labels import is_integer, text_of
from lpdsl.core.lookup import Lookup
from lpdsl.core.times import as_time
from lpdsl.data.grid import column_letters
from lpdsl.reports.cell_format import encoded
from lpdsl.reports.sheets import ITEMS, SUMMARY, sheet_namer, summary_rows, tables

if TYPE_CHECKING:
    from lpdsl.reports.result import Result

#: Excel's limits. A longer table goes on in further sheets.
SHEET_ROWS = 1_048_576 - 1

_LONGEST_TEXT = 32_767
_LARGEST_EXACT_INTEGER = 10**15 - 1
#: Excel miscounts the days of 1900, which readers also confuse with durations.
_FIRST_DATE = datetime.date(1901, 1, 1)
_DAY_ZERO = datetime.datetime(1899, 12, 30)
_LONGEST_DURATION = 59
#: Streaming keeps a file open for each sheet.
_MOST_STREAMED_SHEETS = 200
#: Rows of a sweep that are packed into a frame at a time.
_CHUNK = 20_000
#: In a cell formatted as text, `007` and `=1+1` stay so even after the user edits it.
_TEXT = "@"
_HEADING = {"bold": True, "border_bottom": "thin"}
#: Higher levels take half as long again, to save 3% of the size.
_COMPRESSION = 3


def write_workbook(result: Result, path: Path) -> None:
    book, sections = Workbook(), tables(result)
    summary = book.sheet(SUMMARY, ITEMS)
    for section in sections:
        columns = section.coded()
        # The headings of a wide table are labels, and may be times.
        times = {text: time for text in columns if section.is_wide and (time := as_time(text)) is not None}
        SheetTable(book, section.name, [times.get(text, text) for text in columns]).extend(
            [*columns.values()]
        )
    summary.extend(columns_of_rows([*summary_rows(result, sections), *book.renamed]))
    book.save(path)


class Workbook:
    def __init__(self) -> None:
        self.namer = sheet_namer()
        #: An item of the summary for each sheet that is not named as its table is.
        self.renamed: list[tuple[str, str]] = []
        self._sheets: dict[str, _Sheet] = {}

    def sheet(self, name: str, headings: Sequence[Any]) -> _Sheet:
        self._sheets[name] = _Sheet(headings)
        return self._sheets[name]

    def save(self, path: Path) -> None:
        frames: list[Any] = []
        for name, sheet in self._sheets.items():
            sheet.frames[0][1].update(column_widths=sheet.widths, freeze_panes=(1, 0))
            frames += [(frame, name, options) for frame, options in sheet.frames if frame.height]
        streamed = len(self._sheets) <= _MOST_STREAMED_SHEETS and not any("cells" in f[2] for f in frames)
        xlsxturbo.dfs_to_xlsx(
            frames, path, header=False, constant_memory=streamed, compression_level=_COMPRESSION
        )


class SheetTable:
    """A table that goes on in a further sheet whenever one is full. With no name, it is a sweep's summary."""

    def __init__(self, book: Workbook, name: str | None, headings: Sequence[Any]) -> None:
        self._book, self._name, self._headings = book, name, headings
        self._rows: list[Sequence[Any]] = []
        self._sheet = book.sheet(SUMMARY, headings) if name is None else self._further_sheet()

    def _further_sheet(self) -> _Sheet:
        sheet = self._book.namer(self._name or SUMMARY)
        if self._name and self._name != sheet:
            self._book.renamed.append((f"sheet {sheet}", self._name))
        return self._book.sheet(sheet, self._headings)

    def extend(self, columns: Sequence[Array | Coded]) -> None:
        start, height = 0, len(columns[0].codes if isinstance(columns[0], Coded) else columns[0])
        while start < height:
            if self._sheet.height > SHEET_ROWS:
                self._sheet = self._further_sheet()
            rows = slice(start, start := start + SHEET_ROWS + 1 - self._sheet.height)
            self._sheet.extend(
                [Coded(c.codes[rows], c.words) if isinstance(c, Coded) else c[rows] for c in columns]
            )

    def append(self, rows: Iterable[Sequence[Any]]) -> None:
        """The last of them wait for `flush`."""
        for row in rows:
            self._rows.append(row)
            if len(self._rows) == _CHUNK:
                self.flush()

    def flush(self) -> None:
        if self._rows:
            self.extend(columns_of_rows(self._rows))
            self._rows = []


def columns_of_rows(rows: Sequence[Sequence[Any]]) -> list[Array]:
    return [np.fromiter(cells, object, len(rows)) for cells in zip(*rows, strict=True)]


class _Sheet:
    def __init__(self, headings: Sequence[Any]) -> None:
        self.widths = {at: _width([heading]) for at, heading in enumerate(headings)}
        self.height = 0
        #: Each frame with its options. The columns are numbered, since a name is taken for a pattern.
        self.frames: list[tuple[pl.DataFrame, dict[str, Any]]] = []
        cells = list(map(_cell, headings))
        times = {str(at): {**_HEADING, "num_format": p} for at, (_, p) in enumerate(cells) if p != _TEXT}
        self.add([pl.Series([value]) for value, _ in cells], {**times, "*": _HEADING})

    def add(self, columns: Sequence[pl.Series], formats: Mapping[str, Any], **options: Any) -> None:
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        self.frames.append((frame, {"startrow": self.height, "column_formats": formats, **options}))
        self.height += frame.height

    def extend(self, columns: Sequence[Array | Coded]) -> None:
        series, formats, singles = [], {}, {}
        for at, column in enumerate(columns):
            values, places = _distinct(column)
            if values.dtype.kind in "iuf" and not (np.abs(values) > _LARGEST_EXACT_INTEGER).any():
                series.append(pl.Series(values))
                continue
            self.widths[at] = max(self.widths[at], _width(values[:100].tolist()))
            cells, patterns = np.array(list(map(_cell, values.tolist())), object).reshape(-1, 2).T
            used = set(patterns[[cell is not None for cell in cells]].tolist())
            if places is not None:
                cells, patterns = cells[places], patterns[places]
            if pattern := _shared_pattern(used):
                formats[str(at)] = {"num_format": pattern}
            elif used - {_TEXT, ""}:
                for row in np.flatnonzero((patterns != _TEXT) & (patterns != "")).tolist():
                    place = f"{column_letters(at)}{self.height + row + 1}"
                    singles[place] = {"value": cells[row], "num_format": patterns[row]}
            series.append(_series(cells.tolist()))
        self.add(series, formats, **({"cells": singles} if singles else {}))


def _distinct(column: Array | Coded) -> tuple[Array, Ints | None]:
    """The values of a column or, with the place of each row's among them, its distinct labels."""
    if not isinstance(column, Coded):
        return column, None
    if is_integer(column.codes).all():
        return column.codes, None
    firsts, places = Lookup([column.codes]).groups()
    return column.words.decode(column.codes[firsts]), places


def _cell(value: Any) -> tuple[Any, str]:
    """What Excel holds for a value, and its format, if it needs one."""
    if isinstance(value, str):
        if len(value) > _LONGEST_TEXT:
            message = f'the label "{value[:30]}..." is longer than a cell of a workbook can be'
            raise ModelError(message, None, "write CSV or JSON")
        return value if value.isascii() else encoded(value).decode(), _TEXT
    if _is_number(value):
        return value, ""
    if value is None or value != value:
        return None, ""
    return _serial(value) or _cell(text_of(value, iso=True))


def _shared_pattern(patterns: set[str]) -> str | None:
    """The format that suits a whole column, if one does. Text shows as it is under any."""
    wanted = patterns - {_TEXT}
    if not wanted:
        return _TEXT if patterns else None
    # A time with seconds has the format of one without, and more.
    longest = max(wanted, key=len)
    return longest if all(pattern and longest.startswith(pattern) for pattern in wanted) else None


def _series(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    typed = {str: pl.String, float: pl.Float64, int: pl.Int64}.get(kinds.pop()) if len(kinds) == 1 else None
    return pl.Series(cells, dtype=typed or pl.Object)


def _serial(value: Any) -> tuple[float, str] | None:
    """A time as Excel's count of days, with its format, if Excel can hold it.

    It has no offsets from UTC, no negative durations and nothing finer than a millisecond.
    """
    if type(value) is datetime.date:
        return ((value - _DAY_ZERO.date()).days, "yyyy-mm-dd") if value >= _FIRST_DATE else None
    if type(value) is datetime.datetime and value.tzinfo is None and value.date() >= _FIRST_DATE:
        length, pattern = value - _DAY_ZERO, "yyyy-mm-dd hh:mm"
    elif type(value) is datetime.timedelta and 0 <= value.days < _LONGEST_DURATION:
        length, pattern = value, "[hh]:mm"
    else:
        return None
    if length.microseconds % 1000:
        return None
    seconds = ":ss.000" if length.microseconds else ":ss" if length.seconds % 60 else ""
    return length / datetime.timedelta(1), pattern + seconds


def _is_number(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) <= _LARGEST_EXACT_INTEGER
    return isinstance(value, float) and math.isfinite(value)


def _width(values: Iterable[Any]) -> int:
    return min(60, max([10, *(len(str(value)) for value in values if not isinstance(value, float))]) + 2)
