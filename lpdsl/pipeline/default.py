"""Follows a route: reformulate, run the method, restore, verify. Every solve comes through here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeAlias

from lpdsl.core.errors import ModelError, NonlinearError
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution, Solve, Stopped, why_stopped
from lpdsl.numerics.verify import verify
from lpdsl.pipeline.route import Method, Route, nonlinear_among, route_for
from lpdsl.plugin.takes import takes
from lpdsl.solvers import methods as built_in

# Most models use no plugin, block or second objective, so what serves those is imported where it is needed.

SearchName: TypeAlias = Literal["rounds", "tree"]

#: With fewer entries, HiGHS first gets a brief try, since it mostly ends before another process could start.
SMALL_LP, _SMALL_MIP = 30_000, 3_000
#: With fewer entries, an LP is never raced.
_TINY_LP = 5_000
#: With fewer entries, lazy rows save no time, and a solver that has them all judges slight misses better.
_TINY_LAZY = 100
_BRIEF_LP_SECONDS, _BRIEF_MIP_SECONDS = 0.1, 0.04

_SIMPLEX, _OUTER = Method.of(built_in.simplex), Method.of(built_in.outer_approximation)
_MIP = Method.of(built_in.mip_search, "MIP search")
_QUADRATIC = (Method.of(built_in.interior_point), _OUTER)
#: The first that accepts a problem gets it.
_BUILT_IN: dict[SearchName, tuple[Method, ...]] = {
    "rounds": (
        _SIMPLEX,
        _MIP,
        Method.of(built_in.row_and_column_generation),
        *_QUADRATIC,
    ),
    "tree": (_SIMPLEX, Method.of(built_in.branch_and_cut), *_QUADRATIC),
}


def solve_problem(problem: Problem, options: Options | None = None) -> Solution:
    """Solves any problem by the default route, and verifies the answer.

    The problem's own `transform` and `solve with` statements are not followed.
    """
    options = options or Options()
    try:
        if "nonlinear" in problem.features:
            return follow(_NONLINEAR, problem, options)
        if len(problem.blocks) == 1 and (solution := _by_block(problem, options)):
            return solution
        if "lazy" in problem.features and problem.matrix.nnz < _TINY_LAZY:
            problem = problem.replace(constraints=tuple(d._replace(lazy=False) for d in problem.constraints))
        if options.solver_options and _turns_out_nonlinear(problem):
            return follow(_NONLINEAR, problem, options)
        own = built_in.with_highs_options(options)
        return follow(_default_methods(problem, own), problem, own, _NONLINEAR)
    except Stopped:
        return Solution("unknown", notes=(why_stopped(options),))


def _turns_out_nonlinear(problem: Problem) -> bool:
    """Solving would show it too, but options must be checked first, and may be meant for SCIP."""
    from lpdsl.numerics.convexity import require_convex

    try:
        if problem.features & {"quadratic", "logic"} and not problem.blocks:
            require_convex(route_for(problem, _built_in(problem), Options()).reduction.problem)
    except NonlinearError:
        return True
    return False


def _by_block(problem: Problem, options: Options) -> Solution | None:
    from lpdsl.pipeline.fallback import confirmed
    from lpdsl.pipeline.special import specialised

    try:
        solution = specialised(problem, options)
    except NonlinearError:
        return None
    if solution is None:
        return None
    solution.method = solution.method or "auto"
    return confirmed(problem, solution, options, highs, f"`{problem.blocks[0].name}`")


def _default_methods(problem: Problem, options: Options) -> tuple[Method, ...]:
    """The built-in methods, with `auto` in front unless HiGHS has been given options."""
    methods = _built_in(problem)
    if options.solver_options:
        return methods
    is_only_logic = problem.definitions and problem.features <= {"integers", "continuous", "logic"}
    mip = _AUTO_MIP._replace(solve=partial(_auto_mip, written=problem)) if is_only_logic else _AUTO_MIP
    return (_AUTO_LP, _SIMPLEX, mip, *methods) if _MIP in methods else (_AUTO_LP, *methods)


def may_race(problem: Problem) -> bool:
    """Whether the default route could come to a race, as far as can be told before it is followed."""
    if (
        problem.method
        or problem.transforms
        or problem.features & {"blocks", "quadratic", "nonlinear", "lazy"}
    ):
        return False
    return problem.matrix.nnz >= SMALL_LP or bool(problem.features & {"integers", "logic"})


def _may_outgrow_simplex(problem: Problem, options: Options) -> bool:
    # A series of small solves does better to keep its basis.
    is_alone = options.threads == 1 or options.memory is not None
    return problem.matrix.nnz >= (SMALL_LP if is_alone else min(SMALL_LP, _TINY_LP))


@takes(integers=False, quadratic=False)
def _auto_lp(problem: Problem, options: Options) -> Solution:
    is_small = problem.matrix.nnz < SMALL_LP
    if is_small and (found := _briefly(built_in.simplex, problem, options, _BRIEF_LP_SECONDS)):
        return found
    from lpdsl.pipeline.auto import solve_lp

    return solve_lp(problem, options)


@takes(quadratic=False)
def _auto_mip(problem: Problem, options: Options, written: Problem | None = None) -> Solution:
    is_alone = options.threads == 1 or (options.learned is not None and not options.learned.may_race)
    is_small = problem.matrix.nnz < _SMALL_MIP and not is_alone
    if is_small and (found := _briefly(built_in.mip_search, problem, options, _BRIEF_MIP_SECONDS)):
        return found
    from lpdsl.pipeline.auto import solve_mip

    return solve_mip(problem, options, written)


def _briefly(solve: Solve, problem: Problem, options: Options, seconds: float) -> Solution | None:
    """`None` if the solve needs longer, so that it must be begun again."""
    brief = options.within(seconds)
    found = solve(problem, brief)
    return found if options.should_stop() or not brief.should_stop() else None


@takes("nonlinear")
def _auto_nonlinear(problem: Problem, options: Options) -> Solution:
    from lpdsl.pipeline.nonlinear import solve_nonlinear

    return solve_nonlinear(problem, options)


_NONLINEAR = nonlinear_among([Method.of(_auto_nonlinear, "auto")])
_AUTO_LP = Method.of(_auto_lp, "auto")._replace(suits=_may_outgrow_simplex)
_AUTO_MIP = Method.of(_auto_mip, "auto")


@takes("structure")
def highs(problem: Problem, options: Options, search: Literal["rounds", "tree"] | None = None) -> Solution:
    """Simplex, interior point, and branch and bound by HiGHS. Named, it bypasses a block's own algorithm.

    `search` is for a MIP with lazy rows: "rounds" repeats HiGHS's own search until no row is violated, and
    "tree" adds rows within one search over warm LPs. It is "rounds" unless a block prefers the tree.
    """
    return follow(_built_in(problem, search), problem, built_in.with_highs_options(options))


def _built_in(problem: Problem, search: SearchName | None = None) -> tuple[Method, ...]:
    prefers_tree = any(placed.block.prefers_tree for placed in problem.blocks)
    return _BUILT_IN[search or ("tree" if prefers_tree else "rounds")]


def follow(
    methods: Sequence[Method], problem: Problem, options: Options, nonlinear: Sequence[Method] = ()
) -> Solution:
    """The verified solution by the first of these methods that the problem can be reformulated for.

    A problem that is or turns out to be nonlinear goes to the methods of `nonlinear` instead.
    """
    if nonlinear and "nonlinear" in problem.features:
        return follow(nonlinear, problem, options)
    try:
        route = route_for(problem, methods, options)
        if options.log:
            options.log(f"route: {route}")
        claim = _solver_of(route, methods)(route.reduction.problem, options)
    except NonlinearError:
        # A product in a row, or an objective that is not convex, shows only on the way.
        if not nonlinear:
            raise
        return follow(nonlinear, problem, options)
    solution, method = route.reduction.restore(claim), route.method
    solution.method = solution.method or claim.method or ("highs" if method.is_built_in else method.name)
    if not problem.blocks and not problem.pricers:
        return verify(problem, solution, options)
    from lpdsl.pipeline.verdict import judged

    return judged(problem, solution, options)


def _solver_of(route: Route, methods: Sequence[Method]) -> Solve:
    """The route's method, within the loop that several objectives or a quadratic one may need."""
    method = route.method
    if route.is_lexicographic:
        from lpdsl.pipeline.lexicographic import lexicographic

        with_slack = bool(method.origin) or method.is_nonlinear
        return lambda problem, options: lexicographic(
            problem, partial(_stage, methods, options), options, with_slack=with_slack
        )
    if route.reduction.problem.objective.hessian is not None and "blocks" not in method.accepts:
        from lpdsl.pipeline.nearly_convex import solve_nearly_convex

        return lambda problem, options: solve_nearly_convex(problem, method.solve, options)
    return method.solve


def _stage(
    methods: Sequence[Method], options: Options, stage: Problem, held: Sequence[Objective]
) -> Solution:
    """Solves for one objective. Only one method can hold earlier quadratic ones beside integers."""
    if held and _OUTER not in methods:
        name = held[0].name
        message = f"only the default method can hold the quadratic `{name}` while it optimises another"
        raise ModelError(message, held[0].span)
    holding = _OUTER._replace(solve=partial(built_in.outer_approximation, held=held))
    return follow([holding] if held else methods, stage, options)
