"""Runs HiGHS under the user's options, so that it stops on time and on Ctrl-C, and reports progress."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.errors import ModelError, did_you_mean
from lpdsl.core.solution import SOLVER_THREAD, Options
from lpdsl.solving.load import new_highs

Ending = highspy.HighsModelStatus
_Callback = highspy.cb.HighsCallbackType

#: Endings that the user asked for, as opposed to numerical trouble.
LIMITS = (
    Ending.kTimeLimit,
    Ending.kIterationLimit,
    Ending.kSolutionLimit,
    Ending.kInterrupt,
    Ending.kHighsInterrupt,  # type: ignore[attr-defined]
    Ending.kObjectiveTarget,
    Ending.kMemoryLimit,
)
#: With these, HiGHS would answer for another model than the user's.
_REFUSED_OPTIONS = (
    "infinite_bound",
    "infinite_cost",
    "large_matrix_value",
    "objective_bound",
    "objective_target",
    "small_matrix_value",
    "solve_relaxation",
)
#: Seconds for which a run may keep Python from handling signals.
_SLICE = 0.25
#: Seconds that HiGHS gets to obey a request to stop.
_GRACE = 0.5


def configured(options: Options, **settings: Any) -> highspy.Highs:
    """A new solver with these settings, and over them the user's."""
    highs = new_highs()
    if options.threads is not None:
        settings["threads"] = options.threads
    for name, value in {**settings, **options.solver_options}.items():
        if name in _REFUSED_OPTIONS:
            raise ModelError(
                f"the HiGHS option `{name}` cannot be set: it would change the model that is solved"
            )
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if highs.setOptionValue(name, text) == highspy.HighsStatus.kError:
            raise _option_error(highs, name, text)
    return highs


def _option_error(highs: highspy.Highs, name: str, text: str) -> ModelError:
    status, default = highs.getOptionValue(name)
    if status == highspy.HighsStatus.kError:
        names = (known for known in dir(highspy.HighsOptions) if not known.startswith("_"))
        return ModelError(f"HiGHS has no option `{name}`", None, did_you_mean(name, names))
    shown = str(default).lower() if isinstance(default, bool) else default
    return ModelError(
        f"`{text}` is not a value of the HiGHS option `{name}`", None, f"its default is `{shown}`"
    )


def why_stopped(options: Options) -> str:
    if options.interrupted.is_set():
        return "Interrupted."
    return "Stopped at the time limit." if options.should_stop() else "Stopped at a limit of the solver."


def run_briefly(highs: highspy.Highs, options: Options) -> Ending | None:
    """Runs an LP on this thread, which costs nothing extra. `None` says that it needs `run_watched`."""
    wanted = highs.getOptionValue("threads")[1]
    if wanted and highs.getThreadSchedulerNumThreads() not in (0, wanted):
        highs.resetThreadScheduler(True)
    remaining = options.remaining
    # The clock of an LP runs on from one solve to the next.
    highs.setOptionValue("time_limit", highs.getRunTime() + min(remaining, _SLICE))
    highs.run()
    ending = highs.getModelStatus()
    return None if ending == Ending.kTimeLimit and remaining > _SLICE else ending


class Watch:
    """What a run has reached so far, in the units of the model that HiGHS holds."""

    def __init__(self) -> None:
        self.stopping = False
        self.objective = math.inf
        self.bound = -math.inf
        #: The last few incumbents of a MIP; the best comes last.
        self.points: list[Floats] = []

    def __call__(self, kind: Any, message: str, output: Any, answer: Any, data: object) -> None:
        if kind == int(_Callback.kCallbackMipImprovingSolution):
            self.points = [*self.points[-7:], np.array(output.mip_solution)]
            self.objective = output.objective_function_value
            return
        if kind == int(_Callback.kCallbackMipInterrupt):
            self.bound = output.mip_dual_bound
        answer.user_interrupt = self.stopping


def run_watched(
    highs: highspy.Highs,
    options: Options,
    watch: Watch,
    report: Callable[[], None],
    lose: Callable[[], None] = lambda: None,
) -> Ending | None:
    """Runs on another thread, so that this one can handle signals and call `report` now and then.

    Some phases of HiGHS heed no request to stop. Such a run is left to end by itself: `lose` is called,
    the result is `None`, and `highs` must not be touched again.
    """
    highs.setCallback(watch, None)
    callbacks = (
        _Callback.kCallbackSimplexInterrupt,
        _Callback.kCallbackIpmInterrupt,
        _Callback.kCallbackMipInterrupt,
        _Callback.kCallbackMipImprovingSolution,
    )
    for callback in callbacks:
        highs.startCallback(callback)
    highs.setOptionValue("time_limit", highs.getRunTime() + options.remaining)
    done = threading.Event()
    failures: list[Exception] = []

    def work() -> None:
        try:
            highs.run()
            highs.resetThreadScheduler(False)
        except Exception as failure:
            failures.append(failure)
        finally:
            done.set()

    # Not a daemon: Python would end it inside HiGHS at exit, which aborts the process.
    threading.Thread(target=work, name=SOLVER_THREAD).start()
    try:
        while not done.wait(0.1) and not options.should_stop():
            report()
    finally:
        if not (finished := done.is_set()):
            watch.stopping = True
            # Presolve calls no callback, but it does read the time limit.
            highs.setOptionValue("time_limit", 0.0)
            finished = done.wait(_GRACE)
        if not finished:
            lose()
        for callback in callbacks:
            highs.stopCallback(callback)
    if failures:
        raise failures[0]
    return highs.getModelStatus() if finished else None


class Ticker:
    """Says when progress is next worth reporting."""

    def __init__(self) -> None:
        self.last = time.monotonic()

    def due(self) -> bool:
        if (now := time.monotonic()) - self.last < 0.1:
            return False
        self.last = now
        return True
