"""The method `complementarity`, and what it reports."""

from __future__ import annotations

from typing import Any

import numpy as np

import lpdsl
from lpdsl import Index, Options, Problem, Solution, Values
from lpdsl_plugins.svm.sparsity.penalty import Path, fewest, search
from lpdsl_plugins.svm.sparsity.relaxation import Relaxation
from lpdsl_plugins.svm.sparsity.stationarity import examine, relaxation_of


def solve(problem: Problem, options: Options, restarts: int) -> Solution:
    inlined = lpdsl.expand(problem, whole=True, logic=False)
    relaxation = relaxation_of(inlined.problem)
    start = relaxation.solve(relaxation.rest, options)
    if start.status == "infeasible" or any((count.limit or 0) < 0 for count in relaxation.counts):
        return Solution("infeasible")
    path = search(relaxation, start, restarts, options)
    if relaxation.counts[-1].limit is None and path.solution.values is not None:
        path = fewest(relaxation, path, options)
    found, notes = path.solution, []
    bound = start.bound if relaxation.rest.objective is inlined.problem.objective else None
    if relaxation.must_finish(options):
        notes.append(lpdsl.why_stopped(options, "Stopped near the time limit."))
    if found.status == "unbounded":
        return Solution("unbounded", iterations=relaxation.steps)
    if found.values is None:
        notes = notes or [
            "The penalty found no choice that meets the constraints; the default method decides."
        ]
        return Solution("unknown", bound=bound, iterations=relaxation.steps, notes=tuple(notes))
    outputs = _outputs(relaxation, path, options)
    if not outputs["stationary"][()]:
        notes.append("The point is feasible, but not shown to be W-stationary.")
    solution = Solution(
        "feasible", found.values, bound, iterations=relaxation.steps, outputs=outputs, notes=tuple(notes)
    )
    return inlined.restore(solution)


def _outputs(relaxation: Relaxation, path: Path, options: Options) -> dict[str, Values]:
    assert path.solution.values is not None
    verdict, names = examine(relaxation, path.solution.values, options), _names(relaxation)
    firsts = np.flatnonzero(np.diff(relaxation.items, prepend=-1))
    parts: dict[str, tuple[str, dict[Any, float]]] = {
        "y": ("item", dict(zip([names[at] for at in firsts.tolist()], path.y, strict=True))),
        "multiplier": ("item", dict(zip(names, verdict.prices, strict=True))),
        "constraint_multiplier": ("constraint", verdict.constraints),
        "bound_multiplier": ("variable", verdict.bounds),
        "residual": ("step", dict(enumerate(path.residuals, 1))),
    }
    outputs = [Values("stationary", Index.scalar(), np.array([verdict.stationary]))]
    for name, (heading, part) in parts.items():
        if part:  # The prefix keeps `y` apart from a variable of that name.
            numbers = np.fromiter(part.values(), float)
            outputs.append(Values(f"complementarity.{name}", Index.of(part, [heading]), numbers))
    return {output.name: output for output in outputs}


def _names(relaxation: Relaxation) -> list[str]:
    """Each relation by its variable, where it has one of its own, and otherwise by its number."""
    matrix, names = relaxation.relations.matrix, {}
    for row, lone in enumerate(relaxation.lone.tolist()):
        name = relaxation.rest.column_name(int(matrix.columns[matrix.indptr[row]])) if lone else "relation"
        names[name if lone and name not in names else f"{name} {row + 1}"] = row
    return list(names)
