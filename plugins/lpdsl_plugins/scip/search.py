"""One run of SCIP, which stops on time and on Ctrl-C. Nothing here believes its claim."""

from __future__ import annotations

import dataclasses
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMSETTING

import lpdsl
from lpdsl import Floats, Options, Problem, Progress, Solution
from lpdsl_plugins.scip.load import INFINITY, Loaded
from lpdsl_plugins.scip.parameters import configured
from lpdsl_plugins.scip.suggestions import take_suggestions

_VERDICTS: dict[str, Literal["optimal", "infeasible", "unbounded"]] = {
    "optimal": "optimal",
    "gaplimit": "optimal",
    "infeasible": "infeasible",
    "unbounded": "unbounded",
    "inforunbd": "unbounded",
}
#: Seconds between two reports of progress, and between two looks for a stop.
_TICK = 0.05
#: Errors add up through nested forms, so each must be met more closely than a row.
_NONLINEAR_TOLERANCE = 1e-8
#: From this depth of the tree, SCIP may split the value of an expression and not only that of a variable.
_ARGUMENT_DEPTH = 8


def scip_search(
    problem: Problem, options: Options, strict: bool = False, logic: lpdsl.Lowered | None = None
) -> Solution:
    """As `lpdsl.solve_mip` wants of a search. An LP's claim has duals in place of a bound."""
    if options.should_stop():
        return Solution("unknown", notes=(lpdsl.why_stopped(options),))
    # What is known of the search if it has to be killed.
    last = Solution("unknown")

    def report(progress: Progress) -> None:
        last.bound = progress.bound
        options.report(progress)

    def found(point: Floats) -> None:
        last.status, last.values = "feasible", point
        options.found(point)

    watched = dataclasses.replace(options, report=report, found=found)
    caller = os.getpid()

    def work(own: Options) -> Solution:
        if os.getpid() != caller:
            # SCIP prints there whenever its LP solver is short of digits, though the search may go on.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        return _run(problem, own, strict, logic)

    try:
        claim = lpdsl.stoppable(work, watched)
    except lpdsl.Stopped:
        return dataclasses.replace(last, notes=(lpdsl.why_stopped(options),))
    # To the job, the time limit looks like Ctrl-C.
    return dataclasses.replace(claim, notes=(lpdsl.why_stopped(options),)) if claim.notes else claim


def _run(problem: Problem, options: Options, strict: bool, logic: lpdsl.Lowered | None) -> Solution:
    if np.abs(np.append(problem.matrix.values, problem.objective.cost)).max(initial=0) >= INFINITY:
        return Solution("unknown")
    is_lp = not problem.integer.any() and not problem.definitions
    settings: dict[str, Any] = {"heuristics/completesol/maxunknownrate": 1.0}
    if problem.definitions:
        settings |= {"numerics/feastol": _NONLINEAR_TOLERANCE, "limits/absgap": _NONLINEAR_TOLERANCE}
    if any(getattr(form, "word", "") in ("sin", "cos") for form in problem.definitions):
        # Splitting x and y narrows the estimate of sin(x - y) far more slowly than splitting x - y does.
        settings["constraints/nonlinear/branching/aux"] = _ARGUMENT_DEPTH
    if strict:
        settings["numerics/feastol"] = 1e-9
        # SCIP widens each nonlinear row by 1e-9, which is more than the gap allowed to an optimum at 0.
        settings["constraints/nonlinear/conssiderelaxamount"] = 1e-12
    scip = configured(options, settings | ({"limits/gap": 0.0} if is_lp else {}))
    loaded = Loaded(scip, problem)
    if logic is not None:
        loaded.add_implications(logic)
    if is_lp:
        # SCIP has duals only for the rows that it has left as they were.
        scip.setPresolve(SCIP_PARAMSETTING.OFF)
        scip.setHeuristics(SCIP_PARAMSETTING.OFF)
        scip.disablePropagation()
    else:
        _watch(loaded, options)
        if logic is None and not problem.definitions:
            take_suggestions(loaded, options)
        if not problem.definitions and problem.start is not None and not np.isnan(problem.start).all():
            scip.addSol(loaded.solution_of(problem.start))
    scip.setParam("limits/time", min(options.remaining, scip.getParam("limits/time")))
    try:
        with _supervised(scip, options):
            scip.optimizeNogil()
    except MemoryError:
        raise
    except Exception:  # PySCIPOpt has no narrower class for numerical trouble.
        return Solution("unknown")
    return _claim(loaded, options, is_lp)


def _claim(loaded: Loaded, options: Options, is_lp: bool) -> Solution:
    scip = loaded.scip
    verdict = _VERDICTS.get(ending := scip.getStatus())
    if ending == "gaplimit" and {"limits/gap", "limits/absgap"} & set(options.solver_options):
        verdict = None
    values = loaded.best_point() if scip.getNSols() else None
    claim = Solution(verdict or ("unknown" if values is None else "feasible"), values)
    if verdict is None:
        claim.notes = (lpdsl.why_stopped(options),)
    if scip.getStageName() in ("SOLVING", "SOLVED"):
        claim.iterations = scip.getNLPIterations()
    if not is_lp and verdict in (None, "optimal"):
        claim.bound = loaded.objective_of(scip.getDualbound())
    elif verdict == "optimal":
        claim.duals = loaded.sense * np.array(list(map(scip.getDualSolVal, loaded.constraints))) + 0.0
    return claim


def _watch(loaded: Loaded, options: Options) -> None:
    """Passes on each better solution, and the bound."""
    scip, due = loaded.scip, 0.0

    def report(*_: object) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _TICK
            bounds = map(loaded.objective_of, (scip.getPrimalbound(), scip.getDualbound()))
            options.report(Progress(next(bounds), next(bounds), f"{scip.getNNodes():,} nodes"))

    scip.attachEventHandlerCallback(report, [SCIP_EVENTTYPE.NODESOLVED, SCIP_EVENTTYPE.DUALBOUNDIMPROVED])
    scip.attachEventHandlerCallback(
        lambda *_: options.found(loaded.best_point()), [SCIP_EVENTTYPE.BESTSOLFOUND]
    )


@contextmanager
def _supervised(scip: Any, options: Options) -> Iterator[None]:
    """While SCIP runs, a thread tells it of a stop, and passes on its log."""
    finished = threading.Event()

    def supervise(relay: Callable[[], None]) -> None:
        while not finished.wait(_TICK):
            relay()
            if options.should_stop():
                scip.interruptSolve()
        relay()

    with _logged(scip, options.log) as relay:
        thread = threading.Thread(target=supervise, args=(relay,))
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()


@contextmanager
def _logged(scip: Any, log: Callable[[str], None] | None) -> Iterator[Callable[[], None]]:
    """A function that passes on the new lines of the log, which SCIP gives only to a terminal or a file."""
    if log is None:
        yield lambda: None
        return
    descriptor, path = tempfile.mkstemp(".log")
    scip.setLogfile(path)
    # Where an open file can be removed, nothing is left behind even if this process is killed.
    with suppress(OSError):
        Path(path).unlink()
    rest = ""

    def relay() -> None:
        nonlocal rest
        *lines, rest = (rest + stream.read()).split("\n")
        for line in lines:
            log(line)

    try:
        with os.fdopen(descriptor, errors="replace") as stream:
            yield relay
    finally:
        scip.setLogfile(None)
        Path(path).unlink(missing_ok=True)
