"""What a sweep solves: a model that gives a `Problem` for each scenario's changes. Each kind pickles."""

from __future__ import annotations

import copy
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from lpdsl import api
from lpdsl.compiler import Model, Setting
from lpdsl.compiler.includes import IncludedFiles
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.core.subscripts import owner_of
from lpdsl.data.text import read_text
from lpdsl.files import file_format
from lpdsl.mathprog import model_of, named_data
from lpdsl.syntax.nodes import Constant
from lpdsl.syntax.statements import CallStatement, InputStatement, UseStatement

if TYPE_CHECKING:
    from lpdsl.studies.changes import Changes

#: What a scenario may set, by name. `None` where the model is a function, which takes whatever it takes.
Inputs: TypeAlias = Mapping[str, Literal["scalar", "param", "set", "table"]] | None

_CALLS = {"use": "builder", "transform": "transform", "solve with": "method"}


def _pickled(value: Any) -> bytes | None:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        return None


def snapshot(value: Any) -> Any:
    """A copy that shares no memory. Even `deepcopy` leaves a Polars frame on the array it was made from."""
    pickled = _pickled(value)
    return copy.copy(value) if pickled is None else pickle.loads(pickled)


class ModelSource:
    """A function from data, as keywords, to any model that `lpdsl.solve` takes."""

    name = "model"
    #: The model's own file.
    path: Path | None = None

    def __init__(self, model: Any, data: api.Data, edits: Changes | None) -> None:
        #: What `--fix` and its like do to each scenario's problem.
        self.edits = edits
        self.model = model
        self.data = dict(data)

    @property
    def inputs(self) -> Inputs:
        return None

    @property
    def own_files(self) -> list[Path]:
        """The files of the model itself, which no output may replace."""
        return []

    @property
    def plan_files(self) -> list[Path]:
        return self.edits.fix.files if self.edits and self.edits.fix else []

    def files(self) -> Iterator[Path]:
        """Whatever may name a file that every scenario reads."""
        return (Path(value) for value in self.data.values() if isinstance(value, str | os.PathLike))

    def detach(self) -> Callable[[], dict[str, Any]]:
        """Copies the data, and gives a function that tells what the caller has changed in it since."""
        given = {name: (value, _pickled(value)) for name, value in self.data.items()}
        # In place, since a parsed model shares this dict.
        self.data.update({name: pickle.loads(first) for name, (_, first) in given.items() if first})
        return lambda: {name: value for name, (value, first) in given.items() if _pickled(value) != first}

    def compile(self, changes: api.Data) -> Problem:
        return api.open_model(self.model(**{**self.data, **changes})).problem

    def problem_for(self, changes: api.Data) -> Problem:
        problem = self.compile(changes)
        return problem if self.edits is None else self.edits.applied(problem)

    def fails_regardless_of(self, names: Iterable[str]) -> bool:
        """Whether the last compile failed at a place that none of these names reaches."""
        return False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if not name.startswith("_")}


class TextSource(ModelSource):
    """A `.lpm` model, parsed once."""

    def __init__(self, text: str, data: api.Data, edits: Changes | None, path: Path | None = None) -> None:
        super().__init__(text, data, edits)
        self.path = path
        self.name = "model" if path is None else path.stem
        #: As they were when the model was first parsed. They go with it to every worker.
        self.included: IncludedFiles = {}

    @cached_property
    def _parsed(self) -> Model:
        optimised = self.edits.optimised if self.edits else ()
        return model_of(self.model, self.data, self.path, optimised, self.included)

    @property
    def own_files(self) -> list[Path]:
        return list(map(Path, self._parsed.composed.inputs))

    @property
    def plugins(self) -> list[tuple[Any, str]]:
        """The kind and name of each builder, transform and method that the model calls."""
        calls = [s for s in self._parsed.statements if isinstance(s, UseStatement | CallStatement)]
        return [(_CALLS[s.keyword], s.call.function) for s in calls]

    @property
    def inputs(self) -> Inputs:
        self._parsed.check_given(self._parsed.data)
        found: dict[str, Any] = {
            s.name: "scalar" if s.keyword == "param" and not s.clauses else s.keyword
            for s in self._parsed.statements
            if isinstance(s, InputStatement)
        }
        return found

    def files(self) -> Iterator[Path]:
        yield from super().files()
        for statement in self._parsed.statements:
            for node in () if statement.name in self.data else statement.walk():
                if isinstance(node, Constant) and isinstance(node.value, str):
                    yield self._parsed.composed.folder_of(node) / node.value

    def compile(self, changes: api.Data) -> Problem:
        return self._parsed.compile(changes)

    def fails_regardless_of(self, names: Iterable[str]) -> bool:
        reached = set(map(owner_of, names))
        for statement in self._parsed.statements:
            if statement.name in reached or not reached.isdisjoint(statement.names):
                reached.add(statement.name)
            elif statement is self._parsed.failed:
                return True
        return False


class PyomoSource(ModelSource):
    """A Pyomo model whose mutable params the scenarios set. The user's own copy is left as it is."""

    @cached_property
    def _copy(self) -> Any:
        return self.model.clone()

    @cached_property
    def _params(self) -> dict[str, Any]:
        from pyomo.core import Param

        return {param.name: param for param in self._copy.component_objects(Param) if param.mutable}

    @property
    def inputs(self) -> Inputs:
        if unknown := self.data.keys() - self._params.keys():
            raise ModelError(f"the Pyomo model has no mutable param `{min(unknown)}`")
        return {name: "param" if param.is_indexed() else "scalar" for name, param in self._params.items()}

    def compile(self, changes: api.Data) -> Problem:
        data = {**self.data, **changes}
        before = {name: self._params[name].extract_values() for name in data}
        try:
            for name, value in data.items():
                _store(self._params[name], value)
            return api.open_model(self._copy).problem
        finally:
            for name, values in before.items():
                self._params[name].store_values(values)


def _store(param: Any, value: Any) -> None:
    if isinstance(value, Setting | str | os.PathLike):
        raise ModelError(f"`{param.name}` of a Pyomo model takes a number, or numbers by key")
    try:
        if isinstance(value, Iterable) and not hasattr(value, "items"):
            value = dict(zip(param, value.ravel() if hasattr(value, "ravel") else value, strict=True))
        param.store_values(dict(value.items()) if hasattr(value, "items") else value)
    except (KeyError, ValueError) as error:
        raise ModelError(f"the data for `{param.name}` does not fit it: {error}") from error


def open_source(
    model: api.Model, data: api.Data | None, text: str | None, edits: Changes | None = None
) -> ModelSource:
    api.check_arguments(model, data := named_data(data), text)
    given: Mapping[str, Any] = data or {}
    if text is not None:
        return TextSource(text, given, edits)
    if hasattr(model, "component_objects"):
        return PyomoSource(model, given, edits)
    if callable(model):
        return ModelSource(model, given, edits)
    if isinstance(model, str | os.PathLike) and not file_format(Path(model)):
        return TextSource(read_text(model), given, edits, Path(model))
    what = Path(model).name if isinstance(model, str | os.PathLike) else f"a {type(model).__name__}"
    hint = "sweep a .lpm model, a Pyomo model with mutable params, or a function that returns a model"
    raise ModelError(f"{what} has no data for scenarios to change", None, hint)
