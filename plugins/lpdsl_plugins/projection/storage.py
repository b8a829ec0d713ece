"""The file that holds a projection: JSON, with a version, keyed by names and labels."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lpdsl import Floats, Index, ModelError, SavedFields, SavedFormat
from lpdsl_plugins.projection.learned import LEARNERS, Projection
from lpdsl_plugins.projection.names import Family, plain
from lpdsl_plugins.projection.problems import LARGEST

#: Version 1 has the same fields, but not the learners "gaussian" and "matrix".
_FORMAT = SavedFormat("lpdsl projection", 2, "a projection", "make one with `lpdsl projection learn`")


def check_target(where: str | os.PathLike[str]) -> None:
    """Refuses to replace anything but a projection, so a typo cannot destroy the model or its data."""
    path = Path(where).expanduser()
    if path.is_dir():
        raise ModelError(f"cannot write {path}: it is a folder")
    if path.is_file() and path.stat().st_size:
        try:
            _FORMAT.fields(path)
        except ModelError:
            raise ModelError(f"cannot write {path}: it exists, and is not a projection") from None


def write(projection: Projection, where: str | os.PathLike[str]) -> None:
    check_target(where)
    arrays: dict[str, Any] = {"mean": projection.mean, "uses": projection.uses}
    if projection.learner != "support":
        arrays |= {"origin": projection.origin, "directions": projection.directions}
    fields = {
        name: getattr(projection, name) for name in ("learner", "k", "nonnegative", "shape", "scenarios")
    }
    fields["variables"] = _written(projection.variables, arrays)
    fields["constraints"] = _written(projection.constraints, {"prices": projection.prices})
    _FORMAT.write(where, fields)


def _written(families: Sequence[Family], arrays: dict[str, Any]) -> dict[str, Any]:
    written, start = {}, 0
    for family in families:
        rows = slice(start, start := start + len(family.members))
        written[family.name] = {
            "size": family.size,
            "labels": [list(map(plain, labels)) for labels in family.labels],
            "members": family.members,
            **{name: array[rows] for name, array in arrays.items()},
        }
    return written


def read(where: str | os.PathLike[str]) -> Projection:
    return _FORMAT.read(where, _projection)


def _projection(fields: SavedFields) -> Projection:
    learner: Any = fields.of_kind("learner", str)
    if learner not in (*LEARNERS, "matrix"):
        raise ModelError(f'there is no learner "{learner:.40}"')
    height, width = fields.counts("shape", 2).tolist()
    k = 0 if learner == "support" else int(fields.counts("k"))
    if k > width:
        raise ModelError("`k` is more than the number of variables")
    variables, constraints = fields.part("variables"), fields.part("constraints")
    columns, rows = (
        tuple(_family(name, part.part(name)) for name in part) for part in (variables, constraints)
    )

    def joined(entries: SavedFields, field: str, *shape: int) -> Floats:
        parts = (entries.part(name) for name in entries)
        arrays = [part.numbers(field, len(part["members"]), *shape, below=LARGEST) for part in parts]
        return np.concatenate([np.zeros((0, *shape)), *arrays])

    mean = joined(variables, "mean")
    return Projection(
        learner,
        columns,
        mean,
        joined(variables, "uses").clip(0, 2**53).astype(np.int64),
        0 * mean if learner == "support" else joined(variables, "origin"),
        joined(variables, "directions", k) if k else np.zeros((len(mean), 0)),
        fields.of_kind("nonnegative", bool),
        rows,
        joined(constraints, "prices"),
        (height, width),
        tuple(fields.counts("scenarios", len(fields.of_kind("scenarios", list))).tolist()),
    )


def _family(name: str, entry: SavedFields) -> Family:
    parts = entry.of_kind("labels", list)
    if not all(isinstance(part, list) and {list, dict}.isdisjoint(map(type, part)) for part in parts):
        raise ModelError(f"the `labels` of {name} are not lists of labels")
    labels = tuple(Index.from_columns([part]) for part in parts)
    members = entry.counts("members", len(entry.of_kind("members", list)), len(labels))
    if (members >= [len(part) for part in labels]).any():
        raise ModelError(f"a member of {name} has no label")
    if len(np.unique(members, axis=0)) < len(members):
        raise ModelError(f"a member of {name} is listed twice")
    return Family(name, labels, members, None if entry.get("size") is None else int(entry.counts("size")))
