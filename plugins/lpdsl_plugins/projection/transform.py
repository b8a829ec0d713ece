"""The transform `projection`."""

from __future__ import annotations

from pathlib import Path

from lpdsl import Options, Problem, Reduction


def projection(
    problem: Problem, file: Path, k: int | None = None, price: bool = True, options: Options | None = None
) -> Reduction:
    """Solves an LP on the columns, or in the subspace, that `lpdsl projection learn` saved in a file.

    `k` keeps only the first k directions, or the k most used columns. With `price = false`, a learned support
    is taken as it is: the answer may not be optimal, but any method or solver can find it.
    """
    from lpdsl_plugins.projection.learned import Projection
    from lpdsl_plugins.projection.problems import memory_of

    memory = memory_of(options, ("file", file, k))
    if not memory:
        whole = Projection.load(file)
        memory["projection"] = whole if k is None else whole.first(k)
    learned: Projection = memory["projection"]
    return learned(problem, price, options)
