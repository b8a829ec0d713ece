"""Where data comes from, and the way from any source to a grid."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lpdsl.core.errors import Span
from lpdsl.data import records
from lpdsl.data.grid import Grid, Layout
from lpdsl.data.inline import read_inline
from lpdsl.data.objects import is_frame, object_grid
from lpdsl.data.text import shown_path


class FileSource(NamedTuple):
    path: Path
    sheet: str | None = None
    encoding: str | None = None


class InlineSource(NamedTuple):
    """The lines of a Markdown table in a model."""

    span: Span


def is_written(source: Any) -> bool:
    """Whether a source is a file or an inline table, and not Python data."""
    return isinstance(source, FileSource | InlineSource | str | os.PathLike)


def is_tabular(source: Any) -> bool:
    """Whether a source has columns under headings, as a list of records does too."""
    is_records = isinstance(source, list | tuple) and len(source) > 0 and isinstance(source[0], Mapping)
    return is_written(source) or is_frame(source) or is_records


def resolve(name: str, source: Any) -> tuple[Any, str]:
    """A source with any path as a `FileSource` and any JSON file parsed, and what messages call it."""
    if isinstance(source, str | os.PathLike):
        source = FileSource(Path(source))
    if isinstance(source, FileSource) and source.sheet is None:
        path = Path(source.path)
        if path.suffix.lower() in records.SUFFIXES:
            return records.read_json(path, source.encoding), shown_path(path)
    return source, f"the data for `{name}`"


def open_grid(origin: str, source: Any, layout: Layout) -> Grid:
    """The grid of a resolved source."""
    if isinstance(source, InlineSource):
        return read_inline(source.span, layout)
    if not isinstance(source, FileSource):
        return object_grid(origin, source, layout)
    from lpdsl.data.files import read_file

    return read_file(Path(source.path), source.sheet, source.encoding, layout)
