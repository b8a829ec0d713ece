"""`include`: a model and the files that it includes, as one list of statements."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from lpdsl.compiler.inputs import local_path
from lpdsl.core.errors import ModelError, Span, did_you_mean, placed_at
from lpdsl.core.limits import MAX_DEPTH
from lpdsl.data.text import read_text
from lpdsl.syntax.nodes import Constant, Dot, FunctionCall, Name, Node
from lpdsl.syntax.parser import parse_model, whole_span
from lpdsl.syntax.statements import IncludeStatement, InputStatement, Statement, UseStatement


class IncludedFile(NamedTuple):
    text: str
    #: The same for every path to one file.
    real_path: str


#: By the path under which messages cite each.
IncludedFiles: TypeAlias = dict[str, IncludedFile]


def read_once(path: Path, files: IncludedFiles) -> IncludedFile:
    """A file, as it was when it was first read. A sweep takes `files` to its workers."""
    if str(path) not in files:
        files[str(path)] = IncludedFile(read_text(path), os.path.realpath(path))
    return files[str(path)]


class Composition:
    """The statements of a model, with each included file's in its place and each `with` applied."""

    def __init__(
        self, text: str | Sequence[Statement], name: str, folder: Path, is_file: bool, files: IncludedFiles
    ) -> None:
        self.statements: list[Statement] = []
        #: The paths of the included files, as messages cite them.
        self.included: list[str] = []
        #: The absolute paths of the model's own files, and of data that a `with` replaces.
        self.inputs = [str(Path(name).absolute())] if is_file else []
        self._files = files
        self._folders = {name: folder}
        #: Where each file was included, and the files that are being read, by their real paths.
        self._places: dict[str, Span] = {}
        self._open = {os.path.realpath(name) if is_file else "": name}
        self._add(text or (), name)

    def begin_with_block(self, name: str, kind: str) -> None:
        """Puts `use name = kind()` first. It is not parsed, since the parser takes a second to make once."""
        span = whole_span(f"use {name} = {kind}()", "the call")
        self._folders[span.source.path] = Path()
        self.statements.insert(0, UseStatement(span, Name(span, name), FunctionCall(span, kind, ())))

    def folder_of(self, node: Node) -> Path:
        """Where the paths in a node start. The value of a declaration may come from another file's `with`."""
        written = node.value or node if isinstance(node, InputStatement) else node
        return self._folders[written.span.source.path]

    def _add(self, text: str | Sequence[Statement], name: str) -> None:
        for statement in parse_model(text, name).statements if isinstance(text, str) else text:
            if isinstance(statement, IncludeStatement):
                self._include(statement)
            else:
                self.statements.append(statement)

    def _include(self, statement: IncludeStatement) -> None:
        span, first = statement.file.span, len(self.statements)
        path = self.folder_of(statement) / _file_name(statement.file)
        text, real_path = self._read(path, span)
        if real_path in self._open:
            names = list(self._open.values())[list(self._open).index(real_path) :]
            raise ModelError(f"{names[0]} includes itself", span, " -> ".join([*names, names[0]]))
        if real_path in self._places:
            if statement.overrides:
                place = self._places[real_path].line_from(span)
                hint = f"put the `with` on {place}, or on an `include` that leads there"
                raise ModelError(f"{path} is already included, so this `with` comes too late", span, hint)
            return
        if len(self._open) > MAX_DEPTH:
            raise ModelError(
                f"files are included more than {MAX_DEPTH} levels deep, which is the limit", span
            )
        self._places[real_path], self._open[real_path], self._folders[str(path)] = (
            span,
            str(path),
            path.parent,
        )
        self.included.append(str(path))
        self.inputs.append(str(path.absolute()))
        self._add(text, str(path))
        del self._open[real_path]
        self._override(statement, first)

    def _read(self, path: Path, span: Span) -> IncludedFile:
        with placed_at(span):
            return read_once(path, self._files)

    def _override(self, include: IncludeStatement, first: int) -> None:
        """Applies a `with` to the statements from `first` on."""
        numbers = {s.name: n for n, s in enumerate(self.statements[first:], first) if s.name}
        given: set[str] = set()
        # Whole values go first, since each takes away the cells that an included file gave.
        for override in sorted(include.overrides, key=lambda override: bool(override.keys)):
            target = override.target
            name = target.owner.text if isinstance(target, Dot) else target.name
            if name not in numbers:
                raise no_input(str(include.file.value), name, self.statements[first:], target.span)
            if not isinstance(statement := self.statements[numbers[name]], InputStatement):
                raise ModelError(f"`{name}` cannot be given: it is not a set, table or param", target.span)
            if override.keys:
                self.statements[numbers[name]] = statement.replace(cells=(*statement.cells, override))
                continue
            if not isinstance(target, Name):
                hint = f"write `{target.text}[key] = ...` for one cell, or give the whole of `{name}`"
                raise ModelError("a column cannot be given alone", target.span, hint)
            if name in given:
                raise ModelError(f"`{name}` is given twice", target.span)
            given.add(name)
            match statement.value:
                case FunctionCall(function="read", arguments=[Constant(value=replaced), *_]):
                    self.inputs.append(str((self.folder_of(statement) / str(replaced)).absolute()))
            self.statements[numbers[name]] = statement.replace(value=override.value, cells=())


def no_input(model: str, name: str, statements: Sequence[Statement], span: Span | None = None) -> ModelError:
    inputs = [statement.name for statement in statements if isinstance(statement, InputStatement)]
    hint = did_you_mean(name, inputs) or f"it has: {', '.join(inputs) or 'none'}"
    return ModelError(f"{model} has no set, table or param `{name}`", span, hint)


def declared_twice(statement: Statement, first: Statement) -> ModelError:
    hint = f"it is first declared on {first.name_span.line_from(statement.span)}"
    return ModelError(f"`{statement.name}` is declared twice", statement.name_span, hint)


def _file_name(file: Constant) -> str:
    name = local_path(str(file.value), "includes", file.span)
    if name.lower().removesuffix(".gz").endswith((".mps", ".lp", ".csv", ".xlsx")):
        hint = 'data is read by a declaration, as in `table plants[name] = read("plants.csv")`'
        raise ModelError("only a .lpm model can be included", file.span, hint)
    return name
