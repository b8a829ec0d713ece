"""`lpdsl convert`: a MathProg model and its data as a `.lpm` model.

The text is printed from the same translation that solves such a model. Before any file is written, it is
compiled and held to the original, so a conversion that would change the problem is refused.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lpdsl.compiler import Model
from lpdsl.compiler.text import as_label
from lpdsl.core.arrays import Array
from lpdsl.core.errors import ModelError, Span
from lpdsl.core.index import Index
from lpdsl.core.problem import Problem
from lpdsl.data.text import read_text
from lpdsl.files.atomic import replacing
from lpdsl.mathprog import is_mathprog, named_data
from lpdsl.mathprog.actions import Action
from lpdsl.mathprog.columns import without_unused
from lpdsl.mathprog.comments import Layout, describe_data
from lpdsl.mathprog.model import MathProgModel
from lpdsl.mathprog.parser import Tree, span_of, unquoted
from lpdsl.mathprog.translation import Translation
from lpdsl.mathprog.typed import Target, call, key_of
from lpdsl.mathprog.written_data import Entries
from lpdsl.syntax import nodes
from lpdsl.syntax.printer import to_text
from lpdsl.syntax.statements import InputStatement, ParamStatement, SetStatement, Statement, VarStatement
from lpdsl.syntax.tokens import RESERVED


class Converted(NamedTuple):
    files: list[Path]
    #: The output statements, and all else below `solve`: the first word and the line of each.
    left_out: list[tuple[str, int]]
    notes: list[str]


def convert(path: Path, out: Path, data_files: Sequence[Path] = ()) -> Converted:
    """Writes `out`, and a CSV file beside it for each large set or param. None may exist yet."""
    if out.suffix.lower() != ".lpm":
        raise ModelError(f"cannot write {out}: the name of a model ends in .lpm")
    _refuse_existing([out])
    if not is_mathprog(path, text := read_text(path)):
        raise ModelError(
            f"{path} is not a MathProg or AMPL model", None, "`lpdsl export` writes other formats"
        )
    original = MathProgModel(text, named_data(list(data_files)), path, (), {})
    if (problem := _compiled(original)) is None:
        conversion = _Conversion(original, out, False, ())
        conversion.notes.append(
            "there was no data, so the sets and params are inputs, and nothing was checked"
        )
    else:
        conversion = _checked(original, problem, out)
    files = {out.with_name(name): content for name, content in conversion.files.items()}
    _refuse_existing(files)
    for file, content in files.items():
        with replacing(file) as temporary:
            temporary.write_text(content, "utf-8")
    return Converted(list(files), conversion.left_out, conversion.notes)


def _refuse_existing(paths: Collection[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise ModelError(f"cannot write {path}: it exists already", None, "`convert` replaces no file")


def _compiled(original: MathProgModel) -> Problem | None:
    """`None` for a model that has been given none of the data that it needs."""
    try:
        return original.compile()
    except ModelError:
        inputs = [s for s in original.statements if isinstance(s, InputStatement) and s.value is None]
        if original.data_section.mentions or all(getattr(s, "default", None) for s in inputs):
            raise
        return None


def _checked(original: MathProgModel, problem: Problem, out: Path) -> _Conversion:
    """Data that is not read back from cells as it was, such as a label `Total`, becomes a literal."""
    literals: set[str] = set()
    while True:
        conversion = _Conversion(original, out, True, literals)
        with tempfile.TemporaryDirectory() as folder:
            for name, content in conversion.files.items():
                Path(folder, name).write_text(content, "utf-8")
            model = Model(conversion.files[out.name], name=out.name, folder=folder)
            try:
                whole, cause = model.compile(), "it would be another problem"
                misread = [
                    old
                    for new, old in conversion.in_cells.items()
                    if not _same_data(original, old, model, new)
                ]
            except ModelError as error:
                whole, cause = None, error.message
                misread = [
                    old
                    for new, old in conversion.in_cells.items()
                    if model.failed and model.failed.name == new
                ]
        if not misread:
            break
        literals.update(misread)
    if whole is None or not _same_problem(problem, without_unused(whole)[0]):
        place = conversion.places.get(model.failed.name) if model.failed else None
        hint = "`lpdsl solve` takes the model as it is"
        raise ModelError(f"this cannot be written as a .lpm model: {cause}", place, hint)
    if (whole.lower > whole.upper).any() and not (problem.lower > problem.upper).any():
        conversion.notes.append(
            "a variable that nothing uses has crossed bounds, so the new model is infeasible"
        )
    return conversion


def _same_data(original: Model, old: str, model: Model, new: str) -> bool:
    if (before := original.constant(old)) is None or (after := model.constant(new)) is None:
        return True
    a, b = before.to_numpy(), after.to_numpy()
    if a.dtype.kind in "if":
        return b.dtype.kind in "if" and np.array_equal(a, b)
    return [str(as_label(label)) for label in a.ravel().tolist()] == list(map(str, b.ravel().tolist()))


def _same_problem(a: Problem, b: Problem) -> bool:
    def arrays(p: Problem) -> list[Array]:
        sizes = np.array([p.objective.offset, p.objective.maximize, len(p.definitions)], float)
        return [
            *(p.matrix.indptr, p.matrix.columns, p.matrix.values, p.row_lower, p.row_upper),
            *(p.lower, p.upper, p.integer, p.objective.cost, sizes),
        ]

    return all(map(np.array_equal, arrays(a), arrays(b)))


class _Conversion:
    """The files of the new model. `literals` names the data that must not be written as cells."""

    def __init__(self, original: MathProgModel, out: Path, has_data: bool, literals: Collection[str]) -> None:
        self.files = {out.name: ""}
        self.left_out: list[tuple[str, int]] = []
        self.notes: list[str] = []
        #: By their new names: the old name of each declaration whose data is in cells, and each one's place.
        self.in_cells: dict[str, str] = {}
        self.places: dict[str, Span] = {}
        self._stem, self._literals, self._has_data = out.stem, literals, has_data
        self._on_demand = original.on_demand
        self._symbols = original.last_evaluator().symbols
        target = Target.LPM_WITH_FRACTIONS if original.words.has_fractions else Target.LPM
        self._translation = Translation(
            original.trees, original.data_section, target=target, named=self._on_demand.computed
        )
        self._kept = {statement.name: statement for statement in self._translation.statements}
        #: The names that the statements which stay will mention.
        self._mentioned: set[str] = set()
        for statement in reversed(self._kept.values()):
            if statement.name not in self._on_demand.skipped and not self._is_idle(statement):
                self._mentioned |= statement.names
        self._new_names = self._renaming()
        layout, steps = Layout(), iter(self._translation.steps_by_tree)
        for section in original.sections:
            end = section.start
            for tree in section.statements:
                layout.gap(Span(original.source, end, (span := span_of(tree)).start))
                self._add(layout, span, tree, next(steps))
                end = span.end
            layout.gap(Span(original.source, end, section.end))
        document = layout.document(Span(original.source, 0, 0))
        self._describe_data(original, {s.name: s for s in document.statements})
        self._rename(document)
        self.files[out.name] = to_text(document)

    def _renaming(self) -> dict[str, str]:
        """Another name for each that is reserved in a .lpm model, or that has a suffix."""
        names, renaming = {name for statement in self._kept.values() for name in statement.names}, {}
        for name in sorted(name for name in names if name in RESERVED or "." in name):
            stem = name.replace(".", "_") + "_" * (name in RESERVED)
            renaming[name] = self._translation.fresh(stem, *names)
            if name in self._translation.declared:
                self.notes.append(f"`{name}` is reserved in a .lpm model, so it is now `{renaming[name]}`")
        return renaming

    def _rename(self, root: nodes.Node) -> None:
        for node in root.walk():
            if isinstance(node, nodes.Name):
                node.name = self._new_names.get(node.name, node.name)

    def _add(self, layout: Layout, span: Span, tree: Tree, steps: Sequence[nodes.Node]) -> None:
        word = re.split(r"\W", span.text, maxsplit=1)[0]
        kept = [step for step in steps if isinstance(step, Statement) and self._kept.get(step.name) is step]
        # The bounds of a variable, as a param, may have been wanted only by output.
        kept = [step for step in kept if "." not in step.name or not self._is_idle(step)]
        if any(isinstance(step, Action) for step in steps) or (steps and not kept):
            self.left_out.append((word, span.line))
            layout.leave_out_output(span)
        statements, notes = list[Statement](), list[str]()
        for step in kept:
            if step.name in self._on_demand.skipped:
                continue
            if not self._is_idle(step):
                statements += self._with_data(step, notes)
                continue
            self._rename(step)
            lines = ["Left out, since it has no value and nothing uses it:", *to_text(step).splitlines()]
            layout.leave_out(span, lines)
            self.notes.append(f"`{step.name}` has no value and nothing uses it, so it is now a comment")
        if statements:
            head = tree.children[1] if len(tree.children) > 1 else None
            if getattr(head, "data", "") == "head" and head and (alias := head.children[1]):
                notes.insert(0, unquoted(alias.text))
            layout.add(span, statements, notes)
            self.places |= {self._new_names.get(s.name, s.name): s.name_span for s in statements}

    def _is_idle(self, step: Statement) -> bool:
        """Whether nothing mentions it, and it has no value or is the bounds of a variable."""
        if step.name in self._mentioned or "." in step.name:
            return step.name not in self._mentioned
        if not self._has_data or step.name in self._on_demand.valueless:
            return self._has_data
        if (computed := self._on_demand.computed.get(step.name)) is not None:
            return not computed.any()
        given = self._translation.given.get(step.name)
        is_scalar = isinstance(step, ParamStatement) and not step.clauses and step.default is None
        return is_scalar and given is not None and not len(given.rows.columns[-1])

    def _with_data(self, step: Statement, notes: list[str]) -> list[Statement]:
        if not self._has_data or not isinstance(step, SetStatement | ParamStatement | VarStatement):
            return [step]
        name, span, is_set = step.name, step.span, isinstance(step, SetStatement)
        keys = getattr(self._symbols[name], "keys", None)
        assert isinstance(keys, Index)
        if (given := self._translation.given.get(name)) is not None:
            entries = Entries.of(given, keys.width if step.clauses else 0, is_set)
            if entries.rows or is_set or (step.clauses and not getattr(step, "default", None)):
                value = self._value(name, span, entries, keys.names if step.clauses else ())
                step = step.replace(value=value)
        elif isinstance(step, SetStatement) and step.value is None:
            notes.append("The original has no data for this.")
            step = step.replace(value=nodes.SetLiteral(span, []))
        if (computed := self._on_demand.computed.get(name)) is None or not step.clauses:
            return [step]
        # MathProg computes a member only when it is used, and lpdsl computes them all.
        used = self._translation.new_name(f"{name}_used", span)
        members = zip(
            *(map(as_label, part.tolist()) for part in keys.labels(np.flatnonzero(computed))), strict=True
        )
        value = self._value(used.name, span, Entries(list(members), 0, True), ())
        test = nodes.In(span, key_of(span, self._translation.declared[name].keys), used)
        notes.append(f"Some members of {name} have no valid value, so it is limited to those that are used.")
        self.notes.append(f"some members of `{name}` have no valid value, so it is limited to `{used.name}`")
        return [
            SetStatement(span, used, (), value),
            step.replace(clauses=[*step.clauses, nodes.Filter(span, test)]),
        ]

    def _value(self, name: str, span: Span, entries: Entries, headings: Sequence[str]) -> nodes.Expr:
        new = self._new_names.get(name, name)
        value = entries.in_model(span, literal=name in self._literals)
        if value is None:
            # Some file systems do not tell `cost` from `Cost`.
            file, taken = f"{self._stem}-{new}", {file.casefold() for file in self.files}
            while f"{file}.csv".casefold() in taken:
                file += "_"
            self.files[f"{file}.csv"] = entries.as_csv(new, headings)
            value = call(span, "read", nodes.Constant(span, f"{file}.csv"))
        if isinstance(value, nodes.InlineTable | nodes.FunctionCall):
            self.in_cells[new] = name
        return value

    def _describe_data(self, original: MathProgModel, statements: dict[str, Statement]) -> None:
        starts = {original.source.path: original.sections[0].data_start or 0}
        for name, end in original.data_section.block_ends():
            # A comment on the same line as the `;` is this block's.
            source, rest = end.source, end.source.text[end.end : end.end + 200].partition("\n")[0]
            stop = end.end + len(rest) * rest.lstrip().startswith("#")
            if name in statements:
                describe_data(statements[name], Span(source, starts.get(source.path, 0), stop))
            starts[source.path] = stop
