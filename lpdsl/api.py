"""The Python API: `compile`, `load`, `solve`, `check` and `diff`."""

from __future__ import annotations

import dataclasses
import math
import os
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from lpdsl.core.collector import importing
from lpdsl.core.errors import ModelError, ModelWarning
from lpdsl.core.problem import Call, Problem
from lpdsl.core.solution import Options, Progress, Solution, Solve
from lpdsl.core.subscripts import Names, listed
from lpdsl.data.text import read_text
from lpdsl.explain.noise import denoised
from lpdsl.files import file_format, read_problem
from lpdsl.mathprog import model_of, named_data
from lpdsl.reports.choice import Only, chosen_in
from lpdsl.reports.interrupts import catching_interrupt, ending_cleanly
from lpdsl.reports.layout import printable
from lpdsl.reports.result import Result

# A plain solve needs nothing of `studies`, so that is imported where it is first used.
if TYPE_CHECKING:
    from lpdsl.core.block import Block
    from lpdsl.mathprog.output import Script
    from lpdsl.reports.difference import Difference
    from lpdsl.reports.model_output import ModelOutput
    from lpdsl.reports.plan_check import PlanCheck
    from lpdsl.studies.changes import Changes
    from lpdsl.studies.plan import Plan

#: A path, a `Problem`, or a Pyomo model.
Model: TypeAlias = Any
#: A call as the language writes it, such as "sinkhorn(epsilon = 0.01)", or a plugin's function.
Step: TypeAlias = str | Call | Callable[..., Any]
Data: TypeAlias = Mapping[str, Any]
#: The path of a MathProg data file, or a list of such paths and of values by name.
DataFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Data]

# Each scenario of a sweep names the same files.
_path = lru_cache(256)(Path)


class Opened(NamedTuple):
    """A compiled model, and the seconds that compiling took."""

    problem: Problem
    seconds: float
    #: Puts a solution back into a Pyomo model.
    load: Callable[[Solution], Any] | None = None
    #: The output statements of a MathProg model.
    script: Script | None = None


class Strategy(NamedTuple):
    """How to solve, beyond what the model itself says."""

    method: Call | Callable[..., Any] | None = None
    transforms: tuple[Call | Callable[..., Any], ...] = ()
    solver: str | None = None
    start: Plan | None = None
    #: How many next-best solutions to find, and the variables that they differ in: by default, all integers.
    alternatives: int | None = None
    differ: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        method: Step | None = None,
        transform: Step | Sequence[Step] | None = None,
        solver: str | None = None,
        prefix: str = "",
        start: Any = None,
        alternatives: int | None = None,
        differ: Names | None = None,
    ) -> Strategy:
        """From calls as the language writes them. Messages cite each as `prefix` and its keyword."""
        single = isinstance(transform, str | Call) or callable(transform)
        transforms: Any = [transform] if single else transform or ()
        if alternatives is not None and not (isinstance(alternatives, Integral) and alternatives >= 0):
            raise ModelError(
                f"`{prefix}alternatives` must be a whole number of 0 or more, not {alternatives!r}"
            )
        if differ and alternatives is None:
            raise ModelError(
                f"`{prefix}differ` says what alternatives differ in, so it needs `{prefix}alternatives`"
            )
        if start is not None:
            from lpdsl.studies.plan import Plan

            start = Plan.of(start, "start")
        return cls(
            None if method is None else _call(method, f"{prefix}method"),
            tuple(_call(call, f"{prefix}transform") for call in transforms),
            solver,
            start,
            None if alternatives is None else int(alternatives),
            listed(differ, "differ") if differ is not None else (),
        )

    @property
    def solve(self) -> Solve:
        """One solve by the method, transforms and solver."""
        return partial(_pipeline().run, method=self.method, transforms=self.transforms, solver=self.solver)


@cache
def _pipeline() -> ModuleType:
    with importing():
        return import_module("lpdsl.pipeline")


def compile(
    model: Model = None,
    data: Data | DataFiles | None = None,
    *,
    text: str | None = None,
    fix: Any = None,
    drop: Names | None = None,
    relax: bool = False,
    minimize: str | None = None,
    maximize: str | None = None,
) -> Problem:
    """A model as named arrays.

    `model` is the path of a `.lpm`, `.mps` or `.lp` file, or a Pyomo model; or give `.lpm` source as `text`.
    `data` supplies or overrides sets, tables and params by name. The other keywords change the model, as
    the options of those names do.
    """
    return open_and_warn(model, data, text, changes_of(fix, drop, relax, minimize, maximize)).problem


def load(
    model: Model = None,
    data: Data | DataFiles | None = None,
    *,
    text: str | None = None,
    fix: Any = None,
    drop: Names | None = None,
    relax: bool = False,
    minimize: str | None = None,
    maximize: str | None = None,
) -> Any:
    """A model as a Pyomo `ConcreteModel`, with named, indexed components. The arguments are `compile`'s."""
    changes = changes_of(fix, drop, relax, minimize, maximize)
    from lpdsl.pipeline import written_out
    from lpdsl.pyomo.to_pyomo import to_pyomo

    problem = open_and_warn(model, data, text, changes).problem
    return written_out(problem, lambda bounded: to_pyomo(problem, bounded))


def solve(
    model: Model = None,
    data: Data | DataFiles | None = None,
    *,
    text: str | None = None,
    fix: Any = None,
    drop: Names | None = None,
    relax: bool = False,
    minimize: str | None = None,
    maximize: str | None = None,
    start: Any = None,
    alternatives: int | None = None,
    differ: Names | None = None,
    method: Step | None = None,
    transform: Step | Sequence[Step] | None = None,
    solver: str | None = None,
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    sensitivity: bool = False,
    output: str | os.PathLike[str] | None = None,
    only: Names | None = None,
    wide: bool = False,
    progress: Callable[[Progress], None] | None = None,
    log: bool = False,
) -> Result:
    """Solves a path, a `Problem` or a Pyomo model, into which it loads the values and duals.

    The keywords are the options of `lpdsl solve`; `options` is `--option`, and `progress` is called now and
    then with the objective and bound. An infeasible or unbounded model is a status, not an error.
    """
    limits = make_options(time_limit, gap, threads, options)
    if progress is not None:
        limits.report = progress
    if log:
        limits.log = print_log
    strategy = Strategy.of(method, transform, solver, "", start, alternatives, differ)
    opened = open_and_warn(model, data, text, changes_of(fix, drop, relax, minimize, maximize))
    tables = chosen_in(opened.problem, only)
    if output is not None:
        check_output(opened, strategy, output, tables)
    own_output = model_output(opened, strategy, output, partial(print, end=""))
    with ending_cleanly():
        with catching_interrupt(limits.interrupted):
            result = run(opened, strategy, limits, tables)
        result.wide = wide
        if limits.interrupted.is_set():
            # With nothing to salvage, Ctrl-C must stop a loop of solves as it stops any other Python.
            if result.status not in ("feasible", "approximate"):
                raise KeyboardInterrupt
            warnings.warn(ModelWarning("interrupted: this is the best solution so far"), stacklevel=2)
        if sensitivity:
            result.add_ranges()
        if output is not None:
            result.write(output)
        if own_output is not None:
            own_output.finish(result)
    return result


def solve_block(
    block: Block,
    constraints: str = "",
    data: Data | None = None,
    *,
    method: Step | None = None,
    time_limit: float | None = None,
    gap: float | None = None,
) -> Result:
    """Solves a block that is already built, as a plugin's function on arrays does.

    `constraints` is any `.lpm` text, in which the block is named `model`, and `data` is for that text.
    """
    from lpdsl.compiler import Model

    if not isinstance(constraints, str):
        raise TypeError(f"`constraints` must be the text of a model, not a {type(constraints).__name__}")
    started = time.perf_counter()
    try:
        problem = Model(constraints, data, name="constraints", block=("model", block)).compile()
    except ModelError as error:
        if error.span is not None and error.span.text in {*block.sets, *block.variables, *block.expressions}:
            hint = f"the block's own is `model.{error.span.text}`"
            raise ModelError(error.message, error.span, hint) from None
        raise
    seconds = time.perf_counter() - started
    for warning in problem.warnings:
        warnings.warn(warning, stacklevel=3)
    result = solve(problem, method=method, time_limit=time_limit, gap=gap)
    result.name, result.seconds["compile"] = block.kind, seconds
    return result


def check(
    model: Model = None,
    data: Data | DataFiles | None = None,
    *,
    plan: Any,
    text: str | None = None,
    fix: Any = None,
    drop: Names | None = None,
    relax: bool = False,
    minimize: str | None = None,
    maximize: str | None = None,
    time_limit: float | None = None,
    output: str | os.PathLike[str] | None = None,
) -> PlanCheck:
    """A plan's objective, and every rule of the model that it breaks, worst first.

    `plan` is whatever `output` saved, a `Result`, a table, or values by the names of variables. Variables
    that it leaves out are chosen for the least violation, and then the best objective.
    """
    from lpdsl.studies.plan import Plan

    opened = open_and_warn(model, data, text, changes_of(fix, drop, relax, minimize, maximize))
    checked = run_check(opened, Plan.of(plan, "plan"), make_options(time_limit, None, None, None), output)
    if output is not None:
        checked.write(output)
    return checked


def run_check(
    opened: Opened, plan: Plan, options: Options, output: str | os.PathLike[str] | None
) -> PlanCheck:
    from lpdsl.studies.plan_check import check_plan

    if output is not None:
        check_output(opened, Strategy(start=plan), output)
    return check_plan(opened.problem, plan, options)


def diff(old: Any, new: Any, *, only: Names | None = None) -> Difference:
    """What changed between two results, largest first. Each is a `Result`, or the path of a saved one."""
    from lpdsl.studies.compare import difference
    from lpdsl.studies.sources import open_source

    return difference(open_source(old, "`old`"), open_source(new, "`new`"), only)


def changes_of(
    fix: Any, drop: Names | None, relax: bool, minimize: str | None, maximize: str | None, prefix: str = ""
) -> Changes | None:
    if fix is None and minimize is None and maximize is None and not (drop or relax):
        return None
    from lpdsl.studies.changes import Changes

    return Changes.of(fix, drop, relax, minimize, maximize, prefix)


def print_log(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def open_model(
    model: Model, data: Any = None, text: str | None = None, changes: Changes | None = None
) -> Opened:
    """Compiles any kind of model, and leaves its warnings in the problem."""
    started = time.perf_counter()
    check_arguments(model, data := named_data(data), text)
    script = None
    load_back: Callable[[Solution], Any] | None = None
    optimised = changes.optimised if changes else frozenset()
    if text is not None:
        problem, script = _compiled(text, data, None, optimised)
    elif isinstance(model, str | os.PathLike):
        problem, script = _read(Path(model), data, optimised)
    elif isinstance(model, Problem):
        _refuse_data(data, "a compiled problem")
        problem = model
    elif hasattr(model, "component_objects"):
        from lpdsl.pyomo.from_pyomo import from_pyomo

        _refuse_data(data, "a Pyomo model")
        imported = from_pyomo(model)
        problem, load_back = imported.with_start(), imported.load
    else:
        raise TypeError(f"a model is a path, a Problem or a Pyomo model, not a {type(model).__name__}")
    if changes is not None:
        before, problem = problem, changes.applied(problem)
        load_back = load_back and partial(_load_changed, load_back, before, problem)
    return Opened(problem, time.perf_counter() - started, load_back, script)


def _load_changed(
    load: Callable[[Solution], Any], before: Problem, changed: Problem, solution: Solution
) -> None:
    from lpdsl.studies.changes import duals_as_before

    duals = None if solution.duals is None else duals_as_before(before, changed, solution.duals)
    load(dataclasses.replace(solution, duals=duals))


def check_arguments(model: Model, data: Data | None, text: str | None) -> None:
    if (model is None) == (text is None):
        raise TypeError("give either a model or `text`")
    if data is not None and not isinstance(data, Mapping):
        raise TypeError(f"`data` must map names to values, but it is a {type(data).__name__}")
    if isinstance(model, str) and "\n" in model:
        raise ModelError("this is the text of a model, not a path", None, "pass it as `text=...`")


def make_options(
    time_limit: float | None, gap: float | None, threads: int | None, solver_options: Mapping[str, Any] | None
) -> Options:
    """The limits of a solve, checked, with defaults in place of `None`."""
    for name, value in (("time_limit", time_limit), ("gap", gap), ("threads", threads)):
        least = int(name == "threads")
        if value is not None and not value >= least:
            raise ModelError(f"`{name}` must be at least {least}, not {value}")
    return Options(
        math.inf if time_limit is None else float(time_limit),
        Options.gap if gap is None else float(gap),
        None if threads is None else int(threads),
        dict(solver_options or {}),
    )


def run(opened: Opened, strategy: Strategy, options: Options, only: Only = None) -> Result:
    """Solves a compiled model. The time limit starts now."""
    options.started = time.monotonic()
    problem = opened.problem
    first = strategy.solve
    if strategy.start is not None:
        from lpdsl.studies.start import solve_from

        first = partial(solve_from, strategy.start, first)
    if strategy.alternatives is None:
        solutions, differing = [first(problem, options)], set[str]()
    else:
        from lpdsl.studies.alternatives import with_alternatives

        solutions, differing = with_alternatives(
            problem, strategy.alternatives, strategy.differ, first, strategy.solve, options
        )
    seconds = {"compile": opened.seconds, "solve": options.elapsed}
    if opened.load is not None:
        opened.load(denoised(problem, solutions[0]))
    inputs = input_files(opened, strategy)
    best, *others = results = [
        Result(problem, one, options, seconds=seconds, inputs=inputs) for one in solutions
    ]
    for result in results:
        result.only = only
    if strategy.alternatives is not None:
        from lpdsl.studies.compare import add_changes

        best.alternatives = others
        add_changes(best, differing)
    return best


def input_files(opened: Opened, strategy: Strategy) -> list[Path]:
    """The files that a solve may read, which no output may replace."""
    files = list(map(_path, opened.problem.inputs))
    files += [] if strategy.start is None else strategy.start.files
    for call in (*strategy.transforms, strategy.method):
        if isinstance(call, Call):
            lists = (a.value if isinstance(a.value, list) else [a.value] for a in call.arguments)
            # The working folder may change before the result is written.
            texts = [item for items in lists for item in items if isinstance(item, str)]
            files += [Path(call.folder, text).absolute() for text in texts]
    return files


def model_output(
    opened: Opened, strategy: Strategy, output: str | os.PathLike[str] | None, show: Callable[[str], object]
) -> ModelOutput | None:
    """Starts the output statements of a MathProg model, with those above `solve`."""
    if opened.script is None:
        return None
    from lpdsl.reports.model_output import ModelOutput

    return ModelOutput(opened.script, output, input_files(opened, strategy), show)


def check_output(opened: Opened, strategy: Strategy, path: str | os.PathLike[str], only: Only = None) -> None:
    """Refuses now what would make writing the results fail after a long solve."""
    from lpdsl.reports.output import check_result_path

    check_result_path(path, opened.problem, input_files(opened, strategy), only)


def _read(path: Path, data: Data | None, optimised: frozenset[str]) -> tuple[Problem, Script | None]:
    if file_format(path):
        _refuse_data(data, path.name)
        return read_problem(path).replace(inputs=(str(path.absolute()),)), None
    return _compiled(read_text(path), data, path, optimised)


def _compiled(
    text: str, data: Data | None, path: Path | None, optimised: frozenset[str]
) -> tuple[Problem, Script | None]:
    model = model_of(text, data, path, optimised)
    return model.compile(), getattr(model, "script", None)


def _refuse_data(data: Data | None, what: str) -> None:
    if data:
        raise ModelError(
            f"cannot set `{next(iter(data))}`: {what} takes no data", None, "only a .lpm or .mod model does"
        )


def _call(call: Step, origin: str) -> Call | Callable[..., Any]:
    if isinstance(call, Call) or callable(call):
        return call
    if not isinstance(call, str):
        raise TypeError(
            f"`{origin}` takes a call as text, such as 'name(a = 1)', not a {type(call).__name__}"
        )
    if call.isidentifier():
        return Call(call)
    from lpdsl.compiler import compile_call

    return compile_call(call, origin)


def open_and_warn(model: Model, data: Any, text: str | None, changes: Changes | None) -> Opened:
    opened = open_model(model, data, text, changes)
    # A `Problem` that is passed in gave its warnings when it was compiled.
    for warning in opened.problem.warnings[len(model.warnings) if isinstance(model, Problem) else 0 :]:
        warnings.warn(warning, stacklevel=3)
    return opened
