"""Conformance of methods and transforms."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.numerics.duality import tangent_bound
from lpdsl.numerics.tolerances import NOISE
from lpdsl.pipeline import run
from lpdsl.plugin.errors import PluginError
from lpdsl.testing.compare import case, reference, require, require_agreement, require_help

_SECONDS_EACH = 20.0


def sample_problems() -> dict[str, Problem]:
    """Small problems, each with something that a method may overlook."""
    inf, make = np.inf, Problem.from_arrays
    packing = make([5, 4, 3], [[2, 3, 1], [4, 1, 2], [3, 4, 2]], -inf, [5.5, 11, 8], 0, maximize=True)
    return {
        "a covering LP": make([3, 2, 4], [[1, 1, 2], [2, 0, 3], [2, 1, 3]], [4, 5, 7], inf, 0),
        "a maximisation": packing,
        "an objective with a constant": packing.replace(objective=packing.objective._replace(offset=-40.0)),
        "equalities and free variables": make(
            [1, 2, -1], [[1, 1, 1], [1, -1, 0], [0, 1, -2]], [3, 1, -2], [3, 1, inf]
        ),
        "ranges and bounds of both signs": make(
            [-1, 2, 1],
            [[1, 1, 0], [1, -1, 3], [0, 0, 0]],
            [-1, -4, -1],
            [2, 6, 1],
            [-3, -inf, 2],
            [4, -0.5, 2],
        ),
        "no rows": make([1, -2], None, lower=[-1, 0], upper=[3, 2]),
        "no objective": make([0, 0], [[1, 1], [1, -1]], [2, -1], [4, 1]),
        "lazy rows": packing.replace(constraints=tuple(d._replace(lazy=True) for d in packing.constraints)),
        "an infeasible LP": make([1, 1], [[1, 1], [1, 2]], [3, -inf], [inf, 2], 0),
        "an unbounded LP": make([1, 1], [[1, -1]], -inf, 1, 0, maximize=True),
        "a MIP": packing.replace(integer=np.array([True, True, False])),
        "a knapsack": make([10, 13, 7, 8], [[4, 6, 3, 5]], -inf, 9, 0, 1, integer=True, maximize=True),
        "an integer covering": make([5, 7, 4], [[3, 5, 2], [2, 1, 3]], [11, 7], inf, 0, 4, integer=True),
        "integers of both signs": make([2, -3], [[2, -4], [1, 1]], [-7, 1], [3, 1], -3, 5, integer=True),
        "a feasible relaxation without integer points": make([1, 1], [[2, 2]], 3, 3, 0, 3, integer=True),
        "a QP": make([-2, -6], [[1, 1]], -inf, 2, 0, hessian=[[2, -1], [-1, 2]]),
    }


def check_method(
    method: Callable[..., Any], problems: Mapping[str, Problem] | None = None, *, tolerance: float = 1e-5
) -> dict[str, Solution]:
    """Checks that a method claims nothing false about `problems`, by default `sample_problems()`.

    It is given those that it `takes`, and may refuse one with a `ModelError`, but must solve at least one.
    Give it arguments with `functools.partial`. Returns its solutions by name.
    """
    require_help(method)
    claims: list[tuple[Problem, Solution]] = []

    # lpdsl corrects a false claim before it reports one, so the claims are noted as they are made.
    @functools.wraps(method)
    def watched(problem: Problem, *arguments: Any, **keywords: Any) -> Any:
        claim = method(problem, *arguments, **keywords)
        if isinstance(claim, Solution):
            claims.append((problem, dataclasses.replace(claim)))
        return claim

    watched.func = getattr(method, "func", method)  # type: ignore[attr-defined]

    def solve(problem: Problem, options: Options) -> Solution:
        claims.clear()
        found = run(problem, options, method=watched)
        for given, claim in claims:
            _check_claim(given, claim, tolerance)
        return found

    return _check(solve, problems, tolerance)


def _check_claim(problem: Problem, claim: Solution, tolerance: float) -> None:
    if problem.later_objectives or problem.pricers or problem.separators:
        return
    if claim.duals is not None and problem.is_plain:
        count = np.size(claim.duals)
        require(count == problem.row_count, f"it gave {count:,} duals for {problem.row_count:,} rows")
    if claim.values is not None:
        if problem.blocks:
            return
        point = problem.completed(claim.values)
        claim.values, claim.objective = point, problem.objective.at(point)
    require_agreement(problem, claim, reference(problem), tolerance)
    _check_duals(problem, claim, tolerance)


def check_transform(
    transform: Callable[..., Any], problems: Mapping[str, Problem] | None = None, *, tolerance: float = 1e-5
) -> dict[str, Solution]:
    """Like `check_method`, for a transform followed by the default method."""
    require_help(transform)
    return _check(lambda problem, options: run(problem, options, transforms=[transform]), problems, tolerance)


def _check(
    solve: Callable[[Problem, Options], Solution], problems: Mapping[str, Problem] | None, tolerance: float
) -> dict[str, Solution]:
    solutions, refusal = {}, "there are no problems"
    for name, problem in (sample_problems() if problems is None else problems).items():
        with case(name):
            try:
                found = solutions[name] = solve(problem, Options(time_limit=_SECONDS_EACH))
            except PluginError:
                raise
            except ModelError as error:
                refusal = f"it refused {name}: {error.message}"
                continue
            require_agreement(problem, found, reference(problem), tolerance)
            _check_duals(problem, found, tolerance)
    solved = any(solution.values is not None for solution in solutions.values())
    require(solved, f"it solved none of the problems{'' if solutions else f'; {refusal}'}")
    return solutions


def _check_duals(problem: Problem, found: Solution, tolerance: float) -> None:
    if found.status != "optimal" or found.duals is None or not problem.is_plain or problem.integer.any():
        return
    assert found.values is not None and found.objective is not None
    # Beside a variable without bounds, even a dual of 1e-24 in place of 0 would prove nothing.
    noise = NOISE * max(1.0, abs(found.objective))
    bound = tangent_bound(problem, found.values, np.where(np.abs(found.duals) > noise, found.duals, 0))
    proved = bound is not None and abs(bound - found.objective) <= tolerance * max(1.0, abs(found.objective))
    require(
        proved, "its duals do not prove the optimum; a dual is the objective's change per unit of a limit"
    )
