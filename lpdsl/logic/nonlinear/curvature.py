"""Whether a problem with nonlinear forms is convex, by the rules of disciplined convex programming.

Polarity passes from the rows and objectives inwards. A problem is convex if each form is convex where a
smaller value would help, and concave where a larger one would. Three compositions are convex though their
parts break that rule, so each is first made one form: `sqrt` of squares, `log` of exponentials, and squares
over a variable.
"""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.linear import Linear
from lpdsl.core.problem import Problem
from lpdsl.core.terms import UNNAMED, column_text
from lpdsl.logic.box import BoundBox, in_groups, matrix_of
from lpdsl.logic.nonlinear.exp import Exp
from lpdsl.logic.nonlinear.form import Nonlinear, nonlinear_forms
from lpdsl.logic.nonlinear.log import Log
from lpdsl.logic.nonlinear.log_sum_exp import LogSumExp
from lpdsl.logic.nonlinear.norm import Norm
from lpdsl.logic.nonlinear.power import Power
from lpdsl.logic.nonlinear.quadratic import Quadratic
from lpdsl.logic.nonlinear.quotient import Quotient
from lpdsl.logic.nonlinear.squares_over import SquaresOver
from lpdsl.logic.rewriting import polarised
from lpdsl.numerics.propagation import implied_bounds
from lpdsl.numerics.tolerances import NOISE


class Curvature(NamedTuple):
    #: The problem's forms, with each convex composition as one.
    forms: list[Nonlinear]
    box: BoundBox
    #: The polarity of each column.
    down: Bools
    up: Bools
    #: Which rows have a lower bound that can bind, and which an upper.
    binding: tuple[Bools, Bools]
    #: The first column that is not convex in its place, or `None` if the problem is convex.
    culprit: int | None


_KNOWN: WeakKeyDictionary[Problem, Curvature] = WeakKeyDictionary()


def curvature_of(problem: Problem) -> Curvature:
    """Of a problem whose definitions are all nonlinear forms, and whose objective has no Hessian."""
    if problem not in _KNOWN:
        found = _analysed(problem, problem.lower, problem.upper)
        if found.culprit is not None:
            # A row such as `x >= 1` may give the sign that makes `1 / x` convex.
            box = linear_bounds(problem)
            found = _analysed(problem, box.lower, box.upper)
        _KNOWN[problem] = found
    return _KNOWN[problem]


def linear_bounds(problem: Problem) -> BoundBox:
    """The bounds that the linear rows imply. One at 0 is without the margin that is left for rounding."""
    is_linear = ~Linear.of_matrix(problem.matrix).mentions(problem.defined_columns())
    rows = np.where(is_linear, [problem.row_lower, problem.row_upper], [[-np.inf], [np.inf]])
    lower, upper = implied_bounds(problem.replace(row_lower=rows[0], row_upper=rows[1]))
    lower, upper = (np.where(np.abs(side) < NOISE, 0, side) for side in (lower, upper))
    return BoundBox(lower, upper, problem.integer)


def missing_bound(problem: Problem) -> str | None:
    """A clause that names a variable in a nonlinear term for which no bound follows from the rows."""
    box, is_inner = curvature_of(problem).box, np.zeros(problem.column_count, bool)
    for form in nonlinear_forms(problem):
        is_inner[form.inputs] = True
    is_open = is_inner & ~problem.defined_columns() & (np.isinf(box.lower) | np.isinf(box.upper))
    if not is_open.any():
        return None
    column = int(is_open.argmax())
    side = "upper" if np.isinf(box.upper[column]) else "lower"
    return f"{column_text(problem, column, 60)} has no {side} bound"


def nonconvex_term(problem: Problem) -> str | None:
    """A term that is not convex in its place, with its line, or `None` if the problem is convex."""
    if (column := curvature_of(problem).culprit) is None:
        return None
    span, text = problem.variable_at(column).span, column_text(problem, column, 60)
    if span is None:
        return text
    return f"{' '.join(span.text.split()) if UNNAMED in text else text} ({span.place})"


def _analysed(problem: Problem, lower: Floats, upper: Floats) -> Curvature:
    box = BoundBox(lower.copy(), upper.copy(), np.zeros(problem.column_count, bool))
    forms = nonlinear_forms(problem)
    down, up = np.zeros((2, problem.column_count), bool)
    defined, composer, culprit = problem.defined_columns(), _Composer(forms, problem.column_count), None

    def add_polarity(linear: Linear, falls: Bools, rises: Bools) -> None:
        for falling, rising in polarised(linear, falls, rises, defined):
            down[falling] = up[rising] = True

    for place, form in enumerate(forms):
        forms[place] = composer.composed(form, box)
        box.lower[form.columns], box.upper[form.columns], _ = forms[place].bounds(box)
    is_needed = _is_needed(problem, box)
    add_polarity(Linear.of_matrix(problem.matrix), is_needed[1], is_needed[0])
    for objective in problem.objectives:
        down |= objective.sense * objective.cost > 0
        up |= objective.sense * objective.cost < 0
    for form in reversed(forms):
        own = down[form.columns], up[form.columns]
        if culprit is None and not (is_convex := form.is_convex_as(box, *own)).all():
            culprit = int(form.columns[np.argmin(is_convex)])
        for argument, polarity in zip(form.arguments, form.polarities(box, *own), strict=True):
            add_polarity(argument, *polarity)
    return Curvature(forms, box, down, up, is_needed, culprit)


def _is_needed(problem: Problem, box: BoundBox) -> tuple[Bools, Bools]:
    """Which lower and upper row bounds can bind. In `0 <= norm(x) <= 5`, the 0 cannot."""
    needed = np.isfinite(problem.row_lower), np.isfinite(problem.row_upper)
    rows = np.flatnonzero(Linear.of_matrix(problem.matrix).mentions(problem.defined_columns()))
    least, most = box.range(Linear.of_matrix(problem.matrix.take(rows)))
    needed[0][rows] &= least < problem.row_lower[rows]
    needed[1][rows] &= most > problem.row_upper[rows]
    return needed


class _Composer:
    def __init__(self, forms: list[Nonlinear], width: int) -> None:
        self.forms = list(forms)
        #: For each column, the form that defines it, or -1, and its place there.
        self.owners, self.places = np.full((2, width), -1)
        for number, form in enumerate(forms):
            self.owners[form.columns], self.places[form.columns] = number, np.arange(form.size)

    def composed(self, form: Nonlinear, box: BoundBox) -> Nonlinear:
        if isinstance(form, Log) and (items := self._exponents(form.argument)):
            return LogSumExp(form.columns, form.span, items[0], groups=items[1])
        if (
            isinstance(form, Power)
            and (form.exponents == 0.5).all()
            and (items := self._bases(form.argument))
        ):
            return Norm(form.columns, form.span, *items)
        is_positive = isinstance(form, Quotient) and (box.range(form.arguments[1])[0] >= 0).all()
        if is_positive and (items := self._bases(form.arguments[0])):
            return SquaresOver(form.columns, form.span, *items, form.arguments[1])
        return form

    def _parts(self, linear: Linear, kind: type) -> list[tuple[Nonlinear, Ints, Ints, Floats]]:
        """If all terms are positive multiples of one kind of form: each, its rows, places and weights."""
        matrix = matrix_of(linear)
        owners = self.owners[matrix.columns]
        if (owners < 0).any() or (matrix.values < 0).any() or (linear.constant < 0).any():
            return []
        parts = [
            (self.forms[owner], matrix.rows[own], self.places[matrix.columns[own]], matrix.values[own])
            for owner in np.unique(owners).tolist()
            for own in [owners == owner]
        ]
        return parts if matrix.is_filled and all(isinstance(part[0], kind) for part in parts) else []

    def _exponents(self, linear: Linear) -> tuple[Linear, Ints] | None:
        items = [
            (form.arguments[0].take(places).plus(np.log(weights)), rows)
            for form, rows, places, weights in self._parts(linear, Exp)
        ]
        rows = np.flatnonzero(linear.constants)
        return (
            in_groups([*items, (Linear(len(rows), (), np.log(linear.constants[rows])), rows)])
            if items
            else None
        )

    def _bases(self, linear: Linear) -> tuple[Linear, Ints] | None:
        items = []
        for form, rows, places, weights in self._parts(linear, Quadratic):
            assert isinstance(form, Quadratic)
            squares = form.squares(np.ones(form.size), with_constant=True)
            if not squares.is_convex[places].all() or len(np.unique(places)) < len(places):
                return None
            entries = np.full(form.size, -1)
            entries[places] = np.arange(len(places))
            used = np.flatnonzero(entries[squares.groups] >= 0)
            entries = entries[squares.groups[used]]
            items.append((squares.items.take(used).times(np.sqrt(weights[entries])), rows[entries]))
        constants = Linear(linear.size, (), np.sqrt(np.abs(linear.constants))), np.arange(linear.size)
        return in_groups([*items, constants]) if items else None
