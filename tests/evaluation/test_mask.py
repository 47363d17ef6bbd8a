"""Each mechanism's holes depend on what they should, and on nothing else."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tabfill.evaluation import MECHANISMS
from tests.tables import homes, punch, read

COUNT = 40_000
VALUES = np.random.default_rng(0).random((COUNT, 6)).round(5)
BEYOND_CHANCE = 4.5


@pytest.fixture
def hide(cli):
    def run(*flags):
        pl.DataFrame(VALUES).write_csv("in.csv")
        return np.isnan(read(cli("mask", "in.csv", *flags).data).cast(pl.Float64).to_numpy())

    return run


def dependence(holes, causes=VALUES):
    """The z-score of each column's holes against each cause."""
    centred = [(table - table.mean(axis=0)) / (table.std(axis=0) + 1e-12) for table in (holes, causes)]
    return centred[0].T @ centred[1] / np.sqrt(COUNT)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_exactly_that_share_of_observed_cells_and_no_other_byte(cli, mechanism):
    table = punch(homes(500), 0.1).with_columns(note=pl.format('a, "{}"', pl.int_range(500)))
    Path("in.csv").write_text(table.write_csv(line_terminator="\r\n"), newline="")
    result = cli(
        "mask", "in.csv", "--rate", 0.2, "--mechanism", mechanism, "--label", "garden", "--mask-output", "mask.csv"
    )
    marks, touched = pl.read_csv("mask.csv"), ["town", "area", "rooms", "price"]
    assert marks.to_numpy().sum() == marks[touched].to_numpy().sum() == round(0.2 * sum(table[touched].count().row(0)))
    expected = table.with_columns(pl.when(marks[name] == 0).then(name) for name in touched)
    assert result.out == expected.write_csv(line_terminator="\r\n")


def test_mcar(hide):
    holes = hide()
    assert np.abs(dependence(holes, np.column_stack([VALUES, np.arange(COUNT)]))).max() < BEYOND_CHANCE
    assert np.abs(dependence(holes, holes)[~np.eye(6, dtype=bool)]).max() < BEYOND_CHANCE
    assert (holes == hide()).all() and (holes != hide("--seed", 1)).any()


def test_mar(hide):
    holes = hide("--mechanism", "mar")
    holed, scores = holes.any(axis=0), np.abs(dependence(holes))
    assert scores[holed][:, ~holed].max(axis=1).min() > 20 and scores[:, holed].max() < BEYOND_CHANCE


@pytest.mark.parametrize(("mechanism", "sign"), [("mnar", 1), ("below-median", -1), ("paper-mnar", -1)])
def test_holes_that_depend_on_their_own_value(hide, mechanism, sign):
    holes = hide("--mechanism", mechanism)
    scores = dependence(holes)
    assert (sign * scores.diagonal()).mean() > 2 * BEYOND_CHANCE and np.abs(
        scores[~np.eye(6, dtype=bool)]
    ).max() < BEYOND_CHANCE
    assert mechanism != "below-median" or not (holes & (np.median(VALUES, axis=0) <= VALUES)).any()


def test_paper_mar(hide):
    scores = dependence(hide("--mechanism", "paper-mar"))
    assert (
        scores[np.tril_indices(6, -1)].mean() < -BEYOND_CHANCE
        and np.abs(scores[np.triu_indices(6)]).max() < BEYOND_CHANCE
    )


@pytest.mark.parametrize(("mechanism", "columns"), [("middle-third", [2, 3]), ("outer-thirds", [0, 1, 4, 5])])
def test_thirds(hide, mechanism, columns):
    holes = hide("--mechanism", mechanism)
    assert np.flatnonzero(holes.any(axis=0)).tolist() == columns and np.abs(dependence(holes)).max() < BEYOND_CHANCE


def test_like_copies_patterns(hide):
    Path("like.csv").write_text("column_4,column_1,column_0\n" + ",,1.5\n" + "1.5,2,3\n" * 3)
    holes = hide("--like", "like.csv")
    assert holes.mean(axis=0).tolist() == [0, 0.25, 0, 0, 0.25, 0] and (holes[:, 1] == holes[:, 4]).all()
    assert np.abs(dependence(holes)).max() < BEYOND_CHANCE
    assert hide("--like", "like.csv", "--rate", 0.3).sum() == 0.3 * VALUES.size


def test_like_is_not_overwritten(cli, tonight):
    homes(50).write_csv("in.csv")
    assert "write over" in cli("mask", "in.csv", "--like", "tonight.csv", "-o", "tonight.csv", status=2).err


def test_a_row_that_loses_every_cell_stays_a_row(cli):
    for text in ("a\n1.5\n2.5\n", "a,b\n1.5,2\n2.5,4\n"):
        Path("in.csv").write_text(text)
        cli("mask", "in.csv", "--rate", 1, "-o", "out.csv")
        assert cli("inspect", "out.csv").out.startswith("2 rows")
