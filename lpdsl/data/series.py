"""Polars columns. Plain numbers are read in bulk, and everything else once for each distinct cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from lpdsl.core.arrays import Array, Bools, Floats, Ints, blockwise
from lpdsl.core.forks import uses_polars
from lpdsl.core.labels import Words, as_integers
from lpdsl.core.table import Kind
from lpdsl.core.times import DAY, MINUTE, Times
from lpdsl.data.cells import CODE, INTEGER, CellError, tidy, tidy_text
from lpdsl.data.columns import TYPED, ArrayCells, Cells, Locator, ObjectCells, Place, TimeCells, distinct
from lpdsl.data.numerals import EITHER_WAY, SIGNS_OF_GROUPING, Notation, Numeral, numeral, read_numbers

_GLANCE = 200
#: Python numbers this many texts in the time that Polars takes to begin.
_FEW_CELLS = 500
#: Letters and then a number, such as ORD-00017 or "Order 17": never a number, a truth value or a date.
_IDENTIFIER = r"^[A-Za-z][A-Za-z_]*(?:[-_ #]?[0-9]+|[0-9_][0-9A-Za-z_]*)$"


@uses_polars
def series_cells(series: pl.Series, locate: Locator) -> Cells:
    dtype = series.dtype
    if dtype == pl.String or isinstance(dtype, pl.Categorical | pl.Enum):
        return TextCells(series.cast(pl.String), locate, TYPED)
    if dtype.is_float() or dtype.is_decimal():
        return ArrayCells(series.cast(pl.Float64).to_numpy(), locate)
    if dtype in (pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt32) and not series.has_nulls():
        return ArrayCells(series.to_numpy(), locate)
    if dtype.is_temporal():
        return TimeCells(len(series), lambda: _times(series), locate, getattr(dtype, "time_zone", None))
    return ObjectCells(len(series), lambda: _distinct(series), locate)


@uses_polars
def _times(series: pl.Series) -> tuple[Times, Bools]:
    def micros(part: pl.Series) -> Ints:
        counts = part.to_physical().fill_null(0).to_numpy().astype(np.int64, copy=False)
        unit = "day" if part.dtype == pl.Date else getattr(part.dtype, "time_unit", "ns")
        if unit in ("ns", "us"):
            return counts // 1000 if unit == "ns" else counts
        # Polars has years that Python lacks, as for a database's "infinity". They must not overflow.
        scale = DAY if unit == "day" else 1000
        return np.asarray(np.clip(counts, -(2**60) // scale, 2**60 // scale) * scale)

    filled = series.is_not_null().to_numpy()
    times = Times(
        "duration" if isinstance(series.dtype, pl.Duration | pl.Time) else "timestamp", micros(series)
    )
    if zone := getattr(series.dtype, "time_zone", None):
        times = Times("zoned", times.micros, np.zeros(1, np.int64))
        if len(series) and not times.out_of_range().any():
            times = times._replace(offsets=_offsets(times.micros, zone))
    return times, filled


def _offsets(micros: Ints, zone: str) -> Ints:
    """Clocks change on a quarter-hour, and a long table has far fewer of those than rows."""
    step = 15 * MINUTE
    first, last = micros.min() // step, micros.max() // step
    instants = np.arange(first, last + 1) * step if last - first < len(micros) // 2 else micros
    local = pl.Series(instants).cast(pl.Datetime("us", zone)).dt.replace_time_zone(None)
    offsets: Ints = local.to_physical().to_numpy() - instants
    return offsets if instants is micros else blockwise(lambda part: offsets[part // step - first], micros)


@uses_polars
def _distinct(series: pl.Series) -> tuple[Sequence[Any], Ints]:
    is_short_text = series.dtype == pl.String and len(series) <= _FEW_CELLS
    if is_short_text or series.dtype.is_nested() or series.dtype in (pl.Object, pl.Null):
        return distinct(series.to_list())
    if series.dtype == pl.String:
        codes = series.cast(pl.Categorical(pl.Categories.random())).to_physical()
    else:
        codes = series.rank("dense") - 1
    if codes.has_nulls():
        codes = codes.fill_null(codes.n_unique() - 1)
    rows = codes.to_numpy()
    examples = np.zeros(int(rows.max()) + 1 if len(rows) else 0, np.uint32)
    examples[rows] = np.arange(len(rows), dtype=np.uint32)
    return series.gather(examples).to_list(), rows


def _first(series: pl.Series, test: Callable[[pl.Series], pl.Series]) -> list[int]:
    """The first row that passes a test, if any does. One near the top saves the pass over all."""
    for part in (series.head(_GLANCE), series):
        if len(rows := test(part).arg_true()):
            return [rows[0]]
    return []


def _matches(pattern: str, texts: pl.Series) -> pl.Series:
    return texts.str.contains(pattern)


def _plain_numbers(texts: pl.Series, mark: str) -> pl.Series:
    if mark == ",":
        if "." in texts.str.join("")[0]:
            texts = texts.str.replace(".", "?", literal=True)
        texts = texts.str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False)


@uses_polars
def _without(series: pl.Series, texts: list[str]) -> pl.Series:
    return series.set(series.str.strip_chars().is_in(texts).fill_null(False), None)


@uses_polars
def _end_to_end(parts: list[pl.Series]) -> pl.Series:
    return pl.concat(parts, rechunk=True)


@uses_polars
def _are_identifiers(series: pl.Series) -> bool:
    return all(
        not part.has_nulls() and part.str.contains(_IDENTIFIER).all() and part.hash().n_unique() == len(part)
        for part in (series.head(10 * _GLANCE), series)
    )


class _Identifiers:
    def __init__(self, series: pl.Series) -> None:
        self._series = series

    def __len__(self) -> int:
        return len(self._series)

    @uses_polars
    def find(self, texts: list[str]) -> Ints:
        rows = self._series.is_in(texts).arg_true()
        positions = dict(zip(self._series.gather(rows), rows, strict=True))
        return np.array([positions.get(text, -1) for text in texts], np.int64)

    def texts(self) -> list[str]:
        return self._series.to_list()


class TextCells(Cells):
    def __init__(self, series: pl.Series, locate: Locator, notation: Notation) -> None:
        super().__init__(len(series), locate)
        self._series = series
        self._notation = notation
        self._by_cell = ObjectCells(len(series), lambda: _distinct(series), locate, notation)

    def _emptied(self, texts: Set[str]) -> Cells:
        return TextCells(_without(self._series, list(texts)), self.locate, self._notation)

    @cached_property
    @uses_polars
    def _glance(self) -> list[Numeral | None]:
        spread = self._series.gather_every(max(1, self.size // 50) | 1)
        return [numeral(tidy_text(text)) for text in spread.to_list() if text]

    @cached_property
    def _is_numeric(self) -> bool:
        """Whether the column is worth reading in bulk. The result is the same either way."""
        return self.size > _GLANCE and 2 * self._glance.count(None) <= len(self._glance)

    @cached_property
    def _are_identifiers(self) -> bool:
        """Whether the cells are many, all different, and text just as they stand."""
        return self.size > 10 * _GLANCE and _are_identifiers(self._series)

    @cached_property
    @uses_polars
    def _integers(self) -> Ints | None:
        """The cells, if all that are filled are integers written the plain way."""
        for part in (self._series.head(_GLANCE), self._series):
            integers = part.cast(pl.Int64, strict=False)
            if integers.null_count() != part.null_count():
                return None
        # Polars also takes 007 and +7, which sort before "1", and a digit more than a label holds.
        suspects = self._series.filter((self._series < "1") | (self._series.str.len_bytes() > 18))
        return integers.fill_null(0).to_numpy() if suspects.str.contains(f"^{INTEGER}$").all() else None

    @cached_property
    def _plain(self) -> tuple[pl.Series, str, pl.Series]:
        """The trimmed cells, the decimal mark tried on them, and the values of those that are plain."""
        texts = self._series
        marks = [found.mark for found in self._glance if found and found.mark]
        mark = max(".,", key=marks.count)
        values = _plain_numbers(texts, mark)
        if values.null_count() > texts.null_count():
            texts = texts.str.strip_chars()
            between = "[, \xa0\u202f]" if mark == "." else "[. \xa0\u202f]"
            # With a mark of each kind, a number can be read in only one way.
            groups = "|".join(f"(?:[{sign}][0-9]{{3}})+" for sign in between[1:-1])
            grouped = texts.str.contains(f"^-?[1-9][0-9]{{0,2}}(?:{groups})[{mark}][0-9]+$").fill_null(False)
            bare = texts.str.replace_all(between, "").zip_with(grouped, texts) if grouped.any() else texts
            values = _plain_numbers(bare, mark)
        return texts, mark, values

    @cached_property
    def _odd_rows(self) -> Ints:
        texts, _, values = self._plain
        if values.null_count() == texts.null_count():
            return np.empty(0, np.int64)
        return (values.is_null() & texts.is_not_null()).arg_true().to_numpy().astype(np.int64)

    @cached_property
    def _odd(self) -> ObjectCells:
        rows = self._odd_rows
        return ObjectCells(len(rows), lambda: _distinct(self._series.gather(rows)), self.locate)

    @cached_property
    def present(self) -> Bools | None:  # type: ignore[override]
        if not self._is_numeric:
            return None if self._are_identifiers else self._by_cell.present
        return self._present_in_bulk()

    @uses_polars
    def _present_in_bulk(self) -> Bools | None:
        odd = self._odd.present if self._integers is None else None
        if odd is None and not self._series.has_nulls():
            return None
        filled = self._series.is_not_null().to_numpy(writable=True)
        if odd is not None:
            filled[self._odd_rows] = odd
        return filled

    @cached_property
    def kind(self) -> Kind:
        return self._kind_in_bulk() if self._is_numeric else self._by_cell.kind

    @uses_polars
    def _kind_in_bulk(self) -> Kind:
        if self._integers is not None:
            return "number"
        texts, _, values = self._plain
        if self._odd.kind == "truth" and values.null_count() == self.size:
            return "truth"
        if self._odd.kind != "number" or values.is_nan().any():
            return "label"
        if (values != values.floor()).any() or self._odd.has_fraction():
            return "number"
        return "label" if texts.str.contains(f"^{CODE}$").any() else "number"

    def _read_numbers(self) -> Array:
        if not self._is_numeric:
            return self._by_cell.numbers()
        if self._integers is not None:
            return self._integers
        try:
            numbers = self._read_in_bulk()
        except CellError:
            numbers = None
        exact = numbers is not None and (numbers.dtype.kind == "f" or np.abs(numbers).max() < 1 << 53)
        return numbers if numbers is not None and exact else self._by_cell.numbers()

    @uses_polars
    def _read_in_bulk(self) -> Array | None:
        """The numbers, unless the mark that was tried turns out to stand between thousands."""
        texts, mark, values = self._plain
        either_way = f"^{EITHER_WAY.format(mark)}$"
        plain = texts.set(values.is_null(), None) if len(self._odd_rows) else texts
        # One plain cell of each sort says as much about the column's decimal mark as all of them.
        sure = _first(
            plain, lambda part: part.str.contains(mark, literal=True) & ~part.str.contains(either_way)
        )
        unsure = (
            [] if sure and not len(self._odd_rows) else _first(plain, lambda p: p.str.contains(either_way))
        )
        if unsure and not sure:
            signs = (f"^(?:{pattern.format(mark)})$" for pattern in SIGNS_OF_GROUPING)
            sure = [row for sign in signs for row in _first(plain, partial(_matches, sign))]
        odd, odd_rows = _distinct(self._series.gather(self._odd_rows))
        cells = [*odd, *(texts[row] for row in sure + unsure)]
        read: Floats = np.array(read_numbers(list(map(tidy, cells)), self._notation), np.float64)
        if unsure and read[-1] != values[unsure[0]]:
            return None
        numbers = values.fill_null(0).to_numpy(writable=bool(len(odd)))
        if len(odd):
            numbers[self._odd_rows] = read[odd_rows]
        return as_integers(numbers)

    def _read_labels(self, words: Words) -> Ints:
        if self._is_numeric and self._integers is not None:
            return self._integers
        if self._are_identifiers:
            return words.encode_batch(_Identifiers(self._series))
        return self._by_cell.labels(words)

    def joined(self, columns: Sequence[Cells]) -> Sequence[Cells]:
        parts = [column._series for column in columns if isinstance(column, TextCells)]
        if len(parts) < len(columns):
            return columns

        def locate(row: int) -> Place:
            return columns[row // self.size].locate(row % self.size)

        return [TextCells(_end_to_end(parts), locate, self._notation)]

    def written(self, row: int) -> str:
        return tidy_text(self._series[int(row)] or "")
