"""What a problem holds that a method might not take. This is the one place that works it out."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from lpdsl.core.arrays import some
from lpdsl.core.errors import Span

if TYPE_CHECKING:
    from lpdsl.core.problem import Problem

Feature: TypeAlias = Literal[
    "integers",
    "continuous",
    "quadratic",
    "nonlinear",
    "objectives",
    "logic",
    "blocks",
    "lazy",
    "separators",
    "pricers",
]


class _Test(NamedTuple):
    #: What a message calls it.
    words: str
    is_present: Callable[[Problem], object]
    #: Where the model first has it.
    span: Callable[[Problem], Span | None] = lambda problem: None


def _nonlinear(problem: Problem) -> list[Any]:
    """Some products show that they are only once the logic is lowered."""
    forms: tuple[Any, ...] = problem.definitions
    return [form for form in forms if hasattr(form, "is_nonlinear_in") and form.is_nonlinear_in(problem)]


_TESTS: dict[Feature, _Test] = {
    "integers": _Test(
        "integer variables", lambda p: some(p.integer), lambda p: p.variable_at(int(p.integer.argmax())).span
    ),
    "continuous": _Test(
        "continuous variables",
        lambda p: some(~p.integer & (p.lower != p.upper)),
        lambda p: p.variable_at(int((~p.integer & (p.lower != p.upper)).argmax())).span,
    ),
    "quadratic": _Test(
        "a quadratic objective",
        lambda p: [goal for goal in p.objectives if goal.hessian is not None],
        lambda p: next(goal.span for goal in p.objectives if goal.hessian is not None),
    ),
    "nonlinear": _Test("nonlinear terms", _nonlinear, lambda p: _nonlinear(p)[0].span),
    "objectives": _Test("several objectives", lambda p: p.later_objectives, lambda p: p.objectives[1].span),
    "logic": _Test(
        "logic", lambda p: [form for form in p.definitions if not getattr(form, "is_lowered", False)]
    ),
    "blocks": _Test("blocks", lambda p: p.blocks, lambda p: p.blocks[0].span),
    "lazy": _Test("lazy constraints", lambda p: [rows for rows in p.constraints if rows.lazy]),
    "separators": _Test("rows that are found while solving", lambda p: p.separators),
    "pricers": _Test("columns that are found while solving", lambda p: p.pricers),
}
ALL_FEATURES: frozenset[Feature] = frozenset(_TESTS)
#: With no others, a problem's arrays say everything.
PLAIN: frozenset[Feature] = frozenset(["integers", "continuous", "quadratic", "objectives", "lazy"])


def features_of(problem: Problem) -> frozenset[Feature]:
    return frozenset([feature for feature, test in _TESTS.items() if test.is_present(problem)])


def first_named(problem: Problem, features: frozenset[Feature]) -> tuple[str, Span | None]:
    """The first of these features in words, and where the model has it."""
    test = next(test for feature, test in _TESTS.items() if feature in features)
    return test.words, test.span(problem)
