"""The arguments of `svm` that choose its problem, and which of them go together."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lpdsl import ModelError
from lpdsl_plugins.svm.arrays import Floats
from lpdsl_plugins.svm.kernels import Kernel


class Settings(NamedTuple):
    C: float
    kernel: Kernel
    #: The penalty is Σ|w|^power / power.
    power: int
    max_features: int | None
    max_support_vectors: int | None
    sparsest: bool

    @property
    def hard(self) -> bool:
        return math.isinf(self.C)

    @property
    def linear(self) -> bool:
        return self.kernel.name == "linear"

    @property
    def dual(self) -> bool:
        return not self.linear or self.sparsest or self.max_support_vectors is not None

    def check(self) -> None:
        if not (1e-15 <= self.C <= 1e15 or math.inf == self.C):
            raise ModelError(f"`C` must be from 1e-15 to 1e15, or inf for a hard margin, not {self.C:g}")
        if self.max_features is not None and self.max_features < 1:
            raise ModelError("`max_features` must be at least 1")
        if self.max_support_vectors is not None and self.max_support_vectors < 2:
            raise ModelError("`max_support_vectors` must be at least 2, for one on each side")
        if self.dual and (self.power == 1 or self.max_features is not None):
            wanted = '`penalty` = "l1"' if self.power == 1 else "`max_features`"
            if not self.linear:
                raise ModelError(f"{wanted} needs the linear kernel")
            other = "`sparsest`" if self.sparsest else "`max_support_vectors`"
            raise ModelError(f"{wanted} belongs to the primal and {other} to the dual, so choose one")


def kernel_for(
    points: Floats, name: str, gamma: float | None, degree: int | None, coef0: float | None
) -> Kernel:
    """By default, `gamma` is 1 / (features × the variance of all values), as in scikit-learn."""
    if gamma is not None and name == "linear":
        raise ModelError("`gamma` has no effect on the linear kernel", None, 'add kernel = "rbf"')
    for argument, value in (("degree", degree), ("coef0", coef0)):
        if value is not None and name != "poly":
            raise ModelError(
                f"`{argument}` has no effect on the {name} kernel", None, 'it needs kernel = "poly"'
            )
    if name == "linear":
        return Kernel()
    if gamma is None:
        gamma = 1 / (points.shape[1] * float(points.var()) or 1)
    kernel = Kernel(name, gamma, 3 if degree is None else degree, coef0 or 0.0)
    kernel.check()
    largest = gamma * float(np.einsum("ij,ij->i", points, points).max()) + kernel.coef0
    if name == "poly" and largest > 1e100 ** (1 / kernel.degree):
        raise ModelError(
            "the kernel's values pass 1e100", None, "lower `gamma` or `degree`, or use scale = true"
        )
    return kernel
