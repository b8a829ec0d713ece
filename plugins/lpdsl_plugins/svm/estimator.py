"""The builder as a scikit-learn estimator."""

# mypy: disable-error-code="import-untyped"

from __future__ import annotations

import re
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.api import Trained, solve
from lpdsl_plugins.svm.arrays import Points

#: A grid search passes every kernel's parameters to each kernel.
_IDLE = dict.fromkeys(("linear", "precomputed"), ("gamma", "degree", "coef0")) | {"rbf": ("degree", "coef0")}


@dataclass(eq=False, repr=False)
class SVMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`svm` with `fit` and `predict`. The parameters are the builder's, and `lpdsl.solve`'s last three.

    `constraints` is `.lpm` text about the block `model`, such as `subject to up: model.w["dose"] >= 0`.
    Features have a frame's column names, or else numbers from 0, which may also be written "x0", "x1", ...
    `coef_`, `intercept_`, `support_` and `dual_coef_` are laid out as in scikit-learn's `SVC`. `result_`
    is the solve's result, and `classifier_` can be saved.
    """

    C: float = 1.0
    _: KW_ONLY
    kernel: str = "linear"
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    penalty: str = "l2"
    max_features: int | None = None
    max_support_vectors: int | None = None
    sparsest: bool = False
    multiclass: str = "one_vs_rest"
    features: list[Any] | None = None
    scale: bool = False
    class_weight: str | dict[Any, float] | None = None
    constraints: str = ""
    method: str | None = None
    time_limit: float | None = None
    gap: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.pairwise = True, self.kernel == "precomputed"
        return tags

    def _names(self) -> list[str] | None:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        is_named = re.search(r"""["']x\d""", f"{self.constraints} {self.features}")
        return [f"x{number}" for number in range(self.n_features_in_)] if is_named else None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        if sample_weight is not None and not check_array(sample_weight, ensure_2d=False).any():
            raise ValueError("every sample weight is zero")
        idle = _IDLE.get(self.kernel, ())
        arguments = {name: value for name, value in self.get_params(False).items() if name not in idle}
        try:
            trained = solve(X, y, sample_weight=sample_weight, names=self._names(), **arguments)
        except lpdsl.ModelError as error:  # scikit-learn's tools expect this kind.
            raise ValueError("; ".join([error.message, *error.notes])) from error
        if trained.classifier is None:
            raise ValueError(f"there is no classifier: the model is {trained.status}")
        if trained.status != "optimal" and self.method is None:
            message = " ".join(["Not proved optimal.", *trained.result.notes])
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.result_, self.classifier_ = trained.result, trained.classifier
        self.classes_, targets = np.unique(y, return_inverse=True)
        self._describe(trained, X, targets)
        return self

    def _describe(self, trained: Trained, X: Points, targets: Array) -> None:
        assert trained.support is not None
        classifier, count = self.classifier_, len(self.classes_)
        for stale in {"coef_", "dual_coef_"} & vars(self).keys():
            delattr(self, stale)
        # Between two of several classes, scikit-learn takes the first as the positive one.
        side = -1 if classifier.are_pairs else 1
        self.intercept_ = side * classifier.bias
        if self.kernel == "linear":
            self.coef_, self.intercept_ = (side * part for part in classifier.hyperplanes())
        self.support_ = support = trained.support[np.argsort(targets[trained.support], kind="stable")]
        self.n_support_ = np.bincount(own := targets[support], minlength=count)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else X[support]
        if trained.alpha is None:
            return
        alpha, rows = np.atleast_2d(trained.alpha)[:, support], np.arange(count)[:, None]
        if classifier.are_pairs:
            self.dual_coef_ = np.where(rows[:-1] < own, -alpha[:-1], alpha[1:])
        else:
            self.dual_coef_ = np.where(own == rows[-len(alpha) :], alpha, -alpha)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.classifier_.scores(
            validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        )

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return np.asarray(self.classes_[self.classifier_.choose(scores)])
