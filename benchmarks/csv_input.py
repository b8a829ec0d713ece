"""A model fed by a CSV file of a million rows, beside the least that such a job can cost.

The floor is the time that Polars takes to read the file plus the time that HiGHS takes to load the finished
arrays. lpdsl goes from the model's text to a loaded HiGHS, and should stay within three times the floor.
Models are written by rows, and HiGHS holds them by columns. The last figure is against a lower floor still,
where the matrix is already in HiGHS's order.

    python benchmarks/csv_input.py [ROWS ...]
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import highspy
import numpy as np
import polars as pl
from harness import print_heading, print_row, timed

import lpdsl

MODEL = """
table plants[plant] = read("plants.csv")
table markets[market] = read("markets.csv")
table lanes[origin in plants, destination in markets] = read("lanes.csv")

var ship[l in lanes] >= 0, <= lanes.capacity[l]

minimize cost: sum(lanes.unit_cost[l] * ship[l] for l in lanes)

subject to supply[p in plants]: sum(ship[p, m] for (p, m) in lanes) <= plants.supply[p]
subject to demand[m in markets]: sum(ship[p, m] for (p, m) in lanes) >= markets.demand[m]
"""
FORMS = ("text keys", "integer keys", "shuffled rows", "semicolons, decimal commas")


def write_instance(folder: Path, rows: int, form: str) -> tuple:
    """Writes the files, and gives the arguments of `passModel` for the same model."""
    random = np.random.default_rng(1)
    side = round((4 * rows) ** 0.5)
    pairs = random.choice(side * side, rows, replace=False)
    origin, destination = np.divmod(pairs if form == "shuffled rows" else np.sort(pairs), side)
    cost, capacity = random.integers(100, 100_000, rows) / 100, random.integers(1, 500, rows)
    supply, demand = random.integers(500, 900, side), random.integers(100, 400, side)

    plants = markets = pl.Series(np.arange(1, side + 1))
    if form != "integer keys":
        plants, markets = "Plant " + plants.cast(pl.String), "Market " + markets.cast(pl.String)
    lanes = {"Origin": plants[origin], "Destination": markets[destination], "Unit Cost": cost}
    tables = {
        "plants": {"Plant": plants, "Supply": supply},
        "markets": {"Market": markets, "Demand": demand},
        "lanes": lanes | {"Capacity": capacity},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv", **dialect(form))
    (folder / "model.lpm").write_text(MODEL)

    endless = np.full(side, np.inf)
    return (
        *(rows, 2 * side, 2 * rows, highspy.MatrixFormat.kColwise, highspy.ObjSense.kMinimize, 0.0),
        *(cost, np.zeros(rows), capacity.astype(float)),
        *(np.concatenate([-endless, demand]), np.concatenate([supply, endless])),
        np.arange(0, 2 * rows + 1, 2, dtype=np.int32),
        np.column_stack([origin, side + destination]).ravel().astype(np.int32),
        *(np.ones(2 * rows), np.zeros(rows, np.int32)),
    )


def by_rows(arguments: tuple) -> tuple:
    highs = load(arguments)
    highs.ensureRowwise()
    matrix = highs.getLp().a_matrix_
    arrays = np.array(matrix.start_, np.int32), np.array(matrix.index_, np.int32), np.array(matrix.value_)
    return (*arguments[:3], highspy.MatrixFormat.kRowwise, *arguments[4:11], *arrays, arguments[-1])


def dialect(form: str) -> dict:
    return {"separator": ";", "decimal_comma": True} if form.startswith("semicolons") else {}


def load(arguments: tuple) -> highspy.Highs:
    highs = highspy.Highs()
    highs.silent()
    highs.passModel(*arguments)
    return highs


def assert_same(ours: highspy.Highs, theirs: highspy.Highs) -> None:
    for highs in (ours, theirs):
        highs.ensureColwise()
    left, right = ours.getLp(), theirs.getLp()
    for part in ("col_cost_", "col_lower_", "col_upper_", "row_lower_", "row_upper_"):
        assert np.array_equal(getattr(left, part), getattr(right, part)), part
    for part in ("start_", "index_", "value_"):
        assert np.array_equal(getattr(left.a_matrix_, part), getattr(right.a_matrix_, part)), part


def compare(folder: Path, rows: int, form: str) -> None:
    arguments = write_instance(folder, rows, form)
    reading, _ = timed(lambda: pl.read_csv(folder / "lanes.csv", **dialect(form)), repeats=5)
    row_arguments = by_rows(arguments)
    loading, theirs = timed(lambda: load(row_arguments), repeats=5)
    copying, _ = timed(lambda: load(arguments), repeats=5)
    compiling, ours = timed(lambda: lpdsl.compile(folder / "model.lpm").to_highs(), repeats=5)
    assert_same(ours, theirs)
    print_row(
        form,
        rows,
        reading,
        loading,
        compiling,
        compiling / (reading + loading),
        compiling / (reading + copying),
    )


def main() -> None:
    print_heading(
        ["File", "Rows", "Polars reads (s)", "HiGHS loads (s)", "lpdsl (s)", "Times the floor", "By columns"]
    )
    with tempfile.TemporaryDirectory() as folder:
        for rows in [int(argument) for argument in sys.argv[1:]] or [1_000_000]:
            for form in FORMS:
                compare(Path(folder), rows, form)


if __name__ == "__main__":
    main()
