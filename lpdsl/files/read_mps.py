"""Reads MPS, free or fixed. Each section is taken apart in arrays; what is ambiguous is refused."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, runs
from lpdsl.core.errors import ModelError, did_you_mean, plural
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.files.reading import File, as_limits, look_up, numbered, repeats, symmetric

_READ = "NAME OBJSENSE OBJSENS OBJNAME ROWS LAZYCONS COLUMNS RHS RANGES BOUNDS QUADOBJ QMATRIX QSECTION"
_REFUSED = {
    "SOS": "special ordered sets",
    "SETS": "special ordered sets",
    "QCMATRIX": "quadratic constraints",
    "CSECTION": "cones",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise objectives",
    "USERCUTS": "user cuts",
}
_SECTIONS = {*_READ.split(), *_REFUSED, "ENDATA"}
_SENSES = {
    "MAX": True,
    "MAXIMIZE": True,
    "MAXIMISE": True,
    "MIN": False,
    "MINIMIZE": False,
    "MINIMISE": False,
}
_BOUNDS = ["UP", "UI", "LO", "LI", "FX", "FR", "MI", "PL", "BV", "SC", "SI"]
#: Stands for a space inside a name of the fixed format.
_INNER_SPACE = b"\x1f"
_FIXED_LINE = re.compile(rb" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})(?: .*)?")


class _Lines(NamedTuple):
    """Lines as runs of one array of words."""

    words: Array
    first: Ints
    length: Ints
    number: Ints

    @classmethod
    def of(cls, data: bytes) -> _Lines:
        characters = np.frombuffer(b" " + data, np.uint8)
        blank = (characters == 32) | ((characters >= 9) & (characters <= 13))
        starts = np.flatnonzero(blank[:-1] & ~blank[1:])
        edges = np.r_[0, np.searchsorted(starts, np.flatnonzero(characters == 10)), len(starts)]
        used = np.flatnonzero(np.diff(edges))
        return cls(np.fromiter(data.split(), object, len(starts)), edges[used], np.diff(edges)[used], used)

    def take(self, which: slice | Array) -> _Lines:
        return _Lines(self.words, self.first[which], self.length[which], self.number[which])

    def field(self, place: int | Ints) -> Array:
        return np.asarray(self.words[self.first + place])

    def text(self, line: int) -> list[str]:
        return [_text(word) for word in self.words[self.first[line] :][: self.length[line]]]

    def pairs(self) -> tuple[Ints, _Lines]:
        """The name-and-number pairs that end each line, and the line of each."""
        counts = self.length // 2
        owner = np.repeat(np.arange(len(counts)), counts)
        first = (self.first + self.length % 2)[owner] + 2 * runs(np.zeros_like(counts), counts)
        return owner, _Lines(self.words, first, np.full(len(first), 2), self.number[owner])


def read_mps(file: File) -> Problem:
    data = re.sub(rb"\n[ \t]*\*.*", b"\n", b"\n" + file.source.text.encode())[1:]
    if b" $ " in data:
        data = re.sub(rb" \$ .*", b"", data)
    try:
        return _Reader(file, data).read()
    except ModelError:
        joined = _with_names_joined(data)
        if joined is None:
            raise
    return _Reader(file, joined).read()


def _with_names_joined(data: bytes) -> bytes | None:
    """The same lines with no spaces inside names, if the file is in the fixed format and has such names."""
    lines, changed = data.split(b"\n"), False
    for number, line in enumerate(lines):
        if line.startswith(b" ") and len(line.split()) > 1:
            if not (match := _FIXED_LINE.fullmatch(line.ljust(61))):
                return None
            fields = [field.strip() for field in match.groups()]
            if b" " in fields[3] + fields[5] or not (fields[0] or fields[3] or b"'MARKER'" in line):
                return None
            changed |= any(b" " in fields[place] for place in (1, 2, 4))
            lines[number] = b" " + b" ".join(field.replace(b" ", _INNER_SPACE) for field in fields)
    return b"\n".join(lines) if changed else None


def _text(word: bytes) -> str:
    return word.replace(_INNER_SPACE, b" ").decode()


def _texts(names: dict[bytes, int]) -> list[str]:
    return _text(b"\n".join(names)).split("\n") if names else []


def _kinds(words: Array, known: list[str]) -> Ints:
    """The place of each word in `known`, in any case, or -1."""
    spelt = {word: _text(word).upper() for word in set(words.tolist())}
    return look_up(words, {word: known.index(text) for word, text in spelt.items() if text in known})


def _number(word: bytes) -> float:
    try:
        return float(word.lower().replace(b"d", b"e"))  # Fortran writes 1.5D+3.
    except ValueError:
        return np.nan


class _Reader:
    def __init__(self, file: File, data: bytes) -> None:
        self.file = file
        self.headings: dict[str, tuple[int, list[str]]] = {}
        self.sections: dict[str, _Lines] = {}
        lines = _Lines.of(data)
        self.nothing = lines.take(slice(0))
        self._split(lines)

    def _split(self, lines: _Lines) -> None:
        # Data lines have at least two words, and only some headings have more than one.
        short = np.flatnonzero(lines.length <= 2)
        candidates = short[
            (_kinds(lines.take(short).field(0), [*_SECTIONS]) >= 0) | (lines.length[short] == 1)
        ]
        starts = [line for line in candidates.tolist() if self._is_heading(lines, line)]
        if len(lines.first) and starts[:1] != [0] and lines.text(0)[0].upper() != "NAME":
            raise self.file.error(lines.number[0], "an MPS file starts with `NAME` or `ROWS`")
        if starts and starts[0] > 1:
            raise self.file.error(lines.number[1], "expected a section, such as `ROWS`")
        for start, stop in zip(starts, [*starts[1:], len(lines.first)], strict=False):
            (name, *rest), line = lines.text(start), int(lines.number[start])
            name = name.upper()
            if name == "ENDATA":
                self._check_nothing_follows(lines, starts, start)
                return
            if name in _REFUSED and stop > start + 1:
                raise self.file.error(line, f"lpdsl does not read {_REFUSED[name]}")
            if name in self.sections:
                raise self.file.error(line, f"a second `{name}` section")
            self.headings[name], self.sections[name] = (line, rest), lines.take(slice(start + 1, stop))
        raise self.file.cut_short("ENDATA")

    def _check_nothing_follows(self, lines: _Lines, starts: list[int], end: int) -> None:
        # Some programs append a quadratic part as a second file.
        if starts[-1] > end:
            raise self.file.error(lines.number[end + 1], "more sections follow `ENDATA`")

    def _is_heading(self, lines: _Lines, line: int) -> bool:
        word = lines.text(line)[0]
        if word.upper() in _SECTIONS:
            return True
        before = lines.text(line - 1) if line else []
        if len(before) == 1 and before[0].upper() in ("OBJSENSE", "OBJSENS", "OBJNAME"):
            return False
        hint = did_you_mean(word, _SECTIONS)
        raise self.file.error(lines.number[line], f"`{word}` is neither a section nor a whole entry", hint)

    def _section(self, name: str, counts: tuple[int, ...], expected: str) -> _Lines:
        lines = self.sections.get(name, self.nothing)
        self.file.refuse(~np.isin(lines.length, counts), lines.number, f"expected {expected} in `{name}`")
        return lines

    def _setting(self, name: str) -> tuple[int, str] | None:
        """The one word that follows a heading, on its line or the next."""
        if name not in self.sections:
            return None
        (line, words), lines = self.headings[name], self.sections[name]
        words = words + [word for number in range(len(lines.first)) for word in lines.text(number)]
        if len(words) != 1:
            raise self.file.error(line, f"expected one word after `{name}`")
        return line, words[0]

    def _numbers(self, lines: _Lines, place: int | Ints, finite: bool = False) -> Floats:
        words = lines.field(place)
        try:
            numbers = np.fromiter(map(float, words.tolist()), float, len(words))
        except ValueError:
            numbers = np.fromiter(map(_number, words.tolist()), float, len(words))
        if (faulty := ~np.isfinite(numbers) if finite else np.isnan(numbers)).any():
            at = faulty.argmax()
            raise self.file.error(lines.number[at], f"`{_text(words[at])}` is not a finite number")
        return numbers

    def _find(self, lines: _Lines, place: int | Ints, known: dict[bytes, int], section: str) -> Ints:
        names = lines.field(place)
        numbers = look_up(names, known)
        if (numbers < 0).any():
            at = numbers.argmin()
            name = _text(names[at])
            hint = did_you_mean(name, map(_text, known))
            raise self.file.error(lines.number[at], f"`{name}` is not in `{section}`", hint)
        return numbers

    def _check_one_set(self, lines: _Lines, place: int, section: str) -> None:
        names = lines.field(place)
        message = f"a second set of values in `{section}`"
        self.file.refuse(names != names[:1], lines.number, message, "keep only the set that you mean")

    def read(self) -> Problem:
        kinds, goal = self._rows()
        entries, marked = self._columns()
        sides, given = self._row_values("RHS")
        ranges, ranged = self._row_values("RANGES")
        offset = 0.0 if goal is None else -float(sides[goal]) + 0.0
        if not np.isfinite(offset):
            raise self.file.error(int(given[goal]), "the objective's constant is infinite")
        free, less, greater, equal = (kinds == kind for kind in range(4))
        sides, ranges = as_limits(sides), as_limits(ranges)
        self.file.refuse((ranged >= 0) & (free | np.isinf(sides)), ranged, "a range on a row with no limit")
        width = np.where((ranged >= 0) | equal, np.abs(ranges), np.inf)
        with np.errstate(invalid="ignore"):
            row_lower = np.where(less | (equal & (ranges < 0)), sides - width, sides)
            row_upper = np.where(greater | (equal & (ranges > 0)), sides + width, sides)
        row_lower[free | np.isnan(row_lower)], row_upper[free | np.isnan(row_upper)] = -np.inf, np.inf
        impossible = (row_lower == np.inf) | (row_upper == -np.inf)
        self.file.refuse(impossible, given, "no value can meet this infinite limit")
        lower, upper, integer = self._bounds(marked)

        names, cost, name = _texts(self.rows), np.zeros(len(self.columns)), ""
        kept = np.arange(len(names))
        if goal is not None:
            columns, values = entries.row(goal)
            cost[columns], name, kept = values, names.pop(goal), np.delete(kept, goal)
        hessian = self._hessian(name)
        return self.file.problem(
            entries.take(kept),
            (names, row_lower[kept], row_upper[kept]),
            (_texts(self.columns), lower, upper),
            integer,
            Objective(cost, offset, self._maximizes(), hessian, name or ("objective" if hessian else "")),
        )

    def _maximizes(self) -> bool:
        if setting := self._setting("OBJSENSE") or self._setting("OBJSENS"):
            line, word = setting
            if word.upper() not in _SENSES:
                raise self.file.error(line, f"the sense is `{word}`, but must be `MAX` or `MIN`")
            return _SENSES[word.upper()]
        # PuLP records the sense only in a comment.
        return "\n*SENSE:Maximize" in "\n" + self.file.source.text[:1000]

    def _rows(self) -> tuple[Ints, int | None]:
        """The kind of each row, and which is the objective."""
        if "ROWS" not in self.sections:
            raise self.file.error(0, "the file has no `ROWS` section")
        parts = [self._section(name, (2,), "a kind and a name") for name in ("ROWS", "LAZYCONS")]
        lines = _Lines(parts[0].words, *map(np.concatenate, zip(parts[0][1:], parts[1][1:], strict=True)))
        kinds = _kinds(lines.field(0), ["N", "L", "G", "E"])
        self.file.refuse(kinds < 0, lines.number, "the kind of a row must be N, L, G or E")
        self.rows = numbered(lines.field(1).tolist())
        if len(self.rows) < len(kinds):
            repeated = repeats(look_up(lines.field(1), self.rows))
            self.file.refuse(repeated, lines.number, "a second row with this name")
        if setting := self._setting("OBJNAME"):
            goal = self.rows.get(setting[1].encode())
            if goal is None or kinds[goal] != 0:
                raise self.file.error(setting[0], f"`{setting[1]}` is not a row of kind N")
            return kinds, goal
        return kinds, int(kinds.argmin()) if (kinds == 0).any() else None

    def _columns(self) -> tuple[Matrix, Ints]:
        """The entries of all rows, and for each column its first line if it is marked integer, else -1."""
        lines = self._section("COLUMNS", (3, 5), "a column, then one or two rows, each with a number,")
        is_marker = lines.field(1) == b"'MARKER'"
        markers = lines.take(is_marker)
        opens = _kinds(markers.field(2), ["'INTEND'", "'INTORG'"])
        self.file.refuse(opens < 0, markers.number, "lpdsl reads only the markers 'INTORG' and 'INTEND'")
        inside = np.r_[0, opens][np.cumsum(is_marker)][~is_marker] == 1
        lines = lines.take(~is_marker)

        names = lines.field(0)
        begins = np.r_[True, names[1:] != names[:-1]][: len(names)]
        self.columns = numbered(names[begins].tolist())
        columns = np.cumsum(begins) - 1
        if len(self.columns) < begins.sum():
            columns = look_up(names, self.columns)
        marked = np.full(len(self.columns), -1)
        marked[columns[inside][::-1]] = lines.number[inside][::-1]
        mixed = (marked[columns] >= 0) != inside
        self.file.refuse(mixed, lines.number, "this column is both inside and outside the integer markers")

        owner, pairs = lines.pairs()
        rows, values = self._find(pairs, 0, self.rows, "ROWS"), self._numbers(pairs, 1, finite=True)
        shape = len(self.rows), len(self.columns)
        matrix = Matrix.from_triplets(rows, columns[owner], values, shape)
        if matrix.entries < len(values):
            repeated = repeats(rows * shape[1] + columns[owner])
            self.file.refuse(repeated, pairs.number, "a second entry for the same column and row")
        return matrix, marked

    def _row_values(self, section: str) -> tuple[Floats, Ints]:
        """A number for each row, and the line that gave it, or -1."""
        lines = self._section(section, (2, 3, 4, 5), "one or two rows, each with a number,")
        _, pairs = lines.pairs()
        rows = self._find(pairs, 0, self.rows, "ROWS")
        self._check_one_set(lines.take(lines.length % 2 == 1), 0, section)
        self.file.refuse(repeats(rows), pairs.number, f"a second value for the same row in `{section}`")
        values, given = np.zeros(len(self.rows)), np.full(len(self.rows), -1)
        values[rows], given[rows] = self._numbers(pairs, 1), pairs.number
        return values, given

    def _bounds(self, marked: Ints) -> tuple[Floats, Floats, Bools]:
        lines = self._section("BOUNDS", (2, 3, 4), "a kind, a column and a number")
        kinds = _kinds(lines.field(0), _BOUNDS)

        def among(*names: str) -> Bools:
            return np.isin(kinds, [_BOUNDS.index(name) for name in names])

        self.file.refuse(kinds < 0, lines.number, f"the kind of a bound is one of {', '.join(_BOUNDS[:9])}")
        self.file.refuse(among("SC", "SI"), lines.number, "lpdsl does not read semi-continuous variables")
        valued = among("UP", "UI", "LO", "LI", "FX")
        self.file.refuse(valued & (lines.length == 2), lines.number, "this bound needs a number")
        # The set's name may be left out, and a kind that needs no number may have one all the same.
        place = np.where(valued, lines.length - 2, np.minimum(lines.length - 1, 2))
        unsure = np.flatnonzero(~valued & (lines.length == 3))
        found = [look_up(lines.take(unsure).field(field), self.columns) >= 0 for field in (1, 2)]
        place[unsure[found[0] & ~found[1]]] = 1
        values = np.zeros(len(kinds))
        values[valued] = as_limits(self._numbers(lines.take(valued), place[valued] + 1))
        columns = self._find(lines, place, self.columns, "COLUMNS")
        self._check_one_set(lines.take(place == 2), 1, "BOUNDS")
        repeated = repeats(columns * len(_BOUNDS) + kinds)
        self.file.refuse(repeated, lines.number, "a second bound of this kind for the same column")

        below, above = ~among("UP", "UI", "PL"), ~among("LO", "LI", "MI")
        lows = np.where(among("FR", "MI"), -np.inf, values)
        highs = np.select([among("FR", "PL"), among("BV")], [np.inf, 1.0], values)
        impossible = (below & (lows == np.inf)) | (above & (highs == -np.inf))
        self.file.refuse(impossible, lines.number, "no value can meet this infinite bound")
        self.file.refuse(
            (highs < 0) & above & ~np.isin(columns, columns[below]),
            lines.number,
            "a negative upper bound with no lower bound: some solvers take the lower as 0, others as -inf",
            "add an `MI` or `LO` bound for this column",
        )
        lower, upper, integer = np.zeros(len(marked)), np.full(len(marked), np.inf), marked >= 0
        lower[columns[below]], upper[columns[above]] = lows[below], highs[above]
        bare = integer.copy()
        bare[columns] = False
        if bare.any():
            upper[bare] = 1
            message = f"{plural(int(bare.sum()), 'integer column')} with no bounds, read as binary"
            self.file.warn(marked[bare.argmax()], message, "a `PL` bound lifts the upper limit")
        integer[columns[among("UI", "LI", "BV")]] = True
        return lower, upper, integer

    def _hessian(self, objective: str) -> Matrix | None:
        present = [name for name in self.sections if name in ("QUADOBJ", "QMATRIX", "QSECTION")]
        if not present:
            return None
        line, words = self.headings[present[-1]]
        if len(present) > 1 or words not in ([], [objective]):
            raise self.file.error(line, "lpdsl reads one quadratic objective, and no quadratic constraints")
        lines = self._section(present[0], (3,), "two columns and a number")
        first, second = (self._find(lines, place, self.columns, "COLUMNS") for place in (0, 1))
        values, width = self._numbers(lines, 2, finite=True), len(self.columns)
        if present != ["QMATRIX"]:
            # Only one triangle is listed, so an entry off the diagonal stands for two.
            first, second = np.minimum(first, second), np.maximum(first, second)
            values = np.where(first == second, values, 2 * values)
        self.file.refuse(repeats(first * width + second), lines.number, "a second entry for these columns")
        return symmetric(first, second, values / 2, width)
