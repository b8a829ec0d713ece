"""Reads MPS, free or fixed. Each section is taken apart in arrays; what is ambiguous is refused."""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, distinct
from lpdsl.core.errors import ModelError, did_you_mean, plural
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.files.mps_lines import MpsLines, as_free_format
from lpdsl.files.mps_sections import MpsSections
from lpdsl.files.mps_structures import MpsStructures
from lpdsl.files.reading import INFINITE, ProblemFile
from lpdsl.files.strings import Names, Strings
from lpdsl.files.structures import Structures

_SENSES = ["MAX", "MAXIMIZE", "MAXIMISE", "MIN", "MINIMIZE", "MINIMISE"]
_BOUNDS = ["UP", "UI", "LO", "LI", "FX", "FR", "MI", "PL", "BV", "SC", "SI"]
_ROW_LINE = "one or two rows, each with a number,"
_COLUMN_LINE = f"a column, then {_ROW_LINE}"
_MOST_DELETED_ROWS = 10


def read_mps(file: ProblemFile) -> Problem:
    try:
        return _MpsReader(file).read()
    except ModelError:
        if (free := as_free_format(file)) is None:
            raise
    return _MpsReader(free).read()


def _among(kinds: Ints, *names: str) -> Bools:
    """Which bounds have one of these kinds."""
    return np.isin(_BOUNDS, names)[kinds]


class _MpsReader:
    def __init__(self, file: ProblemFile) -> None:
        self.file, self.sections = file, MpsSections(file)

    def _refuse(self, invalid: Bools, lines: MpsLines, message: str, *notes: str) -> None:
        if invalid.any():
            self.file.refuse(invalid, lines.places, message, *notes)

    def _pairs(self, lines: MpsLines, finite: bool = False) -> tuple[Ints, Ints, Floats, Ints]:
        """The line, the row, the number and the place of each entry. Those of a deleted row are skipped."""
        owner, names, numbers = lines.pairs()
        rows = names.places_in(self.rows)
        if (unknown := rows < 0).any():
            missing, _ = names[unknown].numbered()
            declared = list(map(self.rows.text, range(len(self.rows))))
            # Other solvers skip them all, and so solve another problem if one is a typo.
            is_mistake = len(missing) > _MOST_DELETED_ROWS or (lines.length[owner[unknown]] & 1 == 0).any()
            is_mistake = is_mistake or as_free_format(self.file) is not None
            for at, name in enumerate(map(missing.text, range(len(missing)))):
                if (hint := did_you_mean(name, declared)) or is_mistake:
                    raise self.file.error(missing.starts[at], f"`{name}` is not in `ROWS`", hint)
                self.file.warn(missing.starts[at], f"`{name}` is not in `ROWS`, so its entries are skipped")
            owner, rows, names, numbers = owner[~unknown], rows[~unknown], names[~unknown], numbers[~unknown]
        return owner, rows, self.file.numbers(numbers, finite), names.starts

    def _first_set(self, section: str, named: Bools, names: Strings, keys: Ints) -> Bools:
        """Which entries are in the first set. `names` holds the set of each entry that is `named`.

        An entry without a set belongs to the one before it. `keys` says what each gives a value for.
        """
        if not (firsts := names.firsts()).any():
            return np.ones(len(keys), bool)
        sets = np.r_[0, firsts][np.cumsum(named)]
        others, first = np.flatnonzero(firsts), f"`{names.text(0)}`"
        # A set that changes no value of the first is no alternative to it, but more likely the rest of it.
        rivals = sets[(sets > 0) & np.isin(keys, keys[sets == 0])]
        self.file.refuse(
            ~np.isin(firsts[others], rivals),
            names.starts[others],
            f"a second set of values in `{section}`: some solvers add it to {first}, others skip it",
            f"name it {first} too, or delete it",
        )
        self.file.warn(
            names.starts[others[0]], f"only the first set of values in `{section}` is read, {first}"
        )
        return np.asarray(sets == 0)

    def read(self) -> Problem:
        kinds, objective_row = self._rows()
        entries, marked = self._columns(objective_row)
        rhs, given = self._row_values("RHS")
        ranges, ranged = self._row_values("RANGES")
        offset = 0.0 if objective_row is None else -float(rhs[objective_row]) + 0.0
        if not np.isfinite(offset):
            raise self.file.error(int(given[objective_row]), "the objective's constant is infinite")
        free, less, greater, equal = (kinds == kind for kind in range(4))
        rhs, ranges = self.file.as_bounds(rhs), self.file.as_bounds(ranges)
        self.file.refuse((ranged >= 0) & ~free & np.isinf(rhs), ranged, "a range on a row with no limit")
        width = np.where((ranged >= 0) | equal, np.abs(ranges), np.inf)
        with np.errstate(invalid="ignore"):
            row_lower = np.where(less | (equal & (ranges < 0)), rhs - width, rhs)
            row_upper = np.where(greater | (equal & (ranges > 0)), rhs + width, rhs)
        row_lower[free | np.isnan(row_lower)], row_upper[free | np.isnan(row_upper)] = -np.inf, np.inf
        impossible = (row_lower == np.inf) | (row_upper == -np.inf)
        self.file.refuse(impossible, given, "no value can meet this infinite limit")
        lower, upper, integer, semicontinuous = self._bounds(marked)
        entries = Matrix(entries.indptr, entries.columns, entries.values, len(self.columns))

        cost, name, kept = np.zeros(len(self.columns)), "", np.arange(len(self.rows))
        if objective_row is not None:
            columns, values = entries.row(objective_row)
            cost[columns], name, kept = values, self.rows.text(objective_row), np.delete(kept, objective_row)
            parts = entries.between(0, objective_row), entries.between(objective_row + 1, entries.n_rows)
            entries = Matrix.stack(parts, entries.n_cols)
        more = MpsStructures(self.sections, self.rows[kept], self.columns)
        hessian = more.hessian(name)
        structures = Structures(semicontinuous, more.conditions(), more.products(), more.ordered_sets())
        unmarked = np.arange(len(marked), len(self.columns))
        unused = np.setdiff1d(unmarked, distinct(structures.columns), assume_unique=True)
        self.file.warn_unused(self.columns[unused[hessian.counts[unused] == 0] if hessian else unused])
        return self.file.problem(
            entries,
            (Names.of(self.rows[kept]), row_lower[kept], row_upper[kept]),
            (Names.of(self.columns), lower, upper),
            integer,
            Objective(cost, offset, self._maximizes(), hessian, name or ("objective" if hessian else "")),
            structures,
        )

    def _maximizes(self) -> bool:
        if setting := self.sections.setting("OBJSENSE") or self.sections.setting("OBJSENS"):
            if (word := setting.text(0)).upper() not in _SENSES:
                raise self.file.error(setting.starts[0], f"the sense is `{word}`, but must be `MAX` or `MIN`")
            return word.upper().startswith("MAX")
        # PuLP records the sense only in a comment.
        return b"\n*SENSE:Maximize" in self.file.data[:1000]

    def _rows(self) -> tuple[Ints, int | None]:
        """The kind of each row, and which is the objective."""
        if "ROWS" not in self.sections.headings:
            raise self.file.error(1, "the file has no `ROWS` section")
        usual = self.sections.entries("ROWS", (2,), "a kind and a name")
        lazy = self.sections.entries("LAZYCONS", (2,), "a kind and a name")
        self.rows = usual.field(1).followed_by(lazy.field(1))
        kinds = usual.field(0).followed_by(lazy.field(0)).among(["N", "L", "G", "E"])
        self.file.refuse(kinds < 0, self.rows.starts, "the kind of a row must be N, L, G or E")
        self.file.refuse_repeats(self.rows.firsts(), self.rows.starts, "a second row with this name")
        if setting := self.sections.setting("OBJNAME"):
            objective_row = int(setting.places_in(self.rows)[0])
            if objective_row < 0 or kinds[objective_row] != 0:
                raise self.file.error(setting.starts[0], f"`{setting.text(0)}` is not a row of kind N")
            return kinds, objective_row
        return kinds, int(kinds.argmin()) if (kinds == 0).any() else None

    def _columns(self, objective_row: int | None) -> tuple[Matrix, Ints]:
        """The entries of all rows, and for each column its first place if it is marked integer, else -1."""
        lines = self.sections.entries("COLUMNS", (2, 3, 4, 5), _COLUMN_LINE, self.rows)
        inside = np.zeros(len(lines.first), bool)
        if b"'" in self.file.data and (is_marker := lines.field(1).among(["'MARKER'"]) >= 0).any():
            markers, lines = lines.take(is_marker), lines.take(~is_marker)
            opens = markers.field(2).among(["'INTEND'", "'INTORG'"])
            self._refuse(opens < 0, markers, "lpdsl reads only the markers 'INTORG' and 'INTEND'")
            inside = np.r_[False, opens == 1][np.cumsum(is_marker)[~is_marker]]

        self.columns, columns = self._column_names(lines).numbered()
        integer = np.zeros(len(self.columns), bool)
        if inside.any():
            integer[columns[inside]] = True
            message = "this column is both inside and outside the integer markers"
            self._refuse(integer[columns] != inside, lines, message)

        owner, rows, values, places = self._pairs(lines, finite=True)
        columns, shape = columns[owner], (len(self.rows), len(self.columns))
        matrix = Matrix.from_triplets(rows, columns, values, shape)
        if matrix.nnz < len(values):
            keys, message = rows * shape[1] + columns, "a second entry for the same column and row"
            # Solvers differ on whether entries add up, but take a cost that is only repeated once.
            priced = rows == objective_row
            self.file.refuse_repeats(keys[~priced], places[~priced], message)
            self.file.refuse_repeats(keys[priced], places[priced], message, values[priced])
            repeats = np.delete(np.flatnonzero(priced), np.unique(keys[priced], return_index=True)[1])
            if len(repeats):
                self.file.warn(places[repeats[0]], "this cost is given twice, and counts once")
                values[repeats] = 0
                matrix = Matrix.from_triplets(rows, columns, values, shape)
        return matrix, np.where(integer, self.columns.starts, -1)

    def _column_names(self, lines: MpsLines) -> Strings:
        """The column of each line. One that leaves the name blank continues the column before it."""
        if not (blank := lines.length & 1 == 0).any():
            return lines.field(0)
        named, indents = np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank)))), lines.indents()
        misfits = blank & (blank[named] | (indents <= indents[named]))
        self._refuse(misfits, lines, f"expected {_COLUMN_LINE} in `COLUMNS`")
        return lines.take(named).field(0)

    def _row_values(self, section: str) -> tuple[Floats, Ints]:
        """A number for each row, and the place that gave it, or -1."""
        lines = self.sections.entries(section, (2, 3, 4, 5), _ROW_LINE, self.rows)
        owner, rows, stated, places = self._pairs(lines)
        named = (lines.length & 1 == 1)[owner]
        read = self._first_set(section, named, lines.take(owner[named]).field(0), rows)
        rows, stated, places = rows[read], stated[read], places[read]
        self.file.refuse_repeats(rows, places, f"a second value for the same row in `{section}`", stated)
        values, given = np.zeros(len(self.rows)), np.full(len(self.rows), -1)
        values[rows], given[rows] = stated, places
        return values, given

    def _bound_entries(self) -> tuple[MpsLines, Ints, Ints, Floats]:
        """The lines of the first set of bounds, with the kind, the column and the number of each."""
        lines = self.sections.entries("BOUNDS", (2, 3, 4), "a kind, a column and a number")
        kinds = lines.field(0).among(_BOUNDS)
        self._refuse(kinds < 0, lines, f"the kind of a bound is one of {', '.join(_BOUNDS)}")
        valued = _among(kinds, "UP", "UI", "LO", "LI", "FX")
        self._refuse(valued & (lines.length == 2), lines, "this bound needs a number")
        # The set's name may be left out, and a kind that needs no number may have one all the same.
        place = np.where(valued, lines.length - 2, np.minimum(lines.length - 1, 2))
        unsure = np.flatnonzero(~valued & (lines.length == 3))
        found = [lines.take(unsure).field(field).places_in(self.columns) >= 0 for field in (1, 2)]
        place[unsure[found[0] & ~found[1]]] = 1
        values, numbered = np.zeros(len(kinds)), place + 1 < lines.length
        written = lines.take(numbered).field(place[numbered] + 1)
        values[numbered] = self.file.as_bounds(self.file.numbers(written, finite=False))
        is_semi = _among(kinds, "SC", "SI")
        values[~valued & ~is_semi] = 0
        values[is_semi & (~numbered | (values >= INFINITE))] = np.inf

        names, width = lines.field(place), len(self.columns)
        columns = names.places_in(self.columns)
        if (new := columns < 0).any():
            added, numbers = names[new].numbered()
            self.columns, columns[new] = self.columns.followed_by(added), width + numbers
        read = self._first_set("BOUNDS", place == 2, lines.take(place == 2).field(1), columns)
        if read.all():
            return lines, kinds, columns, values
        return lines.take(read), kinds[read], columns[read], values[read]

    def _bounds(self, marked: Ints) -> tuple[Floats, Floats, Bools, Ints]:
        """The bounds, which columns are integer, and the semi-continuous ones."""
        lines, kinds, columns, values = self._bound_entries()
        among = partial(_among, kinds)
        marked = np.r_[marked, np.full(len(self.columns) - len(marked), -1)]
        message = "a second bound of this kind for the same column"
        self.file.refuse_repeats(columns * len(_BOUNDS) + kinds, lines.places, message, values)

        below, above = ~among("UP", "UI", "PL", "SC", "SI"), ~among("LO", "LI", "MI")
        lows = np.where(among("FR", "MI"), -np.inf, values)
        highs = np.select([among("FR", "PL"), among("BV")], [np.inf, 1.0], values)
        impossible = (below & (lows == np.inf)) | (above & (highs == -np.inf))
        self._refuse(impossible, lines, "no value can meet this infinite bound")
        self._refuse(
            (highs < 0) & above & ~np.isin(columns, columns[below]),
            lines,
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
        integer[columns[among("UI", "LI", "BV", "SI")]] = True
        return lower, upper, integer, columns[among("SC", "SI")]
