"""The default method's error on a non-linear table, for each size of table and each effort."""

import numpy as np
import polars as pl
import pytest

from tabfill.model.layout import Layout
from tabfill.model.methods.base import Problem
from tabfill.model.methods.registry import find_method
from tests.tables import error, punch, read

MARGIN = 1.03
RECORDED = {
    (250, "fast"): 0.630,
    (250, "standard"): 0.617,
    (250, "best"): 0.594,
    (1000, "standard"): 0.492,
    (1500, "fast"): 0.517,
    (1500, "standard"): 0.475,
    (10_000, "fast"): 0.456,
    (10_000, "standard"): 0.434,
    (10_000, "best"): 0.435,
}
"""The fills' error as a share of the mean's, averaged over the columns. Lower a figure when a change improves it."""
SHORTENED = {250: "members=2", 10_000: "members=1,steps=300"}
"""`best` in full takes minutes, so it trains less here, and another test holds what is cut."""


def waves(rows, seed):
    """Curves and products of two hidden causes, which a straight line predicts badly."""
    rng = np.random.default_rng(seed)
    first, second = rng.uniform(-2, 2, (2, rows))
    columns = [first, second, np.sin(2 * first) + second / 2, first * second, np.hypot(first, second)]
    return pl.DataFrame((np.column_stack(columns) + rng.normal(0, 0.05, (rows, 5))).round(3), list("abcde"))


@pytest.mark.parametrize(("rows", "effort"), RECORDED)
def test_the_error_is_no_worse_than_recorded(cli, rows, effort):
    punch(waves(rows, seed=0), rate=0.1).write_csv("history.csv")
    truth = waves(10_000, seed=1)
    holed = punch(truth, seed=2)
    holed.write_csv("in.csv")
    settings = ["--set", SHORTENED[rows], "--context", "none"] if effort == "best" else []
    cli("fit", "history.csv", "-o", "m.tabfill", "--effort", effort, *settings)
    filled = read(cli("impute", "in.csv", "-m", "m.tabfill", "--fill-all").data)
    assert np.mean([error(truth, holed, filled, name) for name in truth.columns]) <= MARGIN * RECORDED[rows, effort]


@pytest.mark.parametrize(
    ("rows", "members", "steps"), [(250, 24, 200), (1000, 24, 200), (1500, 16, 430), (10_000, 10, 1070)]
)
def test_the_best_effort_trains_many_members_for_long(rows, members, steps):
    problem = Problem(Layout(numbers=5, knots=16, sizes=(), leaders=tuple(range(5))), rows, 0.1, "best")
    method = find_method("blend").configure(problem, {})
    assert (method.members, method.steps) == (members, steps)
