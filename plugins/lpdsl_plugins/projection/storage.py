"""The file that holds a projection: JSON, with a version, keyed by names and labels."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Index, ModelError
from lpdsl_plugins.projection.learned import LEARNERS, Projection
from lpdsl_plugins.projection.names import Family, plain
from lpdsl_plugins.projection.problems import Floats, Ints

FORMAT, VERSION = "lpdsl projection", 1
#: No sound file holds a larger number, and products of such numbers stay finite.
_LARGEST = 1e100


def check_target(where: str | os.PathLike[str]) -> None:
    """Refuses to replace anything but a projection, so a slip cannot destroy the model or its data."""
    path = Path(where).expanduser()
    if path.is_dir():
        raise ModelError(f"cannot write {path}: it is a folder")
    if path.is_file() and path.stat().st_size:
        try:
            _document(path)
        except ModelError:
            raise ModelError(f"cannot write {path}: it exists, and is not a projection") from None


def write(projection: Projection, where: str | os.PathLike[str]) -> None:
    check_target(where)
    arrays: dict[str, Any] = {"mean": projection.mean, "uses": projection.uses}
    if projection.learner != "support":
        arrays |= {"origin": projection.origin, "directions": projection.directions}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "learner": projection.learner,
        "k": projection.k,
        "nonnegative": projection.nonnegative,
        "shape": projection.shape,
        "scenarios": projection.scenarios,
        "variables": _written(projection.variables, arrays),
        "constraints": _written(projection.constraints, {"prices": projection.prices}),
    }
    lines = (f'"{name}": {json.dumps(value, separators=(",", ":"))}' for name, value in document.items())
    with lpdsl.replacing(Path(where).expanduser()) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n", "ascii")


def _written(families: Sequence[Family], arrays: dict[str, Any]) -> dict[str, Any]:
    written, start = {}, 0
    for family in families:
        rows = slice(start, start := start + len(family.members))
        written[family.name] = {
            "size": family.size,
            "labels": [list(map(plain, labels)) for labels in family.labels],
            "members": family.members.tolist(),
            **{name: array[rows].tolist() for name, array in arrays.items()},
        }
    return written


def read(where: str | os.PathLike[str]) -> Projection:
    path = Path(where).expanduser()
    document = _document(path)
    if (version := document.get("version")) != VERSION:
        raise ModelError(
            f"{path.name} is a projection of version {version!r:.20}, and this lpdsl reads version {VERSION}",
            None,
            "learn it again",
        )
    try:
        return _projection(document)
    except ModelError as fault:
        raise ModelError(f"{path.name} is damaged: {fault.message}", None, "learn it again") from None


def _document(path: Path) -> dict[str, Any]:
    hint = "make one with `lpdsl projection learn`"
    try:
        document = json.loads(lpdsl.read_text(path))
    except (ValueError, RecursionError) as fault:
        cause = f"{fault.msg} on line {fault.lineno}" if isinstance(fault, json.JSONDecodeError) else None
        raise ModelError(f"{path.name} is not a projection: it is not JSON", None, cause, hint) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelError(f"{path.name} is not a projection", None, hint)
    return document


def _projection(document: dict[str, Any]) -> Projection:
    learner = _field(document, "learner", str)
    if learner not in LEARNERS:
        raise ModelError(f'there is no learner "{learner:.40}"')
    height, width = _counts(document, "shape", 2).tolist()
    k = 0 if learner == "support" else int(_counts(document, "k"))
    if k > width:
        raise ModelError('"k" is more than the number of variables')
    variables, constraints = _field(document, "variables", dict), _field(document, "constraints", dict)
    columns, rows = (tuple(_family(name, part) for name in part) for part in (variables, constraints))

    def joined(families: Sequence[Family], entries: dict[str, Any], name: str, *shape: int) -> Floats:
        parts = [_numbers(entries[family.name], name, len(family.members), *shape) for family in families]
        return np.concatenate([np.zeros((0, *shape)), *parts])

    mean = joined(columns, variables, "mean")
    return Projection(
        learner,
        columns,
        mean,
        joined(columns, variables, "uses").clip(0, 2**53).astype(np.int64),
        0 * mean if learner == "support" else joined(columns, variables, "origin"),
        joined(columns, variables, "directions", k) if k else np.zeros((len(mean), 0)),
        _field(document, "nonnegative", bool),
        rows,
        joined(rows, constraints, "prices"),
        (height, width),
        tuple(_counts(document, "scenarios", len(_field(document, "scenarios", list))).tolist()),
    )


def _family(name: str, entries: dict[str, Any]) -> Family:
    entry = _field(entries, name, dict)
    parts = _field(entry, "labels", list)
    if not all(isinstance(part, list) and {list, dict}.isdisjoint(map(type, part)) for part in parts):
        raise ModelError(f'the "labels" of {name} are not lists of labels')
    labels = tuple(Index.from_columns([part]) for part in parts)
    members = _counts(entry, "members", len(_field(entry, "members", list)), len(labels))
    if (members >= [len(part) for part in labels]).any():
        raise ModelError(f"a member of {name} has no label")
    if len(np.unique(members, axis=0)) < len(members):
        raise ModelError(f"a member of {name} is listed twice")
    return Family(name, labels, members, None if entry.get("size") is None else int(_counts(entry, "size")))


def _field(entry: dict[str, Any], name: str, kind: type) -> Any:
    if not isinstance(entry.get(name), kind):
        raise ModelError(f'"{name}" is missing, or of the wrong kind')
    return entry[name]


def _numbers(entry: dict[str, Any], name: str, *shape: int) -> Floats:
    try:
        array = np.array(entry.get(name))
    except ValueError:  # Its rows differ in length.
        array = np.array(None)
    if array.size == 0 and 0 in shape:
        return np.zeros(shape)
    if array.dtype.kind not in "if" or array.shape != shape or not (np.abs(array) < _LARGEST).all():
        wanted = " × ".join(map(str, shape)) + " finite numbers" if shape else "a number"
        raise ModelError(f'"{name}" is not {wanted}')
    return array.astype(np.float64)


def _counts(entry: dict[str, Any], name: str, *shape: int) -> Ints:
    array = _numbers(entry, name, *shape)
    if not ((array >= 0) & (array <= 2**53) & (array % 1 == 0)).all():
        raise ModelError(f'"{name}" must hold whole numbers from 0')
    return array.astype(np.int64)
