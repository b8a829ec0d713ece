"""What `lpdsl check` prints of a model that has errors."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lpdsl.cli import console
from lpdsl.core.errors import Diagnostic, ModelError, plural


def all_diagnostics(file: Path, data: Mapping[str, Any], first: ModelError) -> list[Diagnostic]:
    """The errors and warnings of a model at which compiling has stopped with `first`."""
    from lpdsl.compiler.diagnosis import Diagnosis
    from lpdsl.compiler.lenient import LenientComposition
    from lpdsl.data.text import read_text
    from lpdsl.files import file_format
    from lpdsl.mathprog import DATA_FILE, is_mathprog

    found: list[Diagnostic] = []
    if not file_format(file) and not any(name.startswith(DATA_FILE) for name in data):
        with suppress(ModelError), console.results_only():
            if not is_mathprog(file, text := read_text(file)):
                found = [f.diagnostic for f in Diagnosis(LenientComposition(text, file), data).findings()]
    # Some errors, such as a missing bound, show only in the model as a whole.
    return found if any(isinstance(one, ModelError) for one in found) else [*found, first]


def as_data(diagnostics: Sequence[Diagnostic]) -> dict[str, list[dict[str, Any]]]:
    lists: dict[str, list[dict[str, Any]]] = {"errors": [], "warnings": []}
    for one in diagnostics:
        end = one.span._replace(start=one.span.end) if one.span and one.line else None
        lists["errors" if isinstance(one, ModelError) else "warnings"].append(
            {"message": one.message, "file": one.file, "line": one.line, "column": one.column}
            | {"end_line": end and end.line, "end_column": end and end.column, "notes": one.notes}
        )
    return lists


def print_diagnostics(diagnostics: Sequence[Diagnostic], as_json: bool) -> None:
    from lpdsl.compiler.diagnosis import MAX_ERRORS

    if as_json:
        console.write([json.dumps(as_data(diagnostics)), "\n"])
    # With --json too, so that a person who runs a script sees why it failed.
    for one in diagnostics:
        console.complain("error" if isinstance(one, ModelError) else "warning", str(one))
    if (count := sum(isinstance(one, ModelError) for one in diagnostics)) > 1:
        console.complain("stopped after" if count == MAX_ERRORS else "found", plural(count, "error"))
