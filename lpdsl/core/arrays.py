"""Array types, and the few NumPy idioms that several modules need."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]
Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]


def offsets(counts: Ints) -> Ints:
    """Where each run starts when runs of these lengths lie end to end; the total comes last."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=starts[1:])
    return starts


def runs(firsts: Ints, counts: Ints) -> Ints:
    """The ranges `first .. first + count - 1`, end to end."""
    starts = offsets(counts)
    result = (firsts - starts[:-1]).repeat(counts)
    result += np.arange(starts[-1], dtype=np.int32 if starts[-1] < 2**31 else np.int64)
    return result


def spread(values: Array, size: int) -> Array:
    """One value for each of `size` rows, from that or from a single value. Never write to the result."""
    if len(values) == size:
        return values
    # `broadcast_to` takes no memory, but as long as copying a thousand numbers.
    return values.repeat(size) if size < 1000 and len(values) == 1 else np.broadcast_to(values, (size,))


def filled(value: Any, size: int) -> Floats:
    """A new array of `size` floats, from as many or from a single one."""
    return np.array(np.broadcast_to(np.asarray(value, np.float64), (size,)))


def sparse_array(size: int, positions: Ints, values: Array, filler: Array) -> Array:
    """`values` at `positions`, and the one number in `filler` everywhere else."""
    # Zeros that are never written take no memory.
    result = np.zeros(size, np.result_type(values, filler))
    if filler[0]:
        result[:] = filler
    result[positions] = values
    return result


def dot(left: Floats, right: Floats) -> float:
    """BLAS would share a long product among threads, and waking them can take a hundred times as long."""
    return float(left @ right if len(left) <= 10_000 else np.einsum("i,i", left, right))


def padded(values: Floats, size: int) -> Floats:
    """A copy with zeros added up to this size. `np.pad` takes ten times as long on a short array."""
    result = np.zeros(size)
    result[: len(values)] = values
    return result


def batches(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `count` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def blockwise(function: Callable[..., Ints], *arrays: Ints) -> Ints:
    """An elementwise function of several steps, in blocks whose intermediate arrays stay in the cache."""
    size, block = len(arrays[0]), 1 << 13
    if size <= block:
        return function(*arrays)
    result = np.empty(size, np.int64)
    for start in range(0, size, block):
        result[start : start + block] = function(*(array[start : start + block] for array in arrays))
    return result


def is_sorted(values: Array) -> bool:
    return every(values[1:] >= values[:-1])


def distinct(values: Array) -> Array:
    """Each value once, ascending. `np.unique` hashes, which takes fifty times as long on a million."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def scattered(count: int) -> Ints:
    """A permutation that puts neighbours far apart: it steps by the golden ratio."""
    step = max(1, round(count * 0.381966))
    while math.gcd(step, count) > 1:
        step += 1
    return np.arange(0, count * step, step) % max(count, 1)


def connected_components(tails: Ints, heads: Ints, count: int) -> Ints:
    """The lowest node of each node's component. SciPy has this, but takes longer to import than to run."""
    roots = np.arange(count, dtype=tails.dtype)
    while len(apart := np.flatnonzero(tails != heads)):
        low, high = np.minimum(tails, heads).take(apart), np.maximum(tails, heads).take(apart)
        np.minimum.at(roots, high, low)
        while some((above := roots.take(roots)) != roots):
            roots = above
        tails, heads = roots.take(low), roots.take(high)
    return roots


def stable_order(keys: Ints) -> Ints:
    """A stable argsort of non-negative integers."""
    if len(keys) < 2:
        return np.arange(len(keys))
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    # Sorting values uses SIMD and is several times faster than a stable argsort.
    packed = np.left_shift(keys, bits, dtype=np.int64)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


# On short arrays, NumPy's own reductions take four times as long to set up as these.


def greatest(values: Array, initial: float = 0.0) -> float:
    """`values.max(initial=initial)`, which is NaN if any value is."""
    value: float = values.item(values.argmax()) if values.size else initial
    return initial if value < initial else value


def least(values: Array, initial: float) -> float:
    value: float = values.item(values.argmin()) if values.size else initial
    return initial if value > initial else value


def extremes(values: Ints) -> tuple[int, int]:
    """The least and the greatest, of one value or more."""
    return values.item(values.argmin()), values.item(values.argmax())


def largest(values: Floats) -> float:
    """The greatest absolute value."""
    return max(greatest(values), -least(values, 0.0))


def some(mask: Bools) -> bool:
    return bool(mask.size and mask.item(mask.argmax()))


def every(mask: Bools) -> bool:
    return bool(not mask.size or mask.item(mask.argmin()))


def same(left: Array, right: Array) -> bool:
    return left.shape == right.shape and every(left == right)
