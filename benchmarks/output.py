"""Time to report a solution of 100,000 and of a million variables, in each format.

The peer is what a Python user would write: the same table as a pandas frame, saved by pandas. Workbooks are
compared at the smaller size only, where pandas still takes seconds.
"""

from __future__ import annotations

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import print_heading, print_row, timed

from lpdsl import Index, Problem, Result, Solution

MARKETS = 1000
PLANTS = (100, 1000)


def solved(plants: int) -> tuple[Problem, Solution]:
    """A transport plan with text labels. Its numbers have all 17 digits, which is the slowest case."""
    keys = Index.of([f"plant {n}" for n in range(plants)], ["plant"])
    keys = keys.cross(Index.of([f"market {n}" for n in range(MARKETS)], ["market"]))
    values, prices = np.random.default_rng(0).random((2, keys.size))
    problem = Problem.from_arrays(np.ones(keys.size), variables={"ship": keys})
    return problem, Solution("optimal", values, reduced_costs=prices, objective=float(values.sum()))


def ours(problem: Problem, solution: Solution, form: str, path: Path) -> None:
    result = Result(problem, solution)
    if form == "--json":
        path.write_text(result.to_json())
    elif form == "screen":
        path.write_text(str(result))
    else:
        result.write(path)


def with_pandas(frame: pd.DataFrame, form: str, path: Path) -> None:
    if form == "CSV":
        frame.to_csv(path, index=False)
    elif form == "xlsx":
        frame.to_excel(path, sheet_name="ship", index=False, engine="xlsxwriter")
    else:
        frame.to_json(path, orient="records", double_precision=15)


def total(form: str, path: Path) -> float:
    """The sum of the values that a file holds."""
    if form == "CSV":
        return float(pl.read_csv(path / "ship.csv" if path.is_dir() else path)["value"].sum())
    if form == "xlsx":
        return float(pl.read_excel(path, sheet_name="ship")["value"].sum())
    document = json.loads(path.read_text())
    members = document if isinstance(document, list) else document["variables"]["ship"]
    return sum(member["value"] for member in members)


def main() -> None:
    cases = [solved(plants) for plants in PLANTS]
    print_heading(["Format", "Variables", "lpdsl, s", "Growth", "pandas, s", "pandas / lpdsl"])
    for form, name in {
        "screen": "a.txt",
        "--json": "a.txt",
        "JSON": "a.json",
        "CSV": "a",
        "xlsx": "a.xlsx",
    }.items():
        before = None
        for problem, solution in cases:
            with tempfile.TemporaryDirectory() as folder:
                path, other = Path(folder, name), Path(folder, f"pandas-{name}")
                seconds, _ = timed(partial(ours, problem, solution, form, path), budget=2)
                peer = None
                if form != "screen":
                    assert np.isclose(total(form, path), solution.objective, rtol=1e-12)
                if form in ("JSON", "CSV") or (form == "xlsx" and before is None):
                    frame = Result(problem, solution).table("ship").to_pandas()
                    peer, _ = timed(partial(with_pandas, frame, form, other), budget=2)
                    assert np.isclose(total(form, other), solution.objective, rtol=1e-12)
            growth = seconds / before if before else ""
            print_row(form, problem.column_count, seconds, growth, peer or "", peer / seconds if peer else "")
            before = seconds


if __name__ == "__main__":
    main()
