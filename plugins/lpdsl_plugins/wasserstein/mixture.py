"""The distributions of a barycenter, as users give them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.clouds import (
    Cloud,
    axes_of,
    grid_of,
    keys_of,
    normalised,
    param_weights,
    weights_of,
)
from lpdsl_plugins.wasserstein.images import image_cloud


class Mixture(NamedTuple):
    """Distributions over one list of points."""

    names: lpdsl.Index
    #: Its own weights mean nothing.
    cloud: Cloud
    #: For each distribution, the points that have mass, in ascending order, and their masses.
    members: list[Ints]
    shares: list[Floats]

    def each(self) -> zip[tuple[Ints, Floats]]:
        return zip(self.members, self.shares, strict=True)


def _mixture(names: lpdsl.Index, cloud: Cloud, owners: Ints, places: Ints, masses: Floats) -> Mixture:
    order = np.lexsort((places, owners))
    order = order[masses[order] > 0]
    groups = np.split(order, np.cumsum(np.bincount(owners[order], minlength=names.size))[:-1])
    shares = [
        normalised(masses[group], f"the distribution {names.key_text(k)} in `masses`")
        for k, group in enumerate(groups)
    ]
    return Mixture(names, cloud, [places[group] for group in groups], shares)


def image_mixture(paths: list[Path], ink: str) -> Mixture:
    """Each image is named by its file without the suffix, or by its number where two would share a name."""
    if not paths:
        raise lpdsl.ModelError("`masses` lists no image")
    images = [image_cloud(path, "masses", ink) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if image.picture != images[0].picture:
            sizes = [" × ".join(map(str, (cloud.picture or ())[::-1])) for cloud in (images[0], image)]
            message = f"the images in `masses` differ in size: {paths[0].name} is {sizes[0]}"
            raise lpdsl.ModelError(f"{message}, but {path.name} is {sizes[1]}")
    stems = [path.stem for path in paths]
    names = lpdsl.Index.of(stems if len(set(stems)) == len(stems) else range(1, len(stems) + 1), ["image"])
    cloud = images[0]._replace(notes=tuple(note for image in images for note in image.notes))
    members = [np.flatnonzero(image.weights) for image in images]
    return Mixture(names, cloud, members, [image.weights[image.weights > 0] for image in images])


def param_mixture(param: lpdsl.Values, support: Cloud | None) -> Mixture:
    """From a param whose first set is the distributions, and whose others are the points."""
    index = param.index
    if len(index.factors) < 2 or index.factors[0].width != 1:
        raise lpdsl.ModelError(
            "a param `masses` must be indexed by a set of distributions, and then by the points"
        )
    names = lpdsl.Index(index.factors[:1], index.words, index.names[:1])
    keys = lpdsl.Index(index.factors[1:], index.words, index.names[1:])
    masses, support = param_weights(param, "masses"), support or grid_of(keys)
    if (places := support.keys.locate(keys)).min() < 0:
        raise lpdsl.ModelError(
            f"`masses` has a point that the support lacks: {keys.key_text(int(places.argmin()))}"
        )
    owners = np.repeat(np.arange(names.size), keys.size)
    return _mixture(names, support, owners, np.tile(places, names.size), masses)


def table_mixture(table: lpdsl.Table, support: Cloud | None, located: bool) -> Mixture:
    """Points lie on `support`, unless `located` and the table gives them coordinates of their own."""
    keys = keys_of(table, "masses")
    if keys.width < 2:
        hint = f"declare it as: table {table.name}[distribution, point]"
        raise lpdsl.ModelError("`masses` must be keyed by distribution and point", None, hint)
    codes, masses = keys.codes(), weights_of(table, "masses")
    _, firsts, owners = np.unique(codes[0], return_index=True, return_inverse=True)
    owners = np.argsort(np.argsort(firsts))[owners]
    names = lpdsl.Index.from_columns([keys.labels(np.sort(firsts))[0]], keys.names[:1], keys.words)
    axes = axes_of(table, "masses") if located else {}
    if axes or support is None:
        cloud = Cloud(keys, masses, axes)
        return _mixture(names, cloud, owners, np.arange(keys.size), masses)
    if keys.width != 1 + support.keys.width:
        raise lpdsl.ModelError("`masses` must be keyed by the distribution and then the keys of the support")
    places = support.keys.using(keys.words).find(codes[1:])
    if places.min() < 0:
        row = int(places.argmin())
        message = f"`masses` has a point that the support lacks: {keys.member(table.name, row)}"
        raise lpdsl.ModelError(message, None, table.column(keys.names[-1]).place(row))
    return _mixture(names, support, owners, places, masses)


def weights_for(names: lpdsl.Index, given: lpdsl.Values | list[float] | None) -> Floats:
    if given is None:
        weights = np.ones(names.size)
    elif isinstance(given, lpdsl.Values):
        places = given.index.locate(names)
        if places.min() < 0:
            raise lpdsl.ModelError(f"`weights` lacks the distribution {names.key_text(int(places.argmin()))}")
        if given.array.dtype.kind not in "iuf":
            raise lpdsl.ModelError("`weights` must be numbers")
        weights = given.at(places).astype(np.float64)
    elif len(given) == names.size:
        weights = np.array(given, np.float64)
    else:
        raise lpdsl.ModelError(
            f"`weights` must have one number for each distribution: {names.size}, not {len(given)}"
        )
    if (faulty := ~np.isfinite(weights) | (weights < 0)).any():
        k = int(faulty.argmax())
        message = (
            f"`weights` must be finite and not negative, but that of {names.key_text(k)} is {weights[k]:g}"
        )
        raise lpdsl.ModelError(message)
    return normalised(weights, "`weights`")
