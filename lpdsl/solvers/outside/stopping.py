"""Asking another solver to stop and hand over its best solution, for which Pyomo has no call."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lpdsl.core.arrays import Array
from lpdsl.core.jobs import TICK
from lpdsl.core.solution import SOLVER_THREAD, Options, Progress, Stopped

#: What a job reports when its solver starts, and when Pyomo has only the solution left to read.
SOLVING, READING = Progress(note="solving"), Progress(note="reading the solution")


class Run(NamedTuple):
    #: Where its temporary files go.
    folder: Path
    #: Whether it has a process of its own.
    forked: bool
    #: Whether it is a MIP. Only then can a stopped solver have a solution that is worth waiting for.
    searches: bool


class Program:
    """Runs a solver's executable in Pyomo's place, and at a limit sends it Ctrl-C."""

    def __init__(self, solver: Any, family: str, run: Run, options: Options) -> None:
        self._solver, self._family, self._run, self._options = solver, family, run, options
        self.was_stopped = False
        solver._execute_command = self._execute

    def _execute(self, command: Any) -> tuple[int, str]:
        started, arguments = time.monotonic(), list(command.cmd)
        log, script, saved = (self._run.folder / name for name in ("output", "script", "incumbent"))
        if self._family == "glpk" and self._run.searches:
            # GLPK has no way to be stopped, but can save each solution that it finds.
            arguments += ["--save", str(saved)]
        script.write_text(command.get("script") or "")
        with log.open("wb") as output, script.open("rb") as orders, _hearing_interrupts():
            process = subprocess.Popen(
                arguments,
                stdin=orders,
                stdout=output,
                stderr=output,
                env=command.env,
                cwd=command.get("cwd"),
                # A signal to our whole group must not end the solver before it has written its solution.
                process_group=0 if os.name == "posix" and not self._run.forked else None,
            )
        self._options.report(SOLVING)
        code = self._wait(process)
        if code and self.was_stopped and saved.exists():
            saved.replace(self._solver._rawfile)
            code = 0
        if code and self.was_stopped:
            # There is no solution, and the log of a solver that cycles can take seconds to read.
            raise Stopped
        if not code and (self._run.searches or not self._options.should_stop()):
            self._options.report(READING)
        self._solver._last_solve_time = time.monotonic() - started
        return code, log.read_text(errors="replace")

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        ended = threading.Thread(target=process.wait, name=SOLVER_THREAD)
        ended.start()
        while ended.is_alive() and not self._options.should_stop():
            ended.join(TICK)
        if ended.is_alive():
            self.was_stopped = True
            if self._run.searches and self._family != "glpk":
                if os.name == "posix":
                    process.send_signal(signal.SIGINT)
                while ended.is_alive() and not self._options.overtime.should_stop():
                    ended.join(TICK)
        process.kill()
        ended.join()
        return process.returncode


@contextmanager
def _hearing_interrupts() -> Iterator[None]:
    """A job has Ctrl-C blocked, and a program that it starts would inherit that."""
    with ExitStack() as stack:
        if os.name == "posix":
            before = signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


@contextmanager
def stopping_library(solver: Any, family: str, variables: Array, options: Options) -> Iterator[None]:
    """Within this, a solver that runs in this process is stopped at a limit."""
    halts: list[Callable[[], object]] = []
    over = threading.Event()

    def watch() -> None:
        while not over.wait(TICK):
            if halts and options.should_stop():
                # Pyomo may have let go of the model already.
                with suppress(Exception):
                    halts[0]()

    def armed(*arguments: Any) -> Any:
        halts.append(_HALTS[family](solver, variables, options))
        return start(*arguments)

    # Pyomo's old and new interfaces call one of these once the solver's own model is built.
    step = next((name for name in ("_apply_solver", "_solve") if hasattr(solver, name)), None)
    if family == "scip":
        _let_scip_ask(solver, options)
    elif family in _HALTS and step and hasattr(solver, "_solver_model"):
        start = getattr(solver, step)
        setattr(solver, step, armed)
    watcher = threading.Thread(target=watch, name=SOLVER_THREAD)
    watcher.start()
    options.report(SOLVING)
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _halt_highs(solver: Any, variables: Array, options: Options) -> Callable[[], object]:
    """Some of its phases heed no request, so each solution is passed on as it is found."""
    # The solver never sees a variable that is in no row and has no cost.
    columns = [solver._pyomo_var_to_solver_var_map.get(id(variable), -1) for variable in variables]
    highs = solver._solver_model
    highs.cbMipImprovingSolution.subscribe(
        lambda event: options.found(np.append(event.data_out.mip_solution, np.nan)[columns])
    )
    halt: Callable[[], object] = highs.cancelSolve
    return halt


def _let_scip_ask(solver: Any, options: Options) -> None:
    """No other thread runs while SCIP does, so it must look at the clock itself."""
    from pyscipopt import SCIP_EVENTTYPE

    def create_and_arm(*arguments: Any) -> Any:
        made = create(*arguments)
        made[0].attachEventHandlerCallback(
            lambda model, event: options.should_stop() and model.interruptSolve(),
            [SCIP_EVENTTYPE.NODESOLVED, SCIP_EVENTTYPE.LPEVENT],
        )
        return made

    create, solver._create_solver_model = solver._create_solver_model, create_and_arm


def _halt_cplex(solver: Any, variables: Array, options: Options) -> Callable[[], object]:
    halt: Callable[[], object] = solver._solver_model.use_aborter(solver._cplex.Aborter()).abort
    return halt


#: For each solver, what prepares it and gives the call that stops it from another thread.
_HALTS: dict[str, Callable[[Any, Array, Options], Callable[[], object]]] = {
    "highs": _halt_highs,
    "cplex": _halt_cplex,
    "gurobi": lambda solver, *_: solver._solver_model.terminate,
    "xpress": lambda solver, *_: solver._solver_model.interrupt,
}
