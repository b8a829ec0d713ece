"""Rows of totals, which would count everything twice.

A label such as "Subtotal" is only a hint, since Total is also a company. The sums decide: with a hint, any
column that adds up is enough; without, all must, and too exactly to be chance.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.errors import ModelError
from lpdsl.core.labels import KeyLookup, Words
from lpdsl.data.cells import UNCALCULATED
from lpdsl.data.columns import ArrayCells, Cells, filled_cells
from lpdsl.data.grid import Grid
from lpdsl.data.numerals import numeral
from lpdsl.data.times import is_time

_TOTAL = re.compile(
    r"total|totaal|totaux|gesamt|summe|ergebnis|yhteensä|összesen|ogółem|итог|всего|всього|разом|σύνολο"
    r"|[合総小总總][計计]|[합총소]계|المجموع|إجمالي|סה.כ|कुल|รวม"
    r"|\b(?:sums?|summa|suma|somma|somme|soma|som|razem|celkem|spolu|ukupno|skupaj|kokku|iš viso|kopā|toplam"
    r"|i alt|jumlah|tổng|общо|zusammen|overall|łącznie|samtals|sammenlagt|samlet|sammanlagt|összeg|cəmi"
    r"|tot|ttl|combined|aggregated?|altogether|everything|cumul|complessivo|ukupan|укупно|усього|جمع)\b"
    r"|^(?:\(?all|alle|tous|toutes|todos|todas|tutti|tutte|ensemble|σ|∑)(?:\b|$)"
)
_AVERAGE = re.compile(
    r"\b(?:average|avg|mean|mittel(?:wert)?|durchschnitt|moyenne|promedio|media|gemiddelde)\b"
)
#: Subtotals recur, so some are among the first rows. A grand total is among those or the last.
_FIRST_ROWS, _LAST_ROWS = 500, 8
#: Subtotals without a hint are looked for in this many rows.
_GROUP_ROWS = 60
#: Without a hint, the odds against chance must be at least 10 to this power.
_ODDS = 3.5


def is_total(label: str) -> bool:
    """Whether a label hints at a total."""
    return _TOTAL.search(label.casefold()) is not None


def refuse_totals(grid: Grid, keys: Sequence[int], checked: Sequence[int]) -> None:
    """`keys` are the key columns. Those that are `checked` against a set hold only what is meant as data."""
    if grid.size < 2:
        return
    first = [n for n in range(min(len(grid.columns), 3)) if n not in keys]
    first = [] if keys and len(checked) == len(keys) else first
    labels = [grid.columns[n] for n in (*keys, *first) if n not in checked and _holds_text(grid.columns[n])]
    amounts = [column for n, column in enumerate(grid.columns) if n not in keys]
    for column in labels:
        rows = [*range(grid.size)[:_FIRST_ROWS], *range(grid.size)[_FIRST_ROWS:][-_LAST_ROWS:]]
        texts = [column.written(row) for row in rows]
        hints = {text for text in set(texts) if is_total(text) or _AVERAGE.search(text.casefold())}
        hinted = [row for row, text in zip(rows, texts, strict=True) if text in hints]
        others = [grid.columns[n] for n in keys if grid.columns[n] is not column]
        if hinted and (found := _hinted_total(column, np.array(hinted), amounts, others)) is not None:
            raise _error(column, found, "if it is data, give it another name")
    if not checked and grid.size > 2 and (found := _unnamed_total(grid, keys)) is not None:
        raise _error(grid.columns[keys[0] if keys else 0], found, "if it is data, move it among the others")


def _error(column: Cells, row: int, escape: str) -> ModelError:
    label = column.written(row)
    what = f'the row "{label}"' if label else "this row"
    message = f"{what} adds up other rows, so it is a row of totals"
    if _AVERAGE.search(label.casefold()) and not is_total(label):
        message = f"{what} is the average of the others, and like a row of totals is no data"
    return column.locate(row).error(
        message, f"delete it; {escape}, or declare the key `in` a set that has it"
    )


def _is_numeric(column: Cells) -> bool:
    return isinstance(column, ArrayCells) and column.kind == "number"


def _holds_text(column: Cells) -> bool:
    """Judged by a few cells, so that an unused column need not be read."""
    if _is_numeric(column):
        return False
    with suppress(ModelError):
        texts = map(column.written, {0, 1, *range(max(column.size - 4, 0), column.size)})
        return any(_is_name(text) for text in texts)
    return False


@lru_cache(1024)
def _is_name(text: str) -> bool:
    return bool(text) and not numeral(text) and not is_time(text)


def _amounts(column: Cells) -> Floats | None:
    """With 0 for text and empty cells."""
    try:
        numbers = np.where(filled_cells(column), column.numbers(), 0).astype(np.float64)
    except ModelError:
        return None
    return np.where(np.isfinite(numbers), numbers, 0)


def _step(numbers: Floats) -> float:
    """The largest amount that all are multiples of, such as 0.01 for prices."""
    for digits in range(7):
        scaled = numbers * 10.0**digits
        if np.abs(scaled).max() < 2**53 and np.allclose(scaled, np.rint(scaled), rtol=1e-13, atol=1e-7):
            return float(np.gcd.reduce(np.rint(scaled).astype(np.int64))) / 10.0**digits
    return 1e-7


def _adds_up(parts: Floats, total: float) -> bool:
    """Allows for each figure having been rounded."""
    error = abs(parts.sum() - total)
    if total == 0 or error > 0.01 * abs(total):
        return False
    unit = 10.0 ** min(0, math.floor(math.log10(_step(np.append(parts[:1000], total)) or 1)))
    return bool(error <= max(1e-3 * abs(total), unit * (len(parts) + 1) / 2))


def _hinted_total(column: Cells, hinted: Ints, amounts: Sequence[Cells], keys: Sequence[Cells]) -> int | None:
    """The first of the `hinted` rows that adds up some of the other rows."""
    plain = np.ones(column.size, bool)
    plain[hinted] = False
    groups = KeyLookup([key.labels(Words()) for key in keys]).first if keys else None
    numbers_of = cache(_amounts)

    def covers(row: int) -> int:
        """How many figures the row adds up, in the column where that is most."""
        label, counts = column.written(row), [0]
        for amount in amounts:
            with suppress(ModelError):
                if (written := amount.written(row)) == UNCALCULATED and row == column.size - 1:
                    return column.size
                if numeral(written) and (numbers := numbers_of(amount)) is not None:
                    fits = _adds_up if is_total(label) else _is_mean
                    parts = (numbers[rows] for rows in _ranges(row, plain, groups))
                    counts += [int(np.count_nonzero(part)) for part in parts if fits(part, numbers[row])]
        return max(counts)

    by_label: dict[str, list[int]] = {}
    for row in np.unique(np.append(hinted[:12], hinted[-3:])).tolist():
        by_label.setdefault(column.written(row), []).append(row)
    for rows in by_label.values():
        # Of many rows with one label, one may fit by chance. So may one figure, unless it is the whole table.
        counts = np.array(list(map(covers, rows)))
        if 2 * np.count_nonzero(counts) >= len(rows) and counts.max() > (column.size > 2):
            return rows[int(np.argmax(counts > (column.size > 2)))]
    return None


def _is_mean(parts: Floats, mean: float) -> bool:
    return len(parts) > 2 and bool(np.ptp(parts)) and math.isclose(parts.mean(), mean, rel_tol=1e-3)


def _ranges(row: int, plain: Bools, groups: Ints | None) -> Iterator[Ints]:
    """The rows that a total may cover: all, those just above or below it, or those with its other keys."""
    yield np.flatnonzero(plain)
    bounds = np.concatenate([[-1], np.flatnonzero(~plain), [len(plain)]])
    place = int(np.searchsorted(bounds, row))
    yield np.arange(bounds[place - 1] + 1, row)
    yield np.arange(row + 1, bounds[place + 1])
    if groups is not None:
        yield np.flatnonzero(plain & (groups == groups[row]))


def _unnamed_total(grid: Grid, keys: Sequence[int]) -> int | None:
    """A last or first row that adds up all the others, or the first of two subtotals in a row."""
    if all(map(_is_numeric, grid.columns)) and all(grid.columns[n].present is None for n in keys or [0]):
        return None  # No row has a name, nor a gap where one would be.
    last = grid.size - 1
    for row, parts in ((last, range(last)), (0, range(1, grid.size))):
        if _odds(grid, keys, row, parts) >= _ODDS:
            return row
    for subtotals in _likely_subtotals(grid, keys) if last > 4 and _is_named(grid, keys, last) else ():
        # These were searched for, so chance has had more tries.
        if sum(_odds(grid, keys, row, parts) for row, parts in subtotals) >= _ODDS + 2:
            return subtotals[0][0]
    return None


def _is_named(grid: Grid, keys: Sequence[int], row: int) -> bool:
    """A row whose keys are all numbers or times is no total."""
    columns = [grid.columns[n] for n in keys]
    texts = (
        column.written(row) for column in columns if not _is_numeric(column) or column.present is not None
    )
    return not keys or any(_is_name(text) or not text for text in texts)


def _likely_subtotals(grid: Grid, keys: Sequence[int]) -> Iterator[list[tuple[int, range]]]:
    """Two groups at the top, with their sums below or above them, by the first column of numbers."""
    amounts = [column for n, column in enumerate(grid.columns[:8]) if n not in keys and grid.headings[n]]
    with suppress(ModelError, StopIteration):
        column = next(column for column in amounts if numeral(column.written(1)))
        cells = [numeral(column.written(row)) for row in range(min(grid.size, _GROUP_ROWS))]
        numbers = np.array(
            [(cell.value if cell.grouped is None else cell.grouped) if cell else 0 for cell in cells]
        )
        numbers = np.where(np.isfinite(numbers), numbers, 0).clip(-1e300, 1e300)

        def sum_below(start: int) -> tuple[int, range] | None:
            fits = _equal(numbers[start:-1].cumsum(), numbers[start + 1 :])[1:]
            row = start + 2 + int(fits.argmax()) if fits.any() else None
            return None if row is None else (row, range(start, row))

        def sum_above(row: int) -> tuple[int, range] | None:
            fits = _equal(numbers[row + 1 :].cumsum(), numbers[row : row + 1])[1:]
            return (row, range(row + 1, row + 3 + int(fits.argmax()))) if fits.any() else None

        # The first row may be a grand total.
        for find, start in ((sum_below, 0), (sum_above, 0), (sum_above, 1)):
            if (first := find(start)) and (second := find(max(first[0] + 1, first[1].stop))):
                yield [first, second]


def _equal(sums: Floats, totals: Floats) -> Bools:
    """`np.isclose` takes ten times as long, and every table is asked."""
    return np.abs(sums - totals) <= 1e-8 + 1e-9 * np.abs(totals)


def _odds(grid: Grid, keys: Sequence[int], row: int, parts: range) -> float:
    """The odds against chance, as a power of 10, that a row has only a name and the sums of `parts`."""
    if not _is_named(grid, keys, row):
        return -math.inf
    odds, names = list[float](), 0
    for number, column in enumerate(grid.columns):
        try:
            text = column.written(row)
        except ModelError:
            continue
        if not (found := numeral(text)):
            names += bool(text)
            continue
        if number in keys or not grid.headings[number] or not found.value:
            continue
        # A few cells nearly always settle it, which saves reading the column.
        some = [numeral(column.written(part)) for part in parts[:16]]
        least = [min(cell.value, cell.grouped or math.inf) for cell in some if cell]
        if least and min(least) >= 0 and sum(least) > 1.01 * max(found.value, found.grouped or 0):
            return -math.inf
        if (numbers := _amounts(column)) is None:
            return -math.inf
        total, summands = numbers[row], numbers[parts.start : parts.stop]
        if not math.isclose(summands.sum(), total, rel_tol=1e-9):
            return -math.inf
        if total and (count := np.count_nonzero(summands)) > 1:
            # A row is the largest by chance, and then hits the sum among all the figures that it could be.
            size = abs(total) / _step(np.append(summands[:1000], total))
            odds.append(math.log10(size * count) if len(parts) > 2 else math.log10(size) / 2)
    has_name = names > 0 or not all(grid.columns[n].written(row) for n in keys or [0])
    # Columns in proportion, such as tons and pallets, are one piece of evidence.
    return sum(set(np.round(odds, 9))) if has_name and names <= max(len(keys), 1) else -math.inf
