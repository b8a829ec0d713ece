"""Where the value of a set, table or param comes from: the model, a file, or the caller."""

from __future__ import annotations

import math
import numbers
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lpdsl.compiler.data import ComputedData, Data
from lpdsl.compiler.frame import Frame
from lpdsl.core.errors import ModelError, Span, did_you_mean, plural
from lpdsl.core.labels import INTEGER_END, text_of
from lpdsl.core.problem import Argument
from lpdsl.core.times import TIME_TYPES, code_of
from lpdsl.data.files import FileSource
from lpdsl.data.sources import InlineSource
from lpdsl.data.times import has_clock, literal_code, settled
from lpdsl.syntax.nodes import (
    Constant,
    Expr,
    FunctionCall,
    InlineTable,
    KeywordArgument,
    ListLiteral,
    SetLiteral,
    as_call,
)
from lpdsl.syntax.parser import parse_expression
from lpdsl.syntax.statements import InputStatement, Override, ParamStatement, Statement

if TYPE_CHECKING:
    from lpdsl.compiler.evaluator import Evaluator

#: No value was given from outside. `None` would be a value, and a wrong one.
ABSENT: Any = object()

READ_KEYWORDS = ("sheet", "encoding", "missing", "units_row")


class Setting(NamedTuple):
    """The text after `--set NAME=`: an expression of the language, or a label without its quotes."""

    text: str


class GivenCell(NamedTuple):
    """A value from outside for the cells that `text` names, such as `depots.rent[Leeds]`."""

    text: str
    heading: str | None
    labels: list[str]
    value: Any

    @property
    def span(self) -> Span:
        return Span.outside(f"--set {self.text}" if isinstance(self.value, Setting) else self.text)


CellChange: TypeAlias = GivenCell | Override


def value_of(ev: Evaluator, statement: InputStatement, given: Any, folder: Path) -> Any:
    """An expression to evaluate, as an `Expr`, or else a source for `lpdsl.data` to load."""
    body = statement.value
    match body:
        case FunctionCall(function="read", arguments=[Constant(value=path), *_]) if given is not ABSENT:
            # The file is not opened, but it is still the model's own, which no output may replace.
            ev.output.inputs.append(str((folder / str(path)).absolute()))
    if isinstance(given, Setting):
        body = parsed_setting(statement.name, given.text.strip(), _is_scalar(statement))
    elif given is not ABSENT:
        if isinstance(given, str | os.PathLike):
            ev.output.inputs.append(str(Path(given).absolute()))
            is_label = isinstance(given, str) and _is_scalar(statement)
            if body is not None and (call := as_call(body, "read")) and not is_label:
                return FileSource(Path(given), **_options(ev, call), inherited=True)
        return given
    if body is None:
        name = statement.name
        option = f"--set {name}=VALUE" if _is_scalar(statement) else f"--data {name}=FILE"
        hint = f"give it with `{option}`, or `data={{...}}` in Python, or write `= ...` here"
        raise ModelError(
            f"the {statement.keyword} `{name}` is an input, and has no value", statement.name_span, hint
        )
    if isinstance(body, InlineTable):
        return InlineSource(body.span)
    if call := as_call(body, "read"):
        return file_of(ev, call, Path() if isinstance(given, Setting) else folder)
    return body


def origin_of(ev: Evaluator, statement: InputStatement, given: Any, folder: Path) -> str:
    """Where the data of the statement that has just been compiled came from, unless from the model itself."""
    if isinstance(given, Setting):
        is_file = re.match(r"\s*read\s*\(", given.text) is not None
    else:
        is_file = given is ABSENT or (isinstance(given, str | os.PathLike) and not _is_scalar(statement))
    parts = [] if given is ABSENT else ["given for this solve"]
    if is_file and ev.output.inputs:
        # A report is sent to others, so it names no folder above the model's or the current one.
        path = Path(ev.output.inputs[-1])
        roots = (root for root in (folder.absolute(), Path.cwd()) if path.is_relative_to(root))
        parts = [f"from {path.relative_to(next(roots, path.parent)).as_posix()}"]
    if ev.cells:
        parts.append(f"with {plural(len(ev.cells), 'change')} to its cells")
    return ", ".join(parts)


def python_scalar(ev: Evaluator, value: Any) -> Data | None:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, TIME_TYPES):
        if (code := code_of(value)) is None:
            raise ModelError(f"the value given, {value}, is not a time within the calendar")
        return ComputedData("label", settled(np.array([code]), ev.words), ev.words)
    if isinstance(value, bool | np.bool_):
        return ev.truth_data(np.array([bool(value)]))
    # The test for an abstract class is slow, and a sweep gives floats again and again.
    if not isinstance(value, float) and isinstance(value, numbers.Integral) and abs(int(value)) < INTEGER_END:
        return ev.number_data(np.array([int(value)]))
    if isinstance(value, (float, numbers.Real)):
        if math.isnan(value):
            raise ModelError("the value given is not a number (NaN)")
        return ev.number_data(np.array([float(value)]))
    if isinstance(value, str):
        return ComputedData("label", np.array([literal_code(value, ev.words)]), ev.words)
    return None


def _is_scalar(statement: InputStatement) -> bool:
    return isinstance(statement, ParamStatement) and not statement.clauses


def parsed_setting(name: str, text: str, scalar: bool) -> Expr:
    origin = f"--set {name}"
    if scalar and text.lower() in ("true", "false"):
        return parse_expression(text.lower(), origin)
    # 2027-02-15 is a date and 007 a code, although both would pass for arithmetic.
    if not (scalar and (re.fullmatch(r"\d{4}-\d\d-\d\d|0\d+", text) or has_clock(text))):
        try:
            node = parse_expression(text, origin)
            if not scalar or not node.names:
                return node
        except ModelError:
            if not scalar or not re.match(r"[^\W\d]", text):
                raise
    quoted = unicodedata.normalize("NFC", text).replace("\\", "\\\\").replace('"', '\\"')
    return parse_expression(f'"{quoted}"', origin)


def file_of(ev: Evaluator, call: FunctionCall, folder: Path) -> FileSource:
    if len(plain := call.positional) != 1:
        raise ModelError("`read` takes one file name", call.span, 'write `read("plants.csv")`')
    options = _options(ev, call)
    name = _text(ev, plain[0])
    path = folder / local_path(name, "reads", plain[0].span)
    ev.output.inputs.append(str(path.absolute()))
    if other := next((ev.swaps[key] for key in file_names(name) if key in ev.swaps), None):
        ev.output.inputs.append(str(Path(other).absolute()))
        return FileSource(Path(other), **options, inherited=True)
    return FileSource(path, **options)


def local_path(name: str, verb: str, span: Span) -> str:
    """A path that a model reads or includes, as any system spells it."""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name):
        raise ModelError(f"a model {verb} files, never a URL", span, "download the file, and name that")
    return name.replace("\\", "/")


def file_names(path: str) -> tuple[str, str]:
    """What a file that the model reads may be called in `--data old.xlsx=new.xlsx`."""
    return path, PurePosixPath(path.replace("\\", "/")).name


def files_read(statements: Sequence[Statement]) -> list[str]:
    """The paths that are written out in calls of `read`."""
    calls = (as_call(node, "read") for statement in statements for node in statement.walk())
    firsts = (call.arguments[0] for call in calls if call and call.arguments)
    return list(
        dict.fromkeys(n.value for n in firsts if isinstance(n, Constant) and isinstance(n.value, str))
    )


def _options(ev: Evaluator, call: FunctionCall) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for keyword in call.keywords:
        name, value = keyword.name, keyword.value
        if name not in READ_KEYWORDS:
            options["further"] = (*options.get("further", ()), _plugin_argument(ev, keyword))
        elif name == "missing":
            items = value.items if isinstance(value, ListLiteral | SetLiteral) else [value]
            options[name] = tuple(_text(ev, item, (bool,)) for item in items)
        else:
            options[name] = (
                bool(ev.truths(value, Frame.root())[0]) if name == "units_row" else _text(ev, value)
            )
    return options


def _plugin_argument(ev: Evaluator, keyword: KeywordArgument) -> Argument:
    from lpdsl.data.plugged import plugin_keywords

    known = [*READ_KEYWORDS, *plugin_keywords()]
    if keyword.name not in known:
        hint = did_you_mean(keyword.name, known) or f"it takes {', '.join(f'`{name}`' for name in known)}"
        raise ModelError(f"`read` has no argument `{keyword.name}`", keyword.span, hint)
    value = ev.data(keyword.value, Frame.root()).python().item(0)
    return Argument(keyword.name, value, keyword.span)


def _text(ev: Evaluator, node: Expr, refused: tuple[type, ...] = (bool, float)) -> str:
    if isinstance(node, Constant) and isinstance(node.value, str):
        return node.value  # As it is spelt, even if it is a time.
    value = ev.data(node, Frame.root(), "text").python().item(0)
    if isinstance(value, refused):
        raise ModelError(f"`{node.text}` is not text", node.span)
    return text_of(value)
