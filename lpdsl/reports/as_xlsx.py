"""A result as an Excel workbook: a summary, then a sheet for each declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lpdsl.reports.sheets import SUMMARY, Namer, summary_rows, tables
from lpdsl.reports.workbook import CELLS, Sheet, Workbook, opened

if TYPE_CHECKING:
    from lpdsl.reports.result import Result

#: Excel's limits. A longer table goes on in further sheets.
SHEET_ROWS = 1_048_576 - 1
_NAME_BYTES = 2 * 31
_CHUNK = 20_000


def write_workbook(result: Result, path: Path) -> None:
    namer = _sheet_namer()
    parts = [(namer(s.name), part) for s in tables(result) for part in s.chunks(SHEET_ROWS)]
    renamed = [(f"sheet {name}", part.name) for name, part in parts if name != part.name]
    with opened(path) as book:
        _Growing(book, None, namer).extend([("item", "value"), *summary_rows(result), *renamed])
        for name, part in parts:
            sheet = book.add(name, [*part.headings, *part.fields])
            for chunk in part.chunks(_CHUNK):
                sheet.extend(CELLS.columns(chunk))


@contextmanager
def streamed_workbook(path: Path) -> Iterator[Callable[[str | None], Callable[[Iterable[list[Any]]], None]]]:
    """Yields a function that begins a table (`None` is the summary) and gives one that takes its rows.

    A table's first row is its headings.
    """
    namer = _sheet_namer()
    with opened(path) as book:
        yield lambda name: _Growing(book, name, namer).extend


def _sheet_namer() -> Namer:
    return Namer(_NAME_BYTES, "utf-16-le", ["history"])


class _Growing:
    """A table that is given by rows."""

    def __init__(self, book: Workbook, name: str | None, namer: Namer) -> None:
        self._book, self._name, self._namer = book, name, namer
        self._sheet: Sheet | None = None

    def extend(self, rows: Iterable[Sequence[Any]]) -> None:
        rows = iter(rows)
        if self._sheet is None:
            if (headings := next(rows, None)) is None:
                return
            self._sheet = self._book.add(SUMMARY if self._name is None else self._namer(self._name), headings)
        while batch := list(islice(rows, min(_CHUNK, SHEET_ROWS - self._sheet.height) or 1)):
            if self._sheet.height == SHEET_ROWS:
                self._sheet = self._book.add(self._namer(self._name or SUMMARY), self._sheet.headings)
            self._sheet.extend([list(map(CELLS.one, cells)) for cells in zip(*batch, strict=True)])
