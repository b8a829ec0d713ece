"""Many words of one file, compared and converted together, without a Python object for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np
import orjson

from lpdsl.core.arrays import Array, Bools, Floats, Ints, batches
from lpdsl.core.index import Factor, Index
from lpdsl.core.labels import Words
from lpdsl.core.lookup import GOLDEN, grouped

#: Bytes in one word. At least as many follow the last word of a file, so that any word can be read padded.
LONGEST = 4096
#: Stands for a space inside a name. UTF-8 has no such byte.
INNER_SPACE = b"\xff"
_WIDTHS = [8, 16, 24, 32, 48, 64, 128, 256, 1024, LONGEST]
_MASK = b"\xff" * LONGEST + bytes(LONGEST)
_UPPER_CASE = 0xDFDF_DFDF_DFDF_DFDF
#: Fortran writes 1.5D+3, and Python alone takes 1_0 for 10.
_NUMERALS = bytes.maketrans(b"dD_", b"ee?")
#: Words handled at a time, so that they stay in the processor's cache.
_BATCH = 32_768


def as_text(data: bytes) -> str:
    return data.replace(INNER_SPACE, b" ").decode(errors="replace")


class Strings:
    """Runs of bytes in `data`, none of which holds a zero."""

    def __init__(self, data: bytes, starts: Ints, lengths: Ints) -> None:
        self.data, self.starts, self.lengths = data, starts, lengths

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | Array) -> Strings:
        return Strings(self.data, self.starts[which], self.lengths[which])

    def followed_by(self, *others: Strings) -> Strings:
        starts, lengths = zip(*((part.starts, part.lengths) for part in (self, *others)), strict=True)
        return Strings(self.data, np.concatenate(starts), np.concatenate(lengths))

    def text(self, number: int | np.integer[Any]) -> str:
        start = int(self.starts[number])
        return as_text(self.data[start : start + int(self.lengths[number])])

    @property
    def codes(self) -> Array:
        return np.frombuffer(self.data, np.uint8)

    def initials(self) -> Array:
        return self.codes.take(self.starts)

    def start_as_numbers(self) -> Bools:
        """True also of a mistyped number, such as `7,5`."""
        numerals = np.isin(self.initials(), list(b"+-.0123456789"))
        return numerals | (self.among(["inf", "infinity"]) >= 0)

    def _padded(self, width: int) -> Array:
        """The first `width` bytes of each, with zeros after its end."""
        data, masks = (
            np.ndarray(len(source) - width + 1, f"S{width}", source, strides=(1,))
            for source in (self.data, _MASK)
        )
        padded: Array = data[self.starts]
        masks = masks[LONGEST - np.arange(width + 1)]
        for part in batches(len(self), _BATCH):
            padded[part].view(np.uint64)[:] &= masks.take(self.lengths[part], mode="clip").view(np.uint64)
        return padded

    def by_width(self) -> Iterator[tuple[Ints, Array]]:
        """Groups of like length, so that one long word does not pad all: their numbers and their bytes."""
        if not len(self):
            return
        narrowest, widest = np.searchsorted(_WIDTHS, [self.lengths.min(), self.lengths.max()]).tolist()
        if narrowest == widest:
            yield np.arange(len(self)), self._padded(_WIDTHS[widest])
            return
        for below, width in islice(pairwise([0, *_WIDTHS]), narrowest, widest + 1):
            if len(which := np.flatnonzero((self.lengths > below) & (self.lengths <= width))):
                yield which, self[which]._padded(width)

    def among(self, keywords: Sequence[str]) -> Ints:
        """The place of each in `keywords`, in any case, or -1. Only length and 8 letters are compared."""
        places = np.full(len(self), -1, np.int8)
        sizes = list(map(len, keywords))
        likely = np.flatnonzero((self.lengths >= min(sizes)) & (self.lengths <= max(sizes)))
        if not len(likely):
            return places
        words = self[likely]
        heads = words._padded(8).view("<u8") & _UPPER_CASE
        for place, keyword in enumerate(keywords):
            head = int.from_bytes(keyword.encode()[:8], "little") & _UPPER_CASE
            if (alike := heads == head).any():
                places[likely[alike & (words.lengths == len(keyword))]] = place
        return places

    def firsts(self) -> Ints:
        """For each, the number of the first that is spelt the same."""
        firsts = np.empty(len(self), np.int64)
        for which, padded in self.by_width():
            if len(which) == len(self):
                return _firsts(padded)
            firsts[which] = which[_firsts(padded)]
        return firsts

    def numbered(self) -> tuple[Strings, Ints]:
        """The distinct ones in order of first appearance, and where among them each is."""
        distinct, places = grouped(self.firsts())
        return self[distinct], places

    def places_in(self, known: Strings) -> Ints:
        """Where each is among `known`, which are distinct, or -1."""
        places = (known.followed_by(self) if len(self) else self).firsts()[len(known) :]
        places[places >= len(known)] = -1
        return places

    def numbers(self) -> Floats:
        """Each as a number, or NaN."""
        numbers = np.empty(len(self))
        for part in batches(len(self), _BATCH):
            for which, padded in self[part].by_width():
                distinct, places = grouped(_firsts(padded))
                numbers[part][which] = _parsed(padded.take(distinct))[places]
        return numbers


class Names:
    """Distinct names, copied out of their file. They become Python's strings only when one is wanted."""

    def __init__(self, groups: Sequence[tuple[Ints, Array]]) -> None:
        self._groups = groups

    @classmethod
    def of(cls, strings: Strings) -> Names:
        return cls(list(strings.by_width()))

    def __len__(self) -> int:
        return sum(len(which) for which, _ in self._groups)

    def find(self, texts: list[str]) -> Ints:
        places = {text: place for place, text in enumerate(self.texts())} if texts else {}
        return np.array([places.get(text, -1) for text in texts], np.int64)

    def texts(self) -> list[str]:
        texts = np.empty(len(self), object)
        for which, padded in self._groups:
            texts[which] = as_text(b"\n".join(padded.tolist())).split("\n")
        return list(texts.tolist())

    def index(self) -> Index:
        words = Words()
        return Index([Factor([words.encode_batch(self)])], words, ["name"])


def _firsts(padded: Array) -> Ints:
    """For each word, the number of the first equal one.

    It sorts keys that hold a word's hash in their high bits and its number in the low bits, so equal words
    come together with the first in front. Words that only share a hash are then told apart.
    """
    count, cells = len(padded), padded.view(np.uint64).reshape(len(padded), -1)
    low = np.uint64((1 << count.bit_length()) - 1)
    keys = np.arange(count, dtype=np.uint64)
    for part in batches(count, _BATCH):
        mixed = np.zeros_like(keys[part])
        for column in cells[part].T:
            mixed ^= column
            mixed *= GOLDEN
            mixed ^= mixed >> np.uint64(32)
        keys[part] |= mixed * GOLDEN & ~low
    keys.sort()
    begins = np.flatnonzero(np.concatenate([[True], keys[1:] ^ keys[:-1] > low]))
    if len(begins) == count:
        return np.arange(count)
    keys &= low
    order, firsts = keys.view(np.int64), np.empty(count, np.int64)
    firsts[order] = order[begins].repeat(np.diff(begins, append=count))
    differing = [
        np.flatnonzero(cells.take(firsts[part], axis=0) != cells[part]) // cells.shape[1] + part.start
        for part in batches(count, _BATCH)
    ]
    if len(collisions := np.concatenate(differing)):
        _, earliest, places = np.unique(padded[collisions], return_index=True, return_inverse=True)
        firsts[collisions] = collisions[earliest][places]
    return firsts


def _parsed(padded: Array) -> Floats:
    """Nearly all programs write numbers as JSON has them, which orjson reads much faster than `float`."""
    listed = np.full((len(padded), padded.itemsize + 1), ord(","), np.uint8)
    listed[:, :-1] = np.maximum(padded.view(np.uint8), ord(" ")).reshape(len(padded), -1)
    if not padded.tobytes().translate(None, b"\0+-.0123456789Ee"):
        with suppress(orjson.JSONDecodeError):
            return np.array(orjson.loads(b"[%b]" % listed.tobytes()[:-1]), float)
    return np.fromiter(map(_number, padded.tolist()), float, len(padded))


def _number(word: bytes) -> float:
    try:
        return float(word.translate(_NUMERALS))
    except ValueError:
        return np.nan
