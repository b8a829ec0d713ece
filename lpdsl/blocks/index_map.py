"""Translates between a block's own column and row numbers and the model's, as oracles add more of both."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lpdsl.blocks.formulation import forms_of, origin_of
from lpdsl.core.arrays import Floats, Ints, filled, padded
from lpdsl.core.block import Answer, Formulation, Placement, Priced
from lpdsl.core.index import Index
from lpdsl.core.members import by_name, joined, scattered, unrepeated
from lpdsl.core.oracles import Candidate, Columns, Prices, Rows, Separator
from lpdsl.core.problem import Declaration
from lpdsl.core.solution import Solution
from lpdsl.core.sparse import Matrix
from lpdsl.core.values import Values
from lpdsl.plugin.errors import blaming, plugin_error


class Coupling(NamedTuple):
    """Where each member of a block's expression enters the model. A pricer's weights come from this."""

    #: Its coefficient in the model's objective.
    costs: Floats
    #: The row that equates it with its linking variable, or -1.
    linking_rows: Ints


class _Numbering:
    """The model's number for each of a formulation's columns or rows, as more are added."""

    def __init__(self, numbers: Ints) -> None:
        self._parts = [numbers]
        self.count = len(numbers)

    def add(self, first: int, count: int) -> None:
        self._parts.append(np.arange(first, first + count))
        self.count += count

    @property
    def numbers(self) -> Ints:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    def pick(self, array: Floats) -> Floats:
        size = int(self.numbers.max(initial=-1)) + 1
        return (array if size <= len(array) else padded(array, size))[self.numbers]


class IndexMap:
    def __init__(self, placement: Placement, formulation: Formulation, columns: Ints, first_row: int) -> None:
        self.placement = placement
        self.origin = origin_of(placement)
        self.formulation = formulation
        self.own = formulation.problem
        self.forms = forms_of(placement.block, self.own)
        self.couplings = {
            name: Coupling(np.zeros(form.keys.size), np.full(form.keys.size, -1))
            for name, form in self.forms.items()
        }
        self.columns = _Numbering(columns)
        self.rows = _Numbering(np.arange(first_row, first_row + self.own.row_count))
        self._priced: list[Declaration] = []

    def is_priced(self, name: str) -> bool:
        """Whether columns that are still to come may count in this expression."""
        names = self.formulation.priced
        return self.formulation.pricer is not None and (names is None or name in names)

    def is_linear(self, name: str) -> bool:
        """Whether an expression can be computed from the columns. A column for logic may only bound it."""
        _, linear, hessian, _ = self.forms[name]
        return (
            linear is not None and hessian is None and not linear.mentions(self.own.defined_columns()).any()
        )

    def separator(self, own: Separator) -> Separator:
        """One of the formulation's separators, in the model's numbering."""

        def separate(candidate: Candidate) -> Rows | None:
            shown = candidate._replace(values=self.columns.pick(candidate.values), row_count=self.rows.count)
            with blaming(self.origin, self.placement.span):
                rows = _checked_rows(own(shown), self.columns.count, self.origin)
            if rows is None:
                return None
            self.rows.add(candidate.row_count, rows.matrix.n_rows)
            return rows._replace(matrix=rows.matrix.renumbered(self.columns.numbers, len(candidate.values)))

        return separate

    def price(self, prices: Prices) -> Columns | None:
        """The formulation's pricer, in the model's numbering."""
        assert self.formulation.pricer is not None
        duals = np.append(prices.duals, 0.0)
        weights = {
            name: prices.weight * costs - duals[rows] for name, (costs, rows) in self.couplings.items()
        }
        with blaming(self.origin, self.placement.span):
            priced = self.formulation.pricer(self.rows.pick(prices.duals), weights)
            if priced is None or not priced.keys.size:
                return None
            columns = self._placed(priced, len(prices.duals))
        self._priced.append(Declaration(priced.name, priced.keys, self.columns.count))
        self.columns.add(prices.column_count, priced.keys.size)
        return columns

    def _placed(self, priced: Priced, row_count: int) -> Columns:
        count = priced.keys.size
        own = self._coefficients(priced.matrix, count, self.rows.count, "the rows")
        entries = [(own.rows, self.rows.numbers[own.columns], own.values)]
        cost = np.zeros(count)
        for name, given in priced.expressions.items():
            if name not in self.couplings or not self.is_priced(name):
                raise plugin_error(
                    self.origin, f"priced columns into `{name}`, which its formulation does not allow"
                )
            coupling = self.couplings[name]
            counted = self._coefficients(given, count, len(coupling.costs), f"`{name}`")
            cost += counted @ coupling.costs
            rows = coupling.linking_rows[counted.columns]
            entries.append((counted.rows[rows >= 0], rows[rows >= 0], counted.values[rows >= 0]))
        columns, rows, values = (np.concatenate(part) for part in zip(*entries, strict=True))
        matrix = Matrix.from_triplets(columns, rows, values, (count, row_count))
        integer = filled(priced.integer, count) != 0
        lower, upper = filled(priced.lower, count), filled(priced.upper, count)
        integral = priced.whole_numbers and not any((costs % 1).any() for costs, _ in self.couplings.values())
        return Columns(matrix, cost, lower, upper, integer, integral)

    def _coefficients(self, given: Any, count: int, width: int, what: str) -> Matrix:
        is_sparse = hasattr(given, "tocsr") or isinstance(given, Matrix)
        if width == 1 and not is_sparse and np.ndim(given) < 2:
            given = filled(given, count)[:, None]
        matrix = Matrix.of(given)
        if matrix.n_rows != count or matrix.n_cols > width:
            shape = f"{matrix.n_rows:,} × {matrix.n_cols:,}"
            raise plugin_error(self.origin, f"gave {shape} coefficients in {what}, not {count:,} × {width:,}")
        return matrix

    def answer(self, solution: Solution, point: Floats, weight: float) -> Answer:
        """The block's part of a solution, given its own `point` and its objective's weight in the model's."""
        known = self.placement.block.variables
        variables = {}
        for name, parts in by_name([*self.own.variables, *self._priced]).items():
            keys, columns = joined(parts)
            index = known[name] if name in known else keys if len(parts) == 1 else unrepeated(keys)
            variables[name] = scattered(name, index, keys, point[columns])
        duals = {}
        if solution.duals is not None:
            own = self.rows.pick(solution.duals) / (weight or 1.0)
            for name, parts in by_name(self.own.constraints).items():
                keys, rows = joined(parts)
                duals[name] = Values(name, keys, -own[rows] if parts[0].flipped else own[rows])
        return Answer(variables, solution.status, duals, iterations=solution.iterations)


def _checked_rows(rows: Rows | None, width: int, origin: str) -> Rows | None:
    """What a separator returned, as arrays of the right sizes; `None` if there are no rows."""
    if rows is None:
        return None
    matrix = Matrix.of(rows.matrix)
    if matrix.n_cols > width:
        raise plugin_error(origin, f"separated rows over {matrix.n_cols:,} columns, but there are {width:,}")
    if not matrix.n_rows:
        return None
    return Rows(matrix, filled(rows.lower, matrix.n_rows), filled(rows.upper, matrix.n_rows))


def slots(keys: Index, known: Mapping[str, Index], name: str, positions: Ints) -> Ints:
    """Where among a formulation's `keys` these members of the block's `name` are, or -1."""
    return positions if keys is known[name] else keys.locate(known[name].take(positions))
