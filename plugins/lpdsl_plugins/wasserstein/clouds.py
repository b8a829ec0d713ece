"""Distributions as users give them: tables of points, sets and images."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import MatrixCost, PointCost

#: A cost from here up forbids its pair, as `inf` does.
FORBIDDEN = 1e20
#: Pairs in a matrix that is held whole.
MAX_PAIRS = 100_000_000
#: In a table without `weight`, such a column is more likely meant as one than as a coordinate.
_LIKE_WEIGHT = ("weights", "mass", "count", "counts", "frequency", "probability")


class Cloud(NamedTuple):
    keys: lpdsl.Index
    #: They add up to 1, until a block scales them back by `total`.
    weights: Floats
    #: The coordinates, by their headings.
    axes: dict[str, Floats]
    #: The height and width, for the pixels of an image.
    picture: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()
    #: False for a set, whose coordinates have only an order.
    named: bool = True
    #: What the weights added up to as they were given; `None` if none were.
    total: float | None = None

    @property
    def points(self) -> Floats:
        return np.column_stack(list(self.axes.values()))


def cloud_of(source: lpdsl.Table | lpdsl.Index | lpdsl.Values, argument: str, located: bool = True) -> Cloud:
    """Unless `located`, the coordinates would only serve a figure, so a fault in them is none."""
    if isinstance(source, lpdsl.Values):
        given = param_weights(source, argument)
        return grid_of(source.index)._replace(weights=normalised(given, f"`{argument}`"), total=_total(given))
    keys = keys_of(source, argument)
    if isinstance(source, lpdsl.Index):
        return grid_of(keys)
    given = weights_of(source, argument)
    weights, total = normalised(given, f"`{argument}`"), _total(given) if "weight" in source else None
    try:
        return Cloud(
            keys,
            weights,
            axes_of(source, argument)
            or (_numbered(keys, source) if "weight" in source or "row" not in keys.names else {}),
            total=total,
        )
    except lpdsl.ModelError:
        if located:
            raise
        return Cloud(keys, weights, {}, total=total)


def grid_of(keys: lpdsl.Index) -> Cloud:
    """Points of equal mass whose keys, if they are numbers, are their coordinates."""
    return Cloud(keys, np.full(keys.size, 1 / keys.size), _numbered(keys), named=False)


def param_weights(param: lpdsl.Values, argument: str) -> Floats:
    if not len(param) or param.array.dtype.kind not in "iuf":
        raise lpdsl.ModelError(f"`{argument}` must hold a number for each point")
    weights = param.to_numpy().ravel().astype(np.float64)
    if (faulty := ~(weights >= 0) | np.isinf(weights)).any():
        member, weight = param.index.member(param.name, int(faulty.argmax())), weights[faulty.argmax()]
        raise lpdsl.ModelError(f"a weight must be finite and not negative, but {member} is {weight:g}")
    return weights


def _total(weights: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(weights.sum())


def keys_of(source: lpdsl.Table | lpdsl.Index, argument: str) -> lpdsl.Index:
    if not len(source):
        raise lpdsl.ModelError(f"`{argument}` has no points")
    return source if isinstance(source, lpdsl.Index) else source.index


def weights_of(table: lpdsl.Table, argument: str) -> Floats:
    if "weight" not in table:
        for heading in table.columns:
            if _plain(heading) in _LIKE_WEIGHT and table.column(heading).kind == "number":
                message = f'`{argument}` has a column "{heading}", which would be read as a coordinate'
                hint = 'call it "weight"; or, if it is a coordinate, add a column "weight" of ones'
                raise lpdsl.ModelError(message, None, hint)
        return np.ones(len(table))
    weights = table.numbers("weight").astype(np.float64)
    if (faulty := (weights < 0) | np.isinf(weights)).any():
        row = int(faulty.argmax())
        what = "a negative" if weights[row] < 0 else "an infinite"
        member = table.index.member(f"{table.name}.weight", row)
        message = f"`{argument}` has {what} weight: {member} is {weights[row]:g}"
        raise lpdsl.ModelError(message, None, table.column("weight").place(row))
    return weights


def normalised(weights: Floats, what: str) -> Floats:
    if not weights.any():
        raise lpdsl.ModelError(
            f"the total mass of {what} is zero", None, "at least one weight must be positive"
        )
    shares = weights / float(weights.max())  # Their own sum could overflow.
    return shares / float(shares.sum())


def axes_of(table: lpdsl.Table, argument: str) -> dict[str, Floats]:
    """The numeric columns, keys, identifiers and weight aside."""
    axes = {}
    for heading in table.columns:
        column = table.column(heading)
        filled = np.ones(len(table), bool) if column.present is None else column.present
        if not filled.any() or column.kind == "truth" or _plain(heading) == "weight":
            continue
        # One typo must not turn a coordinate into a label, which would be ignored.
        if column.kind == "number" or 2 * (~np.isnan(column.numbers()[filled])).sum() >= filled.sum():
            axes[heading] = table.numbers(heading).astype(np.float64)
            if (endless := np.isinf(axes[heading])).any():
                place = column.place(int(endless.argmax()))
                raise lpdsl.ModelError(f"`{argument}` has an infinite coordinate", None, place)
    measured = {heading: axis for heading, axis in axes.items() if not table.is_identifier(heading)}
    if axes and not measured and "row" in table.index.names:
        hint = f"if it is one, declare it as the key: `table {table.name}[{next(iter(axes))}]`"
        message = f"`{argument}` has no coordinates, since `{next(iter(axes))}` only names its points"
        raise lpdsl.ModelError(message, None, hint)
    return measured


def _numbered(keys: lpdsl.Index, table: lpdsl.Table | None = None) -> dict[str, Floats]:
    """Keys that are numbers, such as the bins of a histogram, as coordinates."""
    axes = {}
    for place, (name, labels) in enumerate(zip(keys.names, keys.labels(), strict=True), 1):
        if table is not None and name in table and table.column(name).kind == "number":
            labels = table.numbers(name)  # The key 0.5 is text.
        if labels.dtype == object:
            return {}
        axes[name if name and name not in axes else f"index{place}"] = labels.astype(np.float64)
    return axes


def _plain(heading: str) -> str:
    return " ".join(heading.casefold().replace("_", " ").split())


def point_cost(a: Cloud, b: Cloud, p: float, arguments: tuple[str, str]) -> PointCost:
    """Coordinates are matched by name, in whatever order the columns come."""
    for cloud, argument in zip((a, b), arguments, strict=True):
        if not cloud.axes:
            hint = "give it numeric columns such as x and y, or give `cost`"
            raise lpdsl.ModelError(f"`{argument}` has no coordinates", None, hint)
    ours, theirs = ({_plain(heading): axis for heading, axis in cloud.axes.items()} for cloud in (a, b))
    if ours.keys() != theirs.keys() and len(ours) == len(theirs) and not (a.named and b.named):
        theirs = dict(zip(ours, theirs.values(), strict=True))
    if ours.keys() != theirs.keys():
        listed = [
            f"`{name}` has {', '.join(cloud.axes)}" for name, cloud in zip(arguments, (a, b), strict=True)
        ]
        raise lpdsl.ModelError(
            f"the coordinates do not match: {listed[0]}, but {listed[1]}",
            None,
            "every numeric column but the keys, identifiers and `weight` is a coordinate",
        )
    cost = PointCost(
        np.column_stack(list(ours.values())), np.column_stack([theirs[name] for name in ours]), p
    )
    if not cost.limits[1] < 1e250:
        raise lpdsl.ModelError(f"the distances to the power `p` = {p:g} are too large to compute")
    return cost


def matrix_cost(cost: lpdsl.Values, rows: lpdsl.Index, columns: lpdsl.Index) -> MatrixCost:
    """A param over all pairs, or over a set of pairs, which forbids the others."""
    index, count = cost.index, rows.size * columns.size
    if index.width != rows.width + columns.width or cost.array.dtype.kind not in "iuf":
        raise lpdsl.ModelError("`cost` must be a param of numbers, indexed by a point of each side")
    if count > MAX_PAIRS:
        raise lpdsl.ModelError(f"`cost` would have {count:,} pairs, more than the limit of {MAX_PAIRS:,}")
    widths = np.cumsum([factor.width for factor in index.factors]).tolist()
    if rows.width in widths:
        split = widths.index(rows.width) + 1
        down = _places(lpdsl.Index(index.factors[:split], index.words), rows, "first")
        across = _places(lpdsl.Index(index.factors[split:], index.words), columns, "second")
        height = int(np.prod([factor.size for factor in index.factors[:split]]))
        matrix = np.asarray(cost.to_numpy(), np.float64).reshape(height, -1)
        if (
            matrix.shape != (len(down), len(across))
            or (np.diff(down) < 0).any()
            or (np.diff(across) < 0).any()
        ):
            matrix = matrix[np.ix_(down, across)]
    else:
        places = rows.cross(columns).locate(index)
        if (places < 0).all():
            raise lpdsl.ModelError("`cost` names no pair of the points")
        matrix = np.full((rows.size, columns.size), np.inf)
        matrix.ravel()[places[places >= 0]] = cost.to_numpy().ravel()[places >= 0]
    if not (least := float(matrix.min())) > -FORBIDDEN:
        place = int(matrix.argmin())
        member = rows.cross(columns).member(cost.name, place)
        raise lpdsl.ModelError(f"`cost` must be finite or `inf`, but {member} is {matrix.flat[place]:g}")
    if (most := float(matrix.max())) >= FORBIDDEN:
        return MatrixCost(np.where(matrix < FORBIDDEN, matrix, np.inf))
    found = MatrixCost(matrix)
    found.limits, found.is_finite = (least, most), True
    return found


def _places(known: lpdsl.Index, wanted: lpdsl.Index, side: str) -> Ints:
    places = known.locate(wanted)
    if places.min() < 0:
        point = wanted.key_text(int(places.argmin()))
        raise lpdsl.ModelError(f"`cost` lacks the point {point} in its {side} index")
    return places
