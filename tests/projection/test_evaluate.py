import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from projection.lps import TRANSPORT, optimum, packing, seeds, shipments

import lpdsl
from lpdsl.cli import main
from lpdsl_plugins.projection import evaluate, learn
from lpdsl_plugins.projection.guarantees import confidence_bound, generalisation_gap

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def report():
    return evaluate(packing(), seeds(30, 36), learn(packing(), seeds(0, 30), "pca", 10))


def test_the_ratios_are_those_of_separate_solves(report):
    family = packing()
    learned = learn(family, seeds(0, 30), "pca", 4)
    problems = list(map(family, range(30, 36)))
    ratios = [lpdsl.solve(one, transform=learned).objective / optimum(one)[1] for one in problems]
    assert [row.k for row in report.rows] == [1, 2, 4, 6, 8, 10]
    assert (report.rows[2].ratio, report.rows[2].worst) == pytest.approx((np.mean(ratios), min(ratios)))
    assert report.baseline.ratio == pytest.approx(report.rows[0].ratio)
    assert all(row.feasible == 1 and 0 < row.at_least < row.ratio for row in report.rows)


def test_the_verdict_follows_the_warm_time(report):
    rows = tuple(row._replace(seconds=0.01) for row in report.rows)
    assert "pays: at k = 10 it is 5.0 times" in report._replace(rows=rows, warm=0.05).verdict
    assert "does not pay: it takes 10 ms" in report._replace(rows=rows, warm=0.01, cold=9.0).verdict


def test_changing_demand_defeats_pca_and_it_says_so():
    learned = learn(text=TRANSPORT, scenarios=shipments(0, 10), learner="pca", k=3)
    result = evaluate(text=TRANSPORT, scenarios=shipments(10, 14), projection=learned, k=3)
    assert (result.rows[0].feasible, result.rows[0].ratio, result.pays) == (0, 0, False)
    assert "a solution in only 0% of the scenarios" in result.verdict


def test_training_scenarios_give_no_confidence():
    result = evaluate(packing(), seeds(0, 3), learn(packing(), seeds(0, 3)))
    assert [row.at_least for row in result.rows] == [None] * 3 and "3 are repeats" in str(result)


def test_the_bounds():
    assert generalisation_gap(50, 500, 20, 200) == pytest.approx(83, abs=0.5)
    assert confidence_bound([1.0] * 100) == pytest.approx(0.05 ** (1 / 100))
    draws = np.random.default_rng(0).random((400, 30)) < 0.8
    assert np.mean([confidence_bound(draw.tolist()) > 0.8 for draw in draws]) <= 0.05


@pytest.fixture
def run(tmp_path, monkeypatch):
    for path in (ROOT / "models").glob("refinery*"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)

    def invoke(line, code=0):
        outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert outcome.exit_code == code, outcome.output
        return outcome.output

    return invoke


def test_a_model_that_names_its_own_projection(run):
    with Path("refinery.lpm").open("a") as model:
        model.write('transform projection("own.json", k = 4)')
    for _ in range(2):
        run("projection learn refinery.lpm refinery-past.csv --output own.json --set recipes=1..50")
    result = json.loads(run("solve refinery.lpm --json --set recipes=1..50"))
    best = optimum(lpdsl.compile("refinery.lpm", {"recipes": range(1, 51)}))[1]
    assert (result["status"], result["objective"]) == ("optimal", pytest.approx(best))
    line = "projection evaluate refinery.lpm refinery-new.csv own.json --json -k 6"
    (row,) = json.loads(run(f"{line} --set recipes=1..50"))["rows"]
    assert (row["k"], row["ratio"], row["proved"]) == (6, 1, 1)
    assert "the model has runs[51]" in run(line, 1)


def test_slips_on_the_command_line_lose_nothing(run):
    before, line = Path("refinery-past.csv").read_bytes(), "projection learn refinery.lpm refinery-past.csv"
    assert "is not a projection" in run(f"{line} --output refinery-past.csv", 1)
    assert Path("refinery-past.csv").read_bytes() == before
    assert "is not one of" in run(f"{line} --output p --learner pac", 2)
    line = "projection evaluate refinery.lpm refinery-new.csv"
    assert "there is no file" in run(f"{line} absent.json", 1)
    assert "use .png" in run(f"{line} absent.json --figure refinery.lpm", 1)
