"""Optima against Clarabel, and the block against its own formulation."""

from pathlib import Path

import numpy as np
import pytest
from svm.oracles import blobs, bundled, dual, model, primal, rbf, solve

import lpdsl
import lpdsl.testing
from lpdsl_plugins.svm import svm
from lpdsl_plugins.svm.training import smo

ROOT = Path(__file__).parents[2]


def optimum(result):
    assert result.status == "optimal", result.notes
    return pytest.approx(result.objective, rel=1e-6)


def sides(labels):
    classes = np.unique(labels)
    return [np.where(labels == name, 1.0, -1.0) for name in (classes if len(classes) > 2 else classes[1:])]


def test_the_signed_example():
    text = (ROOT / "tests/examples/signed_svm.lpm").read_text("utf-8")
    assert optimum(lpdsl.solve(text=text)) == 40.125
    alone = lpdsl.solve(text=text.split("subject to")[0])
    assert optimum(alone) == 0.625
    assert list(alone["model.prediction"].values()) == ["well"] * 3 + ["ill"] * 3


@pytest.mark.parametrize("standardised", [False, True])
@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine", "digits"])
def test_bundled_data(name, standardised):
    points, labels = bundled(name, standardised)
    if name == "digits":
        points, labels = points[np.isin(labels, [3, 8])], labels[np.isin(labels, [3, 8])]
    for power in (1, 2):
        expected = sum(primal(points, signs, 1.0, power) for signs in sides(labels))
        assert optimum(solve(points, labels, f'penalty = "l{power}"')) == expected
    gamma = 1 / points.shape[1] / points.var()
    kernels = {'"rbf"': rbf(points, gamma), '"poly", coef0 = 1': (gamma * points @ points.T + 1) ** 3}
    for written, kernel in kernels.items():
        result = solve(points, labels, f"kernel = {written}")
        assert optimum(result) == sum(dual(kernel, signs) for signs in sides(labels))
        assert float(result["m.loss"]) == optimum(result)


@pytest.mark.parametrize(
    "names", [(0, 1), (-1, 1), ("-1", "+1"), (0.5, 1.5), (9, 10), ("benign", "Malignant"), (False, True)]
)
def test_the_class_that_sorts_last_is_positive(names):
    points, labels = bundled("breast_cancer", standardised=False)
    result = solve(points, [names[label] for label in labels])
    assert round(result.objective, 4) == 48.8757
    scores = points @ result["m.w"].to_numpy() + float(result["m.b"])
    assert np.mean((scores > 0) == labels) == float(result["m.accuracy"]) > 0.95


def test_bad_scaling_changes_nothing():
    points, signs = blobs(80, 4, noise=0)
    expected = primal(points, signs, 2.0)
    for unit in (1e-6, 1e6):
        assert optimum(solve(points * unit, signs, f"C = {2 / unit**2}")) == expected / unit**2
    assert optimum(solve(points + 1e6, signs, "C = 2")) == expected
    assert optimum(solve(np.c_[points, np.full(80, 0.1)], signs, "C = 2")) == expected
    assert optimum(solve(points * [1e-6, 1, 1e3, 1e8], signs, "scale = true")) == primal(
        (points - points.mean(axis=0)) / points.std(axis=0), signs
    )
    assert solve(points * [1e-6, 1, 1e3, 1e8], signs, "C = 1e4").status == "optimal"
    hard = primal(points, signs, np.inf)
    assert optimum(solve(points, signs, "C = inf")) == hard
    assert optimum(solve(points, signs, "C = 1e14")) == hard


def test_a_hard_margin_that_is_very_thin():
    result = solve(*bundled("breast_cancer", standardised=False), "C = inf")
    assert (result.status, float(result["m.accuracy"])) == ("optimal", 1)


def test_more_features_than_samples_and_hard_kernels():
    points, signs = blobs(20, 50)
    assert optimum(solve(points, signs)) == primal(points, signs)
    assert optimum(solve(points, signs, 'C = inf, penalty = "l1"')) == primal(points, signs, np.inf, 1)
    assert optimum(solve(points, signs, 'C = inf, kernel = "rbf", gamma = 0.01')) == dual(
        rbf(points, 0.01), signs, np.inf
    )


def test_weights_multiply_the_cost():
    (points, signs), weights = blobs(60, 3), np.arange(60) % 4
    text = 'param price[{-1, 1}] = [3, 1]\ntable t\nuse m = svm(t, weight = "count", class_weight = {given})'
    table = {"a": points[:, 0], "b": points[:, 1], "c": points[:, 2], "label": signs, "count": weights}
    result = lpdsl.solve(text=text.replace("{given}", "price"), data={"t": table})
    assert optimum(result) == primal(points, signs, weights * np.where(signs < 0, 3.0, 1))
    result = lpdsl.solve(text=text.replace("{given}", '"balanced"'), data={"t": table})
    totals = np.where(signs > 0, weights @ (signs > 0), weights @ (signs < 0))
    assert optimum(result) == primal(points, signs, weights * weights.sum() / 2 / totals)
    kernel = lpdsl.solve(model(points, signs, 'kernel = "rbf", gamma = 1, weight = "n"', n=weights))
    assert optimum(kernel) == dual(rbf(points.repeat(weights, axis=0), 1), signs.repeat(weights))


@pytest.mark.parametrize("power", [1, 2])
def test_screening_many_samples(power):
    points, signs = blobs(4000, 3, seed=1)
    assert optimum(solve(points, signs, f'penalty = "l{power}"')) == primal(points, signs, 1.0, power)
    points, signs = blobs(4000, 3, seed=2, noise=0)
    assert optimum(solve(points, signs, f'C = inf, penalty = "l{power}"')) == primal(
        points, signs, np.inf, power
    )


def test_a_kernel_that_does_not_fit_in_memory(monkeypatch):
    peer = pytest.importorskip("sklearn.svm")
    monkeypatch.setattr(smo, "_MOST", 700)
    monkeypatch.setattr(smo, "_KEPT", 200_000)
    points, signs = blobs(2000, 5)
    fitted = peer.SVC(gamma=0.5, tol=1e-7).fit(points, signs)
    beta = fitted.dual_coef_[0]
    result = solve(points, signs, 'kernel = "rbf", gamma = 0.5')
    assert optimum(result) == np.abs(beta).sum() - beta @ rbf(fitted.support_vectors_, 0.5) @ beta / 2
    assert float(result["m.b"]) == pytest.approx(fitted.intercept_[0], abs=1e-4)


def test_an_ill_conditioned_kernel():
    points, labels = bundled("breast_cancer", standardised=False)
    assert solve(points[:200], labels[:200], 'kernel = "rbf", C = 1e5').status == "optimal"


def test_subgradient_comes_close():
    points, signs = blobs(20_000, 6)
    points = points * [1, 10, 100, 0.1, 1, 1] + 50
    for arguments in ("", 'penalty = "l1"'):
        result = solve(points, signs, arguments, method="subgradient")
        assert result.status == "feasible"
        assert result.objective == pytest.approx(solve(points, signs, arguments).objective, rel=0.01)


@pytest.mark.parametrize("arguments", ["", 'kernel = "rbf"', "max_features = 2", "sparsest = true"])
def test_no_time_claims_nothing(arguments):
    result = solve(*blobs(300, 5), arguments, time_limit=0)
    assert result.status in ("feasible", "unknown")


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"penalty": "l1"},
        {"C": np.inf},
        {"kernel": "rbf"},
        {"kernel": "poly", "degree": 2},
        {"max_features": 2},
        {"max_support_vectors": 3},
        {"label": "three"},
        {"label": "three", "kernel": "rbf"},
    ],
    ids=str,
)
def test_conformance(keywords):
    points, signs = blobs(10, 3, noise=0)
    table = {"a": points[:, 0], "b": points[:, 1], "c": points[:, 2], "label": np.where(signs > 0, "y", "n")}
    table = lpdsl.read_table(table | {"three": list("pqrpqrpqrp")})
    assert lpdsl.testing.check_builder(svm, table, **keywords).status == "optimal"


@pytest.mark.filterwarnings("error::lpdsl.ModelWarning")
@pytest.mark.parametrize(
    ("name", "expected"),
    [("margin", 35.46021), ("kernel", 102.60861), ("features", 17.865584), ("fair", 47.665114)],
)
def test_models_by_both_routes(name, expected, tmp_path):
    path = ROOT / "models" / f"svm_{name}.lpm"
    assert optimum(lpdsl.solve(path, output=tmp_path / "figure.png")) == expected
    assert optimum(lpdsl.solve(lpdsl.load(path))) == expected
