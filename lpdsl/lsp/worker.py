"""The process that compiles models with their data, so that the server never waits for a large file.

A job is a line of JSON on standard input, and an empty line cancels it. Each line of the answer is a list:

    ["columns", {table: headings}]   First, from the tops of the files alone.
    ["fact", name, size, members]    As each statement is compiled.
    ["reading", true or false]       Before and after a file is read.
    ["done", marks]                  With `null` for the marks of a job that was cancelled.
"""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lpdsl.compiler.diagnosis import Diagnosis
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.inputs import file_of
from lpdsl.compiler.lenient import LenientComposition
from lpdsl.compiler.symbols import (
    BlockSymbol,
    ParamSymbol,
    SetSymbol,
    StatementOutput,
    Symbol,
    ValuelessSymbol,
    VarSymbol,
)
from lpdsl.core.errors import ModelError, plural
from lpdsl.core.labels import Words, show
from lpdsl.core.paths import stamp
from lpdsl.data.files import FileSource, top_of
from lpdsl.data.grid import Layout
from lpdsl.data.inline import read_inline
from lpdsl.lsp.marks import Mark, marks_of
from lpdsl.lsp.project import Project, View
from lpdsl.syntax.nodes import InlineTable, as_call
from lpdsl.syntax.statements import InputStatement, Statement, TableStatement

Send: TypeAlias = Callable[..., None]
_SHOWN_MEMBERS = 5


class _CancelledError(Exception):
    pass


class _Compiled(NamedTuple):
    """A statement as it was last compiled."""

    #: Its nodes, which the parser keeps until it is edited, and the editions of the names that it uses.
    parts: object
    stamps: dict[str, object]
    #: The output, if it can serve again.
    kept: StatementOutput | None
    #: The same object for as long as its value is sure to be the same.
    edition: object


class _Memory:
    """What spares a model's files from being read, and its constraints from being built, at every edit."""

    def __init__(self) -> None:
        self.words = Words()
        self.compiled: dict[str, _Compiled] = {}
        self.headings: dict[str, tuple[object, list[str]]] = {}


class _Compilation(Diagnosis):
    needs_inputs = False

    def __init__(
        self, composed: LenientComposition, memory: _Memory, send: Send, stop: threading.Event
    ) -> None:
        super().__init__(composed)
        self._words, self._memory, self._send, self._stop = memory.words, memory, send, stop
        self._editions: dict[str, object] = {}

    def columns(self) -> dict[str, list[str]]:
        found = {}
        for table in (statement for statement in self.statements if isinstance(statement, TableStatement)):
            layout = Layout(table.name, [key.heading for key in table.keys])
            with suppress(ModelError):
                if isinstance(table.value, InlineTable):
                    found[table.name] = list(read_inline(table.value.span, layout).headings)
                elif call := as_call(table.value, "read"):
                    file = file_of(Evaluator((), Words(), {}), call, self.composed.folder_of(table))
                    found[table.name] = self._headings(file, layout)
        return found

    def _headings(self, file: FileSource, layout: Layout) -> list[str]:
        version, known = (file, layout, stamp(file.path)), self._memory.headings.get(layout.name)
        if known is None or known[0] != version:
            known = self._memory.headings[layout.name] = version, top_of(file, layout)
        return known[1]

    def _run(self, ev: Evaluator, statement: Statement, given: Any) -> StatementOutput:
        if self._stop.is_set():
            raise _CancelledError
        output = super()._run(ev, statement, given)
        if output.symbol:
            self._send("fact", statement.name, _size(output.symbol), _members(output.symbol))
        return output

    def _compiled(self, ev: Evaluator, statement: Statement, given: Any) -> StatementOutput:
        used = sorted(statement.names & ev.symbols.keys())
        parts = type(statement), statement.children(), [self._editions.get(name) for name in used]
        old = self._memory.compiled.get(name := statement.name)
        if old and (old.parts != parts or any(stamp(path) != then for path, then in old.stamps.items())):
            old = None
        self._editions[name] = edition = old.edition if old else object()
        if old and old.kept:
            return old.kept
        if is_read := isinstance(statement, InputStatement) and bool(as_call(statement.value, "read")):
            self._send("reading", True)
        try:
            output = super()._compiled(ev, statement, given)
        finally:
            if is_read:
                self._send("reading", False)
        stamps: dict[str, object] = {path: stamp(path) for path in output.inputs}
        self._memory.compiled[name] = _Compiled(parts, stamps, _lasting(output, is_read), edition)
        return output


def _lasting(output: StatementOutput, is_read: bool) -> StatementOutput | None:
    """Other outputs hold places in the text or numbers of columns, which an edit moves."""
    if output.warnings or not (is_read or isinstance(output.symbol, ValuelessSymbol)):
        return None
    kept = StatementOutput()
    kept.symbol = output.symbol
    return kept


def _size(symbol: Symbol) -> str:
    if isinstance(symbol, BlockSymbol):
        return plural(sum(keys.size for keys in symbol.block.variables.values()), "variable")
    if (keys := symbol.keys) is None:
        return ""
    if isinstance(symbol, SetSymbol):
        first = [show(key) for key in keys.take(np.arange(min(keys.size, _SHOWN_MEMBERS)))]
        listed = ", ".join(first + ["..."] * (keys.size > _SHOWN_MEMBERS))
        return plural(keys.size, "row" if symbol.table else "member") + f": {listed}" * bool(listed)
    if not keys.width:
        return (
            f"Its value is {symbol.data.shown(0)}"
            if isinstance(symbol, ParamSymbol) and symbol.present is None
            else ""
        )
    noun = "variable" if isinstance(symbol, VarSymbol) else "member"
    factors = " × ".join(f"{factor.size:,}" for factor in keys.factors)
    return plural(keys.size, noun) + f" ({factors})" * (len(keys.factors) > 1)


def _members(symbol: Symbol) -> list[str] | None:
    if isinstance(symbol, BlockSymbol):
        return [*symbol.block.sets, *symbol.block.variables, *symbol.block.expressions]
    return list(symbol.table.cells) if isinstance(symbol, SetSymbol) and symbol.table is not None else None


class _Worker:
    def __init__(self, send: Send) -> None:
        self.stop = threading.Event()
        self._send, self._project = send, Project()
        self._memories: dict[str, _Memory] = {}

    def marks(self, root: str, path: str, unsaved: dict[str, str], builders: bool) -> list[Mark] | None:
        self._project.unsaved = unsaved
        # A file that is closed takes its data with it.
        self._memories = {name: kept for name, kept in self._memories.items() if name in unsaved}
        memory = self._memories.setdefault(os.path.realpath(path), _Memory())
        try:
            view = View(self._project, self._project.composed(root), path)
            memory.compiled = {n: kept for n, kept in memory.compiled.items() if n in view.composed.declared}
            compilation = _Compilation(view.composed, memory, self._send, self.stop)
            compilation.runs_builders = builders
            self._send("columns", compilation.columns())
            return marks_of(view, compilation.findings())
        except _CancelledError:
            return None
        except Exception as fault:
            return [Mark(0, 0, False, f"could not be checked with its data: {type(fault).__name__}: {fault}")]


def serve() -> None:
    # What plugins print goes to standard error, where it cannot be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = _Worker(lambda *event: print(json.dumps(event), file=answers, flush=True))
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            if line.strip():
                worker.stop.clear()
                jobs.put(line)
            else:
                worker.stop.set()
        os._exit(0)  # The server has gone, perhaps in the middle of a long job.

    threading.Thread(target=listen, daemon=True).start()
    while True:
        print(json.dumps(["done", worker.marks(**json.loads(jobs.get()))]), file=answers, flush=True)


if __name__ == "__main__":
    serve()
