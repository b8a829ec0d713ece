"""What the MPS and LP readers share: the file's text, errors by line, and the finished problem."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterable, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints
from lpdsl.core.errors import ModelError, ModelWarning, Source, Span
from lpdsl.core.index import Index
from lpdsl.core.problem import Declaration, Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.data.text import decode, read_bytes

#: By the formats' convention, a limit of this size or more is no limit.
INFINITE = 1e20
#: Bytes of text in one file, after unpacking.
MAX_BYTES = 2_000_000_000


class File:
    """The text of a problem file, and the warnings that reading it has given."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.warnings: list[ModelWarning] = []

    @classmethod
    def open(cls, path: Path) -> File:
        data = read_bytes(path)
        # Browsers unpack downloads and keep the name, so the content decides.
        if data.startswith(b"\x1f\x8b"):
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
            except (OSError, EOFError, zlib.error) as error:
                raise ModelError(f"cannot unpack {path}: {error}") from error
        if len(data) > MAX_BYTES:
            raise ModelError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes of text")
        text = decode(data, str(path))
        return cls(Source(str(path), text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")))

    def span(self, line: int) -> Span:
        """The text on a line, counting from 0."""
        *before, text = self.source.text.split("\n", line + 1)[: line + 1]
        start = sum(map(len, before)) + len(before)
        return Span(self.source, start + len(text) - len(text.lstrip()), start + len(text.rstrip()))

    def error(self, line: int, message: str, *notes: str | None) -> ModelError:
        return ModelError(message, self.span(int(line)), *notes)

    def refuse(self, faulty: Bools, lines: Ints, message: str, *notes: str) -> None:
        """Raises at the first of `lines` that is faulty, if any is."""
        if faulty.any():
            raise self.error(lines[faulty.argmax()], message, *notes)

    def warn(self, line: int, message: str, *notes: str) -> None:
        self.warnings.append(ModelWarning(message, self.span(int(line)), *notes))

    def cut_short(self, last_word: str) -> ModelError:
        if not self.source.text.strip():
            return ModelError(f"{self.source.path} is empty")
        line = self.source.text.rstrip().count("\n")
        return self.error(line, f"the file stops without `{last_word}`", "it may have been cut short")

    def problem(
        self,
        matrix: Matrix,
        rows: tuple[Sequence[str], Floats, Floats],
        columns: tuple[Sequence[str], Floats, Floats],
        integer: Bools,
        objective: Objective,
    ) -> Problem:
        """`rows` and `columns` are names, lower limits and upper limits."""
        return Problem(
            matrix,
            *rows[1:],
            *columns[1:],
            integer,
            objective,
            _loose("columns", columns[0]),
            _loose("rows", rows[0]),
            warnings=tuple(self.warnings),
            name=Path(self.source.path).name.partition(".")[0],
        )


def _loose(name: str, members: Sequence[str]) -> tuple[Declaration, ...]:
    return (Declaration(name, Index.of(members, ["name"]), 0, loose=True),) if len(members) else ()


def as_limits(numbers: Floats) -> Floats:
    return np.where(np.abs(numbers) >= INFINITE, np.copysign(np.inf, numbers), numbers)


def numbered(names: Iterable[Any]) -> dict[Any, int]:
    """A number for each distinct name, in order of first appearance."""
    distinct = dict.fromkeys(names)
    return dict(zip(distinct, range(len(distinct)), strict=True))


def look_up(names: Array, numbers: dict[Any, int]) -> Ints:
    """The number of each name, or -1."""
    return np.fromiter(map(numbers.get, names.tolist(), repeat(-1)), np.int64, len(names))


def repeats(keys: Ints) -> Bools:
    """Which keys have appeared before."""
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def symmetric(first: Ints, second: Ints, halves: Floats, width: int) -> Matrix | None:
    """The matrix with each of `halves` added on both sides of the diagonal, or `None` if that is zero."""
    both = np.concatenate([first, second]), np.concatenate([second, first])
    matrix = Matrix.from_triplets(*both, np.tile(halves, 2), (width, width))
    return matrix if matrix.entries else None
