"""The TSPLIB instances that the tour benchmarks share, from the folder that LPDSL_TEST_DATA names."""

from __future__ import annotations

import csv
import os
import sys
from pathlib import Path


def folder() -> Path:
    if not (path := Path(os.environ.get("LPDSL_TEST_DATA", ""), "tsplib")).is_dir():
        sys.exit("Set LPDSL_TEST_DATA to the folder that holds tsplib/, with its optima.csv.")
    return path


def path_of(name: str) -> Path:
    return next(folder().glob(f"{name}.*tsp"))


def model_of(name: str) -> str:
    return f'use trip = tsp("{path_of(name).resolve().as_posix()}")'


def optima() -> dict[str, float]:
    with (folder() / "optima.csv").open() as file:
        return {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
