"""Which columns a file or a Pyomo model must hold, because something uses them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpdsl.core.arrays import Bools
from lpdsl.core.problem import Definition, Problem


def columns_of(definitions: Sequence[Definition], width: int) -> Bools:
    """Which columns these definitions define, or have in their arguments."""
    found = np.zeros(width, bool)
    for definition in definitions:
        found[definition.columns] = found[definition.inputs] = True
    return found


def used_columns(problem: Problem) -> Bools:
    """Which columns are in a row, an objective or a definition."""
    used = columns_of(problem.definitions, problem.column_count)
    used[problem.matrix.columns] = True
    for objective in problem.objectives:
        used[np.flatnonzero(objective.cost)] = True
        if objective.hessian is not None:
            used[objective.hessian.columns] = True
    return used
