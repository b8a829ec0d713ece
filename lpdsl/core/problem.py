"""`Problem`: a model as named arrays, the one thing that every stage shares."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, dot, filled
from lpdsl.core.errors import ModelError, ModelWarning, Span, did_you_mean, plural
from lpdsl.core.features import PLAIN, Feature, features_of
from lpdsl.core.index import Index
from lpdsl.core.linear import Linear
from lpdsl.core.sparse import Matrix

if TYPE_CHECKING:
    import highspy

    from lpdsl.core.block import Placement
    from lpdsl.core.charts import ChartRequest
    from lpdsl.core.oracles import Pricer, Separator
    from lpdsl.core.solution import Solution
    from lpdsl.syntax.statements import Statement

#: A gradient this small beside its terms is what a solve leaves of 0.
_FLAT_GRADIENT = 1e-11


class Declaration(NamedTuple):
    """A family of variables or constraints: one column or row for each key, from `start`."""

    name: str
    keys: Index
    start: int
    span: Span | None = None
    #: Made by lpdsl, not declared by the user, and so left out of results.
    hidden: bool = False
    #: Rows that reach the solver only once a solution violates them.
    lazy: bool = False
    #: Rows written `5 <= x` and stored as `x >= 5`, so the dual as the user wrote it has the other sign.
    flipped: bool = False
    #: `lo <= e <= hi` with variables in `lo` or `hi`: `keys` has a last part, "lower" then "upper".
    two_rows: bool = False
    #: Rows or columns of no family, as in an MPS file: each key is the full name of one.
    loose: bool = False

    @property
    def stop(self) -> int:
        return self.start + self.keys.size

    @property
    def slice(self) -> slice:
        return slice(self.start, self.stop)

    def at(self, start: int) -> Declaration:
        """The same from another start. `_replace` takes three times as long."""
        return Declaration(self.name, self.keys, start, *self[3:])

    def renamed(self, prefix: str, suffix: str) -> Declaration:
        keys = self.keys
        if self.loose and (prefix or suffix):
            keys = Index.of(prefix + keys.labels()[0].astype(str) + suffix)
        return self._replace(name=prefix + self.name + suffix, keys=keys)

    def member(self, number: int) -> str:
        """The row or column with this number in the problem, as a model would write it."""
        position = number - self.start
        return str(self.keys.key(position)) if self.loose else self.keys.member(self.name, position)


class Objective(NamedTuple):
    """`offset + cost @ x + x @ hessian @ x / 2`. The Hessian is symmetric, with both halves stored."""

    cost: Floats
    offset: float = 0.0
    maximize: bool = False
    hessian: Matrix | None = None
    #: Empty where the model has no objective.
    name: str = ""
    span: Span | None = None

    @property
    def sense(self) -> float:
        """1 when minimising, -1 when maximising."""
        return -1.0 if self.maximize else 1.0

    def at(self, point: Floats) -> float:
        point = point[: len(self.cost)]
        quadratic = 0.0 if self.hessian is None else float(point @ (self.hessian @ point)) / 2
        return self.offset + dot(self.cost, point) + quadratic

    def terms_at(self, point: Floats) -> float:
        """The sum of the sizes of the terms that vary, which the rounding error of `at` is a share of."""
        return Objective(np.abs(self.cost), hessian=self.hessian and abs(self.hessian)).at(np.abs(point))

    def gradient(self, point: Floats) -> Floats:
        return self.cost if self.hessian is None else self.cost + self.hessian @ point

    def denoised_gradient(self, point: Floats) -> tuple[Floats, Floats]:
        """The gradient, with 0 where only rounding is left of it, and the size of each entry's terms."""
        slope, terms = self.gradient(point), np.abs(self.cost)
        if self.hessian is not None:
            terms = terms + abs(self.hessian) @ np.abs(point)
        return np.where(np.abs(slope) > _FLAT_GRADIENT * terms, slope, 0), terms


class Expression(NamedTuple):
    """A named expression whose value is reported: linear in the columns, or any formula of a solution."""

    name: str
    keys: Index
    linear: Linear | None
    span: Span | None = None
    formula: Callable[[Solution], Array] | None = None


class Fixing(NamedTuple):
    """Columns that one `fix` holds at a value by their bounds, with the bounds that they had before it."""

    columns: Ints
    lower: Floats
    upper: Floats
    span: Span | None = None
    #: For values from a table, the cell that a column's came from.
    cell: Callable[[int], str] | None = None

    def take(self, chosen: Bools) -> Fixing:
        return self._replace(columns=self.columns[chosen], lower=self.lower[chosen], upper=self.upper[chosen])


class Definition(Protocol):
    """Hidden columns that are a function of earlier ones, such as `abs(x - y)` or the truth of `x <= 3`."""

    @property
    def columns(self) -> Ints: ...

    @property
    def arguments(self) -> Sequence[Linear]: ...

    @property
    def inputs(self) -> Ints:
        """The columns in the arguments."""

    def evaluate(self, point: Floats) -> Floats:
        """The values that `columns` must take. A relation that is violated within tolerance holds."""

    def evaluate_exactly(self, point: Floats) -> Floats:
        """Likewise, allowing only for rounding."""

    def renumbered(self, columns: Ints) -> Definition:
        """With column `j` moved to `columns[j]`."""


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Optimise `objective` with `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`.

    It is immutable: never write to its arrays. `variables` and `constraints` cover the columns and rows in
    order. With no definitions, blocks, separators or pricers it is *plain*, and the arrays say everything.
    """

    matrix: Matrix
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Bools
    objective: Objective
    variables: tuple[Declaration, ...]
    constraints: tuple[Declaration, ...]
    #: Objectives after the first, in lexicographic order.
    later_objectives: tuple[Objective, ...] = ()
    expressions: tuple[Expression, ...] = ()
    #: The model's named sets and tables.
    sets: tuple[tuple[str, Index], ...] = ()
    #: Logic and other forms beyond linear, each after those that it uses.
    definitions: tuple[Definition, ...] = ()
    blocks: tuple[Placement, ...] = ()
    separators: tuple[Separator, ...] = ()
    pricers: tuple[Pricer, ...] = ()
    #: Which bounds come from a `fix`, so that a conflict can cite it.
    fixings: tuple[Fixing, ...] = ()
    #: The constraints and objectives that `drop` statements name, each with all the members that it had.
    dropped: tuple[Declaration, ...] = ()
    #: A point to start from, with NaN where there is no suggestion.
    start: Floats | None = None
    #: The model's `transform` and `solve with` statements.
    transforms: tuple[Call, ...] = ()
    method: Call | None = None
    warnings: tuple[ModelWarning, ...] = ()
    name: str = "model"
    #: The absolute paths of the model and of every file that it names.
    inputs: tuple[str, ...] = ()
    #: The files that the model includes, as messages cite them.
    included: tuple[str, ...] = ()
    #: The model as parsed, for typesetting. Of the values given from outside, only scalars are in it.
    statements: tuple[Statement, ...] = ()
    #: For reports: the model's `chart` statements, and the comment with which it starts.
    charts: tuple[ChartRequest, ...] = ()
    description: str = ""

    @classmethod
    def from_arrays(
        cls,
        cost: Any,
        matrix: Any = None,
        row_lower: Any = -np.inf,
        row_upper: Any = np.inf,
        lower: Any = -np.inf,
        upper: Any = np.inf,
        *,
        integer: Any = False,
        maximize: bool = False,
        offset: float = 0.0,
        hessian: Any = None,
        variables: dict[str, Index] | None = None,
        constraints: dict[str, Index] | None = None,
        objective_name: str = "objective",
    ) -> Problem:
        """A problem from dense or sparse arrays. A single number serves for a whole vector of bounds.

        `variables` and `constraints` name the columns and rows in order; by default they are `x` and `row`,
        numbered from 1.
        """
        cost = np.asarray(cost, np.float64)
        rows = Matrix.empty(0, len(cost)) if matrix is None else Matrix.of(matrix)
        height, width = rows.shape
        if cost.shape != (width,):
            raise ModelError(f"the matrix has {width:,} columns, but there are {cost.size:,} costs")
        curvature = None if hessian is None else Matrix.of(hessian)
        return cls(
            rows,
            filled(row_lower, height),
            filled(row_upper, height),
            filled(lower, width),
            filled(upper, width),
            filled(integer, width) != 0,
            Objective(cost, offset, maximize, curvature, objective_name),
            _laid_out(variables or {"x": Index.range(1, width)}, width, "columns"),
            _laid_out(constraints or ({"row": Index.range(1, height)} if height else {}), height, "rows"),
        )

    @property
    def row_count(self) -> int:
        return len(self.row_lower)

    @property
    def column_count(self) -> int:
        return len(self.lower)

    @property
    def objectives(self) -> tuple[Objective, ...]:
        return (self.objective, *self.later_objectives)

    @cached_property
    def features(self) -> frozenset[Feature]:
        """What it holds that a method might not take, such as "integers" or "logic"."""
        return features_of(self)

    @property
    def is_plain(self) -> bool:
        return self.features <= PLAIN

    def replace(self, **changes: Any) -> Problem:
        """A copy with some fields changed."""
        if unknown := changes.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"a problem has no field `{min(unknown)}`")
        # `dataclasses.replace` takes ten times as long, which shows in a small solve.
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        vars(changed).pop("features", None)
        return changed

    def tightened(
        self, columns: Ints | slice, lower: Floats | float = -np.inf, upper: Floats | float = np.inf
    ) -> Problem:
        """A copy in which these columns, which may repeat, must also lie within these bounds."""
        least, most, numbers = self.lower.copy(), self.upper.copy(), np.r_[columns]
        np.maximum.at(least, numbers, lower)
        np.minimum.at(most, numbers, upper)
        return self.replace(lower=least, upper=most)

    def fixed(self, wanted: Bools, values: Floats | float) -> Problem:
        """A copy in which the wanted columns have these values in place of their bounds."""
        return self.replace(
            lower=np.where(wanted, values, self.lower), upper=np.where(wanted, values, self.upper)
        )

    def with_integers_fixed(self, point: Floats) -> Problem:
        """The continuous problem that is left with each integer at the whole value nearest to the point."""
        rounded = np.rint(np.clip(point, self.lower, self.upper))
        return self.fixed(self.integer, rounded).replace(integer=np.zeros(self.column_count, bool))

    def defined_columns(self) -> Bools:
        """Which columns stand for logic or another form beyond linear."""
        defined = np.zeros(self.column_count, bool)
        for definition in self.definitions:
            defined[definition.columns] = True
        return defined

    def completed(self, point: Floats) -> Floats:
        """A copy of the point in which each defined column has the true value of its form."""
        point = np.array(point, np.float64)
        for definition in self.definitions:
            point[definition.columns] = definition.evaluate(point)
        return point

    def variable(self, name: str) -> Declaration:
        return _named(self.variables, name, "variable")

    def constraint(self, name: str) -> Declaration:
        return _named(self.constraints, name, "constraint")

    def variable_at(self, column: int) -> Declaration:
        return _holding(self.variables, column)

    def constraint_at(self, row: int) -> Declaration:
        return _holding(self.constraints, row)

    def column_name(self, column: int) -> str:
        return self.variable_at(column).member(column)

    def row_name(self, row: int) -> str:
        return self.constraint_at(row).member(row)

    def whole(self) -> Problem:
        """The plain problem with every block and logical form written out as rows.

        This problem's columns and rows come first, under the same numbers.
        """
        if self.is_plain:
            return self
        from lpdsl.reformulate.expand import expand

        return expand(self, whole=True).problem

    def to_pyomo(self) -> Any:
        """The full formulation as a Pyomo `ConcreteModel`."""
        from lpdsl.pyomo.to_pyomo import to_pyomo

        return to_pyomo(self)

    def to_highs(self) -> highspy.Highs:
        """The full formulation, loaded in a new `highspy.Highs`."""
        from lpdsl.solvers.highs.load import to_highs

        return to_highs(self.whole())

    def _repr_html_(self) -> str:
        from lpdsl.reports.page.notebook import problem_html

        return problem_html(self)

    def __repr__(self) -> str:
        columns = sum(variable.keys.size for variable in self.variables if not variable.hidden)
        rows = sum(constraint.keys.size for constraint in self.constraints if not constraint.hidden)
        return f"Problem({self.name!r}, {plural(columns, 'variable')}, {plural(rows, 'constraint')})"


class Argument(NamedTuple):
    """An evaluated argument: a number, truth value, label, list, `Index`, `Table` or `Values`."""

    keyword: str | None
    value: Any
    span: Span | None = None


class Call(NamedTuple):
    """A builder, transform or method by name, with its arguments."""

    name: str
    arguments: tuple[Argument, ...] = ()
    span: Span | None = None
    #: Where relative paths among the arguments start.
    folder: str = "."


def _laid_out(indexes: dict[str, Index], total: int, what: str) -> tuple[Declaration, ...]:
    declarations, start = [], 0
    for name, keys in indexes.items():
        declarations.append(Declaration(name, keys, start))
        start += keys.size
    if start != total:
        raise ModelError(f"the matrix has {total:,} {what}, but their names cover {start:,}")
    return tuple(declarations)


def _named(declarations: Sequence[Declaration], name: str, kind: str) -> Declaration:
    for declaration in declarations:
        if declaration.name == name:
            return declaration
    hint = did_you_mean(name, (declaration.name for declaration in declarations))
    raise ModelError(f"the model has no {kind} `{name}`", None, hint)


def _holding(declarations: Sequence[Declaration], number: int) -> Declaration:
    return declarations[bisect_right(declarations, number, key=lambda declaration: declaration.start) - 1]
