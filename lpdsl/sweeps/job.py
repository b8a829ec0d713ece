"""The work of a sweep, which is the same in this process and in any worker."""

from __future__ import annotations

import dataclasses
import gc
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from lpdsl import api
from lpdsl.core.errors import ModelError, ModelWarning
from lpdsl.core.solution import Learned, Options
from lpdsl.pipeline.default import may_race
from lpdsl.plugin.errors import describe, raised_at
from lpdsl.reports.choice import chosen_in
from lpdsl.reports.result import Result
from lpdsl.sweeps.files import Disk, NotHere
from lpdsl.sweeps.results import ScenarioResult
from lpdsl.sweeps.scenarios import Scenario
from lpdsl.sweeps.sources import ModelSource, TextSource
from lpdsl.sweeps.summary import Row

#: A batch that runs longer hands back what it has, so that a kill loses little and work stays spread.
_BATCH_SECONDS = 0.5
#: Explaining an infeasible scenario may take this many times as long as solving it, and four seconds anyway.
_EXPLAINING_SHARE, _EXPLAINING_SECONDS = 10, 4.0
#: Small scenarios are compiled for this long and then solved, so that each step's code stays in the
#: processor's caches. That saves a sixth of their time.
_AHEAD_SECONDS = 0.004
_TIDY_SECONDS = 0.05
_LIGHT_COLUMNS = 5000


class SweepJob(NamedTuple):
    source: ModelSource
    strategy: api.Strategy
    #: The arguments of `api.make_options`.
    limits: tuple[Any, ...]
    sensitivity: bool = False
    warm: bool = True
    #: What each outcome carries, of "result", "text" (its JSON) and "record" (what a journal adds to that).
    wanted: frozenset[str] = frozenset()
    #: Every name that some scenario sets, if that is known.
    varied: frozenset[str] | None = None
    #: Whether any exception but a `ModelError` ends the sweep, with its traceback.
    debug: bool = False
    #: The size and time of each of the model's files when the sweep began.
    stamps: Mapping[Path, object] = {}
    #: The tables to keep, if not all.
    only: tuple[str, ...] | None = None


class Outcome(NamedTuple):
    number: int
    label: int | str
    #: Left out where there is a result, which can give it.
    row: Row | None = None
    result: ScenarioResult | None = None
    text: str | None = None
    record: dict[str, Any] | None = None
    error: ModelError | None = None


class Reply(NamedTuple):
    """The outcomes of the first scenarios of a batch."""

    outcomes: list[Outcome]
    #: What a further scenario is likely to take.
    seconds_each: float
    warnings: list[ModelWarning]
    #: A file that the next scenario needs, and that this worker lacks.
    lacking: str | None = None
    #: An error in the model itself, which every scenario would have.
    fatal: ModelError | None = None


class _Compiled(NamedTuple):
    opened: api.Opened
    #: The digest of each file that it names, if a journal needs those.
    files: dict[str, str | None]


#: What compiling raised waits for its scenario's turn.
_Attempt: TypeAlias = _Compiled | Exception | NotHere


class Runner:
    """Solves one scenario after another, each from what the last one left."""

    def __init__(self, job: SweepJob, disk: Disk | None = None) -> None:
        self.job = job
        self.disk = disk or Disk()
        self.interrupted = threading.Event()
        self.learned = Learned()
        #: Whether other runners wait for the cores that a race would take.
        self.is_awaited = False
        limits = api.make_options(*job.limits)
        self._options = dataclasses.replace(limits, interrupted=self.interrupted, learned=self.learned)
        self._memory: dict[Any, Any] = {}
        self._matrix: object = None
        self._warnings: list[ModelWarning] = []
        self._warned: tuple[ModelWarning, ...] = ()

    def run(self, batch: Sequence[Scenario]) -> Reply:
        outcomes: list[Outcome] = []
        lacking = fatal = None
        started = time.perf_counter()
        with self.disk.unchanged(self.job.stamps):
            for scenario, compiled in self._compiled_ahead(batch):
                try:
                    outcome = self._outcome(scenario, compiled)
                except NotHere as missing:
                    lacking = missing.args[0]
                    self._memory.clear()
                    break
                if self.interrupted.is_set():
                    break
                varied = self.job.varied if isinstance(compiled, Exception) else None
                if varied is not None and self.job.source.fails_regardless_of(varied):
                    fatal = outcome.error
                    break
                outcomes.append(outcome)
                if time.perf_counter() - started > _BATCH_SECONDS:
                    break
        if time.perf_counter() - started > _TIDY_SECONDS:
            # Python counts objects, not bytes, so a few dead cycles could hold many large arrays for long.
            gc.collect(1)
        warnings, self._warnings = self._warnings, []
        each = (time.perf_counter() - started) / max(1, len(outcomes))
        return Reply(outcomes, each, warnings, lacking, fatal)

    def _compiled_ahead(self, batch: Sequence[Scenario]) -> Iterator[tuple[Scenario, _Attempt]]:
        # A model that is a function may count on each problem being solved before it is called again.
        ahead = _AHEAD_SECONDS if isinstance(self.job.source, TextSource) else 0.0
        group: list[tuple[Scenario, _Attempt]] = []
        seconds = 0.0
        for scenario in batch:
            group.append((scenario, compiled := self._compiled(scenario)))
            # The source knows only where its last compile failed, so a failure ends the group.
            seconds += math.inf if isinstance(compiled, BaseException) else compiled.opened.seconds
            if seconds >= ahead:
                yield from group
                group, seconds = [], 0.0
        yield from group

    def _compiled(self, scenario: Scenario) -> _Attempt:
        job, started = self.job, time.perf_counter()
        try:
            opened = api.Opened(job.source.problem_for(scenario.changes), time.perf_counter() - started)
            files = self.disk.digests(api.input_files(opened, job.strategy)) if "record" in job.wanted else {}
        except (Exception, NotHere) as raised:
            return raised
        return _Compiled(opened, files)

    def _outcome(self, scenario: Scenario, compiled: _Attempt) -> Outcome:
        try:
            if isinstance(compiled, BaseException):
                raise compiled
            return self._solved(scenario, *compiled)
        except ModelError as raised:
            error = raised
        except MemoryError:
            error = ModelError("out of memory")
        except Exception as raised:
            if self.job.debug:
                raise
            error = ModelError(f"unexpected {describe(raised)}", None, raised_at(raised))
        self._memory.clear()
        return failure(self.job, scenario, error)

    def _solved(self, scenario: Scenario, opened: api.Opened, files: dict[str, str | None]) -> Outcome:
        job, problem = self.job, opened.problem
        if problem.warnings != self._warned:
            self._warnings += problem.warnings
            self._warned = problem.warnings
        options = dataclasses.replace(self._options, memory=self._memory if job.warm else None)
        if self.learned.may_race and self.is_awaited:
            self.learned.may_race = may_race(problem)
        result = api.run(opened, job.strategy, options, chosen_in(problem, job.only))
        self.learned.may_race &= not self.is_awaited
        if job.sensitivity:
            result.add_ranges()
        if result.status in ("infeasible", "unbounded"):
            _hurry_diagnosis(result, options)
        # Holding on to a problem costs little where it is small and shares its matrix with the others.
        light = problem.matrix is self._matrix and problem.column_count <= _LIGHT_COLUMNS
        self._matrix, lazy = problem.matrix, light or not job.wanted
        kept = ScenarioResult(result, scenario.label, scenario.shown(), lazy)
        return _finished(job, scenario, kept, files)


def _hurry_diagnosis(result: Result, options: Options) -> None:
    seconds = min(options.time_limit, max(_EXPLAINING_SECONDS, _EXPLAINING_SHARE * result.seconds["solve"]))
    result.diagnose(dataclasses.replace(options, time_limit=seconds, memory=None))


def failure(job: SweepJob, scenario: Scenario, error: ModelError) -> Outcome:
    result = ScenarioResult.failed(job.source.name, scenario.label, scenario.shown(), error)
    return _finished(job, scenario, result, {})


def _finished(
    job: SweepJob, scenario: Scenario, result: ScenarioResult, files: dict[str, str | None]
) -> Outcome:
    if "result" in job.wanted:
        return Outcome(scenario.number, scenario.label, result=result, error=result.error)
    from lpdsl.sweeps.records import record_of, text_of

    row = result.row()
    text = text_of(result, row) if "text" in job.wanted else None
    record = record_of(result, row, files) if "record" in job.wanted else None
    return Outcome(scenario.number, scenario.label, row, None, text, record, result.error)
