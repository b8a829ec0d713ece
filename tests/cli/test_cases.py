"""Each case's first line says what solving it must give."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent.parent / "cases"
CODES = {"optimal": 0, "error": 1, "infeasible": 3, "unbounded": 4}


@pytest.mark.parametrize("path", sorted(CASES.glob("*/*.lpm")), ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_case(run, path):
    status, *detail = path.read_text("utf-8").partition("\n")[0].removeprefix("# expect:").split()
    plain, as_json = (run("solve", path, *option, code=CODES[status]) for option in ([], ["--json"]))
    if status == "error":
        assert plain.stdout == as_json.stdout == ""
        assert plain.stderr.startswith("error: ")
        assert "--debug" not in plain.stderr
        assert f"{path.name}:{detail[1] + ':' if detail else ''}" in plain.stderr
        return
    assert plain.stdout.startswith(f"status: {status}\n")
    answer = json.loads(as_json.stdout)
    assert answer["status"] == status
    assert answer["objective"] == (pytest.approx(float(detail[0]), rel=1e-6, abs=1e-6) if detail else None)
    if status == "infeasible":
        assert answer["conflict"]
