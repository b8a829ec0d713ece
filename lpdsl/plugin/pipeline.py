"""The way from a problem to a checked solution: transforms, method, undo, verify."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Call, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.solving.verify import verify

#: A method or transform: by name with its arguments, or the function itself.
Choice: TypeAlias = Call | Callable[..., Any]

# Most models use no plugin, block or lazy row, so what serves those is imported where it is needed.


def run(
    problem: Problem,
    options: Options,
    *,
    method: Choice | None = None,
    transforms: Sequence[Choice] = (),
    solver: str | None = None,
) -> Solution:
    """Solves by the model's transforms and then these, and by this method or solver or else the model's.

    The solution is verified against `problem`, and has its blocks' variables and outputs.
    """
    if solver is not None and method is not None:
        raise ModelError("a method and a solver are both given", None, "a solver takes the method's place")
    method = method or (problem.method if solver is None else None)
    transforms = (*problem.transforms, *transforms)
    if method is None and solver is None and not transforms:
        solution = solve_problem(problem, options)
    elif _is_highs(method) and not transforms:
        solution = _verified(problem, highs(problem, options), options)
    else:
        from lpdsl.plugin.chain import Chain

        solution = Chain(transforms, method, solver, options).solve(problem)
    if problem.blocks:
        from lpdsl.plugin.answers import outputs

        solution.outputs = {**solution.outputs, **outputs(problem, solution)}
    return solution


def transformed(problem: Problem, transforms: Sequence[Choice] = ()) -> Problem:
    """The plain problem that the model's transforms and then these make, to be exported."""
    if not problem.transforms and not transforms:
        return problem.whole()
    from lpdsl.plugin.chain import Chain

    return Chain((*problem.transforms, *transforms), None, None, Options()).transform(problem).whole()


def solve_problem(problem: Problem, options: Options | None = None) -> Solution:
    """Solves any problem by the default route, and verifies the answer.

    The problem's own `transform` and `solve with` statements are not followed.
    """
    options = options or Options()
    return _verified(problem, by_default(problem, options), options)


def highs(problem: Problem, options: Options, search: Literal["rounds", "tree"] | None = None) -> Solution:
    """Simplex, interior point, and branch and bound by HiGHS. Named, it bypasses a block's own algorithm.

    `search` is for a MIP with lazy rows: "rounds" repeats HiGHS's own search until no row is violated, and
    "tree" adds rows within one search over warm LPs. It is "rounds" unless a block prefers the tree.
    """
    search = search or ("tree" if any(placed.block.prefers_tree for placed in problem.blocks) else "rounds")
    if not problem.blocks and not problem.definitions:
        return _with_lazy_rows(problem, options, search)
    from lpdsl.plugin.expand import expand

    expanded = expand(problem, whole=False, options=options)
    return expanded.restore(_with_lazy_rows(expanded.problem, options, search))


def by_default(problem: Problem, options: Options) -> Solution:
    """A block's specialised algorithm where one applies, and otherwise HiGHS. Not yet verified."""
    if len(problem.blocks) == 1:
        from lpdsl.plugin.special import specialised

        if (solution := specialised(problem, options)) is not None:
            return solution
    return highs(problem, options)


def _is_highs(method: Choice | None) -> bool:
    return isinstance(method, Call) and method.name == "highs" and not method.arguments


def _with_lazy_rows(problem: Problem, options: Options, search: Literal["rounds", "tree"]) -> Solution:
    from lpdsl.solving.solve import solve_problem as solve_rows

    if not any(declaration.lazy for declaration in problem.constraints):
        return solve_rows(problem, options, search=search)
    from lpdsl.plugin.lazy import defer_rows

    deferred = defer_rows(problem)
    return deferred.restore(solve_rows(deferred.problem, options, search=search))


def _verified(problem: Problem, solution: Solution, options: Options) -> Solution:
    if not problem.blocks:
        return verify(problem, solution, options)
    from lpdsl.plugin.verdict import judged

    return judged(problem, solution, options)
