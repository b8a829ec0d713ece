"""A problem's rows, bounds and integrality as one list, from which the members of an IIS are chosen."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.grow import covering, without_objective
from lpdsl.core.members import declared
from lpdsl.core.problem import Definition, Problem
from lpdsl.explain.findings import IISMember, Kind
from lpdsl.explain.fixes import citing_fixes

_COLUMN_KINDS: tuple[Kind, ...] = ("integer", "lower", "upper")


class Requirements:
    """Numbers the rows, then each column's integrality, then the lower bounds, then the upper bounds.

    A *selection* is a mask over these numbers. The requirements of hidden rows and columns are the
    *background*: they hold in every subproblem, and are never members.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        bounded = (problem.row_lower > -np.inf) | (problem.row_upper < np.inf)
        present = np.concatenate([bounded, problem.integer, problem.lower > -np.inf, problem.upper < np.inf])
        named = np.concatenate([declared(problem.constraints), *[declared(problem.variables)] * 3])
        self.all: Bools = present & named
        self.background: Bools = present & ~named
        self.defined = problem.defined_columns()

    def parts(self, selection: Bools) -> list[Bools]:
        """Views of a selection: its rows, integers, lower bounds and upper bounds."""
        height, width = self.problem.matrix.shape
        return np.split(selection, [height, height + width, height + 2 * width])

    def nothing(self) -> Bools:
        return np.zeros_like(self.all)

    def families(self, selection: Bools) -> Iterator[Ints]:
        """The selected requirements of each kind and declaration."""
        problem = self.problem
        height, width = problem.matrix.shape
        spans = [(declaration.start, declaration.stop) for declaration in problem.constraints]
        for first in range(height, len(selection), max(width, 1)):
            spans += [(first + variable.start, first + variable.stop) for variable in problem.variables]
        for start, stop in spans:
            if len(family := np.flatnonzero(selection[start:stop])):
                yield family + start

    def members(self, selection: Bools) -> list[IISMember]:
        problem, members = self.problem, []
        height, width = problem.matrix.shape
        for family in self.families(selection):
            kind: Kind = "constraint"
            if family[0] < height:
                numbers, declaration = family, problem.constraint_at(int(family[0]))
            else:
                kind, numbers = _COLUMN_KINDS[(family[0] - height) // width], (family - height) % width
                declaration = problem.variable_at(int(numbers[0]))
            members += [IISMember(kind, declaration, number) for number in numbers.tolist()]
        # Both bounds of a fixed variable are one `fix`.
        return list(dict.fromkeys(citing_fixes(problem, members))) if problem.fixings else members

    def reached(self, rows: Bools, domains: bool = True) -> tuple[Bools, tuple[Definition, ...]]:
        """The columns that these rows mention, at first hand or through a form, and those forms.

        With `domains`, a form that confines its argument counts whether or not it is mentioned.
        """
        matrix, forms = self.problem.matrix, []
        columns = np.zeros(matrix.n_cols, bool)
        columns[matrix.columns[np.repeat(rows, matrix.counts)]] = True
        for definition in reversed(self.problem.definitions):
            if columns[definition.columns].any() or (domains and _has_domain(definition)):
                forms.append(definition)
                columns[definition.inputs] = True
        return columns, tuple(reversed(forms))

    def pruned(self, selection: Bools) -> Bools:
        """The selection without the bounds and integrality of variables that none of its rows mention."""
        columns = self.reached(self.parts(selection | self.background)[0])[0]
        relevant: Bools = np.concatenate([np.ones(self.problem.row_count, bool), *[columns] * 3])
        return selection & relevant

    def subproblem(self, selection: Bools, domains: bool = True) -> Problem:
        """The problem that has only these requirements and the background, and no objective."""
        problem = self.problem
        rows, integer, lower, upper = self.parts(selection | self.background)
        kept = np.flatnonzero(rows)
        mentioned, forms = self.reached(rows, domains)
        bounds = np.where(lower, problem.lower, -np.inf), np.where(upper, problem.upper, np.inf)
        matrix, row_bounds = problem.matrix.take(kept), (problem.row_lower[kept], problem.row_upper[kept])
        if problem.definitions:
            return without_objective(problem).replace(
                matrix=matrix,
                row_lower=row_bounds[0],
                row_upper=row_bounds[1],
                constraints=covering((), "row", len(kept)),
                lower=bounds[0],
                upper=bounds[1],
                integer=integer,
                definitions=forms,
            )
        columns = np.flatnonzero(mentioned)
        return Problem.from_arrays(
            np.zeros(len(columns)),
            matrix.take_columns(columns),
            *row_bounds,
            bounds[0][columns],
            bounds[1][columns],
            integer=integer[columns],
        )

    def full_point(self, values: Floats, selection: Bools) -> Floats:
        """A solution of `subproblem(selection)`, extended to every column."""
        problem = self.problem
        rows, integer = self.parts(selection | self.background)[:2]
        point: Floats = np.clip(0.0, problem.lower, problem.upper)
        mentioned = self.reached(rows)[0]
        point[mentioned] = values[: problem.column_count][mentioned] if problem.definitions else values
        point[integer] = np.round(point[integer])
        return point


def _has_domain(definition: Definition) -> bool:
    return bool(getattr(definition, "confinement", "")) or any(
        rows.any() for rows in getattr(definition, "domain", list)()
    )
