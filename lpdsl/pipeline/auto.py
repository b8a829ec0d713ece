"""How the default method solves a plain LP or MIP that is not small: by its structure, or by a race.

1. Independent parts are solved apart.
2. With two cores or more, HiGHS's default always runs, so that nothing can take much longer than it would.
   On the others an LP gets what its structure suggests and then an interior point method, and a MIP gets the
   rivals that promise the most: HiGHS without its costly heuristics, and the plugins' methods.
3. On one core the same input must give the same solution, so only a sure candidate replaces HiGHS's default.
4. A sweep races once, and gives its other scenarios to the winner.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.machine import cores
from lpdsl.core.problem import Problem
from lpdsl.core.solution import VERDICTS, Options, Solution, Solve
from lpdsl.pipeline import candidates
from lpdsl.pipeline.candidates import Candidate, first_verdict
from lpdsl.pipeline.default import SMALL_LP, solve_problem
from lpdsl.pipeline.parts import solve_parts
from lpdsl.pipeline.race import is_mip, race
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.parts import parts_of
from lpdsl.solvers import methods as built_in

#: Gives the candidates for one leg of a race. It is called within that leg, so it delays no other.
Lineup: TypeAlias = Callable[[], Iterable[Candidate]]

#: For a solve's first seconds HiGHS searches alone, since starting a rival takes longer than many a search.
_HEAD_START = 0.1
#: A rival that promises more than this does better with the logic of the whole than HiGHS does with parts.
_STRONG_PROMISE = 0.7
#: HiGHS without large neighbourhood search goes before SCIP, which takes over if it gives up.
_PROMISE_WITHOUT_LNS = 0.6
#: A sweep gives up warm starts once one takes more than this share of the winner's time.
_WARM_SHARE = 0.7


def solve_lp(problem: Problem, options: Options) -> Solution:
    plain = Candidate("highs", partial(built_in.simplex, problem))
    if found := _warm(problem, options) or apart(problem, options, solve_problem):
        return _remembered(found, options)
    structured, interior = partial(candidates.by_structure, problem), candidates.interior_point(problem)
    lineups: list[Lineup] = [lambda: chain(structured(), [interior])]
    if _cores(options) > 2:
        lineups = [structured, lambda: [interior]]
    return _remembered(_contest(problem, options, plain, lineups), options)


def solve_mip(problem: Problem, options: Options, written: Problem | None) -> Solution:
    """`written` is the model with its logic, of which the problem is the rows. Rivals get that."""
    model = written or problem
    whole = candidates.by_promise(written) if written and parts_of(problem) else []
    is_better_whole = any(rival.promise > _STRONG_PROMISE for rival in whole)
    if not is_better_whole and (found := apart(problem, options, solve_problem)):
        return found

    def by_highs(search: Solve, own: Options) -> Solution:
        def suggested() -> Floats | None:
            return None if (point := own.suggested()) is None else _widened(point, model, problem)

        found = search(problem, dataclasses.replace(own, suggested=suggested))
        return dataclasses.replace(found, method="highs")

    plain = Candidate("highs", partial(by_highs, built_in.mip_search))
    quick = Candidate(
        "highs, no LNS", partial(by_highs, built_in.mip_without_lns), promise=_PROMISE_WITHOUT_LNS
    )

    def rivals(place: int) -> Iterator[Candidate]:
        if not (place or written):
            yield from candidates.by_structure(problem)
        yield from candidates.by_promise(model, quick)[place :: len(lineups)]

    lineups: list[Lineup] = [partial(rivals, place) for place in range(1 + (_cores(options) > 2))]
    return _contest(model, options, plain, lineups)


def apart(problem: Problem, options: Options, solve_part: Solve, always: bool = False) -> Solution | None:
    """The verdict from the problem's independent parts, if it has some and they give one."""
    reduction = without_fixed(problem)
    if (parts := parts_of(reduction.problem, always)) is None:
        return None
    if options.log:
        options.log(f"{len(parts.columns)} independent parts")

    def solve(own: Options) -> Solution:
        return reduction.restore(solve_parts(parts, own, solve_part, _cores(options)))

    try:
        found = first_verdict(problem, [Candidate("independent_parts", solve)], options)
    except (ModelError, MemoryError):
        return None
    return found if found.status in VERDICTS or options.should_stop() else None


def _cores(options: Options) -> int:
    """In a sweep, the other cores belong to other scenarios once the race has been run."""
    learned = options.learned
    return options.threads or (cores() if learned is None or learned.may_race else 1)


def _contest(problem: Problem, options: Options, plain: Candidate, lineups: list[Lineup]) -> Solution:
    count, learned = _cores(options), options.learned
    if learned and learned.winner:
        everyone = chain.from_iterable(lineup() for lineup in lineups if learned.winner != plain.name)
        chosen = islice((c for c in everyone if c.name == learned.winner), 1)
        own = dataclasses.replace(options, threads=options.threads or 1)
        return first_verdict(problem, chain(chosen, [plain]), own)
    if count == 1:
        is_large = problem.is_plain and problem.matrix.nnz >= SMALL_LP
        sure = (c for c in candidates.by_structure(problem) if c.is_sure) if is_large else ()
        return first_verdict(problem, chain(sure, [plain]), options)
    if options.log:
        options.log(f"a race on {count} cores")
    each = count // (1 + len(lineups))
    legs = [(partial(_leg, problem, lineup), each) for lineup in (lambda: [plain], *lineups)]
    if is_mip(problem) and count == cores():
        # HiGHS gains from every core once it reaches its tree. Until then it leaves the others to its rivals.
        legs[0] = legs[0][0], count
    head_start = max(0.0, _HEAD_START - options.elapsed)
    found = race(problem, options, legs, head_start if is_mip(problem) else 0.0)
    if options.log:
        options.log(f"{found.method} gave the answer")
    if learned and found.status == "optimal":
        learned.winner = found.method
    return found


def _leg(problem: Problem, lineup: Lineup, options: Options) -> Solution:
    return first_verdict(problem, lineup(), options)


def _widened(point: Floats, model: Problem, lowered: Problem) -> Floats:
    """With NaN for the columns that stand for logic, which HiGHS then works out."""
    point = np.append(point, np.full(lowered.column_count - len(point), np.nan))
    point[np.flatnonzero(model.defined_columns())] = np.nan
    return point


class _LastLP(NamedTuple):
    """What a sweep's last LP leaves for the next."""

    values: Floats
    #: How long a warm start may take before it is given up, for this and every later scenario.
    seconds: float


def _warm(problem: Problem, options: Options) -> Solution | None:
    """In a sweep, the simplex method from the last scenario's solution, for as long as that pays."""
    memory = options.memory or {}
    last: _LastLP | None = memory.get(_LastLP)
    if last is None or not last.seconds or len(last.values) != problem.column_count:
        return None
    warm = Candidate("highs", partial(built_in.simplex, problem.replace(start=last.values)))
    found = first_verdict(problem, [warm], options.within(last.seconds))
    pays = found.status in VERDICTS or options.should_stop()
    memory[_LastLP] = _LastLP(
        last.values if found.values is None else found.values, last.seconds if pays else 0
    )
    return found if pays else None


def _remembered(solution: Solution, options: Options) -> Solution:
    memory = options.memory
    if memory is not None and solution.values is not None and _LastLP not in memory:
        memory[_LastLP] = _LastLP(
            solution.values, np.inf if solution.method == "highs" else _WARM_SHARE * options.elapsed
        )
    return solution
