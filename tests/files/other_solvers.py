"""Optima by HiGHS's and GLPK's own readers, which share no code with lpdsl."""

import shutil
import subprocess

import highspy
import pytest


def optimum(highs):
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0)
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()


def read_by_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


def highs_optimum(path):
    return optimum(read_by_highs(path))


def glpk_optimum(path):
    if not shutil.which("glpsol"):
        pytest.skip("glpsol is not installed")
    answer = path.with_name("answer.txt")
    form = "--lp" if ".lp" in path.suffixes else "--freemps"
    done = subprocess.run(["glpsol", form, path, "-w", answer], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout
    line = next(line for line in answer.read_text().splitlines() if line.startswith("s ")).split()
    return float(line[-1]) if line[4:-1] in (["o"], ["f", "f"]) else None
