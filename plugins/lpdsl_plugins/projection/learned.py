"""`Projection`: what a learner found, ready to be saved or used as a transform."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from lpdsl import Floats, Ints, ModelError, Options, Problem, Reduction
from lpdsl_plugins.projection.names import Family, locate, numbered_alike
from lpdsl_plugins.projection.problems import memory_of, require_lp
from lpdsl_plugins.projection.restoring import approximately
from lpdsl_plugins.projection.subspace import Subspace
from lpdsl_plugins.projection.support import Support

Learner: TypeAlias = Literal["support", "pca", "sga", "random", "gaussian"]
LEARNERS: tuple[Learner, ...] = get_args(Learner)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Projection:
    """The points `x = rest + origin + directions @ y`, or for `support` a set of columns.

    A variable rests at 0, or at its bound nearest to 0. The arrays have a row for each member of `variables`.
    """

    #: "matrix" for one that the user gave.
    learner: Learner | Literal["matrix"]
    variables: tuple[Family, ...]
    #: The mean optimum, less the rest.
    mean: Floats
    #: How many optima used each member.
    uses: Ints
    origin: Floats
    directions: Floats
    #: Whether `y >= 0`.
    nonnegative: bool
    constraints: tuple[Family, ...]
    #: The mean dual of each member of `constraints`, which helps to prove a bound.
    prices: Floats
    #: The most rows and columns that a scenario had.
    shape: tuple[int, int]
    #: A fingerprint of each scenario learned from.
    scenarios: tuple[int, ...]
    #: Sentences about the learning, such as which scenarios had no optimum.
    notes: tuple[str, ...] = ()

    @classmethod
    def from_matrix(
        cls, model: Any, matrix: Any, origin: Any = None, *, nonnegative: bool = False, data: Any = None
    ) -> Projection:
        """The points `x = origin + matrix @ y`, for a matrix of your own. `nonnegative` asks for `y >= 0`.

        `model` and `data` are what `lpdsl.compile` takes. `matrix` has a row for each of the model's
        variables, in the order of their declarations, and may be sparse. Or it is a dict that gives such rows
        for some variables by name, and `origin` may be one too. By default the origin is the resting point.
        """
        from lpdsl_plugins.projection.given import projection_of

        return projection_of(model, matrix, origin, nonnegative, data)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Projection:
        from lpdsl_plugins.projection.storage import read

        return read(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON. It replaces an earlier projection, but no other file."""
        from lpdsl_plugins.projection.storage import write

        write(self, path)

    @property
    def k(self) -> int:
        """How many variables the small LP has."""
        return int(np.count_nonzero(self.uses) if self.learner == "support" else self.directions.shape[1])

    def first(self, k: int) -> Projection:
        """With at most the first `k` directions, or the `k` most used columns."""
        check_k(k)
        if self.learner != "support":
            return dataclasses.replace(self, directions=self.directions[:, :k])
        uses = self.uses.copy()
        uses[np.argsort(-uses, kind="stable")[k:]] = 0
        return dataclasses.replace(self, uses=uses)

    def baseline(self) -> Projection:
        """Multiples of the mean optimum, which any learner must beat."""
        directions = self.mean[:, None]
        return dataclasses.replace(
            self, learner="pca", origin=0 * self.mean, directions=directions, nonnegative=False
        )

    def __call__(self, problem: Problem, price: bool = True, options: Options | None = None) -> Reduction:
        """Solves an LP on the learned columns, or in the learned subspace."""
        require_lp(problem)
        options = options or Options()
        memory = self._located(problem, options)
        columns, prices = memory["columns"], memory["prices"]
        present = columns >= 0
        if self.learner != "support":
            arrays = columns[present], self.origin[present], self.directions[present]
            return approximately(Subspace(problem, *arrays, self.nonnegative), prices, options)
        support = Support(problem, columns[present & (self.uses > 0)], memory)
        return support.with_pricing(options) if price else approximately(support, prices, options)

    def _located(self, problem: Problem, options: Options) -> dict[Any, Any]:
        """A memory that holds the column of each member or -1, and the mean dual of each row."""
        memory = memory_of(options, "located")
        last, variables, constraints = memory.get("key", (None, (), ()))
        if not (
            last is self
            and numbered_alike(variables, problem.variables)
            and numbered_alike(constraints, problem.constraints)
        ):
            columns = locate(self.variables, problem.variables, strict=True)
            rows = locate(self.constraints, problem.constraints, strict=False)
            prices = np.zeros(problem.row_count)
            prices[rows[rows >= 0]] = self.prices[rows >= 0]
            if memory.get("width") != problem.column_count or not np.array_equal(memory["columns"], columns):
                memory.clear()
            key = self, problem.variables, problem.constraints
            memory.update(key=key, width=problem.column_count, columns=columns, prices=prices)
        return memory

    def __str__(self) -> str:
        size = f"k = {self.k:,} for {self.shape[1]:,} variables"
        source = f", from {len(self.scenarios):,} scenarios" if self.scenarios else ""
        return f"{self.learner}, {size}{source}"

    def __repr__(self) -> str:
        return f"Projection({self})"


def check_k(k: int) -> None:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise ModelError(f"`k` must be a whole number from 1, not {k!r}")
