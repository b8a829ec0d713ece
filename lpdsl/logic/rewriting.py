"""The rows and columns that the forms add, and what is known about each column meanwhile.

In `abs(e) <= 5`, a smaller `abs(e)` never hurts, so the rows `t >= e` and `t >= -e` are enough. lpdsl tracks
this *polarity* for every column: it is `down` if a smaller value would help some row or objective, `up` if a
larger one would, and it may be both. A form writes only the rows that stop its column from passing its true
value in those directions. That is why a convex form in a convex place needs no binary, and why most relations
need only one direction of their big-M rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, get_type_hints

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, spread
from lpdsl.core.errors import MissingBoundError, ModelError, NonlinearError, Span
from lpdsl.core.linear import Linear
from lpdsl.core.problem import Problem
from lpdsl.core.sparse import Matrix
from lpdsl.core.terms import column_text
from lpdsl.logic.box import BoundBox, upper_bounds_from_rows
from lpdsl.logic.form import UNKNOWN, BoundedRows, Form, complement
from lpdsl.numerics.propagation import implied_bounds, integer_bounds
from lpdsl.numerics.tolerances import TINY

if TYPE_CHECKING:
    from lpdsl.logic.product import Product


class Rewriting:
    """The state of one reformulation. Each of these arrays has an entry for each column, and a default."""

    lower: Annotated[Floats, -np.inf]  # The bounds that the solver gets.
    upper: Annotated[Floats, np.inf]
    integer: Annotated[Bools, False]
    least: Annotated[Floats, -np.inf]  # The bounds that follow from the declarations alone.
    most: Annotated[Floats, np.inf]
    integral: Annotated[Bools, False]  # Its value is always an integer, even if the solver is not told so.
    down: Annotated[Bools, False]  # Its polarity.
    up: Annotated[Bools, False]
    in_rows: Annotated[Bools, False]  # Some row uses it, and not only the objectives.
    hidden: Annotated[Bools, True]  # lpdsl made it, so its polarity is tracked.
    defined: Annotated[Bools, False]  # It belongs to a form.
    uses: Annotated[Ints, np.int32(0)]  # How many rows, objectives and forms mention it.
    known: Annotated[Ints, np.int8(UNKNOWN)]  # The value that a truth column must have.
    replaceable: Annotated[Bools, False]  # A truth column that its one user may replace with another.
    # A `max` or `min`, which may be any bound on its items where it has one polarity.
    one_sided: Annotated[Bools, False]
    first_binary: Annotated[Ints, np.int32(-1)]  # These three describe an integer's binaries; see one_hot.py.
    first_value: Annotated[Floats, 0.0]
    value_count: Annotated[Ints, np.int32(0)]
    first_digit: Annotated[Ints, np.int32(-1)]  # The first binary of its binary expansion.

    def __init__(
        self,
        problem: Problem,
        forms: list[Form],
        keeps_products: bool,
        largest_m: float | None,
        keeps_nonlinear: bool,
        expands_integers: bool = False,
    ) -> None:
        #: Whether an integer in a product is written in binary digits, which makes the product linear.
        self.expands_integers = expands_integers
        #: Whether nonlinear forms, and products in rows, may stay; and those that do.
        self.keeps_nonlinear, self.has_quadratic_rows = keeps_nonlinear, False
        self.nonlinear: set[Form] = set()
        #: Whether an objective's products with binaries stay in the Hessian too.
        self.keeps_products = keeps_products
        #: A row that needs a larger big-M, or has none, stays an implication. With `None`, none does.
        self.largest_m = largest_m
        #: Where an expression of the first is 1, that of the second is at most the third.
        self.implications: list[tuple[Linear, Linear, Floats]] = []
        #: The forms that the method takes as they are.
        self.kept: list[Form] = []
        self.problem = problem
        self.forms = forms
        self.width = problem.column_count
        self.span: Span | None = None
        self.rows: list[tuple[BoundedRows, Span | None]] = []
        self.column_spans: list[tuple[int, Span | None]] = []
        self.substitutions: list[tuple[Ints, Linear]] = []
        self.quadratic: list[tuple[Product, Ints]] = []
        for name, value in _COLUMN_PROPERTIES.items():
            setattr(self, name, np.full(self.width, value))
        self.lower[:], self.upper[:], self.integer[:] = problem.lower, problem.upper, problem.integer
        self.least[:] = np.where(self.integer, np.ceil(self.lower - 1e-6), self.lower)
        self.most[:] = np.where(self.integer, np.floor(self.upper + 1e-6), self.upper)
        self.integral[:] = self.integer
        for form in forms:
            columns = form.columns
            self.least[columns], self.most[columns], self.integral[columns] = form.bounds(self.declared)
            self.defined[columns] = True
            if form.is_integer:
                self.integer[columns] = self.integral[columns]
            if form.is_truth:
                self.lower[columns], self.upper[columns], self.integer[columns] = 0, 1, True
        self.hidden[:] = self.defined

    @property
    def declared(self) -> BoundBox:
        """The declared bounds. Only they can show a row to be redundant: tighter ones may rest on it."""
        return BoundBox(self.least, self.most, self.integral)

    @cached_property
    def _tightened(self) -> BoundBox:
        problem, width = self.problem, self.problem.column_count
        implied = [rows for form in self.forms for rows in form.implied(self) if rows.body.size]
        lower = np.concatenate([problem.row_lower, *(row.lower - row.body.constants for row in implied)])
        upper = np.concatenate([problem.row_upper, *(row.upper - row.body.constants for row in implied)])
        matrix = Matrix.stack([problem.matrix, *(row.body.matrix(width) for row in implied)], width)
        box = BoundBox(self.least[:width].copy(), self.most[:width].copy(), self.integral[:width])
        for _ in range(5):
            known = problem.replace(
                matrix=matrix, row_lower=lower, row_upper=upper, lower=box.lower, upper=box.upper
            )
            box.lower, box.upper = map(_without_margin, implied_bounds(known))
            opened = False
            for form in self.forms:
                least, most, _ = form.bounds(box)
                old_least, old_most = box.lower[form.columns], box.upper[form.columns]
                opened |= bool(
                    ((least > old_least) & np.isinf(old_least) | (most < old_most) & np.isinf(old_most)).any()
                )
                box.lower[form.columns], box.upper[form.columns] = (
                    np.maximum(least, old_least),
                    np.minimum(most, old_most),
                )
            if not opened:
                break
        # Bounds that meet in one value may be crossed by their rounding.
        touching = (box.lower > box.upper) & np.isclose(box.lower, box.upper, TINY, TINY)
        box.lower[touching], box.upper[touching] = box.upper[touching], box.lower[touching]
        return box

    @property
    def tight(self) -> BoundBox:
        """Bounds tightened through the constraints. Each big-M comes from these."""
        box, start = self._tightened, self.problem.column_count
        return BoundBox(
            np.append(box.lower, self.least[start:]), np.append(box.upper, self.most[start:]), self.integral
        )

    def keep_within_tight_bounds(self, columns: Ints) -> None:
        """Gives the solver the bounds of a form's columns, on which the rows of other forms may rest."""
        box = self.tight
        bounds = integer_bounds(box.lower[columns], box.upper[columns], self.integer[columns])
        self.lower[columns], self.upper[columns] = bounds

    def upper_bounds(self, linear: Linear) -> Floats:
        """The greatest value of each expression.

        Unless implications are allowed, an infinite one is an error that names the variable without a bound.
        """
        box = self.tight
        most = np.minimum(
            box.range(linear)[1], _without_margin(upper_bounds_from_rows(self.problem, box, linear))
        )
        if self.largest_m is None and (unbounded := most == np.inf).any():
            raise self._missing_bound(box, linear.take(np.flatnonzero(unbounded)[:1]))
        return most

    def _missing_bound(self, box: BoundBox, linear: Linear) -> ModelError:
        column, upward = next(
            (column, weight > 0)
            for part in linear.terms
            for column, weight in zip(part.columns.tolist(), part.all_coefficients().tolist(), strict=True)
            if weight and np.isinf((box.upper if weight > 0 else box.lower)[column])
        )
        while self.defined[column]:
            form = next(form for form in self.forms if column in form.columns)
            rows = form.rows_of(int(np.argmax(form.columns == column)))
            inner = np.concatenate(
                [part.columns for linear in form.arguments for part in linear.take(rows).terms]
            )
            if not (is_open := np.isinf(box.lower[inner]) | np.isinf(box.upper[inner])).any():
                term = column_text(self.problem, column, 60)
                message = f"{term} needs a bound for this to be written exactly"
                hint = "narrow the bounds of its variables, so that it stays finite"
                return MissingBoundError(message, self.span, hint)
            column = int(inner[is_open.argmax()])
            upward = bool(np.isinf(box.upper[column]) and (upward or np.isfinite(box.lower[column])))
        declaration = self.problem.variable_at(column)
        where = f" on {declaration.span.line_from(self.span)}" if declaration.span else ""
        side, sign = ("an upper", "<=") if upward else ("a lower", ">=")
        name = self.problem.column_name(column)
        declared = name if declaration.loose else declaration.name
        hint = f"add `{sign} ...` to `{declared}`{where}, or a constraint that limits it"
        if "." in declaration.name:  # A block's variable has no declaration to change.
            hint = f"add a constraint such as `{name} {sign} ...`"
        return MissingBoundError(f"{name} needs {side} bound for this to be written exactly", self.span, hint)

    def new_columns(
        self, lower: Floats | float, upper: Floats | float, count: int, integer: bool = False
    ) -> Ints:
        columns = np.arange(self.width, self.width + count)
        self.width += count
        if self.width > len(self.lower):
            for name, value in _COLUMN_PROPERTIES.items():
                old: Array = getattr(self, name)
                setattr(self, name, np.append(old, np.full(self.width * 9 // 8 - len(old), value)))
        self.lower[columns] = self.least[columns] = lower
        self.upper[columns] = self.most[columns] = upper
        self.integer[columns] = self.integral[columns] = integer
        if count:
            self.column_spans.append((count, self.span))
        return columns

    def binaries(self, count: int) -> Linear:
        return Linear.of_columns(self.new_columns(0, 1, count, integer=True))

    def add_polarity(self, linear: Linear, down: Bools, up: Bools) -> None:
        """Gives these expressions a polarity, which passes to their columns by the signs of their terms."""
        down, up = (spread(np.atleast_1d(way), linear.size) for way in (down, up))
        for falling, rising in polarised(linear, down, up, self.hidden):
            self.down[falling] = self.up[rising] = self.in_rows[falling] = self.in_rows[rising] = True

    def add_rows(self, body: Linear, lower: Floats | float = -np.inf, upper: Floats | float = np.inf) -> None:
        if body.size:
            self.add_polarity(body, np.isfinite(upper), np.isfinite(lower))
            self.rows.append((BoundedRows(body, lower, upper), self.span))

    def add_rows_where(self, indicator: Linear, body: Linear, upper: Floats | float, big_m: Floats) -> None:
        """`body <= upper` where `indicator` is 1. Where it is 0, `body` exceeds that by `big_m` at most."""
        if self.largest_m is not None and (large := (big_m > self.largest_m) | (big_m == np.inf)).any():
            rows, others, upper = (
                np.flatnonzero(large),
                np.flatnonzero(~large),
                np.broadcast_to(upper, len(large)),
            )
            implication = indicator.take(rows), body.take(rows), upper[rows]
            for linear in implication[:2]:
                self.add_polarity(linear, np.ones(1, bool), np.zeros(1, bool))
            self.implications.append(implication)
            indicator, body, upper, big_m = (
                indicator.take(others),
                body.take(others),
                upper[others],
                big_m[others],
            )
        self.add_rows(body - complement(indicator).times(big_m), upper=upper)

    def replace(self, columns: Ints, value: Linear) -> None:
        """Puts an expression in place of each column, wherever it appears."""
        if len(columns):
            self.substitutions.append((columns, value))

    def substitute_known(self, columns: Ints) -> None:
        """Puts in place of each truth column the value that it is known to have."""
        self.replace(columns, Linear(len(columns), (), self.known[columns].astype(np.float64)))

    def define_as(self, columns: Ints, value: Linear) -> None:
        """Replaces each column with an expression for its value, which takes over its polarity."""
        self.add_polarity(value, self.down[columns], self.up[columns])
        self.replace(columns, value)


_COLUMN_PROPERTIES = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Rewriting, include_extras=True).items()
}


def polarised(linear: Linear, down: Bools, up: Bools, tracked: Bools) -> Iterator[tuple[Ints, Ints]]:
    """The `tracked` columns that inherit `down` from these expressions, and those that inherit `up`."""
    for terms in linear.terms:
        entries = tracked.take(terms.columns).nonzero()[0]
        part = terms.take(entries, entries if terms.rows is None else terms.rows[entries])
        rows, weights = part.all_rows(), part.all_coefficients()
        falling, rising = inherited(down[rows], up[rows], weights > 0, weights < 0)
        yield part.columns[falling], part.columns[rising]


def inherited(down: Bools, up: Bools, rises: Bools, falls: Bools) -> tuple[Bools, Bools]:
    """The polarity of an argument with which the function may rise, or fall, or both."""
    return down & rises | up & falls, up & rises | down & falls


def not_linear(problem: Problem, column: int, span: Span | None) -> ModelError:
    hint = "only linear rows can be written here; the default method solves the model as it is"
    return NonlinearError(f"{column_text(problem, column, 60)} is not linear", span, hint)


def _without_margin(bounds: Floats) -> Floats:
    """Without the margin that tightening leaves for rounding, so that a big-M of 100 reads 100."""
    rounded = np.round(np.clip(bounds, -1e15, 1e15), 6)
    return np.where(np.abs(bounds - rounded) <= 1e-12 * np.maximum(np.abs(rounded), 1e-3), rounded, bounds)
