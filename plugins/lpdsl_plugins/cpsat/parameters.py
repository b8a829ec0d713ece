"""CP-SAT's parameters: lpdsl's choices, and over them the user's."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

import lpdsl
from lpdsl_plugins.cpsat.integer_model import IntegerModel
from lpdsl_plugins.cpsat.structure import Structure

#: With these, CP-SAT would answer for another model than the user's.
_REFUSED = ("fix_variables_to_their_hinted_value",)
#: With costs on at most this share of the variables, an objective is taken to count or to be a bottleneck.
_FEW_COSTS = 0.15


def chosen_parameters(
    model: IntegerModel, structure: Structure, threads: int | None, is_creeping: bool
) -> str:
    """In the text format. With several workers CP-SAT tries many settings, but one worker has only these."""
    workers = threads or os.cpu_count() or 1
    if structure.circuits:
        level, probing = 2, 0
    elif structure.no_overlaps:
        level, probing = 0, 0
    else:
        # The LP of a count of bins or of a bottleneck says little, and costs much.
        level, probing = 1 if np.count_nonzero(model.cost) <= _FEW_COSTS * len(model.cost) else 2, 2
    chosen = f"num_workers: {workers} cp_model_probing_level: {probing}"
    # Guessed steps are tiny, and unless it follows an LP of every row, CP-SAT may take them one at a time.
    if is_creeping or not (model.proves or structure.no_overlaps):
        return f"{chosen} linearization_level: 2 add_lp_constraints_lazily: false search_branching: LP_SEARCH"
    return f"{chosen} linearization_level: {level}"


def users_parameters(solver_options: Mapping[str, Any]) -> str:
    """`--option`, checked, in the text format of CP-SAT's parameters."""
    if not solver_options:
        return ""
    from google.protobuf import text_format
    from ortools.sat.sat_parameters_pb2 import SatParameters

    parameters, fields = SatParameters(), SatParameters.DESCRIPTOR.fields_by_name
    for name, value in solver_options.items():
        if name in _REFUSED:
            raise lpdsl.ModelError(f"the CP-SAT option `{name}` cannot be set: it would change the model")
        if name not in fields:
            raise lpdsl.ModelError(f"CP-SAT has no option `{name}`", None, lpdsl.did_you_mean(name, fields))
        field, text = fields[name], str(value)
        items = (
            [f'"{item.strip()}"' for item in text.split(",")] if field.type == field.TYPE_STRING else [text]
        )
        try:
            for item in items:
                text_format.Merge(f"{name}: {item}", parameters)
        except text_format.ParseError:
            hint = field.enum_type and f"its values are {', '.join(field.enum_type.values_by_name)}"
            hint = hint or f"its default is `{str(field.default_value).lower()}`"
            raise lpdsl.ModelError(
                f"`{text}` is not a value of the CP-SAT option `{name}`", None, hint
            ) from None
    return str(text_format.MessageToString(parameters))
