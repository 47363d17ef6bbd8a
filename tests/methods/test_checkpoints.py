"""Checkpoints of every released format, each beside a table with holes and the fills that it gave."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabfill
from tabfill.checkpoint.manifest import FORMAT_VERSION
from tabfill.model.methods.registry import METHODS

HERE = Path(__file__).parent
each_checkpoint = pytest.mark.parametrize(
    "checkpoint", sorted(HERE.glob("format-*/**/*.tabfill")), ids=lambda path: str(path.relative_to(HERE))
)


def in_last_digits(found, recorded):
    """Two columns of text as whole numbers of their last digit or day, or None if they hold categories."""
    both = pl.concat([found, recorded])
    if both.str.contains(r"^\d{4}-\d\d-\d\d$").all():
        return found.str.to_date().to_physical(), recorded.str.to_date().to_physical()
    if not both.str.contains(r"^-?\d+(\.\d+)?$").all() or both.is_in(["0", "1"]).all():
        return None
    decimals = both.str.extract(r"\.(\d+)").str.len_chars().max() or 0
    return [(column.cast(float) * 10**decimals).round() for column in (found, recorded)]


@each_checkpoint
def test_a_released_checkpoint_still_gives_its_fills(cli, checkpoint):
    table = checkpoint.with_name("holed.csv")
    output = cli("impute", table, "-m", checkpoint, "--interval", 0.9, "--fill-all").data
    holed, filled, expected = (
        pl.read_csv(source, infer_schema=False) for source in (table, output, checkpoint.with_suffix(".csv"))
    )
    for name in expected.columns:
        assert filled[name].is_null().equals(expected[name].is_null()), name
        is_new = expected[name].is_not_null()
        if name in holed.columns:
            is_new &= holed[name].is_null()
        found, recorded = filled[name].filter(is_new), expected[name].filter(is_new)
        if digits := in_last_digits(found, recorded):
            # Another processor may round a last digit the other way.
            assert ((digits[0] - digits[1]).abs() <= 1).all(), name
        else:
            assert found.equals(recorded), name


@each_checkpoint
def test_a_released_checkpoint_keeps_every_array(checkpoint):
    """Fills do not show all of them: only draws use the surfaces."""
    tabfill.load(checkpoint).save("again.tabfill")
    with np.load(checkpoint) as released, np.load("again.tabfill") as again:
        kept = {again[name].tobytes() for name in again if name != "tabfill.json"}
        assert not [name for name in released if name != "tabfill.json" and released[name].tobytes() not in kept]


@pytest.mark.parametrize("method", METHODS)
def test_the_newest_format_has_a_checkpoint_of_each_method(method):
    assert (HERE / f"format-{FORMAT_VERSION}" / f"{method}.tabfill").exists()
