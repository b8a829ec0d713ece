"""What a plugin has learned, as a file: JSON with a format and a version, checked as it is read."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.errors import ModelError
from lpdsl.data.text import read_text
from lpdsl.files.atomic import replacing

T = TypeVar("T")


class SavedFields(dict[str, Any]):
    """A JSON object. Each method gives one field, or raises a `ModelError` that names it."""

    def of_kind(self, name: str, kind: type[T]) -> T:
        if not isinstance(value := self.get(name), kind):
            raise ModelError(f"`{name}` is missing, or of the wrong kind")
        return value

    def part(self, name: str) -> SavedFields:
        return SavedFields(self.of_kind(name, dict))

    def numbers(self, name: str, *shape: int, below: float = np.inf) -> Floats:
        """An array of this shape, whose sizes are all `below` a limit."""
        try:
            array = np.array(self.get(name))
        except ValueError:  # Its rows differ in length.
            array = np.array(None)
        if array.size == 0 and 0 in shape:
            return np.zeros(shape)
        if array.dtype.kind not in "if" or array.shape != shape or not (np.abs(array) < below).all():
            wanted = " × ".join(map(str, shape)) + " finite numbers" if shape else "a number"
            raise ModelError(f"`{name}` must be {wanted}")
        return array.astype(np.float64)

    def counts(self, name: str, *shape: int) -> Ints:
        array = self.numbers(name, *shape)
        if not ((array >= 0) & (array <= 2**53) & (array % 1 == 0)).all():
            raise ModelError(f"`{name}` must hold whole numbers from 0")
        return array.astype(np.int64)


class SavedFormat(NamedTuple):
    name: str
    version: int
    #: For messages: what such a file is, such as "a projection", and how to make one.
    noun: str
    hint: str

    def write(self, path: str | os.PathLike[str], fields: Mapping[str, Any]) -> None:
        """Arrays become lists, and whatever else JSON lacks becomes text."""
        encode = json.JSONEncoder(separators=(",", ":"), default=_plain).encode
        document = {"format": self.name, "version": self.version, **fields}
        lines = (f'"{name}": {encode(value)}' for name, value in document.items())
        with replacing(Path(path).expanduser()) as temporary:
            temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n", "ascii")

    def fields(self, path: str | os.PathLike[str]) -> SavedFields:
        """Of a file in any version of this format."""
        refusal = f"{Path(path).name} is not {self.noun}"
        try:
            document = json.loads(read_text(Path(path).expanduser()))
        except (ValueError, RecursionError) as fault:
            cause = f"{fault.msg} on line {fault.lineno}" if isinstance(fault, json.JSONDecodeError) else None
            raise ModelError(f"{refusal}: it is not JSON", None, cause, self.hint) from None
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ModelError(refusal, None, self.hint)
        return SavedFields(document)

    def read(self, path: str | os.PathLike[str], build: Callable[[SavedFields], T]) -> T:
        """What `build` makes of a file of this or an earlier version. Its `ModelError` counts as damage."""
        fields, name = self.fields(path), Path(path).name
        if (version := fields.get("version")) not in range(1, self.version + 1):
            known = f"this lpdsl reads up to version {self.version}"
            raise ModelError(
                f"{name} is {self.noun} of version {version!r:.20}, and {known}", None, self.hint
            )
        try:
            return build(fields)
        except ModelError as fault:
            raise ModelError(f"{name} is damaged: {fault.message}", None, self.hint) from None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)
