"""What every method must do."""

from functools import cache

import pytest

import tabfill
from tabfill.model.methods.registry import METHODS
from tests.tables import error, fills, homes, punch, read

pytestmark = pytest.mark.parametrize("method", METHODS)
SETTINGS = {
    "blend": {},
    "gain": {"steps": 300, "width": 32, "optimise": False},
    "dtae-cgan": {"steps": 200, "channels": 8, "members": 1, "optimise": False},
}
TRUTH = homes(400, seed=1)
HOLED = punch(TRUTH, skip=["id"])


def fit(method, frame, seed=0, **settings):
    return tabfill.fit(frame, method=method, settings=SETTINGS.get(method, {}) | settings, seed=seed)


@cache
def fitted(method):
    return fit(method, homes(600))


def test_it_learns_from_a_complete_table_and_changes_only_holes(method):
    filled = fitted(method).fill(HOLED)
    assert filled.schema == HOLED.schema
    for name in HOLED.columns[1:]:
        assert (filled[name] == HOLED[name]).all() and error(TRUTH, HOLED, filled, name) < 0.7


def test_a_checkpoint_gives_the_same_fills_row_by_row(cli, method):
    fitted(method).save("m.tabfill")
    HOLED[::-7].write_csv("in.csv")
    assert read(cli("impute", "in.csv", "-m", "m.tabfill").data).equals(fitted(method).fill(HOLED)[::-7])


def test_a_seed_repeats_its_model(method):
    models = [fit(method, homes(600), seed, steps=20) for seed in (1, 1, 2)]
    assert models[0].fill(HOLED).equals(models[1].fill(HOLED)) and not models[0].fill(HOLED).equals(
        models[2].fill(HOLED)
    )


def test_intervals_and_draws(method):
    truth = homes(3000, seed=1)
    filled = fitted(method).fill(punch(truth, skip=["id"]), interval=0.9)
    assert 0.75 < truth["price"].is_between(filled["price_low"], filled["price_high"]).mean() < 1
    first, second = fitted(method).draw(HOLED, 2).partition_by(".imp")
    assert (
        first["price"].null_count() == 0
        and (fills(HOLED, first, "price") != fills(HOLED, second, "price")).mean() > 0.5
    )


def test_divergence_never_gives_nan(method):
    try:
        filled = fit(method, homes(600), learning_rate=1e6, steps=60).fill(HOLED)
    except tabfill.TabfillError as problem:
        assert "diverged" in str(problem)
    else:
        assert filled["area"].is_between(20, 200).sum() == len(filled)


@pytest.mark.parametrize("columns", [["area"], ["town", "garden"]])
def test_tables_of_one_kind(method, columns):
    holed = HOLED.select(columns)
    assert sum(fit(method, holed, steps=20).fill(holed).null_count().row(0)) == 0
