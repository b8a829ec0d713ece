"""Solvers stop short of infinity, and of where a term has no value, and may call that point optimal."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.grow import with_rows
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.terms import column_text
from lpdsl.logic.box import BoundBox
from lpdsl.logic.nonlinear.curvature import curvature_of
from lpdsl.logic.nonlinear.exp import Exp
from lpdsl.logic.nonlinear.form import nonlinear_forms
from lpdsl.logic.nonlinear.log import Log
from lpdsl.logic.nonlinear.power import Power
from lpdsl.numerics.tolerances import COMPUTED, HUGE_BOUND

#: Solvers take a number of this size for infinite.
_INFINITE = 1e20


def near_pole(problem: Problem, point: Floats | None) -> str | None:
    """A sentence that names a huge value, or a term such as `log(x)` whose x can be 0 and all but is.

    Without a point, it says why a solver may have missed every solution.
    """
    if point is None:
        return _out_of_reach(problem, always=True)
    box = BoundBox(problem.lower, problem.upper, problem.integer)
    for form in nonlinear_forms(problem):
        for argument, _, is_pole in form.restrictions():
            if not (near := is_pole & (np.abs(argument.at(point)) <= COMPUTED)).any():
                continue
            least, most = box.range(argument)
            if (near := near & (least <= 0) & (most >= 0)).any():
                term = column_text(problem, int(form.columns[form.groups[near.argmax()]]), 60)
                return f"The search ended where {term} has no value; keep its argument away from 0."
    if (is_far := np.abs(point) > HUGE_BOUND).any():
        name = column_text(problem, int(is_far.argmax()), 60)
        return f"{name} grew beyond what the solver can handle, so the model may be unbounded."
    return _out_of_reach(problem, always=False) if problem.objective.cost.any() else None


def _out_of_reach(problem: Problem, always: bool) -> str | None:
    """`log(1 + exp(x)) >= 60` asks for an argument that is infinite to a solver, which then rules it out.

    Unless `always`, only a logarithm or a root that is better larger counts: those make such a value small.
    """
    forms, is_exp = nonlinear_forms(problem), np.zeros(problem.column_count, bool)
    defined = problem.defined_columns()
    for form in forms:
        is_exp[form.columns] = isinstance(form, Exp)
        if always and isinstance(form, Exp):
            curvature = curvature_of(problem)
            if (is_huge := (curvature.up & (curvature.box.upper > _INFINITE))[form.columns]).any():
                return _beyond(problem, form.columns[is_huge], "")
        is_slow = isinstance(form, Log) or (isinstance(form, Power) and form.exponents < 1)
        for argument in form.arguments:
            if not (is_nested := argument.mentions(defined)).any():
                continue
            curvature, columns = curvature_of(problem), form.columns[form.groups]
            most = np.abs(curvature.box.range(argument)).max(axis=0)
            # Other terms grow so slowly that only huge bounds on their variables suggest such values.
            is_huge = (most > _INFINITE) & (np.isfinite(most) & is_nested | argument.mentions(is_exp))
            if (is_huge := is_huge & (curvature.up[columns] & is_slow | always)).any():
                return _beyond(problem, columns[is_huge], "the argument of ")
    return None


def _beyond(problem: Problem, columns: Ints, part: str) -> str:
    term = column_text(problem, int(columns[0]), 60)
    return f"The solver cannot search where {part}{term} passes 1e20; bound it."


def away_from_poles(problem: Problem) -> Problem:
    """With rows that keep the x of `log(x)` or `1 / x` just off 0, where x has one sign.

    SCIP's presolve may otherwise fix x at 0, and then rule out every better solution.
    """
    box, defined = BoundBox(problem.lower, problem.upper, problem.integer), problem.defined_columns()
    for form in nonlinear_forms(problem):
        for argument, restricted, is_pole in form.restrictions():
            if not is_pole.any():
                continue
            least, most = box.range(argument)
            signs = np.select([(least == 0) | restricted & (least < 0), most == 0], [1.0, -1.0], 0)
            if len(rows := np.flatnonzero(signs * (is_pole & ~argument.mentions(defined)))):
                sizes = argument.take(rows).times(signs[rows])
                lower, upper = COMPUTED / 2 - sizes.constants, np.full(len(rows), np.inf)
                problem = with_rows(problem, Rows(sizes.matrix(problem.column_count), lower, upper))
    return problem


def is_held_at_pole(problem: Problem, box: BoundBox) -> bool:
    """Whether these bounds leave some term no value, as `x <= 0` does to `log(x)`."""
    for form in nonlinear_forms(problem):
        for argument, restricted, is_pole in form.restrictions():
            least, most = box.range(argument)
            if (is_pole & (most <= 0) & (restricted | (least >= 0))).any():
                return True
    return False
