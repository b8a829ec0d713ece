"""Where data comes from, and the way from any source to a grid."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from lpdsl.core.errors import Span
from lpdsl.data.grid import Grid, Layout
from lpdsl.data.inline import read_inline
from lpdsl.data.objects import object_grid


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


def open_grid(name: str, source: Any, layout: Layout) -> Grid:
    if isinstance(source, InlineSource):
        return read_inline(source.span, layout)
    if not is_written(source):
        return object_grid(name, source, layout)
    from lpdsl.data.files import read_file

    path, sheet, encoding = source if isinstance(source, FileSource) else (source, None, None)
    return read_file(Path(path), sheet, encoding, layout)
