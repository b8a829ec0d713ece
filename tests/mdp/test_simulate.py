import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from pytest import approx

import lpdsl
from lpdsl.cli import main

ROOT = Path(__file__).parents[2]
REPAIR = ROOT / "tests" / "examples" / "repair.lpm"
WALK = """
table moves[state, action, next] =
    | state | action | next | probability | cost |
    | a     | go     | a    | 0.5         | 1    |
    | a     | go     | goal | 0.5         | 3    |
    | a     | wait   | a    | 1           | 1    |
    | goal  | stay   | goal | 1           | 0    |
use m = mdp(moves, discount = 1, start = "a")
"""


def run(*arguments):
    return CliRunner().invoke(main, ["mdp", "simulate", *map(str, arguments)])


def report(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", ["grid_world", "inventory_control", "machine_repair"])
def test_the_mean_is_the_objective(name):
    path = ROOT / "models" / f"{name}.lpm"
    found = report(path, "--runs", 500, "--steps", 2000)
    assert found["exact"] == approx(lpdsl.solve(path).objective)
    assert found["mean"] == approx(found["exact"], abs=4 * found["standard_error"])
    assert found["standard_error"] < 0.1 * abs(found["exact"])


def test_a_random_policy_keeps_its_budget():
    found = report(REPAIR, "--runs", 5000, "--set", "services=0.5")
    visits = {tuple(member["index"]): member["value"] for member in found["visits"]}
    assert visits["worn", "service"] == approx(0.5, abs=0.03)
    assert [step["state"] for step in found["path"]] == ["good", *(s["next"] for s in found["path"][:-1])]


def test_the_seed_decides():
    assert run(REPAIR).output == run(REPAIR).output != run(REPAIR, "--seed", 1).output
    assert "exact reward: 77.9807" in run(REPAIR, "--runs", 1).output


def test_a_run_ends_at_the_goal_or_says_that_it_was_cut(tmp_path):
    (path := tmp_path / "walk.lpm").write_text(WALK)
    found = report(path)
    assert (found["exact"], found["unfinished"], found["percentiles"]["0"]) == (approx(4), 0, 3)
    assert found["steps"] < 30
    assert "cut short" in run(path, "--steps", 2).output
    (policy := tmp_path / "policy.csv").write_text("state,action\na,wait\ngoal,stay\n")
    assert 'from state "a", the policy' in run(path, "--policy", policy).output


def test_a_policy_from_a_file(tmp_path):
    (policy := tmp_path / "policy.csv").write_text("State,Action\ngood,run\nworn,service\nbroken,replace\n")
    assert report(REPAIR, "--policy", policy)["exact"] == approx(86.271186)
    for model in (REPAIR, ROOT / "models" / "inventory_control.lpm"):
        result = lpdsl.solve(model, output=tmp_path / model.stem)
        (written,) = (tmp_path / model.stem).glob("*policy.csv")
        assert report(model, "--policy", written)["exact"] == approx(result.objective)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("good,run\nworn,run", 'no action for state "broken"'),
        ("good,run\nworn,fly", 'policy["worn", "fly"] is not a choice'),
        ("good,run\nworn,run\nworn,service\nbroken,replace", 'add up to 2, not 1, in state "worn"'),
    ],
)
def test_a_bad_policy_is_named(tmp_path, text, words):
    (policy := tmp_path / "policy.csv").write_text(f"state,action\n{text}\n")
    done = run(REPAIR, "--policy", policy)
    assert (done.exit_code, words in done.output) == (1, True)


def test_models_without_one_policy(tmp_path):
    assert run(REPAIR, "--set", "services=-1").exit_code == 3
    assert "no `mdp` block" in run(ROOT / "models" / "transport.lpm").output
    (path := tmp_path / "two.lpm").write_text(
        WALK + "use n = mdp(moves, 0.5)\nminimize both: m.cost + n.cost"
    )
    assert "--block with one of: m, n" in run(path).output
    assert report(path, "--block", "m")["exact"] == approx(4)


def test_a_label_cannot_drive_the_terminal(tmp_path):
    (path := tmp_path / "walk.lpm").write_text(WALK.replace("| go  ", "| g\x1b[2Jo"))
    assert "g\\x1b[2Jo" in run(path).output
