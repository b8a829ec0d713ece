"""Writes a model's blocks and logic out as rows, and reads a solution back in the model's terms.

The model's columns and rows keep their numbers, and the new ones follow. A block's variables, constraints,
sets and linear expressions are named "block.name". The members that the model mentions keep the columns of
their linking variables, so one variable may be several declarations of one name; `block_columns` joins them.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from lpdsl.blocks.answers import checked, with_answers
from lpdsl.blocks.inline import Inliner
from lpdsl.blocks.mentions import objective_weight
from lpdsl.core.arrays import Floats, Ints, padded
from lpdsl.core.errors import ModelError, NonlinearError
from lpdsl.core.index import Index
from lpdsl.core.members import by_name, joined
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Reduction, Solution, Status
from lpdsl.numerics.tolerances import EPSILON, ROUNDING
from lpdsl.plugin.errors import blaming

#: Up to this many columns, blocks are written out in full beside the model's integers.
_MOST_UNPRICED = 250_000
#: And up to this many under a quadratic objective, whose search cannot price.
_MOST_UNPRICED_QUADRATIC = 5_000


def expand(
    problem: Problem,
    whole: bool,
    *,
    pricers: bool = True,
    logic: bool = True,
    nonlinear: bool = False,
    options: Options | None = None,
) -> Reduction:
    """The problem without blocks or definitions.

    With `whole` it is plain, or refused if that is too large. Otherwise it may have separators and, unless
    `pricers` is false, pricers; these keep state, so expand the model afresh for each solve. With
    `logic` false, only the blocks are written out. With `nonlinear`, nonlinear forms stay as definitions;
    otherwise they are refused. `options` limits the blocks' own searches.
    """
    expansion = Expansion(problem, whole, pricers, logic, options, nonlinear=nonlinear)
    return Reduction(expansion.problem, expansion.restore)


def block_columns(problem: Problem, name: str) -> tuple[Index, Ints]:
    """The keys of a variable of an expanded problem, such as "move.plan", and the column of each key."""
    return joined(by_name(problem.variables).get(name) or [problem.variable(name)])


class Expansion:
    def __init__(
        self,
        model: Problem,
        whole: bool,
        pricers: bool = True,
        logic: bool = True,
        options: Options | None = None,
        own_search: bool = False,
        nonlinear: bool = False,
    ) -> None:
        """As for `expand`. With `own_search`, a block will solve it, and can price even in a QP."""
        if (whole and model.separators) or (model.pricers and (whole or not pricers or model.blocks)):
            parts = "columns" if model.pricers else "rows"
            raise ModelError(
                f"the problem cannot be written out whole: some of its {parts} are found while solving",
                None,
                "the default method solves it; a transform that adds them must come last",
            )
        self.model = model
        #: Whether `Block.narrow` added bounds, the solution that it found, and whether a limit stopped it.
        self.narrowed = False
        self._known: Floats | None = None
        self._was_stopped = False
        inliner = Inliner(model, whole, pricers, options)
        try:
            self.problem = _lowered(inliner, nonlinear) if logic else inliner.problem
        except NonlinearError:
            raise
        except ModelError:
            # The bounds that logic needs may follow only from rows that were left out or are incomplete.
            partial = inliner.open_rows or any(index_map.own.separators for index_map in inliner.index_maps)
            inliner = Inliner(model, True, options=options) if partial else inliner
            self.narrowed = narrowed(inliner, options := options or Options())
            if self.narrowed:
                self._known, self._was_stopped = inliner.problem.start, options.should_stop()
            elif not partial:
                raise
            self.problem = _lowered(inliner, nonlinear)
        if logic and _is_better_unpriced(self.problem, inliner, own_search):
            inliner = Inliner(model, whole, pricers=False, options=options)
            self.problem = _lowered(inliner, nonlinear)
        self.index_maps = inliner.index_maps

    def _after_narrowing(self, solution: Solution) -> Solution:
        if self._was_stopped:
            status: Status = "unknown" if solution.values is None else "feasible"
            solution = dataclasses.replace(solution, status=status, bound=None)
        is_settled = solution.status not in ("unknown", "feasible")
        if is_settled or self._known is None or np.isnan(self._known).any():
            return solution
        known = padded(self._known, self.problem.column_count)
        goal = self.problem.objective
        if solution.values is not None and goal.sense * (goal.at(solution.values) - goal.at(known)) <= 0:
            return solution
        return dataclasses.replace(solution, status="feasible", values=known, duals=None, reduced_costs=None)

    def restore(self, solution: Solution) -> Solution:
        solution = self._after_narrowing(solution)
        model, values = self.model, solution.values
        columns = model.column_count, self.problem.column_count, bool(model.pricers)
        duals = _cut(solution.duals, model.row_count, self.problem.row_count, bool(model.separators))
        reduced = _cut(solution.reduced_costs, *columns)
        own = dataclasses.replace(solution, values=_cut(values, *columns), reduced_costs=reduced, duals=duals)
        if own.status == "optimal" and values is not None and own.bound is not None:
            own.bound = self._without_rounding(own.bound, values)
        if values is None or not self.index_maps:
            return own
        answers = {}
        for index_map in self.index_maps:
            placement = index_map.placement
            point = index_map.columns.pick(values)
            answer = index_map.answer(solution, point, objective_weight(model, placement))
            complete = index_map.formulation.pricer is None and not index_map.own.separators
            known = (index_map.own, point) if complete else None
            answers[placement.name] = checked(model, placement, answer, known)
        return with_answers(model, own, answers)

    def _without_rounding(self, bound: float, values: Floats) -> float:
        """Multiplying out `(x - 1e6)^2` leaves huge terms, in whose last digits a bound is lost."""
        model, written = self.model, self.problem.objective
        if written.hessian is None or not (model.definitions or model.blocks):
            return bound
        error = ROUNDING * abs(written.offset - model.objective.offset) + EPSILON * written.terms_at(values)
        value = model.objective.at(model.completed(values[: model.column_count]))
        return value if abs(value - bound) <= error else bound


def _cut(array: Floats | None, count: int, added: int, keep_added: bool) -> Floats | None:
    """The first `count` numbers, and then those of what the model's own oracles added."""
    if array is None:
        return None
    return np.concatenate([array[:count], array[added:]]) if keep_added else array[:count]


def _is_better_unpriced(problem: Problem, inliner: Inliner, own_search: bool) -> bool:
    """Whether to write priced blocks out in full, since pricing proves only the relaxation of a MIP."""
    priced = [index_map for index_map in inliner.index_maps if index_map.formulation.pricer is not None]
    if not (priced and problem.integer.any()):
        return False
    size = sum(index_map.placement.block.whole_size() for index_map in priced)
    if not any(index_map.own.integer.any() for index_map in priced):
        return size <= _MOST_UNPRICED
    return "quadratic" in problem.features and not own_search and size <= _MOST_UNPRICED_QUADRATIC


def narrowed(inliner: Inliner, options: Options) -> bool:
    """Lets each block add bounds that keep every optimum, and says whether any did."""
    before = inliner.problem
    for index_map in inliner.index_maps:
        with blaming(index_map.origin, index_map.placement.span):
            narrower = index_map.placement.block.narrow(inliner.problem, index_map.columns.numbers, options)
        inliner.problem = narrower or inliner.problem
    return inliner.problem is not before


def _lowered(inliner: Inliner, nonlinear: bool) -> Problem:
    problem = inliner.problem
    if not problem.definitions:
        return problem
    from lpdsl.logic import lower

    if not inliner.open_rows:
        return lower(problem, nonlinear)
    # A big-M is derived from the rows, and must not be from one that lacks some of its columns.
    rows = np.concatenate(inliner.open_rows)
    lowered = lower(_with_row_bounds(problem, rows, -np.inf, np.inf), nonlinear)
    return _with_row_bounds(lowered, rows, problem.row_lower[rows], problem.row_upper[rows])


def _with_row_bounds(problem: Problem, rows: Ints, lower: Floats | float, upper: Floats | float) -> Problem:
    row_lower, row_upper = problem.row_lower.copy(), problem.row_upper.copy()
    row_lower[rows], row_upper[rows] = lower, upper
    return problem.replace(row_lower=row_lower, row_upper=row_upper)
