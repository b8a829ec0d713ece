"""Chooses a route: the reformulations that leave only what a method accepts, or a refusal by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lpdsl.core.errors import ModelError, NonlinearError
from lpdsl.core.features import Feature, first_named
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Reduction, Solution
from lpdsl.numerics.tolerances import DROPPED
from lpdsl.plugin.takes import accepted_by
from lpdsl.reformulate.residue import without_residue


class Method(NamedTuple):
    """A way to solve any problem that has no features but those that it `accepts`."""

    name: str
    accepts: frozenset[Feature]
    solve: Callable[[Problem, Options], Solution]
    #: For a plugin's, how messages name it: "the method `sinkhorn` of the package lpdsl".
    origin: str = ""

    is_built_in: bool = False
    is_nonlinear: bool = False
    #: Whether it is worth using on a problem that it accepts. The last method to accept one must say so.
    suits: Callable[[Problem, Options], bool] = lambda problem, options: True

    @classmethod
    def of(cls, function: Callable[..., Any], name: str = "") -> Method:
        return cls(name or function.__name__.replace("_", " "), accepted_by(function), function, "", True)


class Route(NamedTuple):
    #: The names of the reformulations, and all of them as one reduction.
    steps: tuple[str, ...]
    reduction: Reduction
    method: Method

    @property
    def is_lexicographic(self) -> bool:
        """Whether the objectives must be given to the method one at a time."""
        return bool(self.reduction.problem.later_objectives) and "objectives" not in self.method.accepts

    def __str__(self) -> str:
        steps = [*self.steps, *["one objective at a time"] * self.is_lexicographic, self.method.name]
        return " -> ".join(steps)


def nonlinear_among(methods: Sequence[Method]) -> list[Method]:
    """Those that take nonlinear terms, each as it takes them: with no logic around them, and no Hessian."""
    return [
        method._replace(accepts=method.accepts - {"logic", "quadratic"}, is_nonlinear=True)
        for method in methods
        if "nonlinear" in method.accepts and "blocks" not in method.accepts
    ]


def route_for(problem: Problem, methods: Sequence[Method], options: Options) -> Route:
    """To the first of these methods that accepts what is left once all that none accepts is reformulated.

    Nonlinear terms are a `NonlinearError`, unless the methods come from `nonlinear_among`.
    """
    first = methods[0]
    accepted = first.accepts.union(*[method.accepts for method in methods])
    if not first.is_nonlinear and "blocks" not in accepted:
        accepted -= {"nonlinear"}
    steps: list[str] = []
    reduction = Reduction.unchanged(problem)
    for name, is_needed, reformulate in _REFORMULATIONS:
        if is_needed(reduction.problem, accepted, first):
            before = reduction.problem
            reduction = reduction.then(lambda current: reformulate(current, accepted, options))  # noqa: B023
            steps += [name] * (reduction.problem is not before)
    # Lazy rows are rows all the same, and objectives can be taken one at a time.
    left = reduction.problem.features - {"lazy", "objectives"}
    for method in methods:
        if left <= method.accepts and method.suits(reduction.problem, options):
            return Route(tuple(steps), reduction, method)
    words, span = first_named(reduction.problem, left - methods[-1].accepts)
    origin = methods[-1].origin or f"the solver `{methods[-1].name}`"
    error = NonlinearError if (left - methods[-1].accepts) & {"nonlinear", "quadratic"} else ModelError
    raise error(f"{origin} cannot take {words}", span, "the default method can")


def _as_rows(problem: Problem, accepted: frozenset[Feature], options: Options) -> Reduction:
    from lpdsl.reformulate.expand import expand

    # A method that prices cannot tell which rows are complete enough to give a big-M.
    whole, logic = "separators" not in accepted, "logic" not in accepted or "pricers" in accepted
    pricers, nonlinear = "pricers" in accepted, "nonlinear" in accepted
    return expand(problem, whole, pricers=pricers, logic=logic, nonlinear=nonlinear, options=options)


def _without_hessian(problem: Problem, accepted: frozenset[Feature], options: Options) -> Reduction:
    from lpdsl.reformulate.nonlinear_objective import with_nonlinear_objective

    return with_nonlinear_objective(problem)


def _as_cones(problem: Problem, accepted: frozenset[Feature], options: Options) -> Reduction:
    from lpdsl.reformulate.second_order import with_cones

    return with_cones(problem)


def _deferred(problem: Problem, accepted: frozenset[Feature], options: Options) -> Reduction:
    from lpdsl.reformulate.lazy import defer_rows

    return defer_rows(problem)


#: In order: a name, whether a problem needs it given what is accepted and by whom, and the reformulation.
_REFORMULATIONS: tuple[
    tuple[
        str,
        Callable[[Problem, frozenset[Feature], Method], object],
        Callable[[Problem, frozenset[Feature], Options], Reduction],
    ],
    ...,
] = (
    (
        "blocks and logic as rows",
        lambda p, accepted, _: p.features & {"blocks", "logic"} - accepted,
        _as_rows,
    ),
    (
        "the objective as a nonlinear term",
        lambda p, _, method: method.is_nonlinear and "quadratic" in p.features,
        _without_hessian,
    ),
    ("quadratic rows as cones", lambda p, _, method: method.is_nonlinear and not p.integer.any(), _as_cones),
    (
        "rounding residue dropped",
        lambda p, _, method: not method.origin and p.matrix.least_size <= DROPPED,
        lambda p, *_: without_residue(p),
    ),
    (
        "lazy rows to a separator",
        lambda p, accepted, _: "lazy" in p.features and "lazy" not in accepted and "separators" in accepted,
        _deferred,
    ),
)
