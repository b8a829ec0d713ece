"""The commands that compile a model and do not solve it: `check`, `show` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lpdsl.cli import console
from lpdsl.cli.app import FAULT
from lpdsl.cli.options import (
    Pairs,
    Texts,
    all_option,
    change_options,
    given_data,
    model_options,
    opened,
    output_option,
    plan_of,
    time_limit_option,
    transform_option,
)
from lpdsl.cli.solve import EXIT_CODES
from lpdsl.core.errors import ModelError

if TYPE_CHECKING:
    from lpdsl.core.problem import Problem
    from lpdsl.reports.layout import Line
    from lpdsl.studies.changes import Changes


@click.command(short_help="Print a model's sizes, or the rules that a plan breaks.")
@model_options
@change_options
@click.option(
    "--plan", multiple=True, metavar="PATH", help="A saved result or a table, to hold to the model."
)
@time_limit_option
@output_option("With --plan, save the completed plan and its violations as `solve` saves a result.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@all_option
@click.pass_context
def check(
    ctx: click.Context,
    /,
    file: Path,
    settings: Pairs,
    data: Pairs,
    changes: Changes | None,
    plan: Texts,
    time_limit: float | None,
    output: str | None,
    as_json: bool,
    everything: bool,
) -> None:
    """Compile a model without solving it, and print each declaration's size and range of coefficients.

    A model with errors gets all of them in one run, except those that follow from another.

    With --plan, print the plan's objective and every rule that it breaks, worst first. Variables that it
    leaves out are chosen for the least violation, and then the best objective. The exit code is 3 if any rule
    is broken.
    """
    if (given := plan_of(plan, "--plan")) is None:
        if output is not None:
            raise click.UsageError("--output saves a checked plan, so it needs --plan")
        try:
            _print_sizes(opened(file, settings, data, changes).problem, as_json, everything)
        except ModelError as first:
            if ctx.meta.get("debug"):
                raise
            from lpdsl.cli.diagnostics import all_diagnostics, print_diagnostics

            print_diagnostics(all_diagnostics(file, given_data(settings, data), first), as_json)
            ctx.exit(FAULT)
        return
    from lpdsl import api

    model, limits = opened(file, settings, data, changes), api.make_options(time_limit, None, None, None)
    with console.results_only():
        checked = api.run_check(model, given, limits, output)
    if as_json:
        console.write([checked.to_json(), "\n"])
    else:
        console.say(checked.lines(everything, "--all prints them."))
    if output is not None:
        checked.write(output)
        console.complain("wrote", output)
    ctx.exit(EXIT_CODES[checked.status])


def _print_sizes(problem: Problem, as_json: bool, everything: bool) -> None:
    import json

    from lpdsl.cli.diagnostics import as_data
    from lpdsl.reports.sizes import size_report, sizes

    if problem.method or problem.transforms:
        from lpdsl.compiler.diagnosis import check_plugin_calls

        check_plugin_calls(problem.transforms, problem.method)
    written = _written_out(problem) if problem.definitions else problem
    if as_json:
        console.write([json.dumps(sizes(problem) | as_data(problem.warnings), allow_nan=False), "\n"])
    else:
        console.say(size_report(problem, written, everything))


def _written_out(problem: Problem) -> Problem:
    """With its logic as rows: only that shows a strict inequality, or a term that can have no value."""
    from lpdsl.core.errors import MissingBoundError, NonlinearError
    from lpdsl.logic.lowering import lower_logic
    from lpdsl.reformulate.expand import expand

    try:
        return expand(problem, whole=False, nonlinear=True).problem
    except MissingBoundError as missing:
        if problem.blocks:
            raise
        try:
            return lower_logic(problem, largest_m=float("inf")).problem
        except NonlinearError:
            raise missing from None


@click.command(short_help="Print constraints with their data, or the data itself.")
@model_options
@click.argument("name", required=False)
@change_options
@transform_option
@all_option
def show(
    file: Path,
    settings: Pairs,
    data: Pairs,
    name: str | None,
    changes: Changes | None,
    transform: tuple[str, ...],
    everything: bool,
) -> None:
    """Print a model expanded with its data: all of it, the declaration NAME, or one member.

    A member is written as in the model, such as 'supply["Seattle"]'. A * stands for any label.
    NAME may also be a param, a table, or a column such as depots.rent.
    """
    from lpdsl.api import Strategy
    from lpdsl.reports.expanded import expanded

    strategy = Strategy.of(transform=transform, prefix="--")
    if name is not None and (lines := _data_lines(file, given_data(settings, data), name, everything)):
        console.say(lines)
        return
    problem = opened(file, settings, data, changes).problem
    if transform:
        from lpdsl.pipeline import transformed

        problem = transformed(problem, strategy.transforms)
    console.say(expanded(problem, name, everything))


def _data_lines(file: Path, data: dict[str, Any], wanted: str, everything: bool) -> list[Line]:
    """None, unless `wanted` is a param or a table, or a part of one."""
    from lpdsl.core.subscripts import parts_of
    from lpdsl.data.text import read_text
    from lpdsl.files import file_format
    from lpdsl.mathprog import model_of
    from lpdsl.reports.shown_data import shown_data

    if file_format(file):
        return []
    name, heading, labels = parts_of(wanted)
    with console.results_only():
        found = model_of(read_text(file), data, file).param_or_table(name)
    return [] if found is None else list(shown_data(found, heading, labels, everything))


@click.command(short_help="Write a model as an MPS, LP or LaTeX file.")
@model_options
@click.argument("out", type=click.Path(path_type=Path, readable=False))
@change_options
@transform_option
def export(
    file: Path, settings: Pairs, data: Pairs, out: Path, changes: Changes | None, transform: tuple[str, ...]
) -> None:
    """Write a model, after any transforms, to OUT: a .mps or .lp file, which may end in .gz.

    A .tex file gets the model's algebra.
    """
    from lpdsl.api import Strategy, input_files
    from lpdsl.files import write_problem
    from lpdsl.pipeline import exportable
    from lpdsl.reports.output import check_writable

    strategy = Strategy.of(transform=transform, prefix="--")
    model = opened(file, settings, data, changes)
    check_writable(out, input_files(model, strategy))
    if out.suffix.lower() != ".tex":
        write_problem(exportable(model.problem, strategy.transforms), out)
    elif transform or changes:
        hint = "--transform" if transform else "the options that change the model"
        raise click.BadParameter("a .tex file shows the model as it is written", param_hint=hint)
    else:
        from lpdsl.files.atomic import replacing
        from lpdsl.reports.typeset.document import latex_document

        with replacing(out) as temporary:
            temporary.write_text(latex_document(model.problem), "utf-8")
    console.complain("wrote", str(out))
