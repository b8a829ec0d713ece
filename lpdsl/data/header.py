"""Finding the table in a sheet of text: below any title, without empty rows and columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from lpdsl.core.arrays import Ints
from lpdsl.core.errors import ModelError
from lpdsl.core.table import heading_key
from lpdsl.data.cells import UNCALCULATED, tidy_text
from lpdsl.data.columns import Cells, Locator, Place
from lpdsl.data.grid import Grid, Layout, column_name
from lpdsl.data.numerals import Notation, numeral
from lpdsl.data.series import TextCells

#: The header lies within this many rows of the top.
HEAD_ROWS = 100
_TOTALS = {
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "razem",
    "итого",
    "合计",
}

Row = Sequence[str]


class Sheet:
    """Every cell of a file as text. Row 0 of the frame is what a spreadsheet shows as row 1."""

    def __init__(self, source: str, frame: pl.DataFrame, usual_mark: str = "") -> None:
        self.source = source
        self.frame = frame
        self.notation = Notation(self._sample, usual_mark)
        self.filled_rows = _filled_rows(frame)
        # Reading every cell of the top rows of a wide matrix would cost more than its numbers do.
        top = self.filled_rows[: max(8, min(HEAD_ROWS, 20_000 // max(frame.width, 1)))]
        self.head = {int(n): self._texts(row) for n, row in zip(top, frame[top].rows(), strict=True)}

    @staticmethod
    def _texts(row: Sequence[str | None]) -> Row:
        return [tidy_text(cell or "") for cell in row]

    def _sample(self) -> list[str]:
        step = max(1, self.frame.height * self.frame.width // 20_000)
        spread = map(self._texts, self.frame.gather_every(step).rows())
        return list(dict.fromkeys(chain.from_iterable([*self.head.values(), *spread])))

    def cells(self, number: int, rows: Ints, locate: Locator) -> Cells:
        return TextCells(_rows_of(self.frame.to_series(number), rows), locate, self.notation)

    def header_row(self, layout: Layout) -> int | None:
        """The first row that holds the keys' headings, if there is one."""
        keys = set(map(heading_key, layout.keys))
        rows = [n for n, row in self.head.items() if keys <= set(map(heading_key, row))]
        # A title, or a line such as "Site: all", may name a key too; the header is the fullest.
        return (
            max(rows, key=lambda n: (_count(self.head[n]), _is_all_text(self.head[n]), n), default=None)
            if keys
            else None
        )

    def grid(self, layout: Layout, check_header: Callable[[int], None] | None = None) -> Grid:
        if not self.head:
            raise ModelError(f"{self.source} is empty")
        top = self.header_row(layout)
        top = _guess_header(self.head, layout) if top is None else top
        headings, rows = self.head[top], self.filled_rows[np.searchsorted(self.filled_rows, top, "right") :]
        if layout.width == 0 and not len(rows):
            headings, rows = [""] * len(headings), np.array([top])
        elif check_header:
            check_header(top)
        kept = [
            n for n, text in enumerate(headings) if text or _has_text(_rows_of(self.frame.to_series(n), rows))
        ]

        def place(number: int, row: int) -> Place:
            return Place(self.source, f"row {row + 1}", column_name(headings[number], number))

        def locate(number: int, row: int) -> Place:
            return place(number, int(rows[row]))

        columns = [self.cells(number, rows, partial(locate, number)) for number in kept]
        grid = Grid(self.source, [headings[n] for n in kept], columns, lambda n: place(kept[n], top))
        if layout.width is None:
            _refuse_numbers_as_header(grid, layout)
            _refuse_totals(grid)
        return grid


def _rows_of(series: pl.Series, rows: Ints) -> pl.Series:
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return series.slice(int(rows[0]), len(rows))
    return series.gather(rows)


def _is_blank(series: pl.Series) -> pl.Series:
    return series.str.strip_chars().fill_null("") == ""


def _has_text(series: pl.Series) -> bool:
    return series.null_count() < len(series) and not _is_blank(series).all()


def _filled_rows(frame: pl.DataFrame) -> Ints:
    rows = np.arange(frame.height)
    if not frame.width:
        return rows[:0]
    # A blank row's first cell is null or sorts before every visible character, so few rows need a look.
    first = frame.to_series(0)
    blank = ((first < "!") | (first == "\xa0")).fill_null(True).arg_true()
    for series in frame.iter_columns():
        if not len(blank):
            return rows
        blank = blank.filter(_is_blank(series.gather(blank)))
    return np.delete(rows, blank.to_numpy())


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _is_all_text(row: Row) -> bool:
    return not any(map(numeral, row))


def _guess_header(head: dict[int, Row], layout: Layout) -> int:
    """The first row that reaches across the table, where no key's name tells."""
    numbers, rows = list(head), list(head.values())
    usual = [n for n in range(len(rows[0])) if 2 * sum(bool(row[n]) for row in rows) > len(rows)]
    # The corner of a matrix is often empty, and so is the heading of the row numbers that pandas writes.
    corner = max(1, (layout.width or 0) - 1) if len(usual) > 1 else 0
    for position, row in enumerate(rows):
        below = rows[position + 1 :]
        spans = all(row[n] for n in usual[corner:])
        # A header with a gap is still all text, and fuller than a title.
        if not spans and not (_is_all_text(row) and _count(row) > max(2, len(usual) / 2)):
            continue
        if len(usual) < 2 and below and numbers[position + 1] > numbers[position] + 1 and len(below) > 1:
            continue
        if not _is_preamble(numbers[position:], rows[position:]):
            return numbers[position]
    return numbers[0]


def _is_preamble(numbers: Sequence[int], rows: Sequence[Row]) -> bool:
    """Whether these rows start with lines such as "Exported by, Ann" that are as wide as the table."""
    gap = next((n for n in range(1, min(len(rows) - 1, 10)) if numbers[n] > numbers[n - 1] + 1), None)
    if gap is None or not _is_all_text(rows[gap]) or _count(rows[gap]) < _count(rows[0]):
        return False
    # After the gap, a header shows as text over a column of numbers.
    numeric = [
        n
        for n, text in enumerate(rows[gap])
        if text and all(numeral(row[n]) for row in rows[gap + 1 : gap + 4])
    ]
    return bool(numeric) and (
        gap == 1 or not any(all(numeral(row[n]) for row in rows[1:gap]) for n in numeric)
    )


def _refuse_numbers_as_header(grid: Grid, layout: Layout) -> None:
    if not layout.keys and all(map(numeral, grid.headings)):
        message = f"the first row of {grid.source} holds numbers, not headings"
        raise grid.locate(0).fault(message, "put a row of headings above it")


def _refuse_totals(grid: Grid) -> None:
    """A last row that adds up the others would count everything twice."""
    if grid.size < 3:
        return
    last = grid.size - 1
    texts = [column.written(last) for column in grid.columns]
    first = next(n for n, text in enumerate(texts) if text) if any(texts) else 0
    if texts[first].rstrip(":").casefold() not in _TOTALS:
        return
    sums = [column for column, text in zip(grid.columns, texts, strict=True) if numeral(text)]
    if UNCALCULATED in texts or any(map(_adds_up, sums)):
        advice = "delete the row; if it is data, give it another name"
        raise (
            grid.columns[first]
            .locate(last)
            .fault(f"the last row of {grid.source} is a row of totals", advice)
        )


def _adds_up(column: Cells) -> bool:
    try:
        numbers = column.numbers()
    except ModelError:
        return False
    return math.isclose(float(np.nansum(numbers[:-1])), float(numbers[-1]), rel_tol=1e-3, abs_tol=1e-9)
