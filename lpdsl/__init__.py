"""An optimization modeling language that reads like the mathematics.

These names are the whole public API. Each is imported when it is first used, so that a small solve starts
quickly.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lpdsl.api import compile as compile
    from lpdsl.api import load as load
    from lpdsl.api import solve as solve
    from lpdsl.core.block import Block as Block
    from lpdsl.core.errors import ModelError as ModelError
    from lpdsl.core.errors import ModelWarning as ModelWarning
    from lpdsl.core.index import Index as Index
    from lpdsl.core.problem import Problem as Problem
    from lpdsl.core.solution import Options as Options
    from lpdsl.core.solution import Solution as Solution
    from lpdsl.core.sparse import Matrix as Matrix
    from lpdsl.core.table import Table as Table
    from lpdsl.core.values import Values as Values
    from lpdsl.data import read_table as read_table
    from lpdsl.reports.result import Result as Result

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "api": "compile load solve",
    "core.block": "Block",
    "core.errors": "ModelError ModelWarning",
    "core.index": "Index",
    "core.problem": "Problem",
    "core.solution": "Options Solution",
    "core.sparse": "Matrix",
    "core.table": "Table",
    "core.values": "Values",
    "data": "read_table",
    "reports.result": "Result",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'lpdsl' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"lpdsl.{_MODULES[name]}"), name)
        return value

    def __dir__():
        return __all__
