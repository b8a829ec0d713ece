"""A term with a weight of 0 is no term: `seen[i] * log(p[i])` lets p[i] be 0 where seen[i] is."""

from __future__ import annotations

from lpdsl.core.edit import used_columns
from lpdsl.core.problem import Problem
from lpdsl.logic.nonlinear.form import Nonlinear


def without_unused_terms(problem: Problem) -> Problem:
    """With a nonlinear form's unused members made constant, so that they restrict nothing."""
    if not any(isinstance(form, Nonlinear) for form in problem.definitions):
        return problem
    used, definitions = used_columns(problem), []
    for form in reversed(problem.definitions):
        if isinstance(form, Nonlinear) and not (members := used[form.columns]).all():
            form = form.only(members)
        used[form.inputs] = True
        definitions.append(form)
    return problem.replace(definitions=tuple(definitions[::-1]))
