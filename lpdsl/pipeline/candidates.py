"""The methods that `auto` chooses from, and the measurable properties by which each becomes a candidate."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Call, Problem
from lpdsl.core.solution import VERDICTS, Options, Solution, Stopped
from lpdsl.numerics.verify import verify
from lpdsl.solvers import methods as built_in
from lpdsl.solvers.network.method import solve_network
from lpdsl.solvers.network.recognise import network_of
from lpdsl.solvers.structure import dual, sifting


class Candidate(NamedTuple):
    """A method that has been given its problem."""

    #: As `--method` takes it.
    name: str
    solve: Callable[[Options], Solution]
    #: Whether it beats HiGHS's default so often that it is used even where no race can be run.
    is_sure: bool = False
    #: From 0 to 1, how likely it is to beat HiGHS's default on a MIP.
    promise: float = 0.0


def by_structure(problem: Problem) -> Iterator[Candidate]:
    """For a plain problem. Each test is made only once the candidates before it have failed."""
    if network := network_of(problem):
        yield Candidate("network_simplex", partial(solve_network, network), True)
    if dual.has_only_pairs(problem) and (flow := dual.Dual(problem)).network:
        yield Candidate("dual_lp", flow.solve, True)
    elif "integers" in problem.features:
        return
    elif (height := dual.height_of(problem)) >= dual.TALL:
        yield Candidate("dual_lp", partial(dual.by_dual, problem), height >= dual.VERY_TALL)
    elif (width := sifting.width_of(problem)) >= sifting.WIDE:
        yield Candidate("sifting", partial(sifting.sifting, problem), width >= sifting.VERY_WIDE)


def interior_point(problem: Problem) -> Candidate:
    return Candidate("interior_point", partial(built_in.interior_point, problem))


def by_promise(problem: Problem, *others: Candidate) -> list[Candidate]:
    """These and the plugins' methods that have entered the race, with the highest promise first."""
    from lpdsl.pipeline.plugins import chained
    from lpdsl.plugin.registry import offers
    from lpdsl.plugin.takes import accepted_by, promise_of

    entered = list(others)
    for offer in offers("method"):
        promise = promise_of(offer.function)
        if promise and problem.features - {"lazy"} <= accepted_by(offer.function):
            solve = partial(chained((), Call(offer.name), None), problem)
            try:
                entered.append(Candidate(offer.name, solve, promise=promise(problem)))
            except Exception:
                continue
    return sorted((c for c in entered if c.promise > 0), key=lambda c: (-c.promise, c.name))


def first_verdict(problem: Problem, candidates: Iterable[Candidate], options: Options) -> Solution:
    """Tries each in turn until one gives a verdict or a limit is met. Only the last one's errors count."""
    solution, failure = Solution("unknown"), None
    for candidate in candidates:
        own, failure = _suggesting(solution.values, options), None
        if log := options.log:
            own = dataclasses.replace(own, log=partial(_prefixed, log, candidate.name))
        try:
            solution = candidate.solve(own)
        except Stopped:
            raise
        except Exception as error:
            failure = error
        else:
            if solution.values is not None and not problem.pricers:
                solution.values = solution.values[: problem.column_count]
            solution = verify(problem, solution, options)
            solution.method = solution.method or candidate.name
        if solution.status in VERDICTS or options.should_stop():
            break
        if own.log:
            own.log(f"gave no verdict{f': {failure}' if failure else ''}")
    if failure:
        raise failure
    return solution


def _suggesting(point: Floats | None, options: Options) -> Options:
    """Hands one candidate's best point to the next, since a race gives a leg only the others' points."""
    if point is None:
        return options
    waiting = [point]
    return dataclasses.replace(options, suggested=lambda: waiting.pop() if waiting else options.suggested())


def _prefixed(log: Callable[[str], None], name: str, line: str) -> None:
    log(f"[{name}] {line}")
