"""Formats entire columns as text at once, for JSON and CSV."""

from __future__ import annotations

import io
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from lpdsl.core.arrays import Array, Ints, batches
from lpdsl.core.forks import polars_is_stuck
from lpdsl.core.labels import Words, is_integer
from lpdsl.core.lookup import Lookup
from lpdsl.core.times import Times
from lpdsl.reports.sections import Section

if TYPE_CHECKING:
    import polars as pl

#: Rows that Python joins at a time, and that Polars does.
_CHUNK, _POLARS_CHUNK = 10_000, 250_000
#: From this many rows Polars is quicker, and from this many it also repays its import.
_MANY_ROWS, _VERY_MANY_ROWS = 5_000, 500_000


class Column(NamedTuple):
    """Numbers, or cells that are spelt already. With `places`, each row has the cell at its place."""

    cells: Array
    places: Ints | None = None

    @property
    def height(self) -> int:
        return len(self.cells if self.places is None else self.places)

    def is_ascii(self) -> bool:
        return self.cells.dtype != object or "".join(self.cells.tolist()).isascii()


class CellFormat(NamedTuple):
    """How a format writes cells."""

    #: Writes any one value.
    one: Callable[[Any], str]
    #: Writes many texts, as `one` would.
    texts: Callable[[list[str]], list[str]]
    #: What stands between two cells, last of all.
    separator: str
    #: What stands on either side of a timestamp.
    time_quote: str = ""

    def column(self, cells: Array) -> Column:
        return Column(cells if cells.dtype.kind in "iuf" else self._spelt(cells.tolist()))

    def key_columns(self, section: Section, as_text: bool = False) -> list[Column]:
        """A column for each part of the key. A label is spelt once, however often it appears."""
        keys = section.keys
        return [
            self._labels(codes, rows, keys.words, as_text)
            for factor, rows in zip(keys.factors, keys.parts(section.positions), strict=True)
            for codes in factor.columns
        ]

    def _labels(self, codes: Ints, rows: Ints, words: Words, as_text: bool) -> Column:
        if is_integer(codes).all() and not as_text:
            return Column(codes, rows)
        sparse = len(rows) < len(codes)
        codes = codes[rows] if sparse else codes
        firsts, places = Lookup([codes]).groups()
        times = Times.of(codes[firsts])
        if times and times.unit in ("timestamp", "zoned"):
            quote = self.time_quote
            cells = np.array([f"{quote}{text}{quote}" for text in times.iso_texts()], object)
        else:
            labels = words.decode(codes[firsts]).tolist()
            cells = self._spelt(list(map(str, labels)) if as_text else labels)
        return Column(cells, places if sparse else rows if len(firsts) == len(codes) else places[rows])

    def _spelt(self, values: list[Any]) -> Array:
        spelt = self.texts(values) if set(map(type, values)) == {str} else map(self.one, values)
        return np.fromiter(spelt, object, len(values))


class Rows(NamedTuple):
    """For each row its cells, with a text of `around` before each of them and one after the last."""

    format: CellFormat
    around: Sequence[str]
    columns: Sequence[Column]
    #: What stands between two rows.
    between: str = ""

    def pieces(self) -> Iterator[str]:
        if not self._suits_polars():
            yield from map(self._joined, batches(self.columns[0].height, _CHUNK))
            return
        for write in self._writers():
            write(buffer := io.BytesIO())
            yield str(buffer.getbuffer(), "utf-8")

    def write(self, file: IO[bytes]) -> None:
        if not self._suits_polars():
            file.writelines(map(encoded, self.pieces()))
            return
        for write in self._writers():
            write(file)

    def _suits_polars(self) -> bool:
        fewest = _MANY_ROWS if "polars" in sys.modules else _VERY_MANY_ROWS
        return self.columns[0].height >= fewest and not polars_is_stuck()

    def _joined(self, rows: slice) -> str:
        row = [piece for text in self.around for piece in (text, "")]
        row[-1] = self.between
        pieces = row * (rows.stop - rows.start)
        for number, (cells, places) in enumerate(self.columns):
            pieces[2 * number + 1 :: len(row)] = self._texts(cells[rows if places is None else places[rows]])
        if rows.stop == self.columns[0].height:
            pieces.pop()
        return "".join(pieces)

    def _texts(self, cells: Array) -> list[str]:
        if cells.dtype == object:
            return list(cells.tolist())
        numbers = np.ascontiguousarray(cells, float if cells.dtype.kind == "f" else None)
        # orjson gives the shortest digits that read back exactly, as `repr` does, but much faster.
        texts = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].split(",")
        for row in (~np.isfinite(numbers)).nonzero()[0].tolist():
            texts[row] = self.format.one(numbers.item(row))
        return texts

    def _writers(self) -> Iterator[Callable[[Any], object]]:
        """Functions that each write a chunk, as lines of CSV whose cells take in the text around them."""
        import polars as pl

        separator, last = self.format.separator, self.columns[0].height - 1
        befores = [self.around[0], *[""] * (len(self.columns) - 1)]
        afters = [*(text.removesuffix(separator) for text in self.around[1:-1]), ""]
        parts = [
            part
            for column, before, after in zip(self.columns, befores, afters, strict=True)
            for part in self._series(column, before, after)
        ]
        for rows in batches(last, _POLARS_CHUNK):
            frame = pl.select(**{str(number): part(rows) for number, part in enumerate(parts)})
            yield partial(
                frame.write_csv,
                include_header=False,
                separator=separator,
                line_terminator=self.around[-1] + self.between,
                null_value=self.format.one(None),
                quote_style="never",
            )
        yield lambda file: file.write(encoded(self._joined(slice(last, last + 1))))

    def _series(self, column: Column, before: str, after: str) -> list[Callable[[slice], Any]]:
        """Functions that give some rows of a column, with the text on either side."""
        import polars as pl

        cells, places = column
        if cells.dtype == object:
            texts = cells.tolist()
            series = pl.Series(
                texts if column.is_ascii() else [encoded(t).decode() for t in texts], dtype=pl.String
            )
        elif cells.dtype.kind == "f":
            if self.format.one(math.inf) == self.format.one(None) and np.isinf(cells).any():
                cells = np.where(np.isinf(cells), np.nan, cells)
            series = pl.Series(cells.astype(float, copy=False), nan_to_null=True)
        else:
            series = pl.Series(cells)
        if before or (after and places is not None):
            series, after = before + series.cast(pl.String).fill_null(self.format.one(None)) + after, ""

        def taken(rows: slice) -> pl.Series:
            return series[rows] if places is None else series.gather(places[rows])

        # Joining text to each number of a field is slow, so that text is a cell of its own.
        return [taken, lambda _: pl.lit(after)] if after else [taken]


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
