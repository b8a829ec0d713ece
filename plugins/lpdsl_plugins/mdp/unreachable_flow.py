"""Unreachable recurrent flow: visits that are feasible in the LP, though no policy gives them.

Without a discount, the LP can meet a side constraint by circling among states that it never enters. If some
feasible point does enter them, mixing in a little of it makes the loop reachable, at a cost within the
gap. If none does, those states have no visits under any policy that meets the constraints.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

import lpdsl
from lpdsl import Bools, Floats
from lpdsl_plugins.mdp import policies
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion, PolicyEvaluation

_MOST_ROUNDS = 50


def surplus_of(criterion: Criterion, point: Floats, evaluation: PolicyEvaluation) -> Floats:
    """For each state, a point's visits less those of its own policy; 0 where they agree."""
    claimed = criterion.process.by_state(point[: criterion.process.choices.size])
    surplus = claimed - criterion.process.by_state(evaluation.visits())
    return np.where(np.abs(surplus) > 1e-5 * claimed + 1e-6 * criterion.start.sum(), surplus, 0)


def refuse_unreachable(criterion: Criterion, visits: Floats, evaluation: PolicyEvaluation) -> None:
    process, surplus = criterion.process, surplus_of(criterion, visits, evaluation)
    if surplus.any():
        state = np.argmax(surplus) if surplus.max() > 0 else np.argmin(surplus)
        choice = int(np.argmax(np.where(process.owner == state, visits, -1)))
        raise lpdsl.ModelError(
            f"no policy gives the visits that meet the side constraints: the LP counts {visits[choice]:.6g} "
            f"for {process.choice_name(choice)}, and its policy gives {evaluation.visits()[choice]:.6g}",
            None,
            "without a discount, the LP can count a loop that is never entered, or one that is never left",
            "a discount below 1 or a horizon rules this out",
        )


def made_reachable(
    criterion: Criterion,
    model: lpdsl.InlinedBlock,
    solution: lpdsl.Solution,
    options: lpdsl.Options,
    best: Callable[[], BasicSolution],
) -> lpdsl.Solution:
    """A solution whose policy gives its visits, where one can be found."""
    problem, process = model.problem, criterion.process
    columns = model.columns[: process.choices.size]
    entries: list[Floats] = []
    for _ in range(_MOST_ROUNDS):
        if solution.values is None or not problem.is_plain:
            break
        values = _moved_towards(problem, solution.values, entries, options.gap)
        point = values[model.columns]
        evaluation = criterion.follow(policies.from_visits(criterion, point, best), options.overtime)
        lost = surplus_of(criterion, point, evaluation) > 0
        if not lost.any():
            note = "To meet the side constraints, the policy enters a loop very rarely and stays very long."
            return dataclasses.replace(
                solution, values=values, notes=solution.notes + (note,) * bool(entries)
            )
        entry = _entering(criterion, model._replace(problem=problem), lost, options)
        if entry.values is not None and entry.objective is not None and entry.objective > 1e-9:
            if problem.integer.any() or problem.later_objectives:
                break
            entries.append(entry.values)
        elif entry.status == "optimal" and criterion.layers == 1 and not criterion.start[lost].any():
            problem, entries = problem.tightened(columns[lost[process.owner]], upper=0), []
            solution = lpdsl.solve_problem(problem, options)
            note = (
                f"No policy that meets the side constraints reaches {process.state_name(int(lost.argmax()))}."
            )
            # These duals would prove nothing of the LP as it was, but the bound holds for every policy.
            solution = dataclasses.replace(
                solution, duals=None, reduced_costs=None, notes=(*solution.notes, note)
            )
        else:
            break
    return solution


def _moved_towards(problem: lpdsl.Problem, values: Floats, entries: list[Floats], gap: float) -> Floats:
    """Moves `values` towards points that enter the loops, as far as half the gap allows."""
    if not entries:
        return values
    step, objective = np.mean(entries, axis=0) - values, problem.objective
    loss = abs(objective.at(values + step) - objective.at(values))
    room = gap / 2 * abs(objective.at(values) - objective.offset)
    return np.asarray(values + np.clip(room / loss if loss else 1, 1e-8, 0.5) * step)


def _entering(
    criterion: Criterion, model: lpdsl.InlinedBlock, lost: Bools, options: lpdsl.Options
) -> lpdsl.Solution:
    """The feasible point with the most visits, up to 1, that enter the unreached (`lost`) states."""
    problem, process = model.problem, criterion.process
    crossing = np.zeros(problem.column_count)
    crossing[model.columns[: process.choices.size]] = (criterion.moves @ (1.0 * lost)) * ~lost[process.owner]
    # A last column counts them, and stops at 1.
    width = problem.column_count + 1
    counted = lpdsl.Problem.from_arrays(
        np.arange(width) == width - 1,
        lpdsl.Matrix.stack([problem.matrix, lpdsl.Matrix.of(np.append(crossing, -1))], width),
        np.append(problem.row_lower, 0),
        np.append(problem.row_upper, np.inf),
        np.append(problem.lower, 0),
        np.append(problem.upper, 1),
        integer=np.append(problem.integer, False),
        maximize=True,
    )
    found = lpdsl.solve_problem(counted, options)
    return found if found.values is None else dataclasses.replace(found, values=found.values[:-1])
