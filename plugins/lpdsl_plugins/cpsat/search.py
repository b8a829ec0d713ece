"""Runs CP-SAT on the integer model, and says what its answer shows about the problem."""

from __future__ import annotations

import dataclasses
import threading
import time
from functools import cached_property
from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper

import lpdsl
from lpdsl import Floats, Lowered, Options, Progress, Solution
from lpdsl_plugins.cpsat.arrays import any_by
from lpdsl_plugins.cpsat.integer_model import integer_model
from lpdsl_plugins.cpsat.parameters import chosen_parameters
from lpdsl_plugins.cpsat.proto import add_objective, add_structure, proto_of, set_hint
from lpdsl_plugins.cpsat.structure import structure_of

_Ending = cp_model_helper.CpSolverStatus
#: Seconds between two looks for a stop, and for a new solution to pass on.
_TICK = 0.05
#: Completing and polishing solutions on the way may take this share of the time.
_SHARE = 0.1
#: After this many solutions, a search without the full LP is taken to be creeping, one step at a time.
_CREEPING = 2_000
HEURISTIC = "`cpsat` had to guess steps or bounds for some variables, so it proves nothing about this model."


class Search:
    def __init__(self, lowered: Lowered, options: Options, users_parameters: str) -> None:
        self.lowered, self.options, self.users_parameters = lowered, options, users_parameters
        self.model = integer_model(lowered)
        self.structure = structure_of(self.model, lowered.in_forms)
        self.objective = lowered.problem.objective
        self.sense = -1.0 if self.objective.maximize else 1.0
        #: CP-SAT's latest solution, how many it has given, and its bound in the problem's terms, minimised.
        self.latest: Floats | None = None
        self.count, self.bound = 0, -np.inf
        #: The best point of the problem so far, and its objective as if minimising.
        self.point: Floats | None = None
        self.value = np.inf
        self.is_unbounded = self.is_within_gap = self.is_creeping = False
        #: Whether a solution has shown that the rows that were left out are needed after all.
        self.misses_rows = False
        self._completing = threading.Lock()
        #: The last solution that was turned into a point, and that point.
        self._converted: tuple[Floats | None, Floats | None] = None, None

    def run(self) -> Solution:
        model, options = self.model, self.options
        if (model.lower > model.upper).any():
            return Solution("infeasible" if model.proves else "unknown")
        # CP-SAT takes no solution once it has started.
        start = self.lowered.problem.start if (suggested := options.suggested()) is None else suggested
        hint = None if start is None else np.rint((start - model.origin) * model.density)
        while True:
            response = self._solve(hint)
            is_finished = self.is_within_gap or response.status in (_Ending.OPTIMAL, _Ending.INFEASIBLE)
            last = self._offer_latest()
            is_incomplete = self.latest is not None and last is None and self.structure.replaced.any()
            if options.should_stop() or self.is_unbounded:
                break
            if self.misses_rows or (is_incomplete and (is_finished or self.is_creeping)):
                self.structure = self.structure._replace(replaced=np.zeros_like(self.structure.replaced))
            elif is_finished or not self.is_creeping:
                break
            hint, self.latest = self.latest, None
            self.is_within_gap = self.misses_rows = False
        if is_finished and last is not None:
            # Which earlier solutions were polished depends on the clock, and the answer must not.
            self.point = last
        return self._solution(response, is_finished and not is_incomplete)

    def _solution(self, response: Any, is_finished: bool) -> Solution:
        proves = self.model.proves
        if self.is_unbounded:
            return Solution("unbounded")
        if response.status == _Ending.INFEASIBLE and proves and self.point is None:
            return Solution("infeasible")
        bound = self.sense * self.bound if proves and np.isfinite(self.bound) else None
        solution = Solution("optimal", self.point, bound, iterations=response.num_lp_iterations, refined=True)
        if self.point is None or (self.objective.cost.any() and not (is_finished and proves)):
            solution.status = "unknown" if self.point is None else "feasible"
            solution.notes = () if is_finished else (lpdsl.why_stopped(self.options),)
            solution.notes += () if proves else (HEURISTIC,)
        return solution

    def _solve(self, hint: Floats | None) -> Any:
        model, options, solver = self.model, self.options, cp_model_helper.SolveWrapper()
        proto = proto_of(model, ~self.structure.replaced, model.forms)
        add_structure(proto, self.structure)
        add_objective(proto, model)
        if hint is not None:
            set_hint(proto, np.clip(hint, model.lower, model.upper))
        parameters = cp_model_helper.SatParameters()
        parameters.merge_text_format(
            chosen_parameters(model, self.structure, options.threads, self.is_creeping)
        )
        parameters.merge_text_format(self.users_parameters)
        # The supervisor keeps the time limit, since CP-SAT's own would stop it well before.
        parameters.catch_sigint_signal = parameters.log_to_stdout = False
        if (log := options.log) is not None:
            parameters.log_search_progress = True
            solver.add_log_callback(lambda text: [log(line) for line in text.split("\n")])
        solver.set_parameters(parameters)
        may_creep = parameters.add_lp_constraints_lazily and parameters.num_workers == 1
        self.is_creeping = False

        def take_solution(response: Any) -> None:
            self.latest, self.count = (
                np.fromiter(response.solution, np.float64, len(model.cost)),
                self.count + 1,
            )
            self.is_creeping |= may_creep and self.count == _CREEPING
            # Ever more seldom, and by count, so that the search does not depend on the clock.
            if self.structure.replaced.any() and self.count.bit_count() == 1:
                self.misses_rows |= self._completed(self.latest) is None
            take_bound(response.best_objective_bound)

        def take_bound(bound: float) -> None:
            self._take_bound(bound)
            if self.is_within_gap or self.is_creeping or self.misses_rows:
                solver.stop_search()

        solver.add_solution_callback(callback := _Callback(take_solution))
        solver.add_best_bound_callback(take_bound)
        supervisor = threading.Thread(target=self._supervise, args=(solver, finished := threading.Event()))
        supervisor.start()
        try:
            response = solver.solve(proto)
        finally:
            finished.set()
            supervisor.join()
            solver.clear_solution_callback(callback)
        if response.status == _Ending.MODEL_INVALID:
            raise lpdsl.ModelError(f"CP-SAT refuses this model or its options: {response.solution_info}")
        if response.status in (_Ending.OPTIMAL, _Ending.FEASIBLE):
            self.latest = np.fromiter(response.solution, np.float64, len(model.cost))
            self._take_bound(response.best_objective_bound)
        return response

    def _take_bound(self, bound: float) -> None:
        """The gap is a share of the objective with or without its constant, whichever is smaller."""
        model = self.model
        self.bound = max(self.bound, self.sense * (bound * model.cost_step + model.cost_offset))
        if self.latest is not None:
            value = self.sense * self.objective.at(model.origin + self.latest / model.density)
            size = min(abs(value), abs(value - self.sense * self.objective.offset))
            # Polishing may move the objective a little.
            self.is_within_gap |= (
                value - self.bound <= (0.98 if model.is_exact else 0.5) * self.options.gap * size
            )

    def _supervise(self, solver: Any, finished: threading.Event) -> None:
        due = 0.0
        while not finished.wait(_TICK):
            if self.options.should_stop() or self.is_unbounded:
                solver.stop_search()
            elif (now := time.monotonic()) >= due:
                self._offer_latest()
                due = now + (time.monotonic() - now) / _SHARE

    def _offer_latest(self) -> Floats | None:
        """Passes on CP-SAT's latest solution as a point of the problem, if it makes one."""
        steps, (known, point) = self.latest, self._converted
        if steps is not None and (known is None or (steps != known).any()):
            self._converted = steps, (point := self._point_of(steps))
            if point is not None and (value := self.sense * self.objective.at(point)) < self.value:
                self.point, self.value = point, value
                self.options.found(point)
        bound = self.bound if self.model.proves else -np.inf
        shown = [self.sense * figure if np.isfinite(figure) else None for figure in (self.value, bound)]
        self.options.report(Progress(shown[0], shown[1], f"{self.count:,} solutions"))
        return None if steps is None else point

    def _point_of(self, steps: Floats) -> Floats | None:
        model = self.model
        if (whole := self._completed(steps) if self.structure.replaced.any() else steps) is None:
            return None
        point = model.origin + whole / model.density
        if model.is_exact:
            return point
        rest, claim = self.lowered.lp_at(point), Solution("feasible", point)
        own = dataclasses.replace(self.options.overtime, threads=1, report=lambda _: None)
        if "continuous" in rest.features:
            claim = lpdsl.separate_and_price(rest, own)
        self.is_unbounded |= claim.status == "unbounded"
        return lpdsl.verify(rest, claim, own).values

    def _completed(self, steps: Floats) -> Floats | None:
        """With values for the binaries whose rows were left out."""
        parameters, solver = cp_model_helper.SatParameters(), cp_model_helper.SolveWrapper()
        parameters.merge_text_format(
            "num_workers: 1 fix_variables_to_their_hinted_value: true catch_sigint_signal: false "
            "cp_model_presolve: false linearization_level: 0 cp_model_probing_level: 0 symmetry_level: 0 "
            "max_deterministic_time: 5"
        )
        solver.set_parameters(parameters)
        with self._completing:
            set_hint(self._completion, np.where(self.structure.loose, np.nan, steps))
            response = solver.solve(self._completion)
        return (
            np.fromiter(response.solution, np.float64, len(steps))
            if response.status == _Ending.OPTIMAL
            else None
        )

    @cached_property
    def _completion(self) -> Any:
        matrix, structure = self.model.with_conditions(), self.structure
        is_touched = any_by(matrix.rows, structure.loose[matrix.columns], matrix.n_rows)
        return proto_of(self.model, is_touched | structure.replaced, ())


class _Callback(cp_model_helper.SolutionCallback):  # type: ignore[misc]
    def __init__(self, take: Any) -> None:
        super().__init__()
        self._take = take

    def OnSolutionCallback(self) -> None:
        self._take(self.Response())
