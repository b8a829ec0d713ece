"""Reads the CPLEX LP format.

Each token gets a letter for its kind, so a section's grammar is a regular expression over letters, and its
numbers are gathered in arrays:

    L label    v name    d number    V, D the same after a sign    < > = relations    f free
"""

from __future__ import annotations

import re
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, offsets
from lpdsl.core.errors import ModelError, plural
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.files.reading import File, as_limits, look_up, numbered, repeats, symmetric

_HEADING = re.compile(
    r"""\n[ \t]*(?:
        (?P<maximize>max(?:imi[sz]e|imum)?) | (?P<minimize>min(?:imi[sz]e|imum)?)
      | (?P<rows>(?:subject[ \t]+to|such[ \t]+that|lazy[ \t]+constraints):?|s\.t\.|st\.?)
      | (?P<bounds>bounds?) | (?P<general>gen(?:erals?)?|int(?:egers?)?) | (?P<binary>bin(?:ary|aries)?)
      | (?P<refused>semi(?:s|-continuous)?|sos[12]?|user[ \t]+cuts|general[ \t]+constraints|pwlobj)
      | (?P<end>end)
    )(?=\s|$)(?![ \t]*(?:[:<>=]|free\b|constraints\b))""",
    re.IGNORECASE | re.VERBOSE,
)
_LETTER = r"[^\s+\-<>=:*^\[\]]"
_NAME = rf"(?![/,;]){_LETTER}+(?:\[[^\s\[\]]*\]{_LETTER}*)*(?<![,;])"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(rf"[ \t]*([\n+\-]|{_NUMBER}(?![\w.]*:)|{_NAME}(?:[ \t]*:)?|[<>=]=|=[<>]|\S)")
_SPELLINGS = {"≤": "<=", "≥": ">=", "−": "-", "–": "-"}
#: The kind of a token by its first character.
_KINDS = bytes(
    ord(c if c in "\n+-<>=[]*^/" else "d" if c in "0123456789" else "?" if c in ":,;" else "v")
    for c in map(chr, range(256))
)

_SUM = rb"(?:[dD]v?|[vV])(?:Dv?|V)*+"
_ROW = re.compile(rb"L?(?:[dD]<%s<|[dD]>%s>|(?:%s)?[<>=])[dD]|." % (_SUM, _SUM, _SUM), re.DOTALL)
_BOUND = re.compile(rb"[dD]<v<[dD]|[dD]>v>[dD]|[dD][<>=]v|v[<>=][dD]|vf|.", re.DOTALL)
_SQUARES = re.compile(rb"(?:(?:[dD]v|[vV])(?:\^d|\*v)(?:(?:Dv|V)(?:\^d|\*v))*+)?")


class _Tokens(NamedTuple):
    """`values` holds each number, and for a name or bracket 1, with the sign before it."""

    kinds: Array
    words: Array
    values: Floats
    lines: Ints

    def take(self, which: slice | Array) -> _Tokens:
        return _Tokens(self.kinds[which], self.words[which], self.values[which], self.lines[which])

    def are(self, letters: str, shift: int = 0) -> Bools:
        """Whether the token `shift` places after each has one of these kinds."""
        found = np.zeros(len(self.kinds) + 4, bool)
        for letter in letters.encode():
            found[2:-2] |= self.kinds == letter
        return found[2 + shift :][: len(self.kinds)]

    def terms(self) -> tuple[Bools, Floats, Bools]:
        """Which tokens are variables, their coefficients, and which tokens are numbers on their own."""
        variables = self.are("vV")
        factors = np.where(self.are("v") & self.are("dD", -1), np.roll(self.values, 1), self.values)
        return variables, factors[variables], self.are("dD") & ~self.are("v", 1)


def _classified(words: list[str], line: int) -> _Tokens:
    """The tokens of a section that starts on `line`, without the line ends."""
    firsts, lasts = ("".join(map(itemgetter(at), words)).encode("ascii", "replace") for at in (0, -1))
    first, last = np.frombuffer(firsts, np.uint8), np.frombuffer(lasts, np.uint8)
    kinds, array = (
        np.frombuffer(firsts.translate(_KINDS), np.uint8).copy(),
        np.fromiter(words, object, len(words)),
    )
    kinds[first == ord("=")] = last[first == ord("=")]
    unsure = np.flatnonzero((first == ord(".")) | (((first | 32) == ord("i")) & np.isin(last, list(b"fFyY"))))
    numeric = re.compile(rf"{_NUMBER}|inf|infinity", re.IGNORECASE).fullmatch
    kinds[unsure[np.fromiter(map(bool, map(numeric, array[unsure])), bool, len(unsure))]] = ord("d")
    kinds[(last == ord(":")) & (first != ord(":"))] = ord("L")
    values, numbers = np.ones(len(words)), kinds == ord("d")
    values[numbers] = array[numbers].astype(float)
    ends = kinds == ord("\n")
    return _Tokens(kinds, array, values, line + np.cumsum(ends)).take(~ends)


def read_lp(file: File) -> Problem:
    return _Reader(file).read()


class _Reader:
    def __init__(self, file: File) -> None:
        self.file = file
        self.columns: dict[str, int] = {}
        #: The line and word of each heading.
        self.headings: list[tuple[int, str]] = []
        self.sections: dict[str, list[_Tokens]] = {}
        self._split("\n" + file.source.text)

    def _split(self, text: str) -> None:
        if "\\" in text:
            text = re.sub(r"\\\*.*?\*\\|\\.*", "", text)
        for typed, meant in _SPELLINGS.items():
            text = text.replace(typed, meant)
        headings = list(_HEADING.finditer(text))
        before = text[: headings[0].start()] if headings else text
        if not text.strip():
            raise self.file.cut_short("End")
        if before.strip() or headings[0].lastgroup not in ("maximize", "minimize"):
            line = text.count("\n", 1, len(text) - len(text.lstrip()))
            note = "lpdsl reads the CPLEX LP format, not that of lp_solve"
            raise self.file.error(line, "an LP file starts with `Minimize` or `Maximize`", note)
        line = before.count("\n")
        for heading, stop in zip(headings, [*(h.start() for h in headings[1:]), len(text)], strict=True):
            kind, word, body = str(heading.lastgroup), heading[0].strip(), text[heading.end() : stop]
            if self.headings and kind in ("maximize", "minimize"):
                raise self.file.error(line, f"`{word}` starts a second objective")
            if kind == "refused" and body.strip():
                raise self.file.error(line, f"lpdsl does not read the section `{word}`")
            if kind == "end" and text[heading.end() :].strip(" \t\n\x1a"):
                raise self.file.error(line, f"more text follows `{word}`")
            self.headings.append((line, word))
            self.sections.setdefault(kind, []).append(self._tokens(body, line))
            line += body.count("\n") + 1
        if "end" not in self.sections:
            raise self.file.cut_short("End")

    def _tokens(self, text: str, line: int) -> _Tokens:
        tokens = _classified(_TOKEN.findall(text), line)
        arrows = tokens.are("-") & tokens.are(">", 1)
        self.file.refuse(arrows, tokens.lines, "lpdsl does not read indicator constraints")
        signs = tokens.are("+-")
        self.file.refuse(signs & ~tokens.are("+-dv[", 1), tokens.lines, "nothing follows this sign")
        for plain, signed in ("dD", "vV", "[{"):
            tokens.kinds[tokens.are(plain) & tokens.are("+-", -1)] = ord(signed)
        minuses = np.diff(np.cumsum(tokens.are("-"))[~signs], prepend=0)
        tokens = tokens.take(~signs)
        tokens.values[minuses % 2 == 1] *= -1
        times = tokens.are("*") & tokens.are("dD", -1) & tokens.are("v", 1)
        return tokens.take(~times) if times.any() else tokens

    def _section(self, *kinds: str) -> _Tokens:
        parts = [part for kind in kinds for part in self.sections.get(kind, [])] or [self._tokens("", 0)]
        return parts[0] if len(parts) == 1 else _Tokens(*map(np.concatenate, zip(*parts, strict=True)))

    def _numbers_of(self, names: Array) -> Ints:
        """The column of each name. A new name makes a new column."""
        numbers = look_up(names, self.columns)
        new = numbers < 0
        fresh = dict.fromkeys(names[new].tolist())
        self.columns.update(zip(fresh, range(len(self.columns), len(self.columns) + len(fresh)), strict=True))
        numbers[new] = look_up(names[new], self.columns)
        return numbers

    def _statements(self, tokens: _Tokens, pattern: re.Pattern[bytes], expected: str) -> Ints:
        """Where each statement starts; the end of the last comes last."""
        lengths = np.fromiter(map(len, pattern.findall(tokens.kinds.tobytes())), np.int64)
        starts = offsets(lengths)
        firsts = starts[:-1]
        faulty = lengths == 1
        if pattern is _ROW:
            # Otherwise the `y` of `x >= 2 y` would begin the next row.
            same_line = tokens.lines[firsts] == np.r_[-1, tokens.lines][firsts]
            faulty |= same_line & ~tokens.are("L")[firsts]
        if faulty.any():
            raise self._unreadable(tokens.take(slice(firsts[faulty.argmax()], None)), expected)
        return starts

    def _unreadable(self, tokens: _Tokens, expected: str) -> ModelError:
        """The error for the statement that `tokens` start with."""
        statement = re.match(rb"L?[^L<>=]*", tokens.kinds.tobytes())
        if statement and re.search(rb"[\[{^*]", statement[0]):
            return self.file.error(tokens.lines[0], "lpdsl does not read quadratic constraints")
        return self.file.error(tokens.lines[0], f"expected {expected}")

    def read(self) -> Problem:
        name, linear, squares = self._objective_parts(self._section("maximize", "minimize"))
        variables, costs, constants = linear.terms()
        cost_columns = self._numbers_of(linear.words[variables])
        products = self._products(squares)
        names, entries, row_lower, row_upper = self._rows(self._section("rows"))
        for line, word in self.headings:
            if word in self.columns:
                raise self.file.error(line, f"`{word}` is a variable, but here it would start a section")
        lower, upper, integer = self._bounds()
        width = len(self.columns)
        return self.file.problem(
            Matrix.from_triplets(*entries, (len(names), width)),
            (names, row_lower, row_upper),
            (list(self.columns), lower, upper),
            integer,
            Objective(
                np.bincount(cost_columns, costs, width).astype(float),
                float(linear.values[constants].sum()),
                "maximize" in self.sections,
                symmetric(*products, width),
                name,
            ),
        )

    def _objective_parts(self, tokens: _Tokens) -> tuple[str, _Tokens, _Tokens]:
        """The objective's name, its linear terms, and the terms between its brackets with their signs."""
        name = "objective"
        if tokens.are("L")[:1].any():
            name, tokens = tokens.words[0][:-1].rstrip(), tokens.take(slice(1, None))
        self.file.refuse(np.isinf(tokens.values), tokens.lines, "an infinite number in the objective")
        letters = tokens.kinds.tobytes()
        inside, outside = np.zeros(len(letters), bool), np.ones(len(letters), bool)
        for match in re.finditer(rb"(?:^\[|\{)([^\]]*)\](/d)?", letters):
            start, stop = match.span(1)
            if not _SQUARES.fullmatch(match[1]):
                raise self.file.error(tokens.lines[start], "expected terms such as `2 x ^ 2 + x * y` in [ ]")
            if not match[2] or tokens.values[match.end() - 1] != 2:
                raise self.file.error(tokens.lines[stop], "expected `/ 2` after the quadratic terms")
            inside[start:stop], outside[match.start() : match.end()] = True, False
            leading = (tokens.are("DV") | (np.arange(len(letters)) == start))[start:stop]
            tokens.values[start:stop][leading] *= tokens.values[start - 1]
        linear = tokens.take(outside)
        match_ = re.match(_SUM, linear.kinds.tobytes())
        if (read := match_.end() if match_ else 0) < len(linear.kinds):
            message = f"`{linear.words[read]}` does not continue the objective"
            note = "terms look like `+ 2 x`, and `Subject To` comes before the constraints"
            raise self.file.error(linear.lines[read], message, note)
        return name, linear, tokens.take(inside)

    def _products(self, tokens: _Tokens) -> tuple[Ints, Ints, Floats]:
        """Both columns of each product, and half its coefficient."""
        operators = np.flatnonzero(tokens.are("^*"))
        squared = tokens.are("^")[operators]
        other_power = squared & (tokens.values[operators + 1] != 2)
        self.file.refuse(other_power, tokens.lines[operators], "the only power allowed is 2")
        scaled = (tokens.are("v") & tokens.are("dD", -1) & ~tokens.are("^", -2))[operators - 1]
        factors = tokens.values[operators - 1 - scaled]
        first, second = tokens.words[operators - 1], tokens.words[operators + np.where(squared, -1, 1)]
        return self._numbers_of(first), self._numbers_of(second), factors / 2

    def _rows(self, tokens: _Tokens) -> tuple[list[str], tuple[Ints, Ints, Floats], Floats, Floats]:
        expected = "a constraint such as `name: 2 x + y <= 10`, with the variables on the left"
        starts = self._statements(tokens, _ROW, expected)
        firsts, lasts, height = starts[:-1], starts[1:] - 1, len(starts) - 1
        rows = np.repeat(np.arange(height), np.diff(starts))
        labelled = tokens.are("L")[firsts]
        ranged = np.bincount(rows[tokens.are("<>=")], minlength=height) == 2
        left_limits = (firsts + labelled)[ranged]
        # A row's right side is no coefficient of the name that starts the next row.
        tokens.kinds[lasts] = tokens.kinds[left_limits] = ord("#")
        self.file.refuse(tokens.are("dD") & np.isinf(tokens.values), tokens.lines, "an infinite coefficient")
        variables, coefficients, constants = tokens.terms()
        moved = np.bincount(rows[constants], tokens.values[constants], height)

        right, relation = as_limits(tokens.values[lasts]), tokens.kinds[lasts - 1]
        left = np.where(relation == ord("<"), -np.inf, np.where(relation == ord(">"), np.inf, right))
        left[ranged] = as_limits(tokens.values[left_limits])
        lower, upper = np.where(relation == ord(">"), [right, left], [left, right]) - moved
        impossible = (lower == np.inf) | (upper == -np.inf)
        self.file.refuse(impossible, tokens.lines[lasts], "no value can meet this infinite limit")
        entries = rows[variables], self._numbers_of(tokens.words[variables]), coefficients
        return self._row_names(tokens.take(firsts), labelled), entries, lower, upper

    def _row_names(self, firsts: _Tokens, labelled: Bools) -> list[str]:
        names = np.empty(len(labelled), object)
        names[labelled] = [word[:-1].rstrip() for word in firsts.words[labelled].tolist()]
        taken = numbered(names[labelled].tolist())
        if len(taken) < labelled.sum():
            repeated = repeats(look_up(names[labelled], taken))
            self.file.refuse(repeated, firsts.lines[labelled], "a second constraint with this name")
        for row in np.flatnonzero(~labelled).tolist():
            names[row] = f"c{row + 1}"
            while names[row] in taken:
                names[row] += "_"
        return list(names.tolist())

    def _bounds(self) -> tuple[Floats, Floats, Bools]:
        tokens, general, binary = (self._section(kind) for kind in ("bounds", "general", "binary"))
        after_name = np.flatnonzero(tokens.are("v") & tokens.are("v", -1))
        free = np.array([word.lower() == "free" for word in tokens.words[after_name].tolist()], bool)
        tokens.kinds[after_name[free]] = ord("f")
        self._statements(tokens, _BOUND, "a bound such as `0 <= x <= 10`, `x >= 1` or `x free`")
        for listed in (general, binary):
            self.file.refuse(~listed.are("v"), listed.lines, "expected only names of variables here")
        used, named = len(self.columns), tokens.are("v")
        mentions = [tokens.take(named), general, binary]
        numbers = [self._numbers_of(part.words) for part in mentions]
        if len(self.columns) > used:
            line = np.concatenate([part.lines for part in mentions])[np.concatenate(numbers) == used][0]
            others = len(self.columns) - used - 1
            self.file.warn(
                line,
                f"`{list(self.columns)[used]}` is in neither the objective nor a constraint",
                *([f"the same goes for {plural(others, 'other variable')}"] if others else []),
            )

        limits = np.zeros(len(self.columns)), np.full(len(self.columns), np.inf)
        values, is_free = as_limits(tokens.values), tokens.are("f", 1)
        for limit, before, after, none in zip(
            limits, ("<=", ">="), (">=", "<="), (-np.inf, np.inf), strict=True
        ):
            from_left, from_right = tokens.are(before, -1), tokens.are(after, 1)
            given = (from_left | from_right | is_free)[named]
            bound = np.select([is_free, from_left], [none, np.roll(values, 2)], np.roll(values, -2))[named]
            self.file.refuse(given & (bound == -none), mentions[0].lines, "no value can meet this bound")
            limit[numbers[0][given]] = bound[given]
        lower, upper = limits
        lower[numbers[2]], upper[numbers[2]] = lower[numbers[2]].clip(min=0), upper[numbers[2]].clip(max=1)
        integer = np.zeros(len(self.columns), bool)
        integer[np.concatenate(numbers[1:])] = True
        return lower, upper, integer
