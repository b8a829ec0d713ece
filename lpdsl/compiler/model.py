"""A parsed model, compiled statement by statement."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.compiler import constraints, declare_data, declare_model, lets
from lpdsl.compiler.assemble import Assembler
from lpdsl.compiler.data import Data
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.functions import on_use
from lpdsl.compiler.includes import Composition, IncludedFiles, declared_twice, no_input
from lpdsl.compiler.inputs import ABSENT, GivenCell, Setting, file_names, files_read, origin_of
from lpdsl.compiler.reuse import Parts, Reuse, fixed_parts
from lpdsl.compiler.symbols import (
    BlockSymbol,
    CompiledObjective,
    Dropped,
    LetSymbol,
    ParamSymbol,
    SetSymbol,
    StatementOutput,
    Symbol,
    VarSymbol,
)
from lpdsl.core.arrays import spread
from lpdsl.core.collector import collector_paused
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Factor
from lpdsl.core.labels import Words, text_of
from lpdsl.core.paths import stamp
from lpdsl.core.problem import Call, Problem
from lpdsl.core.subscripts import owner_of, parts_of
from lpdsl.core.table import Table
from lpdsl.core.values import Values
from lpdsl.syntax.comments import first_comment
from lpdsl.syntax.lint import loose_branches
from lpdsl.syntax.nodes import Constant, Dot, Name
from lpdsl.syntax.parser import parse_call
from lpdsl.syntax.statements import (
    CallStatement,
    ChartStatement,
    CheckStatement,
    ConstraintStatement,
    DropStatement,
    FixStatement,
    InputStatement,
    LetStatement,
    MaximizeStatement,
    MinimizeStatement,
    ParamStatement,
    SetStatement,
    Statement,
    TableStatement,
    UseStatement,
    VarStatement,
)

if TYPE_CHECKING:
    from lpdsl.core.block import Block

_MANY_STATEMENTS = 1_000
_INPUTS: dict[type[Statement], Callable[[Evaluator, Any, Any, Path], None]] = {
    SetStatement: declare_data.declare_set,
    TableStatement: declare_data.declare_table,
    ParamStatement: declare_data.declare_param,
}
_OTHERS: dict[type[Statement], Callable[[Evaluator, Any], None]] = {
    CheckStatement: declare_data.declare_check,
    VarStatement: declare_model.declare_var,
    LetStatement: declare_model.declare_let,
    MinimizeStatement: declare_model.declare_objective,
    MaximizeStatement: declare_model.declare_objective,
    ConstraintStatement: constraints.declare_constraint,
    FixStatement: on_use("edits", "declare_fix"),
    DropStatement: on_use("edits", "declare_drop"),
    ChartStatement: on_use("charts", "declare_chart"),
}


def declare(ev: Evaluator, statement: Statement, given: Any, folder: Path) -> None:
    """Compiles one statement into `ev.output`. Its paths start at `folder`."""
    if isinstance(statement, UseStatement | CallStatement):
        from lpdsl.compiler.calls import declare_call

        declare_call(ev, statement, folder)
    elif type(statement) in _INPUTS:
        _INPUTS[type(statement)](ev, statement, given, folder)
    else:
        _OTHERS[type(statement)](ev, statement)


class Model:
    """A model with its data. Compiling again with changed data redoes only the statements that they reach."""

    def __init__(
        self,
        text: str | Sequence[Statement] | Composition,
        data: Mapping[str, Any] | None = None,
        *,
        name: str = "model",
        folder: str | Path = ".",
        is_file: bool = False,
        in_rows: Collection[str] = (),
        files: IncludedFiles | None = None,
        about: str = "",
        block: tuple[str, Block] | None = None,
    ) -> None:
        """`files` holds included files that were read earlier, and gets those that are read now.

        A model that is given as statements has no first comment, so `about` stands for that.
        `block` is one that is already built, with the name by which the text uses it.
        """
        files = {} if files is None else files
        self.composed = (
            text if isinstance(text, Composition) else Composition(text, name, Path(folder), is_file, files)
        )
        self._blocks = dict([block] if block else [])
        if block:
            self.composed.begin_with_block(block[0], block[1].kind)
        self.statements = self.composed.statements
        self.name = name
        self._in_rows = in_rows
        self.data = {} if data is None else data
        #: The statement at which the last compile failed, if it did.
        self.failed: Statement | None = None
        about = first_comment(text) if isinstance(text, str) else about
        self._assemble = Assembler(Path(name).stem, self.composed.inputs, self.composed.included, about)
        self._words = Words()
        self._ranges: dict[range, Factor] = {}
        self._outputs: list[StatementOutput] = []
        self._fingerprints: dict[str, object] = {}
        self._parts: dict[int, Parts] = {}
        statements = self.statements
        self._fixed = lru_cache(1024)(lambda number, changed: fixed_parts(statements[number], changed))
        self._named = _by_name(statements)
        self._optimised = _optimised_names(statements, in_rows)

    def check_given(self, data: Mapping[str, Any]) -> None:
        for name in map(owner_of, data):
            if (statement := self._named.get(name)) is None:
                if "." in str(name) and "[" not in name:
                    self._check_swap(name, data[name])
                    continue
                raise no_input(self.name, str(name), self.statements)
            if type(statement) not in _INPUTS:
                raise ModelError(
                    f"`{name}` cannot be given: it is not a set, table or param", statement.name_span
                )

    def _check_swap(self, name: str, other: Any) -> None:
        paths = files_read(self.statements)
        matches = [name] if name in paths else [path for path in paths if name in file_names(path)]
        if not matches and isinstance(self._named.get(name.partition(".")[0]), TableStatement):
            hint = f"to change a column, name its cells: `{name}[key]`, where a `*` stands for any label"
            raise ModelError(f"{self.name} reads no file `{name}`", None, hint)
        if len(matches) != 1:
            hint = f"it reads: {', '.join(matches or paths) or 'none'}"
            raise ModelError(
                f"{self.name} reads {'several files' if matches else 'no file'} `{name}`", None, hint
            )
        if not isinstance(other, str | os.PathLike):
            raise ModelError(f"only a file can take the place of `{name}`")

    def compile(self, changes: Mapping[str, Any] | None = None) -> Problem:
        """The problem for the model's data, with `changes` in place of some of it."""
        with np.errstate(all="ignore"), collector_paused(len(self.statements) > _MANY_STATEMENTS):
            ev, outputs = self._evaluated(changes or {}, len(self.statements))
            return self._assemble([*outputs, *_block_objective(ev, outputs)])

    def evaluator(self, count: int | None = None) -> Evaluator:
        """As it stands after the first `count` statements, or all."""
        with np.errstate(all="ignore"):
            return self._evaluated({}, len(self.statements) if count is None else count)[0]

    def param_or_table(self, name: str) -> ParamSymbol | Table | None:
        """The one of this name, if there is one. No later statement is compiled, so any of them may fail."""
        if not isinstance(statement := self._named.get(name), ParamStatement | TableStatement):
            return None
        symbol = self.evaluator(self.statements.index(statement) + 1).symbols[name]
        assert isinstance(symbol, SetSymbol | ParamSymbol)
        return symbol.table if isinstance(symbol, SetSymbol) else symbol

    def constant(self, name: str) -> Values | None:
        """The values of a param or a constant `let` in the last compile."""
        symbols = (output.symbol for output in self._outputs if output.symbol)
        symbol = next((symbol for symbol in symbols if symbol.name == name), None)
        if isinstance(symbol, LetSymbol) and isinstance(symbol.value, Data):
            symbol = ParamSymbol(name, symbol.keys, symbol.value)
        if not isinstance(symbol, ParamSymbol):
            return None
        if symbol.present is None:
            return Values(name, symbol.keys, spread(symbol.data.python(), symbol.keys.size))
        filled = np.flatnonzero(symbol.present)
        return Values(name, symbol.keys.take(filled), symbol.data.take(filled).python())

    def _evaluated(self, changes: Mapping[str, Any], count: int) -> tuple[Evaluator, list[StatementOutput]]:
        """The outputs of the first `count` statements."""
        # The changes come last, since the last value for a cell holds.
        data = {name: value for name, value in self.data.items() if name not in changes} | dict(changes)
        self.failed = None
        self.check_given(data)
        cells = _cells_by_owner(data)
        ev = Evaluator(self.statements, self._words, self._ranges)
        ev.in_rows, ev.optimised = self._in_rows, self._optimised
        ev.swaps = {name: path for name, path in self.data.items() if name not in self._named}
        fingerprints = _fingerprints(changes)
        stale = {
            name
            for name in fingerprints | self._fingerprints
            if fingerprints.get(name) != self._fingerprints.get(name)
        }
        with_new_cells = {owner_of(name) for name in stale if "[" in name}
        outputs: list[StatementOutput] = []
        parts = dict(self._parts)
        moved = False  # Whether columns no longer have the numbers that they had last time.
        batched: list[StatementOutput | None] = []
        for number, (statement, old) in enumerate(
            zip_longest(self.statements[:count], self._outputs[:count])
        ):
            if old is None and statement.outline is not None and not batched:
                from lpdsl.compiler.batches import compile_batch

                batched = compile_batch(ev, number)[::-1]
            reaching = statement.names & stale if old is not None and stale else frozenset()
            is_in_place = old is not None and (not moved or _is_data(statement, old))
            if batched and (ready := batched.pop()) is not None:
                output = _replay(ev, ready)
            elif old is not None and is_in_place and not reaching and statement.name not in with_new_cells:
                output = _replay(ev, old)
            else:
                before = parts.pop(number, {})
                if old is not None and is_in_place and _is_pure(old):
                    ev.reuse = Reuse(statement, self._fixed(number, reaching), before)
                    parts[number] = ev.reuse.parts
                given = data.get(statement.name, ABSENT)
                # A whole value from outside replaces the cells that a `with` gave.
                written = statement.cells if isinstance(statement, InputStatement) and given is ABSENT else ()
                ev.cells = [*written, *cells.get(statement.name, ())]
                output = self._run(ev, statement, given)
                ev.reuse = None
                if not _same_variable(old, output) or moved:
                    stale.add(statement.name)
                    moved |= old is not None and bool(
                        old.variables or output.variables or old.lets or output.lets
                    )
            if output.symbol is not None:
                ev.symbols[statement.name] = output.symbol
            outputs.append(output)
        self._outputs, self._fingerprints, self._parts = outputs, fingerprints, parts
        return ev, outputs

    def _run(self, ev: Evaluator, statement: Statement, given: Any) -> StatementOutput:
        ev.output, ev.defaults, ev.statement = StatementOutput(), {}, statement
        folder = self.composed.folder_of(statement)
        try:
            if statement.name in self._blocks:
                ev.output.symbol = BlockSymbol(
                    statement.name, self._blocks[statement.name], statement.name_span
                )
            else:
                declare(ev, statement, given, folder)
        except ModelError as error:
            error.span, self.failed = error.span or statement.name_span, statement
            raise
        except MemoryError:
            raise ModelError(
                f"there is not enough memory for `{statement.name}`", statement.name_span
            ) from None
        except RecursionError:
            raise ModelError("this statement is nested too deeply", statement.name_span) from None
        for warning in loose_branches(statement):
            ev.warn(warning.message, warning.span or statement.name_span, *warning.notes)
        for lookup, found in ev.defaults.items():
            if not found:
                ev.warn(f"`{lookup.text}` never has a value, so the fallback is always used", lookup.span)
        ev.output.statement = statement
        if isinstance(statement, InputStatement) and (origin := origin_of(ev, statement, given, folder)):
            is_as_written = given is ABSENT and not ev.cells
            value = statement.value if is_as_written else _given_value(statement, ev.output.symbol)
            ev.output.statement = statement.replace(value=value, origin=origin)
        return ev.output


def _by_name(statements: Sequence[Statement]) -> dict[str, Statement]:
    first: dict[str, Statement] = {}
    for statement in statements:
        if statement.name and first.setdefault(statement.name, statement) is not statement:
            raise declared_twice(statement, first[statement.name])
    return first


def _optimised_names(statements: Sequence[Statement], in_rows: Collection[str]) -> set[str]:
    names = set(in_rows)
    if any(isinstance(s, LetStatement) and s.name in s.body.names for s in statements):
        for statement in reversed(statements):
            is_used = isinstance(statement, ConstraintStatement | MinimizeStatement | MaximizeStatement)
            if is_used or (isinstance(statement, LetStatement) and statement.name in names):
                names |= statement.names
    return names


def _given_value(statement: Statement, symbol: Symbol | None) -> Constant | None:
    """The value that was given from outside, if it is a scalar."""
    if not isinstance(symbol, ParamSymbol) or symbol.keys.width or symbol.column is not None:
        return None
    value = symbol.data.python().item(0)
    return Constant(statement.name_span, value if isinstance(value, int | float) else text_of(value))


def _cells_by_owner(data: Mapping[str, Any]) -> dict[str, list[GivenCell]]:
    cells: dict[str, list[GivenCell]] = {}
    for text, value in data.items():
        if "[" in text:
            owner, heading, labels = parts_of(text)
            cells.setdefault(owner, []).append(GivenCell(text, heading, labels or [], value))
    return cells


def _fingerprints(changes: Mapping[str, Any]) -> dict[str, object]:
    """Changes of cells may overlap, so their order counts too."""
    return {
        name: (_fingerprint(value), "[" in name and number)
        for number, (name, value) in enumerate(changes.items())
    }


def _fingerprint(value: Any) -> object:
    """Equal for two values only if they surely give the same data. An array may have been written to."""
    if isinstance(value, int | float) or (isinstance(value, Setting) and "read" not in value.text):
        return type(value), repr(value)
    if isinstance(value, str | os.PathLike):
        return value, stamp(value)
    return object()


def _is_data(statement: Statement, output: StatementOutput) -> bool:
    """Whether a statement's output holds no column, so that it stays right when columns move."""
    if isinstance(output.symbol, LetSymbol) and isinstance(statement, LetStatement):
        return isinstance(output.symbol.value, Data) and not (output.variables or output.lets or output.links)
    return isinstance(statement, InputStatement | CheckStatement)


def _is_pure(output: StatementOutput) -> bool:
    """Whether evaluating the statement did nothing but give values."""
    return not (output.variables or output.definitions or output.links or output.lets or output.warnings)


def _replay(ev: Evaluator, output: StatementOutput) -> StatementOutput:
    if output.variables:
        ev.column_count = output.variables[-1].declaration.stop
    ev.links += output.links
    for symbol, positions, value in output.lets:
        lets.cache_of(ev, symbol).add(positions, value)
    return output


def _same_variable(old: StatementOutput | None, new: StatementOutput) -> bool:
    """Whether a variable changed in its bounds alone, which no other statement can see."""
    if old is None or not isinstance(old.symbol, VarSymbol) or not isinstance(new.symbol, VarSymbol):
        return False
    return old.symbol.start == new.symbol.start and old.symbol.keys.factors == new.symbol.keys.factors


def _block_objective(ev: Evaluator, outputs: list[StatementOutput]) -> list[StatementOutput]:
    """A model with one block and no objective takes the block's."""
    blocks = [output.symbol for output in outputs if isinstance(output.symbol, BlockSymbol)]
    if not (with_objective := [symbol for symbol in blocks if symbol.block.objective]):
        return []
    dropped = {output.edit.name for output in outputs if isinstance(output.edit, Dropped)}
    if any(output.objective and output.objective.name not in dropped for output in outputs):
        return []
    ev.output = StatementOutput()
    if len(blocks) > 1:
        total = " + ".join(f"{symbol.name}.{symbol.block.objective}" for symbol in with_objective)
        hint = f"write one, such as `minimize total: {total}`"
        ev.warn("with several blocks and no objective, any feasible point will do", blocks[1].span, hint)
        return [ev.output]
    name, block, span = blocks[0]
    node = Dot(span, Name(span, name), str(block.objective))
    linear = ev.linear(ev.operand(node, Frame.root()), node, Frame.root())
    ev.output.objective = CompiledObjective(f"{name}.{block.objective}", linear, block.maximize, span)
    return [ev.output]


def compile_text(
    text: str,
    data: Mapping[str, Any] | None = None,
    *,
    name: str = "model",
    folder: str | Path = ".",
    in_rows: Collection[str] = (),
) -> Problem:
    """`in_rows` names the `let`s that rows added later will use, which are compiled as if optimised with."""
    return Model(text, data, name=name, folder=folder, in_rows=in_rows).compile()


def compile_call(text: str, origin: str) -> Call:
    """`name(arguments)` as typed on the command line. Errors cite it as `origin`."""
    from lpdsl.compiler.calls import evaluate_call

    with np.errstate(all="ignore"):
        return evaluate_call(Evaluator((), Words(), {}), parse_call(text, origin), Path())
