"""A sparse LU factorisation, which can take minutes and cannot be interrupted."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats


class Factors:
    """The LU factors of a diagonally dominant matrix.

    `apart` keeps them in a job, which a limit can end. Sending them back would take longer than making
    them, so the job stays to answer each `solve` for as long as this object lives.
    """

    def __init__(self, system: Any, options: lpdsl.Options, apart: bool) -> None:
        from scipy.sparse.linalg import splu

        def factorise() -> tuple[Any, float]:
            started = time.process_time()
            try:
                factors = splu(system, diag_pivot_thresh=0.0, panel_size=2, relax=2)
            except RuntimeError as error:
                raise np.linalg.LinAlgError(str(error)) from error
            return factors.solve, time.process_time() - started

        self.solve: Callable[[Floats, str], Floats]
        #: `seconds` is what factorising took.
        self.solve, self.seconds = self._served(factorise, options) if apart else factorise()

    def _served(
        self, factorise: Callable[[], tuple[Any, float]], options: lpdsl.Options
    ) -> tuple[Callable[[Floats, str], Floats], float]:
        from multiprocessing import Pipe

        near, far = Pipe()

        def serve(own: lpdsl.Options) -> None:
            solve, seconds = factorise()
            far.send(seconds)
            while not own.interrupted.is_set():
                if far.poll(0.05):
                    far.send(solve(*far.recv()))

        def reply(stop: Callable[[], bool] = lambda: False) -> Any:
            while not near.poll(0.02):
                if next(jobs.finished(1e-3), None):
                    job.result()
                if stop():
                    raise lpdsl.Stopped
            return near.recv()

        def solve(given: Floats, trans: str) -> Floats:
            near.send((given, trans))
            return np.asarray(reply())

        with ExitStack() as stack:
            stack.enter_context(near)
            stack.enter_context(far)
            jobs = stack.enter_context(lpdsl.Jobs(lpdsl.Options()))
            job = jobs.start(serve)
            seconds = reply(options.should_stop)
            weakref.finalize(self, stack.pop_all().close)
        return solve, seconds
