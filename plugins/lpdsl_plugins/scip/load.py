"""Copies a problem's arrays into SCIP."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
from pyscipopt.scip import Expr, ExprCons, Term

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.scip.nl_text import NlText

#: SCIP takes a number of this size for infinite.
INFINITY = 1e20


class Loaded:
    """A `pyscipopt.Model` that minimises the problem's costs times `sense`, without the constant."""

    def __init__(self, scip: Any, problem: lpdsl.Problem) -> None:
        self.scip, self.problem = scip, problem
        self.sense = -1.0 if problem.objective.maximize else 1.0
        if problem.definitions:
            self._read(problem)
            return
        self._columns = np.arange(problem.column_count)
        is_binary = (problem.lower >= 0) & (problem.upper <= 1)
        kinds = np.where(problem.integer, np.where(is_binary, "B", "I"), "C").tolist()
        costs = (self.sense * problem.objective.cost).tolist()
        names = [""] * problem.column_count
        self.variables = list(
            map(scip.addVar, names, kinds, _listed(problem.lower), _listed(problem.upper), costs)
        )
        self._terms = list(map(Term, self.variables))
        sides = _listed(problem.row_lower), _listed(problem.row_upper)
        self.constraints = list(map(scip.addCons, map(ExprCons, self._sums(problem.matrix), *sides)))

    def _read(self, problem: lpdsl.Problem) -> None:
        text = NlText(problem)
        with tempfile.TemporaryDirectory(prefix="lpdsl-") as folder, lpdsl.collector_paused():
            (path := Path(folder, "model.nl")).write_text(str(text), "ascii", newline="\n")
            self.scip.readProblem(str(path))
        self._columns = text.columns

    @cached_property
    def variables(self) -> list[Any]:
        """Those that were read. After them, SCIP has one of its own for a nonlinear objective."""
        return sorted(self.scip.getVars(), key=methodcaller("getIndex"))[: len(self._columns)]

    def add_implications(self, lowered: lpdsl.Lowered) -> None:
        columns, values, rows = lowered.implications
        for column, value, body, upper in zip(
            columns.tolist(), values.tolist(), self._sums(rows.matrix), _listed(rows.upper), strict=True
        ):
            self.scip.addConsIndicator(ExprCons(body, None, upper), self.variables[column], value)

    def _sums(self, matrix: lpdsl.Matrix) -> Iterator[Any]:
        """Each row, made from a dictionary: arithmetic on SCIP's variables would make an object per term."""
        terms, values = list(map(self._terms.__getitem__, matrix.columns.tolist())), matrix.values.tolist()
        starts = matrix.indptr.tolist()
        for entries in map(slice, starts, starts[1:]):
            yield Expr(dict(zip(terms[entries], values[entries], strict=True)))

    def solution_of(self, point: Floats, heuristic: Any = None) -> Any:
        """A point as SCIP's solution. One with NaN is partial, and SCIP completes it before the search."""
        known = np.flatnonzero(~np.isnan(point))
        is_complete = len(known) == len(point) == self.scip.getNVars(transformed=False)
        solution = self.scip.createOrigSol(heuristic) if is_complete else self.scip.createPartialSol()
        for column, value in zip(known.tolist(), point[known].tolist(), strict=True):
            self.scip.setSolVal(solution, self.variables[column], value)
        return solution

    def best_point(self) -> Floats:
        solution = self.scip.getBestSol()
        point = np.zeros(self.problem.column_count)
        point[self._columns] = [solution[variable] for variable in self.variables]
        return self.problem.completed(point)

    def objective_of(self, value: float) -> float | None:
        """One of SCIP's bounds, in the problem's terms."""
        return self.sense * value + self.problem.objective.offset if abs(value) < INFINITY else None


def _listed(bounds: Floats) -> list[float]:
    listed: list[float] = np.clip(bounds, -INFINITY, INFINITY).tolist()
    return listed
