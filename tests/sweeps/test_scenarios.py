"""What scenarios may be, what a bad one becomes, and what is printed."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import lpdsl

FREIGHT = 1_707_500
SHORT = "market,demand\nNew York,3400\nChicago,320\nTopeka,290\n"


@pytest.mark.parametrize(
    "given",
    [
        lambda: [{"scenario": "a", "rate": 1}, {"scenario": "b", "rate": 2}],
        lambda: iter([{"scenario": "a", "rate": 1}, {"scenario": "b", "rate": 2}]),
        lambda: {"a": {"rate": 1}, "b": {"rate": 2}},
        lambda: {"scenario": ["a", "b"], "rate": np.array([1, 2])},
        lambda: pl.DataFrame({"Scenario": ["a", "b"], "Rate": [1.0, 2.0]}),
        lambda: pytest.importorskip("pandas").DataFrame({"scenario": ["a", "b"], "rate": [1, 2]}),
    ],
)
def test_every_form_of_scenarios(folder, given):
    results = lpdsl.sweep("transport.lpm", given())
    assert [(r.scenario, r.objective) for r in results] == [("a", FREIGHT), ("b", 2 * FREIGHT)]
    assert results["b"] is results[-1]
    assert results.to_polars().select("scenario", "rate", "objective").rows()[1] == ("b", 2, 2 * FREIGHT)
    assert results.to_polars("ship").row(7)[:4] == ("b", "Seattle", "Chicago", 300)
    assert [(name, lpdsl.solve(p).objective) for name, p in lpdsl.compile_each("transport.lpm", given())] == [
        ("a", FREIGHT),
        ("b", 2 * FREIGHT),
    ]


def test_a_generator_may_refill_one_array(folder):
    def scenarios():
        miles = np.zeros((2, 3))
        for distance in range(1, 30):
            miles[:] = distance
            yield {"miles": miles}

    results = lpdsl.sweep("transport.lpm", scenarios(), {"rate": 1})
    assert [result.objective for result in results] == [900 * distance for distance in range(1, 30)]


@pytest.mark.parametrize("kind", ["dict", "pandas", "polars"])
def test_a_generator_may_refill_a_column_of_one_table(kind):
    def scenarios():
        top = np.zeros(2)
        table = {"k": ["a", "b"], "top": top}
        if kind != "dict":
            table = pytest.importorskip(kind).DataFrame(
                table, **({"copy": False} if kind == "pandas" else {})
            )
        for value in range(30):
            top[:] = value
            yield {"t": table}

    text = "table t[k] var x[k in t] <= t.top[k] maximize all_x: sum(x[k] for k in t)"
    results = lpdsl.sweep(text=text, scenarios=scenarios(), jobs=1)
    assert [result.objective for result in results] == list(range(0, 60, 2))


@pytest.mark.parametrize("data", [{}, {"markets": "markets.csv"}])
def test_a_generator_may_not_rewrite_the_models_file(folder, data):
    def scenarios():
        for demand in (1, 22):
            (folder / "markets.csv").write_text(SHORT.replace("3400", str(demand)))
            yield {}

    (folder / "m.lpm").write_text('table markets[market] = read("markets.csv") var x <= 1')
    with pytest.raises(lpdsl.ModelError, match=r"markets\.csv has changed"):
        lpdsl.sweep("m.lpm", scenarios(), data)


def test_a_generator_may_not_rewrite_one_file(folder):
    def scenarios():
        for demand in (1, 22):
            (folder / "m.csv").write_text(SHORT.replace("3400", str(demand)))
            yield {"markets": "m.csv"}

    with pytest.raises(lpdsl.ModelError, match="a file of its own"):
        lpdsl.sweep("transport.lpm", scenarios())


def test_cells_of_a_table(tmp_path):
    (tmp_path / "w.csv").write_text("k,w\n1,10\n2,20\n")
    (tmp_path / "s.csv").write_text("code;on;share;K;w;Notes\n007;TRUE;0,5;;w.csv;\nx y;false;;1..3;2;ask\n")
    text = """
    param code
    param on
    param share = 4
    set K = 1..2
    param w[K]
    var x
    minimize m: x
    subject to c: x >= share * sum(w[k] for k in K) + (if on and code == "007" then 100 else 0)
    """
    assert [result.objective for result in lpdsl.sweep(text=text, scenarios=tmp_path / "s.csv")] == [115, 24]


def test_a_bad_scenario_is_one_row_with_its_reason(folder, run):
    (folder / "short.csv").write_text(SHORT)
    (folder / "s.csv").write_text("rate,markets\ndear,\n,absent.csv\n,short.csv\n1,\n")
    ran = run("--json", scenarios="s.csv")
    rows = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [(row["scenario"], row["status"]) for row in rows] == list(
        enumerate(["error", "error", "infeasible", "optimal"], 1)
    )
    assert '"dear" is text' in rows[0]["error"] and "no file absent.csv" in rows[1]["reason"]
    assert {member["name"] for member in rows[2]["conflict"]} >= {"supply", "demand"}
    assert (rows[3]["objective"], ran.exit_code) == (FREIGHT, 1)
    table = run(scenarios="s.csv").stdout
    assert 'conflict: supply["Seattle"]' in table and "4 scenarios: 2 error, 1 infeasible, 1 optimal" in table

    results = pickle.loads(pickle.dumps(lpdsl.sweep("transport.lpm", "s.csv")))
    assert results[0].error.line == 24 and "supply" in results[2].explain()
    with pytest.raises(lpdsl.ModelError, match="scenario 1 failed"):
        results[0]["ship"]


def test_json_is_that_of_solve_with_the_scenario(run):
    ran = run("--json", "--cold")
    peak = json.loads(ran.stdout.splitlines()[2])
    alone = json.loads(lpdsl.solve("transport.lpm", {"markets": "transport-peak.csv"}).to_json())
    assert (ran.exit_code, peak["scenario"], peak["objective"]) == (0, "peak", 162000)
    assert {name: peak[name] for name in alone} | {"seconds": 0} == alone | {"seconds": 0}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("rte\n1\n", [], "did you mean `rate`?"),
        ("ship\n1\n", [], 'has the column "ship"'),
        ("scenario,rate\na,1\na,2\n", [], 'scenarios 1 and 2 are both named "a"'),
        ("rate\n", [], "no scenarios"),
        ("rate\n1\n", ["--method", "elipsoid"], "did you mean `ellipsoid`?"),
        ("rate\n1\n2\n", ["--option", "nonsense=1"], "HiGHS has no option `nonsense`"),
        ("rate\n1\n", ["--data", "markets=absent.csv"], "no file absent.csv"),
        ("rate\n1\n", ["--set", "rat=1"], "did you mean `rate`?"),
    ],
)
def test_a_fault_of_the_whole_sweep_is_one_error(folder, run, table, options, message):
    (folder / "s.csv").write_text(table)
    ran = run(*options, scenarios="s.csv")
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert message in ran.stderr


def test_a_long_summary_is_short_and_keeps_the_failures(folder, run):
    rows = [f"s{n},{'x' if n == 50 else n}" for n in range(1, 61)]
    (folder / "s.csv").write_text("\n".join(["scenario,rate", "\x1b[31mred,0", *rows]))
    printed = run(scenarios="s.csv").stdout
    assert len(printed.splitlines()) < 30 and "s50" in printed and "\x1b" not in printed
    assert "to 102450000 (scenario s60)" in printed
    assert "s59" in run("--all", scenarios="s.csv").stdout


def test_a_warning_is_given_once():
    text = "param a\nvar x >= a\nminimize m: x\nsubject to none[i in 1..0]: x >= a"
    with pytest.warns(lpdsl.ModelWarning, match="no members") as caught:
        lpdsl.sweep(text=text, scenarios={"a": [1, 2, 3]})
    assert len(caught) == 1


def test_no_scenarios(folder):
    assert len(lpdsl.sweep("transport.lpm", [])) == len(lpdsl.sweep("transport.lpm", iter([]))) == 0


@pytest.mark.parametrize("container", [np.array, list])
def test_a_generator_may_refill_the_common_data(container):
    top = container([1.0, 1.0])

    def scenarios():
        for value in (1, 5, 5, 1, 7) * 8:
            top[0] = value
            yield {"weight": 2}

    text = """
        param top[1..2] param weight
        var x[k in 1..2] <= top[k] maximize all_x: weight * (x[1] + x[2])
    """
    results = lpdsl.sweep(text=text, scenarios=scenarios(), data={"top": top})
    assert [result.objective for result in results] == [4, 12, 12, 4, 16] * 8


def test_each_failure_stays_with_its_scenario_when_several_are_compiled_at_once(monkeypatch):
    monkeypatch.setattr("lpdsl.sweeps.job._AHEAD_SECONDS", 60)
    text = "param a var x >= 0 minimize cost: x subject to least: x >= 6 / a"
    given = [1, 2, 0, 3, 0, 0, 6] * 5
    results = lpdsl.sweep(text=text, scenarios=[{"a": a} for a in given], jobs=1)
    assert [result.objective for result in results] == [6 / a if a else None for a in given]
    assert ["division by zero" in result.reason for result in results] == [not a for a in given]
