"""Refuses, by name, the numbers that no solver can take."""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np

from lpdsl.core.arrays import Floats, every, greatest
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem


def check_numbers(problem: Problem) -> None:
    """Refuses, by name, a NaN anywhere and an infinite coefficient, cost or constant."""
    if not problem.matrix.is_finite and (entry := first_not_finite(problem.matrix.values)) is not None:
        refuse_coefficient(problem, entry, "which is not a finite number")
    for objective in problem.objectives:
        if (column := first_not_finite(objective.cost)) is not None:
            name = problem.column_name(column)
            raise ModelError(f"the cost of {name} is {objective.cost[column]:g}", objective.span)
        if not math.isfinite(objective.offset):
            raise ModelError(f"the objective's constant is {objective.offset:g}", objective.span)
        hessian = objective.hessian
        if hessian is not None and (entry := first_not_finite(hessian.values)) is not None:
            left, right = (problem.column_name(int(part[entry])) for part in (hessian.rows, hessian.columns))
            raise ModelError(f"the cost of {left} * {right} is {hessian.values[entry]:g}", objective.span)
    for sides, holder, noun in (
        ((problem.lower, problem.upper), problem.variable_at, "bound"),
        ((problem.row_lower, problem.row_upper), problem.constraint_at, "limit"),
    ):
        for rhs in sides:
            if math.isnan(greatest(rhs)):
                number = int(np.argmax(np.isnan(rhs)))
                declaration = holder(number)
                raise ModelError(f"a {noun} of {declaration.member(number)} is nan", declaration.span)


def first_not_finite(values: Floats) -> int | None:
    finite = np.isfinite(values)
    return None if every(finite) else int(np.argmin(finite))


def refuse_coefficient(problem: Problem, entry: int, reason: str) -> NoReturn:
    matrix = problem.matrix
    row, value = int(matrix.rows[entry]), matrix.values[entry]
    column = problem.column_name(int(matrix.columns[entry]))
    raise ModelError(
        f"{column} has the coefficient {value:g} in {problem.row_name(row)}, {reason}",
        problem.constraint_at(row).span,
        "choose units that bring the coefficients closer to 1" if math.isfinite(value) else None,
    )
