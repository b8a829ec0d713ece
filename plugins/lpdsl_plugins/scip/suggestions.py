"""Gives SCIP's search the solutions that a rival finds, as if one of its own heuristics had."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from pyscipopt import SCIP_HEURTIMING, SCIP_RESULT, Heur

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.scip.load import Loaded

#: Completing suggestions may take this share of the time.
_SHARE = 0.1


def take_suggestions(loaded: Loaded, options: lpdsl.Options) -> None:
    timing = SCIP_HEURTIMING.BEFORENODE | SCIP_HEURTIMING.DURINGLPLOOP
    heuristic = _Rival(loaded, options)
    loaded.scip.includeHeur(heuristic, "rival", "a rival's solutions", "R", 10**6, timingmask=timing)


class _Rival(Heur):  # type: ignore[misc]
    def __init__(self, loaded: Loaded, options: lpdsl.Options) -> None:
        self.loaded, self.options, self.due = loaded, options, 0.0

    def heurexec(self, *_: object) -> dict[str, Any]:
        if (started := time.monotonic()) < self.due or (point := self.options.suggested()) is None:
            return {"result": SCIP_RESULT.DIDNOTRUN}
        if np.isnan(point).any():
            point = self._completed(point)
        is_kept = point is not None and self.loaded.scip.trySol(self.loaded.solution_of(point, self), False)
        self.due = started + (time.monotonic() - started) / _SHARE
        return {"result": SCIP_RESULT.FOUNDSOL if is_kept else SCIP_RESULT.DIDNOTFIND}

    def _completed(self, point: Floats) -> Floats | None:
        """SCIP completes a partial solution only before its search. With the rest fixed, that is quick."""
        problem, options, is_open = self.loaded.problem, self.options, np.isnan(point)
        lower, upper = (np.where(is_open, side, point) for side in (problem.lower, problem.upper))
        brief = lpdsl.Options(min(options.remaining, 1.0), options.gap, 1, interrupted=options.interrupted)
        return lpdsl.solve_mip(problem.replace(lower=lower, upper=upper, start=None), brief).values
