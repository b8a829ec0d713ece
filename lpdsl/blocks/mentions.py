"""What a model does with its blocks: which of their members it uses, and whether a block stands alone."""

from __future__ import annotations

from typing import NamedTuple, TypeVar, overload

import numpy as np

from lpdsl.core.arrays import Bools, Ints
from lpdsl.core.block import Block, Placement
from lpdsl.core.errors import ModelError, Span
from lpdsl.core.problem import Problem

B = TypeVar("B", bound=Block)


class Uses(NamedTuple):
    """Where each column matters. One that is only reported is in none of these."""

    in_rows: Bools
    in_costs: Bools
    #: As an argument of logic or of a product.
    in_forms: Bools

    @property
    def anywhere(self) -> Bools:
        return self.in_rows | self.in_costs | self.in_forms


def uses_of(problem: Problem) -> Uses:
    in_rows, in_costs, in_forms = np.zeros((3, problem.column_count), bool)
    in_rows[problem.matrix.columns] = True
    if problem.separators:  # Nobody knows which columns their rows will name.
        in_rows[:] = True
    for objective in problem.objectives:
        in_costs[np.flatnonzero(objective.cost)] = True
        if objective.hessian is not None:
            in_forms[objective.hessian.columns] = True
    # Even a form whose value nothing uses may constrain its argument, as `piecewise` does.
    for definition in problem.definitions:
        in_forms[definition.inputs] = True
    return Uses(in_rows, in_costs, in_forms)


def mentioned_in(placement: Placement, chosen: Bools | None = None) -> dict[str, Ints]:
    """For each of a block's names, the positions of the members that are linked to the `chosen` columns."""
    parts: dict[str, list[Ints]] = {}
    for name, positions, columns in placement.links:
        parts.setdefault(name, []).append(positions if chosen is None else positions[chosen[columns]])
    return {name: np.sort(np.concatenate(positions)) for name, positions in parts.items()}


def objective_weight(problem: Problem, placement: Placement) -> float:
    """The coefficient of the block's objective in the model's."""
    links = (link for link in placement.links if link.name == placement.block.objective)
    return sum((float(problem.objective.cost[link.columns].sum()) for link in links), 0.0)


def has_objective_of(problem: Problem, placement: Placement) -> bool:
    """Whether the model's only objective is the block's, scale and constant aside."""
    objective, block = problem.objective, placement.block
    if problem.later_objectives or objective.hessian is not None:
        return False
    if block.objective is None:
        return not objective.cost.any()
    weight = objective_weight(problem, placement)
    same_way = (weight > 0) == (objective.maximize == block.maximize)
    return weight != 0 and same_way and int(np.count_nonzero(objective.cost)) == 1


def _obstacle(problem: Problem) -> tuple[str, Span | None] | None:
    """What keeps a model's first block from standing alone, and where it is."""
    first, *others = problem.blocks
    if others:
        return f"the second block `{others[0].name}`", others[0].span
    if problem.row_count:
        row = next((c for c in problem.constraints if c.keys.size and not c.hidden), None)
        return (f"the side constraint `{row.name}`", row.span) if row else ("side constraints", None)
    if problem.separators or problem.pricers:
        return "rows or columns that a transform adds", None
    for variable in problem.variables:
        if variable.keys.size and not variable.hidden:
            return f"the model's own variable `{variable.name}`", variable.span
    if problem.definitions or not has_objective_of(problem, first):
        return f"an objective other than that of `{first.name}`", problem.objective.span
    return None


def stands_alone(problem: Problem) -> bool:
    """Whether the model is one block under its own objective. What it only reports does not count."""
    return bool(problem.blocks) and _obstacle(problem) is None


@overload
def lone_block(problem: Problem, kind: type[B]) -> B: ...
@overload
def lone_block(problem: Problem, kind: str = "") -> Block: ...
def lone_block(problem: Problem, kind: type[Block] | str = "") -> Block:
    """The model's one block, of this class or kind, standing alone; else an error that says why not."""
    if isinstance(kind, str):
        fits, name = [p for p in problem.blocks if kind in ("", p.block.kind)], kind
    else:
        fits, name = [p for p in problem.blocks if isinstance(p.block, kind)], kind.kind or kind.__name__
    if not fits:
        wanted = f"a block of the kind `{name}`" if name else "a block"
        raise ModelError(f"this method needs a model with {wanted}")
    if obstacle := _obstacle(problem):
        what, span = obstacle
        hint = "leave the method out: the default one solves the model as it is"
        raise ModelError(f"this method solves `{fits[0].name}` alone, and cannot honour {what}", span, hint)
    return fits[0].block
