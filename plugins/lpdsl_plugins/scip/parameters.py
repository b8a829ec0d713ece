"""SCIP's parameters: lpdsl's choices, and over them the user's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyscipopt

import lpdsl

#: With these, SCIP would answer for another model than the user's.
_REFUSED = ("numerics/infinity", "numerics/epsilon")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def configured(options: lpdsl.Options, settings: Mapping[str, Any] | None = None) -> Any:
    """An empty, silent `pyscipopt.Model`."""
    scip: Any = pyscipopt.Model()
    scip.hideOutput()
    scip.setParams({"misc/catchctrlc": False, "limits/gap": options.gap, **(settings or {})})
    for name, value in options.solver_options.items():
        _set(scip, name, value)
    return scip


def _set(scip: Any, name: str, value: object) -> None:
    if name in _REFUSED:
        raise lpdsl.ModelError(f"the SCIP option `{name}` cannot be set: it would change the model")
    defaults = scip.getParams()
    if name not in defaults:
        raise lpdsl.ModelError(f"SCIP has no option `{name}`", None, lpdsl.did_you_mean(name, defaults))
    default = defaults[name]
    try:
        scip.setParam(
            name, _TRUTHS[str(value).lower()] if isinstance(default, bool) else type(default)(str(value))
        )
    except (KeyError, ValueError, TypeError, OverflowError):
        shown = str(default).lower() if isinstance(default, bool) else default
        message = f"`{value}` is not a value of the SCIP option `{name}`"
        raise lpdsl.ModelError(message, None, f"its default is `{shown}`") from None
