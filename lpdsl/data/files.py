"""Data files, told apart by their first bytes and then by their names."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lpdsl.core.errors import ModelError
from lpdsl.data.columns import Place
from lpdsl.data.delimited import read_delimited
from lpdsl.data.grid import Grid, Layout
from lpdsl.data.objects import columns_grid, plain_grid
from lpdsl.data.text import decode, read_bytes, shown_path

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: Path, sheet: str | None, encoding: str | None, layout: Layout) -> Grid:
    data, source, suffix = read_bytes(path), shown_path(path), path.suffix.lower()
    if not data or data.isspace():
        raise ModelError(f"{source} is empty")
    if data.startswith(_WORKBOOK_STARTS):
        from lpdsl.data.workbook import read_workbook

        return read_workbook(data, source, sheet, layout)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise ModelError(f"{source} is not a workbook", None, "if it is text, give it the ending .csv")
    if sheet is not None:
        raise ModelError(f'{source} is not a workbook, so it has no sheet "{sheet}"')
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return _read_parquet(data, source)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _read_json(decode(data, source, encoding), source, suffix != ".json", layout)
    if data.startswith(b"\x1f\x8b"):
        raise ModelError(f"{source} is compressed", None, "unpack it first")
    return read_delimited(data, source, encoding, layout)


def _read_parquet(data: bytes, source: str) -> Grid:
    try:
        frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ModelError(
            f"{source} is not a sound Parquet file", None, str(error).partition("\n")[0]
        ) from None
    return columns_grid(source, frame.to_dict().items())


def _read_json(text: str, source: str, by_line: bool, layout: Layout) -> Grid:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            names = [name for name, _ in pairs]
            twice = next(name for name, kept in zip(names, [*record, None], strict=False) if name != kept)
            raise ModelError(f'an object in {source} has "{twice}" twice')
        return record

    if by_line:
        lines = text.rstrip().split("\n")
        text = "[" + "\n".join(line + "," if line.strip() else "" for line in lines).removesuffix(",") + "]"
    try:
        data = json.loads(text, object_pairs_hook=unique, parse_constant=str)
    except json.JSONDecodeError as error:
        place = Place(source, f"line {error.lineno}", f"column {error.colno}")
        raise place.fault(f"{source} is not valid JSON", error.msg) from None
    except (RecursionError, ValueError):
        raise ModelError(f"{source} is nested too deeply, or holds a number that is too long") from None
    if isinstance(data, Mapping) and len(data) == 1:
        # Records often come wrapped, as in {"plants": [{...}, {...}]}.
        (inner,) = data.values()
        data = inner if isinstance(inner, list) and inner and isinstance(inner[0], Mapping) else data
    return plain_grid(source, data, layout.keys, "record")
