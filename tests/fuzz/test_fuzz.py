"""Damaged files must be read, or refused with a `ModelError`: never a traceback, a hang or a flood of memory.

Each reader gets a few hundred seeded mutations. `LPDSL_FUZZ_SECONDS=600` keeps each going for that long.
"""

import itertools
import os
import random
import re
import time
import warnings
from pathlib import Path

import pytest

import lpdsl

ROOT = Path(__file__).parents[2]
SECONDS = float(os.environ.get("LPDSL_FUZZ_SECONDS", 0))
SLOWEST = 30
WORDS = b"""
    ( ) [ ] { } , : ; . .. " "" | # \\ - + * / % ^ = == <= >= != < => 0 -1 1 2 0.5 007 1e308 1e-320 1e12 nan
    inf 99999999999999999999 true null "2027-02-30" "9999-12-31" if then else for in not and or by cross union
    sum( max( abs( count( default( prev( has( len( first( sort( any( lazy integer binary \xff \x00 [] {}
"""
PIECES = [*WORDS.split(), b"\n", b"\r", b"\t", b""]


def mutated(rng, sample):
    tokens = re.findall(rb"[\w.]+|\s+|.", sample, re.DOTALL)
    words = [token for token in tokens if not token.isspace()]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at = rng.randrange(len(tokens))
        like = [word for word in words if word[:1].isalpha() == tokens[at][:1].isalpha()] or words
        span = slice(at, at + rng.choice([1, 1, 2, 5, 20]))
        source = rng.randrange(len(tokens))
        match rng.randrange(8):
            case 0 | 1 | 2:
                tokens[at] = rng.choice(like)
            case 3 | 4:
                tokens[at] = rng.choice(PIECES)
            case 5:
                tokens.insert(at, b" " + rng.choice(PIECES) + b" ")
            case 6:
                tokens[span] = [b""]
            case 7:
                tokens[at:at] = tokens[source : source + rng.randrange(1, 20)]
    damaged = b"".join(tokens)
    return damaged[: rng.randrange(len(damaged) + 1)] if rng.random() < 0.03 else damaged


def models(folder):
    for path in (ROOT / "models").glob("*-*.csv"):
        (folder / path.name).write_bytes(path.read_bytes())
    texts = [path.read_bytes() for path in sorted((ROOT / "models").glob("*.lpm"))]

    def read(path):
        problem = lpdsl.compile(path)
        problem.whole()
        problem._repr_html_()

    return damaging([(".lpm", text) for text in texts if b"\nuse " not in text]), read


DECLARED = """
set S = {"a", "b"} set E = {} set P = {(1, "a"), (2, "b"), (2, "a")} set D = "2027-01-01".."2027-01-03"
table T[k] =
    | k | n   | w | t    |
    | a | 1.5 | b | true |
    | b |     | 7 | false |
param p[1..2] = {1: 3} param q = 2 var x[1..2] >= 0, <= 4, integer var y[P] >= -1, <= 1 var z binary
let half = x[1] / 2 let curved = abs(z - x[2])
"""
LEAVES = """0 1 2 -1 0.5 1e18 inf true "a" "2027-01-02" i i i j j q z z half curved S E P D T x p"""
SHAPES = """@ + @;@ - @;@ * @;@ / @;@ % @;@ ^ @;-@;@ == @;@ != @;@ <= @;@ < @;@ >= @ >= @
@ in @;@ and @;@ or @
@ => @;not @;if @ then @ else @;if i == 1 then @ else @;@..@;@..@ by @;@ union @;@ minus @;@ cross @;@, @
{@, @};{@ for $};x[@];y[@];y[@, @];p[@];T.n[@];T.w[@];T.t[@];T.(@)[@];default(p[@], @);default(y[@], @)
default(T.n[@], @);has(x[@]);default(next(@, @), @);prev(@, @, @, cyclic = @);len(@);first(@);sort(@)
position(@, @);abs(@);floor(@);round(@, @);log(@);weekday(@);max(@, @);min(@);sum(@ for $);sum(@ for $)
max(@ for $);any(@ for $);all(@, @);count(@ for $);alldifferent(@ for $);piecewise(@, [0, @], [@, 1])"""
CLAUSES = "m in @;m in S if @;(m, n) in @;(m, j) in P if m == @;m in 1..2, n in 1..m if @;m in 1..2 if m < @"
STATEMENTS = """subject to c[#]: @;subject to c[#]: @ <= @;let c[#] = @;param c[#] = @;check c[#]: @
var c[#] >= @;minimize c: sum(@ for #);set c = {@ for #};param c[#] >= @ = {(1, "a"): @} default @"""
INDEXES = ["(i, j) in P", "i in 1..2, j in 1..2", "i in S, j in E", "i in P, j in D", "i in 1..1, j in {2}"]


def grown(rng, shapes, depth, leaves):
    def filled(hole):
        if hole[0] == "$":
            return grown(rng, CLAUSES, depth - 1, leaves)
        if depth <= 0 or rng.random() < 0.35:
            return rng.choice(leaves)
        return f"({grown(rng, SHAPES, depth - 1, leaves)})"

    shape = rng.choice(re.split("[;\n]", shapes)).replace("#", rng.choice(INDEXES))
    leaves = [*leaves, "m", "m", "m"] if "$" in shape or shapes == CLAUSES else leaves
    return re.sub("[@$]", filled, shape)


def formulas(folder):
    """Statements that parse, with operands of any type."""

    def read(path):
        problem = lpdsl.compile(path)
        if problem.whole().objective.hessian is None:
            lpdsl.solve(problem).to_json()

    return lambda rng: (".lpm", (DECLARED + grown(rng, STATEMENTS, 3, LEAVES.split())).encode()), read


def damaging(samples):
    def damage(rng):
        ending, sample = rng.choice(samples)
        return ending, mutated(rng, sample)

    return damage


def tables(folder):
    import polars as pl

    frame = pl.read_csv(ROOT / "models" / "network-lanes.csv", infer_schema=False)
    texts = [
        (".csv", frame.write_csv()),
        (".csv", frame.write_csv(separator=";")),
        (".json", frame.write_json()),
    ]
    samples = [(ending, text.encode()) for ending, text in texts]
    for ending, write in ((".xlsx", frame.write_excel), (".parquet", frame.write_parquet)):
        write(folder / f"sample{ending}")
        samples.append((ending, (folder / f"sample{ending}").read_bytes()))
    model = """
        table lanes[origin, destination]
        var x[l in lanes] >= default(lanes.fee[l], 0), <= lanes.capacity[l] * lanes.unit_cost[l]
    """
    return damaging(samples), lambda path: lpdsl.compile(text=model, data={"lanes": path})


def solver_files(folder):
    from lpdsl.files import write_problem

    for ending in (".mps", ".lp"):
        write_problem(lpdsl.compile(ROOT / "models" / "lot_sizing.lpm"), folder / f"sample{ending}")
    samples = [(path.suffix, path.read_bytes()) for path in sorted(folder.glob("sample.*"))]
    return damaging(samples), lpdsl.compile


@pytest.mark.parametrize(
    "reader", [models, formulas, tables, solver_files], ids=lambda reader: reader.__name__
)
def test_a_damaged_file_gets_a_clear_error(reader, tmp_path):
    make, read = reader(tmp_path)
    deadline, refused = time.monotonic() + SECONDS, 0
    for seed in itertools.takewhile(
        lambda seed: seed < 300 or time.monotonic() < deadline, itertools.count()
    ):
        ending, content = make(random.Random(seed))
        (path := tmp_path / f"damaged{ending}").write_bytes(content)
        started = time.process_time()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", lpdsl.ModelWarning)
                read(path)
        except lpdsl.ModelError as error:
            assert str(error).strip()
            refused += 1
        except BaseException as error:
            error.add_note(f"seed {seed}, {path}")
            raise
        assert time.process_time() - started < SLOWEST, f"seed {seed}"
    print(f"{seed + 1:,} files, {refused:,} refused")
    assert 0 < refused <= seed
