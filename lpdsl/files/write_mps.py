"""Writes free MPS."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.files.writing import Table, batches, choose, digits, text

_OPEN, _CLOSE = "    MARKER 'MARKER' 'INTORG'\n", "    MARKER 'MARKER' 'INTEND'\n"


def mps_text(table: Table) -> Iterator[bytes]:
    ranged, from_lower, from_upper = _ranges(table)
    table = table.with_rows(np.ones(len(ranged), bool), ranged & ~from_lower & ~from_upper)
    ranged, from_lower, _ = _ranges(table)
    lower, upper, names = table.row_lower, table.row_upper, table.row_names
    kinds = np.select([lower == upper, from_lower, upper < np.inf, lower > -np.inf], [1, 2, 3, 2])
    sides = np.choose(kinds, [0, lower, lower, upper])

    # The word FREE tells COIN-OR's reader not to try the fixed format.
    yield f"NAME {table.name} FREE\n".encode()
    yield b"OBJSENSE\n    MAX\nROWS\n" if table.maximize else b"ROWS\n"
    yield text(choose(kinds, " N  ", " E  ", " G  ", " L  "), names, "\n")
    yield b"COLUMNS\n"
    yield from _columns(table)
    yield b"RHS\n"
    yield text("    RHS ", names.filter(sides != 0), " ", digits(sides[sides != 0]), "\n")
    if ranged.any():
        yield b"RANGES\n"
        yield text("    RNG ", names.filter(ranged), " ", digits(upper[ranged] - lower[ranged]), "\n")
    if bounds := b"".join(_bounds(table)):
        yield b"BOUNDS\n" + bounds
    if (hessian := table.hessian) is not None:
        kept = hessian.rows <= hessian.columns
        first, second = (table.column_names.gather(side[kept]) for side in (hessian.rows, hessian.columns))
        yield b"QUADOBJ\n" + text("    ", first, " ", second, " ", digits(hessian.values[kept]), "\n")
    yield b"ENDATA\n"


def _ranges(table: Table) -> tuple[Bools, Bools, Bools]:
    """Which rows have two limits, and which a reader rebuilds exactly from the lower or the upper."""
    lower, upper = table.row_lower, table.row_upper
    ranged = np.isfinite(lower) & np.isfinite(upper) & (lower != upper)
    width = np.abs(np.where(ranged, upper, 0) - np.where(ranged, lower, 0))
    return ranged, ranged & (lower + width == upper), ranged & (upper - width == lower)


def _columns(table: Table) -> Iterator[bytes]:
    entries = table.matrix.transposed()
    whole: Ints = np.append(0, table.integer[entries.rows])
    steps = whole[1:] - whole[:-1]
    for part in batches(entries.entries):
        start = (
            choose(steps[part] + 1, _CLOSE + "    ", "    ", _OPEN + "    ") if steps[part].any() else "    "
        )
        columns, rows = (
            table.column_names.gather(entries.rows[part]),
            table.row_names.gather(entries.columns[part]),
        )
        yield text(start, columns, " ", rows, " ", digits(entries.values[part]), "\n")
    if table.integer[-1]:
        yield _CLOSE.encode()


def _bounds(table: Table) -> Iterator[bytes]:
    lower, upper = table.lower, table.upper
    fixed, free = lower == upper, (lower == -np.inf) & (upper == np.inf)
    binary = table.integer & (lower == 0) & (upper == 1)
    other = ~(fixed | free | binary)
    kinds: list[tuple[str, Bools, Floats | None]] = [
        ("FX", fixed, lower),
        ("FR", free, None),
        ("BV", binary, None),
        ("MI", other & (lower == -np.inf), None),
        # Under a negative upper bound, some readers drop a lower bound of 0 that is not written.
        ("LO", other & (lower > -np.inf) & ((lower != 0) | (upper < 0)), lower),
        ("UP", other & (upper < np.inf), upper),
        # Readers make an integer column binary unless told otherwise.
        ("PL", other & (upper == np.inf) & table.integer, None),
    ]
    for kind, chosen, values in kinds:
        if chosen.any():
            value = () if values is None else (" ", digits(values[chosen]))
            yield text(f" {kind} BND ", table.column_names.filter(chosen), *value, "\n")
