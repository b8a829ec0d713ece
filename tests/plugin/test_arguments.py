from pathlib import Path
from typing import Literal

import pytest

import lpdsl
from lpdsl.plugin.arguments import signature_text

HEAD = 'set S = {"a", "b"} param p[S] = [1, 2] table T[k] =\n| k | v |\n| 1 | 2 |\n'
seen = {}


def probe(
    size: int,
    rate: float = 0.5,
    form: Literal["values", "visits"] = "visits",
    over: lpdsl.Index | None = None,
    source: "lpdsl.Table | lpdsl.Values | Path | None" = None,
    files: list[Path] | None = None,
    *,
    strict: bool = False,
):
    seen.update(locals())
    if rate > 1:
        raise lpdsl.ModelError("`rate` must be at most 1")
    return lpdsl.Problem.from_arrays([1], lower=0)


def use(arguments):
    with lpdsl.register(builders={"probe": probe}):
        lpdsl.compile_text(f"{HEAD}use b = probe({arguments})", folder="some")
    return dict(seen)


def test_arguments_arrive_as_annotated():
    given = use('6 / 2, 1, over = T, source = "a.png", files = ["b.png"], strict = true')
    assert (type(given["size"]), type(given["rate"]), given["strict"]) == (int, float, True)
    assert list(given["over"]) == [1]
    assert given["source"].parts[-2:] == ("some", "a.png")
    assert given["files"][0].parts[-2:] == ("some", "b.png")
    assert dict(use("1, source = p")["source"]) == {"a": 1, "b": 2}
    assert use("1, source = T")["source"].columns == ["v"]


@pytest.mark.parametrize(
    ("arguments", "place", "message"),
    [
        ("2.5", "2.5", "`size` of `probe` must be a whole number, not 2.5"),
        ("inf", "inf", "must be a whole number"),
        ("true", "true", "must be a whole number, not true"),
        ("1, S", "S", "must be a number, not a set"),
        ('1, form = "vistis"', '"vistis"', r'(?s)"values" or "visits".*did you mean `visits`'),
        ("1, source = S", "S", "a table or a param or a file name, not a set"),
        ("1, files = [3]", "[3]", r"a list of file names, not \[3\]"),
        ("1, rat = 2", "2", "(?s)no argument `rat`.*did you mean `rate`"),
        ("1, size = 7", "7", "given twice"),
        ('1, 1, "values", S, p, [], true', "true", "at most 6 arguments"),
        ("rate = 1", ")", "needs the argument `size`"),
        ("1, rate = 3", "3", "`rate` must be at most 1"),
    ],
)
def test_a_wrong_argument_is_an_error_at_that_argument(arguments, place, message):
    with pytest.raises(lpdsl.ModelError, match=message) as raised:
        use(arguments)
    assert raised.value.span.text.endswith(place)
    assert place == ")" or "probe" not in raised.value.span.text


def test_help_is_in_the_languages_words_and_leaves_out_what_is_injected():
    def method(
        problem,
        options: lpdsl.Options,
        epsilon: float,
        rule: Literal["a", "b"] = "a",
        seed: int | None = None,
    ): ...

    expected = 'm(epsilon: number, rule: "a" or "b" = "a", seed?: whole number)'
    assert signature_text("m", method, takes_problem=True) == expected


def test_the_default_methods_arguments_are_checked_too():
    with pytest.raises(lpdsl.ModelError, match='must be "rounds" or "tree", not 3'):
        lpdsl.solve(text="var x >= 0 minimize z: x solve with highs(3)")
