"""A `Problem` as a Pyomo `ConcreteModel` with ordinary named, indexed components."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.core.expr import (
    EqualityExpression,
    InequalityExpression,
    LinearExpression,
    MonomialTermExpression,
    ProductExpression,
    RangedExpression,
    SumExpression,
)

from lpdsl.core.arrays import Array, Bools, Floats, Ints
from lpdsl.core.edit import needed_definitions
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Factor, Index
from lpdsl.core.linear import Linear
from lpdsl.core.lookup import Lookup
from lpdsl.core.members import by_name, joined
from lpdsl.core.problem import Declaration, Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.files.outside import used_columns
from lpdsl.logic import Product
from lpdsl.logic.nonlinear.form import Nonlinear
from lpdsl.pyomo.flatten import objects
from lpdsl.pyomo.from_pyomo import from_pyomo
from lpdsl.pyomo.loaded_logic import BlockBounds, LoadedLogic, digest
from lpdsl.pyomo.logic_parts import split_logic
from lpdsl.pyomo.origin import HELPERS, ORIGINS, Origin, origins_of
from lpdsl.reformulate.expand import expand

#: Pyomo's solvers take `dual` and `rc` to be suffixes.
_OURS = {"dual", "rc", HELPERS, ORIGINS}


def _total(terms: list[Any]) -> Any:
    return terms[0] if len(terms) == 1 else SumExpression(terms)


_FUNCTIONS = SimpleNamespace(
    exp=pyo.exp, log=pyo.log, sqrt=pyo.sqrt, sin=pyo.sin, cos=pyo.cos, quicksum=_total
)


class Built(NamedTuple):
    model: Any
    #: The variable of each column; `None` for a hidden column that nothing uses.
    variables: Array


def to_pyomo(problem: Problem, bounded: Problem | None = None) -> Any:
    """The whole formulation. `bounded` is the same problem with bounds that were derived for its big-Ms.

    Several objectives are all active, so Pyomo's solvers refuse them and `lpdsl.solve` takes them in order.
    """
    written = problem if problem.is_plain else expand(problem, whole=True, logic=False).problem
    if not written.definitions:
        return build(written).model
    lowered = expand(bounded or problem, whole=True, nonlinear=True).problem
    if lowered.definitions and (formulas := _without_helpers(written, lowered)) is not None:
        return build(formulas).model
    with PauseGC():
        model, variables = _LogicBuilder(written, lowered).build()
    logic, width = origins_of(model)[model], written.column_count
    derived = np.array([lowered.lower[:width], lowered.upper[:width]])
    declared = np.array([written.lower, written.upper])
    narrowed = (derived != declared).any(axis=0) & ~written.defined_columns()
    if narrowed.any():
        as_loaded = digest(from_pyomo(model).problem)
        members, sides = variables[:width][narrowed].tolist(), (derived[:, narrowed], declared[:, narrowed])
        bounds = BlockBounds(members, *sides, as_loaded, bool(problem.blocks))
        origins_of(model)[model] = logic._replace(block_bounds=bounds)
    return model


def _without_helpers(written: Problem, lowered: Problem) -> Problem | None:
    """The lowered problem if it is only the model's own formulas, which need no rows for their domains."""
    is_helper = np.arange(lowered.column_count) >= written.column_count
    is_form = all(isinstance(form, Nonlinear | Product) for form in written.definitions)
    if not is_form or (is_helper & ~lowered.defined_columns()).any():
        return None
    height = written.row_count
    # A named expression in a product's own column is left out, as any other beyond linear is.
    is_stale = np.pad(written.defined_columns(), (0, is_helper.sum())) & ~lowered.defined_columns()
    return lowered.replace(
        matrix=lowered.matrix.between(0, height),
        row_lower=lowered.row_lower[:height],
        row_upper=lowered.row_upper[:height],
        constraints=written.constraints,
        expressions=tuple(
            e for e in lowered.expressions if not (e.linear and e.linear.mentions(is_stale).any())
        ),
    )


def build(problem: Problem) -> Built:
    """The model of a problem that is plain but for nonlinear forms, with the variable of each column."""
    # Nothing made here is garbage, and searching for some would take most of the time.
    with PauseGC():
        return _Builder(problem).build()


class _PreparedRule:
    """A rule that gives prepared values in the index's order. Unlike a closure, it can be pickled."""

    def __init__(self, values: list[Any]) -> None:
        self.values = iter(values)

    def rule(self, *_: Any) -> Any:
        return next(self.values, pyo.Constraint.Skip)


class _Builder:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model = pyo.ConcreteModel(name=problem.name)
        self.origins = pyo.Suffix(direction=pyo.Suffix.LOCAL, datatype=None)
        self.blocks = {"": self.model}
        #: The rows after these come from lowering logic.
        self.own_rows = problem.row_count
        self.sets: dict[Factor, Any] = {}
        self.variables = np.full(problem.column_count, None)
        #: The columns that are formulas of others, and those formulas.
        self.is_formula, self.formulas = problem.defined_columns(), np.full(problem.column_count, None)
        self.has_formulas = False
        self.objectives = [o for o in problem.objectives if _is_stated(o)]
        self.expressions = [
            (expression, expression.linear.matrix(problem.column_count), expression.linear.constants)
            for expression in problem.expressions
            if expression.linear is not None
        ]
        named: list[Any] = [*problem.variables, *problem.constraints, *problem.expressions, *self.objectives]
        self.declared = {part.name for part in named} | {name for name, _ in problem.sets}

    def build(self) -> Built:
        problem = self.problem
        for name, index in problem.sets:
            if index.width:
                self._add_set(name, index)
        used = self._used_columns()
        for origin, keys, columns in _families(problem.variables):
            if origin.hidden and not used[columns].all():
                keys, columns = keys.take(np.flatnonzero(used[columns])), columns[used[columns]]
            if len(columns) or not origin.hidden:
                self._add_variables(origin, keys, columns)
        self._add_formulas(problem.definitions)
        bodies = self._objective_bodies()
        for rank, (objective, body) in enumerate(zip(self.objectives, bodies, strict=True), 1):
            sense = pyo.maximize if objective.maximize else pyo.minimize
            origin = Origin(objective.name or "objective", (), objective.span, rank=rank)
            self._add(origin, pyo.Objective(expr=body, sense=sense))
        optimised = {objective.name for objective in self.objectives}
        for expression, matrix, constants in self.expressions:
            # A block's expression that the model optimises is there already, as the objective.
            if expression.name not in optimised:
                origin = Origin(expression.name, expression.keys.names, expression.span)
                sums = self._sums(matrix, constants)
                self._add_indexed(pyo.Expression, origin, expression.keys, sums)
        for expression in problem.expressions:
            if expression.name not in optimised and hasattr(expression.formula, "as_forms"):
                self._add_nonlinear_let(expression)
        relations = _relations(problem.row_lower, self._row_bodies(), problem.row_upper)
        for origin, keys, rows in _families(problem.constraints):
            if len(rows) or not origin.hidden:
                origin = origin._replace(lowering=bool((rows >= self.own_rows).any()))
                self._add_indexed(pyo.Constraint, origin, keys, relations[rows].tolist())
        self.model.add_component(ORIGINS, self.origins)
        return Built(self.model, self.variables)

    def _add_formulas(self, forms: Sequence[Any]) -> None:
        self.has_formulas |= bool(forms)
        for form in forms:
            operands = [self._operands(argument) for argument in form.arguments]
            self.formulas[form.columns] = objects(form.expressions(operands, _FUNCTIONS), form.size)

    def _add_nonlinear_let(self, expression: Any) -> None:
        """Unless it holds logic, or a hidden column that the Pyomo model lacks."""
        width = len(self.is_formula)
        if (compiled := expression.formula.as_forms(width)) is None:
            return
        linear, forms = compiled
        is_absent = np.equal(self.variables, None)  # type: ignore[call-overload]
        is_absent = np.pad(is_absent, (0, width + sum(form.size for form in forms) - len(is_absent)))
        sides = linear, *(argument for form in forms for argument in form.arguments)
        is_formula = all(isinstance(form, Nonlinear | Product) for form in forms)
        if not is_formula or any(side.mentions(is_absent).any() for side in sides):
            return
        before, more = (self.is_formula, self.formulas), len(is_absent) - width
        self.is_formula = np.append(self.is_formula, np.ones(more, bool))
        self.formulas = np.append(self.formulas, np.full(more, None))
        self._add_formulas(forms)
        origin = Origin(expression.name, expression.keys.names, expression.span)
        self._add_indexed(pyo.Expression, origin, expression.keys, self._operands(linear))
        self.is_formula, self.formulas = before

    def _used_columns(self) -> Bools:
        used = used_columns(self.problem)
        for _, matrix, _ in self.expressions:
            used[matrix.columns] = True
        return used & ~self.is_formula

    def _objective_bodies(self) -> list[Any]:
        return list(map(self._objective, self.objectives))

    def _block(self, path: str) -> Any:
        if path not in self.blocks:
            self.blocks[path] = pyo.Block(concrete=True)
            if path == HELPERS:
                self.model.add_component(HELPERS, self.blocks[path])
            else:
                self._attach(path, self.blocks[path])
                self.origins[self.blocks[path]] = Origin(path)
        return self.blocks[path]

    def _attach(self, path: str, component: Any) -> None:
        """Adds a component under its dotted name, with underscores after a name that is not free."""
        outer, _, name = path.rpartition(".")
        block, name, suffix = self._block(outer), name or "unnamed", ""
        while (
            hasattr(block, name + suffix)
            or (not outer and name + suffix in _OURS)
            or (suffix and path + suffix in self.declared)
        ):
            suffix += "_"
        block.add_component(name + suffix, component)

    def _add(self, origin: Origin, component: Any) -> Any:
        if origin.hidden:
            name = "".join(letter if letter.isalnum() else "_" for letter in origin.name)
            count = len(self._block(HELPERS).component_map())
            self._attach(f"{HELPERS}.{name}_{count + 1}", component)
        else:
            self._attach(origin.name, component)
        self.origins[component] = origin
        return component

    def _add_set(self, name: str, index: Index) -> None:
        first, *others = self._domain(index)
        if others:
            members = first.cross(*others)
        elif first.parent_block() is None:
            members = first
        else:
            members = pyo.Set(initialize=list(index), dimen=first.dimen)
        self._add(Origin(name, index.names), members)

    def _domain(self, index: Index) -> list[Any]:
        """A Pyomo set for each factor: the model's named set, where it has one."""
        sets = []
        for factor in index.factors:
            if (members := self.sets.get(factor)) is None or members.parent_block() is None:
                keys = list(Index([factor], index.words))
                kinds = set(map(type, keys))
                ragged = factor.width == 1 and tuple in kinds
                members = pyo.Set(initialize=keys, dimen=None if ragged else factor.width)
                if kinds != {int} and len(set(keys)) < len(keys):
                    raise ModelError("Pyomo cannot hold both `true` and 1, or `false` and 0, in one set")
                self.sets[factor] = members
            sets.append(members)
        return sets

    def _add_indexed(self, kind: Any, origin: Origin, keys: Index, expressions: list[Any]) -> Any:
        if not keys.width:
            return self._add(origin, kind(expr=expressions[0]))
        return self._add(origin, kind(*self._domain(keys), rule=_PreparedRule(expressions).rule))

    def _add_variables(self, origin: Origin, keys: Index, columns: Ints) -> None:
        problem = self.problem
        lower, upper, integer = problem.lower[columns], problem.upper[columns], problem.integer[columns]
        binary = bool(integer.all() and (lower >= 0).all() and (upper <= 1).all()) and len(columns) > 0
        domain = pyo.Binary if binary else pyo.Integers if integer.all() and len(columns) else pyo.Reals
        # Pyomo copies the first member, so only those that differ from it cost anything more.
        first = (_bounds(lower[:1])[0], _bounds(upper[:1])[0]) if len(columns) else None
        variable = self._add(origin, pyo.Var(*self._domain(keys), domain=domain, bounds=first))
        members = self.variables[columns] = objects(variable.values(), len(columns))
        for side, bounds in (("lower", lower), ("upper", upper)):
            differs = bounds != bounds[:1]
            for member, bound in zip(members[differs], _bounds(bounds[differs]), strict=True):
                setattr(member, side, bound)
        if not integer.all():
            for member in members[integer]:
                member.domain = pyo.Integers

    def _terms(self, columns: Ints, coefficients: Floats) -> list[Any]:
        terms = self.variables[columns]
        scaled = np.flatnonzero(coefficients != 1)
        columns, coefficients = columns[scaled], coefficients[scaled]
        # Terms cannot be changed, so all the rows that have the same one share it.
        firsts, places = Lookup([np.unique(coefficients, return_inverse=True)[1], columns]).groups()
        pairs = zip(coefficients[firsts].tolist(), self.variables[columns[firsts]].tolist(), strict=True)
        terms[scaled] = objects(map(MonomialTermExpression, pairs), len(firsts))[places]
        return list(terms.tolist())

    def _operands(self, linear: Linear) -> list[Any]:
        sums = self._sums(linear.matrix(len(self.is_formula)), linear.constants)
        return [
            total.args[0] if isinstance(total, LinearExpression) and total.nargs() == 1 else total
            for total in sums
        ]

    def _sums(self, matrix: Matrix, constants: Floats | None = None) -> list[Any]:
        if not self.has_formulas or not (nonlinear := matrix.only(self.is_formula)).nnz:
            return self._linear_sums(matrix, constants)
        plain = matrix.only(~self.is_formula)
        sums, has_plain = self._linear_sums(plain, constants), plain.counts > 0
        has_plain |= False if constants is None else constants != 0
        pairs = zip(nonlinear.values.tolist(), self.formulas[nonlinear.columns].tolist(), strict=True)
        terms = [formula if weight == 1 else weight * formula for weight, formula in pairs]
        for row in np.flatnonzero(nonlinear.counts).tolist():
            own = terms[nonlinear.indptr[row] : nonlinear.indptr[row + 1]]
            sums[row] = _total([*own, *sums[row].args] if has_plain[row] else own)
        return sums

    def _linear_sums(self, matrix: Matrix, constants: Floats | None = None) -> list[Any]:
        terms = self._terms(matrix.columns, matrix.values)
        rows = [terms[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]
        if constants is not None:
            for row in np.flatnonzero((constants != 0) | (matrix.counts == 0)).tolist():
                rows[row].append(constants.item(row))
        return list(map(LinearExpression, rows))

    def _objective(self, objective: Objective, as_written: bool = False) -> Any:
        (linear,) = (self._linear_sums if as_written else self._sums)(
            Matrix.of(objective.cost), np.array([objective.offset], float)
        )
        if (hessian := objective.hessian) is None:
            return linear
        kept = hessian.rows <= hessian.columns
        rows, columns = hessian.rows[kept], hessian.columns[kept]
        left = self._terms(rows, hessian.values[kept] / np.where(rows == columns, 2, 1))
        products = map(ProductExpression, zip(left, self.variables[columns].tolist(), strict=True))
        return SumExpression([linear, *products])

    def _row_bodies(self) -> Array:
        problem = self.problem
        bodies = self._sums(problem.matrix)
        empty = np.flatnonzero(problem.matrix.counts == 0).tolist()
        # Solvers skip or reject a row with no variable, though it may be what makes the model infeasible.
        any_variable = next((variable for variable in self.variables if variable is not None), None)
        if empty and any_variable is None:
            any_variable = self._add(Origin("zero", hidden=True), pyo.Var(bounds=(0, 0)))
        for row in empty:
            bodies[row] = LinearExpression([MonomialTermExpression((0, any_variable))])
        return objects(bodies, len(bodies))


class _LogicBuilder(_Builder):
    """Puts a stand-in into each row and objective that has logic, and leaves a `LoadedLogic` in the model."""

    def __init__(self, written: Problem, lowered: Problem) -> None:
        self.written, self.lowered, self.parts = written, lowered, split_logic(written, lowered)
        super().__init__(self.parts.plain)
        self.own_rows = written.row_count
        every = self.problem.objectives
        self.places = [at for at, one in enumerate(every) if _is_stated(one) or at in self.parts.objectives]
        self.objectives = [every[place] for place in self.places]
        self.stand_ins: list[Any] = []
        self.meanings: list[Any] = []
        self.corrections: list[Any] = []

    def build(self) -> Built:
        built, written, problem = super().build(), self.written, self.problem
        added = self.parts.defined | (np.arange(problem.column_count) >= written.column_count)
        added &= [variable is not None for variable in self.variables]
        domains = np.array([problem.lower[added], problem.upper[added], problem.integer[added]])
        needed = used_columns(written.replace(definitions=()))
        for _, matrix, _ in self.expressions:
            needed[matrix.columns] = True
        needed_definitions(written.definitions, needed)
        lowering = [part for part, origin in self.origins.items() if origin.lowering]
        self.origins[self.model] = LoadedLogic(
            written.definitions,
            self.variables[: written.column_count].tolist(),
            self.parts.defined[: written.column_count] & ~needed,
            [*self.variables[added], *self.corrections],
            np.hstack([domains, np.zeros((3, len(self.corrections)))]),
            self._block(HELPERS),
            [row for part in lowering if part.ctype is pyo.Constraint for row in part.values()],
            self.stand_ins,
            self.meanings,
            self.corrections,
        )
        return built

    def _used_columns(self) -> Bools:
        used = super()._used_columns() | used_columns(self.lowered)
        used[: self.written.column_count] |= used_columns(self.written)
        return used

    def _objective_bodies(self) -> list[Any]:
        bodies, pairs = super()._objective_bodies(), self.parts.objectives
        contents, meanings = (
            [self._objective(pair[side], side == 1) for pair in pairs.values()] for side in (0, 1)
        )
        for place, stand_in in zip(pairs, self._add_stand_ins("objective", contents, meanings), strict=True):
            bodies[self.places.index(place)] = SumExpression([bodies[self.places.index(place)], stand_in])
        return bodies

    def _row_bodies(self) -> Array:
        bodies, parts = super()._row_bodies(), self.parts
        contents = self._sums(parts.lowered_rows.matrix(len(self.variables)), parts.lowered_rows.constants)
        stand_ins = self._add_stand_ins("logic", contents, self._linear_sums(parts.written_rows))
        has_plain_part = (self.problem.matrix.counts > 0).tolist()
        for row, stand_in in zip(parts.rows.tolist(), stand_ins, strict=True):
            bodies[row] = SumExpression([bodies[row], stand_in]) if has_plain_part[row] else stand_in
        return bodies

    def _add_stand_ins(self, name: str, contents: list[Any], meanings: list[Any]) -> list[Any]:
        if not contents:
            return []
        keys = Index.range(1, len(contents))
        correction = pyo.Var(*self._domain(keys), bounds=(0, 0), initialize=0)
        corrections = list(self._add(Origin("correction", hidden=True), correction).values())
        sums = [SumExpression(list(pair)) for pair in zip(contents, corrections, strict=True)]
        origin = Origin(name, hidden=True, lowering=True)
        stand_ins = list(self._add_indexed(pyo.Expression, origin, keys, sums).values())
        self.stand_ins += stand_ins
        self.meanings += meanings
        self.corrections += corrections
        return stand_ins


def _relations(lower: Floats, bodies: Array, upper: Floats) -> Array:
    equal = lower == upper
    at_most, at_least = ~equal & (lower == -np.inf), ~equal & (lower > -np.inf) & (upper == np.inf)
    relations = np.empty(len(bodies), object)
    for rows, kind, sides, strictness in (
        (equal, EqualityExpression, (bodies, upper), ()),
        (at_most, InequalityExpression, (bodies, upper), (repeat(False),)),
        (at_least, InequalityExpression, (lower, bodies), (repeat(False),)),
        (~(equal | at_most | at_least), RangedExpression, (lower, bodies, upper), (repeat(False),)),
    ):
        arguments = zip(*(side[rows].tolist() for side in sides), strict=True)
        relations[rows] = objects(map(kind, arguments, *strictness), int(rows.sum()))
    return relations


def _is_stated(objective: Objective) -> bool:
    return bool(objective.name or objective.offset or objective.hessian is not None or objective.cost.any())


def _bounds(bounds: Floats) -> list[float | None]:
    return list(np.where(np.isinf(bounds), np.array(None), bounds).tolist())


def _families(declarations: Sequence[Declaration]) -> Iterator[tuple[Origin, Index, Ints]]:
    """Each name's origin, keys, and rows or columns. The parts of a block's variable are joined."""
    for group in (*by_name(declarations).values(), *([d] for d in declarations if d.hidden)):
        first = group[0]
        keys, numbers = joined(group)
        flags = first.hidden, first.lazy, first.flipped, first.two_rows, first.loose
        yield Origin(first.name, keys.names, first.span, *flags), keys, numbers
