"""What a loaded Pyomo model remembers of its logic, so that `lpdsl.solve` can lower it afresh after any edit.

The helper rows suit only the model as it was loaded: each big-M comes from its bounds, and `max(a, b)` is
only kept from going *below* `a` and `b` if nothing rewarded a larger value. So they are there for Pyomo's own
solvers alone. Where a constraint or an objective has logic, its expression holds a *stand-in*:

    minimize o: 2 * y + max(a, b)       is loaded as       2 * y + lpdsl_helpers.objective_9[1]

A stand-in is a named `Expression` whose content is the lowered form. It goes wherever the user's edits take
it, as in `model.o >= 6`. lpdsl reads its *meaning* in its place, which is the logic as it was written.
"""

from __future__ import annotations

import hashlib
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyomo.environ as pyo

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.edit import needed_definitions
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Definition, Problem
from lpdsl.files.outside import columns_of
from lpdsl.pyomo.origin import HELPERS, ORIGINS
from lpdsl.reformulate.expand import expand

if TYPE_CHECKING:
    from lpdsl.pyomo.columns import ColumnMap

_AS_THEY_STAND = f"to solve the helper rows as they stand, delete the suffix `{ORIGINS}` first"


class BlockBounds(NamedTuple):
    """Bounds for big-Ms, from a block or a first solution. They keep an optimum of the model as loaded."""

    variables: list[Any]
    #: Each has two rows, the lower bounds and the upper.
    derived: Floats
    declared: Floats
    #: The `digest` of the model as it was loaded.
    digest: bytes
    #: A block's cannot be derived again after an edit.
    are_a_blocks: bool = True


class LoadedLogic(NamedTuple):
    definitions: tuple[Definition, ...]
    #: The variable of each column that the definitions' numbers refer to.
    variables: list[Any]
    #: The columns that were defined though nothing used them, as that of a `piecewise` times 0 is.
    unused: Bools
    #: The variables that logic added, with their lower bounds, upper bounds and integrality as three rows.
    helpers: list[Any]
    domains: Floats
    #: The block of helpers, and the constraints that logic added to it.
    block: Any
    rows: list[Any]
    stand_ins: list[Any]
    meanings: list[Any]
    #: A term of each stand-in, which is 0 for any solver: see `correct_values`.
    corrections: list[Any]
    block_bounds: BlockBounds | None = None

    def definitions_for(self, columns: ColumnMap, mentioned: Ints) -> list[Definition]:
        """The definitions that the `mentioned` columns need, renumbered as `columns` numbers variables."""
        defined = np.concatenate([definition.columns for definition in self.definitions])
        numbers = np.zeros(len(self.variables), np.int64)
        columns.of(self.helpers)
        numbers[defined] = columns.of([self.variables[column] for column in defined.tolist()])
        used = self.unused.copy()
        used[defined] |= np.isin(numbers[defined], mentioned)
        definitions = needed_definitions(self.definitions, used)
        arguments = np.flatnonzero(columns_of(definitions, len(used)))
        numbers[arguments] = columns.of([self.variables[column] for column in arguments.tolist()])
        return [definition.renumbered(numbers) for definition in definitions]

    def released(self, problem: Problem, columns: ColumnMap, mentioned: Ints) -> Problem:
        """The problem with the helpers' old bounds undone. Refuses edits of the helpers themselves."""
        helpers = columns.of(self.helpers)
        domains = np.array([problem.lower[helpers], problem.upper[helpers], problem.integer[helpers]])
        edited = list(compress(self.helpers, (domains != self.domains).any(axis=0)))
        edited += [row for row in (self.block, *self.rows) if not row.active]
        if edited:
            message = f"`{edited[0].name}` was changed, but lpdsl writes everything in `{HELPERS}` afresh"
            raise ModelError(message, None, "edit the model's own variables and constraints", _AS_THEY_STAND)
        defined = problem.defined_columns()
        if len(stale := np.intersect1d(helpers[~defined[helpers]], mentioned)):
            name = columns.members[stale[0]].name
            message = f"the model uses `{name}`, which has no meaning outside its logic"
            raise ModelError(message, None, "use the constraint or objective that it serves", _AS_THEY_STAND)
        lower, upper, integer = problem.lower.copy(), problem.upper.copy(), problem.integer.copy()
        upper[helpers] = np.where(defined[helpers], np.inf, 0)
        lower[helpers], integer[helpers] = -upper[helpers], False
        return problem.replace(lower=lower, upper=upper, integer=integer)

    def without_block_bounds(self, problem: Problem, columns: ColumnMap) -> Problem:
        """If the model was edited, gives back the bounds that a block replaced. Its logic may need those."""
        if self.block_bounds is None or digest(problem) == self.block_bounds.digest:
            return problem
        variables, derived, declared, _, are_a_blocks = self.block_bounds
        numbers, bounds = columns.of(variables), np.array([problem.lower, problem.upper])
        bounds[:, numbers] = np.where(bounds[:, numbers] == derived, declared, bounds[:, numbers])
        problem = problem.replace(lower=bounds[0], upper=bounds[1])
        if not are_a_blocks:
            return problem
        try:
            expand(problem, whole=True, nonlinear=True)
        except ModelError as error:
            message = f"{error.message}, since its block's bounds hold only for the model as it was loaded"
            hint = "bound the variable yourself, or make the change in the model and load it again"
            raise ModelError(message, error.span, hint) from None
        return problem

    def correct_values(self, solved: set[int]) -> None:
        """Makes `value(model.o)` right after lpdsl has solved the model, even if `o` is deactivated.

        A stand-in's content has helpers that no longer take part, so its correction makes up the difference.
        `solved` has the `id` of each variable whose truth the verifier has settled.
        """
        point = np.array([getattr(variable, "value", None) for variable in self.variables], float)
        for definition in self.definitions:
            members = [self.variables[column] for column in definition.columns.tolist()]
            if not solved.issuperset(map(id, members)):
                with np.errstate(invalid="ignore"):  # A variable without a value is NaN here.
                    point[definition.columns] = definition.evaluate(point)
                for member, value in zip(members, point[definition.columns].tolist(), strict=True):
                    member.set_value(value, skip_validation=True)
        for stand_in, meaning, correction in zip(
            self.stand_ins, self.meanings, self.corrections, strict=True
        ):
            correction.set_value(0)
            true, shown = pyo.value(meaning, exception=False), pyo.value(stand_in, exception=False)
            if true is not None and shown is not None:
                correction.set_value(true - shown, skip_validation=True)


def digest(problem: Problem) -> bytes:
    """Differs between two problems whose numbers do."""
    matrices, arrays = [problem.matrix], [problem.row_lower, problem.row_upper, problem.lower, problem.upper]
    for objective in problem.objectives:
        arrays += [objective.cost, np.array([objective.maximize], float)]
        matrices += [objective.hessian] if objective.hessian is not None else []
    hashed = hashlib.sha256(problem.integer.tobytes())
    for array in (*arrays, *(part for m in matrices for part in (m.indptr, m.columns, m.values))):
        hashed.update(array.tobytes())
    return hashed.digest()
