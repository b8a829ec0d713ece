"""The IIS of a long staircase that is infeasible only because a few of its variables are integers.

The deletion filter would need a MIP for each period. Instead the integers `z` are fixed, and the Farkas
certificate of the LP that is left gives a Benders feasibility cut on `z` alone. Cuts are added until no `z`
meets them. The filter then runs on that tiny problem, where a cut stands for all of its certificate.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.grow import with_rows
from lpdsl.core.index import Index
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Declaration, Problem
from lpdsl.core.solution import Options
from lpdsl.core.sparse import Matrix
from lpdsl.explain.benders import FEW_INTEGERS
from lpdsl.explain.deletion import DeletionFilter
from lpdsl.explain.farkas import FarkasCertificate, find_certificate
from lpdsl.explain.requirements import Requirements
from lpdsl.explain.staircase import windows_of
from lpdsl.explain.subproblems import solve_subproblem


def certificate_with_integers(requirements: Requirements, options: Options) -> FarkasCertificate | None:
    """Members that cannot all hold, or `None` if this is not such a problem or time runs out."""
    problem = requirements.problem
    integers = np.flatnonzero(problem.integer)
    if not 0 < len(integers) <= FEW_INTEGERS or problem.definitions or requirements.background.any():
        return None
    if windows_of(problem.matrix) is None:
        return None
    continuous = problem.matrix.only(~problem.integer)
    on_integers = problem.matrix.take_columns(integers)
    pure = continuous.counts == 0
    own_rows = on_integers.take(np.flatnonzero(pure)), problem.row_lower[pure], problem.row_upper[pure]
    bounds = problem.lower[integers], problem.upper[integers]
    master = Problem.from_arrays(np.zeros(len(integers)), *own_rows, *bounds, integer=True)
    certificates: list[FarkasCertificate] = []
    while True:
        chosen = solve_subproblem(master, options)[0]
        if chosen.status == "infeasible":
            break
        if chosen.values is None:
            return None
        shift = on_integers @ np.round(chosen.values)
        fixed = problem.replace(
            matrix=continuous,
            row_lower=np.where(pure, -np.inf, problem.row_lower - shift),
            row_upper=np.where(pure, np.inf, problem.row_upper - shift),
            integer=np.zeros(problem.column_count, bool),
        )
        certificate = find_certificate(Requirements(fixed), problem.objective, options)
        if certificate is None or not certificate.is_valid:
            return None
        certificates.append(certificate)
        master = with_rows(master, _cut(requirements, certificate, on_integers))

    # The cuts must be free to go, which hidden rows are not.
    master = master.replace(constraints=(Declaration("row", Index.range(1, master.row_count), 0),))
    search = DeletionFilter(Requirements(master), options)
    search.run()
    members, needed = requirements.nothing(), requirements.nothing()
    for own, small in ((members, search.kept), (needed, search.needed)):
        rows, *of_columns = search.requirements.parts(small)
        requirements.parts(own)[0][pure] = rows[: pure.sum()]
        for part, flags in zip(requirements.parts(own)[1:], of_columns, strict=True):
            part[integers] = flags
    cuts = np.arange(pure.sum(), master.row_count)
    used = [certificate for certificate, kept in zip(certificates, search.kept[cuts], strict=True) if kept]
    for certificate in used:
        members |= certificate.members
    if len(used) == 1 and search.needed[cuts].any() and _is_exact(requirements, used[0]):
        needed |= used[0].needed
    elif used:
        needed[:] = False
    return FarkasCertificate(members, needed, True, np.zeros(problem.row_count))


def _cut(requirements: Requirements, certificate: FarkasCertificate, on_integers: Matrix) -> Rows:
    """The certificate's sum of rows, with each continuous variable at the bound that helps most."""
    problem = requirements.problem
    rows, _, lower, upper = requirements.parts(certificate.members)
    weights: Floats = certificate.weights * rows / np.abs(certificate.weights).max()
    totals = problem.matrix.rmatvec(weights)
    floor = weights[rows] @ np.where(weights > 0, problem.row_lower, problem.row_upper)[rows]
    floor -= totals[lower] @ problem.lower[lower] + totals[upper] @ problem.upper[upper]
    return Rows(Matrix.of(on_integers.rmatvec(weights)), np.array([floor]), np.array([np.inf]))


def _is_exact(requirements: Requirements, certificate: FarkasCertificate) -> bool:
    """Whether the certificate's members can hold for every `z` that meets its cut.

    That is so if they are irreducible, and one of them has room without end on its other side.
    """
    problem = requirements.problem
    rows, _, lower, upper = requirements.parts(certificate.members)
    one_sided = lower.any() or upper.any() or np.isinf(problem.row_upper - problem.row_lower)[rows].any()
    return bool(one_sided and (certificate.needed == certificate.members).all())
