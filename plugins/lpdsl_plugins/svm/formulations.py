"""The primal and the dual as models."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.svm.arrays import Points, centred, is_sparse
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.samples import Samples
from lpdsl_plugins.svm.settings import Settings

#: A kernel's formulation is dense, with up to half the square of this many coefficients.
MOST_KERNEL_SAMPLES = 4000

_DATA = """
set classes
set samples
set features
param x[samples, features]  # with a kernel, coordinates in which it is the dot product
param sign[classes, samples]  # 1 on the positive side, and -1 on the other
param cost[samples]  # C times the weight
param most[classes, samples]  # the bound that this cost implies
param k  # the limit on features or support vectors, if there is one
"""

_PAIRS = """
set pairs  # of classes, each with a machine
param number[pairs]
param duel[classes, samples]  # the number of the pair of this class and the sample's own, if they differ
"""

# A machine is `m in machines`. One against the rest that is a class, and otherwise a pair.
_PRIMAL = """
var w[machines, features]
var b[machines]
var slack[c in classes, i in samples] >= 0, <= most[c, i]

subject to margin[c in classes, i in samples]:
"""
_MARGIN = "    sign[c, i] * (sum(x[i, f] * w[c, f] for f in features) + b[c]) + slack[c, i] >= 1\n"
_PAIR_MARGIN = """\
    sign[c, i] * sum(sum(x[i, f] * w[m, f] for f in features) + b[m]
        for m in pairs if number[m] == duel[c, i]) + slack[c, i] >= abs(sign[c, i])
"""

_L2 = """
minimize loss: sum(w[m, f]^2 for m in machines, f in features) / 2
    + sum(cost[i] * slack[c, i] for c in classes, i in samples)
"""

_L1 = """
var size[machines, features] >= 0
subject to above[m in machines, f in features]: size[m, f] >= w[m, f]
subject to below[m in machines, f in features]: size[m, f] >= -w[m, f]

minimize loss: sum(size[m, f] for m in machines, f in features)
    + sum(cost[i] * slack[c, i] for c in classes, i in samples)
"""

_FEW_FEATURES = "subject to max_features: count(any(w[m, f] != 0 for m in machines) for f in features) <= k\n"

_DUAL = """
var alpha[c in classes, i in samples] >= 0, <= most[c, i]
var normal[machines, features]

maximize dual: sum(alpha[c, i] for c in classes, i in samples)
    - sum(normal[m, f]^2 for m in machines, f in features) / 2

subject to balance[m in machines]: sum(sign[c, i] * alpha[c, i] for its_samples) == 0
subject to span[m in machines, f in features]:
    normal[m, f] == sum(sign[c, i] * x[i, f] * alpha[c, i] for its_samples)
"""

_VECTORS = "count(any(alpha[c, i] != 0 for c in classes) for i in samples)"


def algebra(samples: Samples, settings: Settings, machines: Machines) -> str:
    count, width = samples.points.shape
    if settings.dual:
        text, limit = _DUAL, settings.max_support_vectors
        if limit is not None and limit < count:
            text += f"subject to max_support_vectors: {_VECTORS} <= k\n"
        text += f"minimize vectors: {_VECTORS}\n" if settings.sparsest else ""
    else:
        text = _PRIMAL + (_PAIR_MARGIN if machines.are_pairs else _MARGIN)
        text, limit = text + (_L1 if settings.power == 1 else _L2), settings.max_features
        text += _FEW_FEATURES if limit is not None and limit < width else ""
    if machines.are_pairs:
        own = "c in classes, i in samples if duel[c, i] == number[m]"
        return _DATA + _PAIRS + text.replace("machines", "pairs").replace("its_samples", own)
    text = re.sub(r"\bm\b", "c", text).replace("machines", "classes").replace("its_samples", "i in samples")
    return _DATA + text if machines.count > 1 else _for_two_classes(_DATA + text)


def _for_two_classes(text: str) -> str:
    """Two classes need one machine, so nothing is indexed by class."""
    text = re.sub(r"any\((.*?) for c in classes\)", r"\1", text.replace("set classes", ""))
    return re.sub(r"\[(c in classes|classes|c)\]|\b(c in classes|classes|c), ", "", text)


def formulation(
    samples: Samples,
    settings: Settings,
    machines: Machines,
    sets: Mapping[str, lpdsl.Index],
    costs: Floats,
    options: lpdsl.Options | None,
) -> lpdsl.Problem:
    data: dict[str, Any] = {**sets, "x": samples.points, "cost": np.where(np.isinf(costs), 0, costs)}
    most = machines.limits(costs)
    if settings.dual:
        data["x"] = _coordinates(samples.points, settings, options)
        data["features"] = lpdsl.Index.range(1, data["x"].shape[1])
    else:
        most = np.where(np.isinf(most) | (machines.signs == 0), 0, np.inf)
    data |= {
        "k": settings.max_support_vectors or settings.max_features or 0,
        "sign": machines.signs,
        "most": most,
    }
    if machines.are_pairs:
        data |= {"number": np.arange(machines.count), "duel": np.where(machines.signs, machines.owners, -1)}
    elif machines.count == 1:
        data |= {"sign": machines.signs[0], "most": most[0]}
        del data["classes"]
    return lpdsl.compile_text(algebra(samples, settings, machines), data, name="svm")


def _coordinates(points: Points, settings: Settings, options: lpdsl.Options | None) -> Points:
    if settings.linear and is_sparse(points):
        return points
    if not settings.linear and (count := points.shape[0]) > MOST_KERNEL_SAMPLES:
        raise lpdsl.ModelError(
            f"a kernel can be written out for {MOST_KERNEL_SAMPLES:,} samples, not {count:,}",
            None,
            "the default method has no such limit where the block stands alone and is not made sparse",
        )
    # The balance makes the origin arbitrary.
    points = centred(points) if settings.linear else settings.kernel.factor(points, options)
    points = np.where(np.abs(points) > 1e-13 * np.abs(points).max(axis=0), points, 0)
    return points if points.shape[1] else np.zeros((len(points), 1))
