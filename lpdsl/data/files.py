"""Data files, told apart by their first bytes and then by their names."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from lpdsl.core.errors import ModelError
from lpdsl.data.delimited import read_delimited
from lpdsl.data.grid import Grid, Layout
from lpdsl.data.objects import columns_grid
from lpdsl.data.text import read_bytes, shown_path

_STANDARD_ERROR = 2
_DIVERTING = threading.Lock()


def read_file(path: Path, sheet: str | None, encoding: str | None, layout: Layout) -> Grid:
    data, source, suffix = read_bytes(path), shown_path(path), path.suffix.lower()
    if not data or data.isspace():
        raise ModelError(f"{source} is empty")
    if data.startswith(b"\xd0\xcf\x11\xe0") or suffix in (".xlsb", ".ods", ".numbers"):
        # In these formats a cell with an error could not be told from an empty one.
        advice = "save it as .xlsx, without a password"
        raise ModelError(f"{source} is not an .xlsx workbook, or is encrypted", None, advice)
    if data.startswith(b"PK\x03\x04"):
        from lpdsl.data.workbook import read_workbook

        return read_workbook(data, source, sheet, layout)
    if suffix in (".xlsx", ".xlsm"):
        raise ModelError(f"{source} is not a workbook", None, "if it is text, give it the ending .csv")
    if sheet is not None:
        raise ModelError(f'{source} is not a workbook, so it has no sheet "{sheet}"')
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return _read_parquet(data, source)
    if data.startswith(b"\x1f\x8b"):
        raise ModelError(f"{source} is compressed", None, "unpack it first")
    return read_delimited(data, source, encoding, layout)


def _read_parquet(data: bytes, source: str) -> Grid:
    try:
        with _without_panic_messages():
            frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ModelError(
            f"{source} is not a sound Parquet file", None, str(error).partition("\n")[0]
        ) from None
    return columns_grid(source, frame.to_dict().items())


@contextmanager
def _without_panic_messages() -> Iterator[None]:
    """Rust prints a panic straight to the process's standard error, before Python gets the exception."""
    with _DIVERTING, ExitStack() as stack:
        # A program may have no standard error.
        with suppress(OSError):
            stack.callback(os.close, kept := os.dup(_STANDARD_ERROR))
            stack.callback(os.dup2, kept, _STANDARD_ERROR)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
