"""One run of Clarabel, which stops on time and on Ctrl-C. Nothing here believes its claim."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import clarabel
import numpy as np

import lpdsl
from lpdsl import Floats

#: Clarabel can be stopped only between its iterations. It is set up in a moment from this many entries,
_QUICK_SETUP = 300_000
#: and with this many in the factor, an iteration takes a moment too. Any other run needs a process.
_QUICK_FACTOR = 1_000_000
#: Seconds in which Clarabel's threads must answer.
_PATIENCE = 0.5
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


class Run(NamedTuple):
    #: Clarabel's name for how it ended, such as "Solved" or "PrimalInfeasible".
    status: str
    point: Floats
    duals: Floats
    iterations: int


class _Columns(NamedTuple):
    """What Clarabel reads of a SciPy matrix. It reads lists several times as fast as arrays."""

    data: list[float]
    indices: list[int]
    indptr: list[int]
    shape: tuple[int, int]
    has_canonical_format: bool = True

    @classmethod
    def of(cls, matrix: lpdsl.Matrix) -> _Columns:
        turned = matrix.transposed()
        return cls(turned.values.tolist(), turned.columns.tolist(), turned.indptr.tolist(), matrix.shape)


def run(conic: lpdsl.Conic, settings: Mapping[str, Any], units: Floats, options: lpdsl.Options) -> Run:
    """`units` is about the size of each column."""
    matrix, objective, sizes = conic.matrix, conic.objective, conic.cones
    hessian = objective.hessian or lpdsl.Matrix.empty(matrix.n_cols, matrix.n_cols)
    # Each product leaves a column that nothing uses, so a covariance matrix leaves n² of them.
    is_used = objective.cost != 0
    is_used[matrix.columns] = is_used[hessian.columns] = True
    used, places, point = is_used.nonzero()[0], is_used.cumsum() - 1, np.zeros(matrix.n_cols)
    hessian = hessian.with_entries(np.flatnonzero(hessian.rows <= hessian.columns)).take(used)
    matrix, hessian = (part.renumbered(places, len(used)) for part in (matrix, hessian))
    units = units[used]
    curvature = hessian.values * units[hessian.rows] * units[hessian.columns]
    cost = objective.cost[used] * units
    weight = max(np.abs(cost).max(initial=0), np.abs(curvature).max(initial=0)) or 1.0
    # Clarabel's absolute tolerances suit costs of about 1, and it scales larger ones itself.
    weight = weight if weight < 1 else max(1.0, weight / 1e4)
    cones = [clarabel.ZeroConeT(sizes.zero), clarabel.NonnegativeConeT(sizes.nonnegative)]
    cones += map(clarabel.SecondOrderConeT, sizes.second_order.tolist())
    cones += [clarabel.ExponentialConeT()] * sizes.exponential
    cones += map(clarabel.PowerConeT, sizes.power.tolist())
    entries = -matrix.values * units[matrix.columns]
    lengths = np.ones(matrix.n_rows) if (units == 1).all() else _lengths(conic, entries)

    def set_up(threads: int) -> Any:
        return clarabel.DefaultSolver(
            _Columns.of(hessian.with_values(curvature / weight)),
            (cost / weight).tolist(),
            _Columns.of(matrix.with_values(entries / lengths[matrix.rows])),
            (conic.constants / lengths).tolist(),
            cones,
            _configured({**settings, "max_threads": threads}, options),
        )

    def as_job(own: lpdsl.Options) -> Run:
        return _solved(
            set_up(1 if options.threads == 1 or not _threads_answer() else options.threads or 0), own
        )

    solver = set_up(1) if matrix.nnz + hessian.nnz <= _QUICK_SETUP else None
    if solver is not None and solver.get_info().linsolver.nnzL <= _QUICK_FACTOR:
        found = _solved(solver, options)
    else:
        del solver
        found = lpdsl.stoppable(as_job, options)
    point[used] = found.point * units
    return found._replace(point=point, duals=found.duals * weight / lengths)


def _threads_answer() -> bool:
    """If a process has used Clarabel's threads, as CVXPY does, its forks would wait for them for ever."""
    size, settings = 200, clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.direct_solve_method = False, 0, "faer"
    dense, none = (_Columns.of(lpdsl.Matrix.of(np.full((size, size), entry))) for entry in (1, 0))
    solver = clarabel.DefaultSolver(none, [1] * size, dense, [1] * size, [clarabel.ZeroConeT(size)], settings)
    trial = threading.Thread(target=solver.solve, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return not trial.is_alive()


def _solved(solver: Any, options: lpdsl.Options) -> Run:
    def watch(info: Any) -> bool:
        options.report(lpdsl.Progress(note=f"{info.iterations:,} iterations"))
        return options.should_stop()

    solver.set_termination_callback(watch)
    solver.print_to_buffer()
    found = solver.solve()
    if options.log:
        for line in solver.get_print_buffer().splitlines():
            options.log(line)
    return Run(str(found.status), np.array(found.x), np.array(found.z), found.iterations)


def _lengths(conic: lpdsl.Conic, entries: Floats) -> Floats:
    """For each row, the length of all the rows of its cone. Clarabel itself scales by at most 10,000."""
    sizes = conic.cones
    triples = np.full(sizes.exponential + len(sizes.power), 3)
    counts = np.concatenate([np.ones(sizes.zero + sizes.nonnegative, int), sizes.second_order, triples])
    owners = np.arange(len(counts)).repeat(counts)
    lengths = np.sqrt(np.bincount(owners, conic.matrix.row_sums(entries**2) + conic.constants**2))
    return np.where(lengths > 0, lengths, 1)[owners]


def _configured(own: Mapping[str, Any], options: lpdsl.Options) -> Any:
    """lpdsl's settings, and over them the user's."""
    settings = clarabel.DefaultSettings()
    for name, value in {"verbose": bool(options.log), **own}.items():
        setattr(settings, name, value)
    for name, value in options.solver_options.items():
        names = [name for name in dir(settings) if isinstance(getattr(settings, name), float | int | str)]
        if name.startswith("_") or name not in names:
            raise lpdsl.ModelError(f"Clarabel has no option `{name}`", None, lpdsl.did_you_mean(name, names))
        kind = type(getattr(settings, name))
        try:
            setattr(settings, name, _TRUTHS[str(value).lower()] if kind is bool else kind(str(value)))
        except (KeyError, ValueError, TypeError, OverflowError):
            raise lpdsl.ModelError(f"`{value}` is not a value of the Clarabel option `{name}`") from None
    return settings
