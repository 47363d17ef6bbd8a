"""The help and the progress bar."""

import re

import pytest
from rich.progress import Progress

from tabfill.cli import display
from tests.tables import QUICK


@pytest.mark.parametrize("command", ["", "impute", "fit", "evaluate", "mask", "inspect"])
def test_help_gives_an_example_and_no_python(cli, command):
    text = cli(*command.split(), "--help").out
    assert f"Example: tabfill {command}" in text and "-h, --help" in text
    assert re.findall(r"<\w[^ ]*>|\[\[|x[<>]=|\d{6}", text) == []


@pytest.fixture
def shown(monkeypatch):
    """Each share that the bar is given, as if on a terminal."""
    shares, update = [], Progress.update

    def record(bar, task, **changes):
        shares.append(changes["completed"])
        update(bar, task, **changes)

    monkeypatch.setattr(Progress, "update", record)
    monkeypatch.setattr(display, "is_watched", lambda quiet: True)
    return shares


def test_the_bar_only_moves_on_through_training_and_draws(cli, tonight, shown):
    cli("impute", "tonight.csv", "-o", "out.csv", "--draws", 3, *QUICK)
    assert shown == sorted(shown) and len(set(shown)) > 4 and shown[-1] == pytest.approx(1)


def test_work_that_was_not_planned_gets_a_part_of_what_is_left(shown):
    longer_training = [("Training", share) for share in (0.5, 1, 0.4, 0.7, 1)]
    with display.progress_bar(quiet=False) as advance:
        for stage, share in [*longer_training, ("Compiling", None), ("Training", 0.1), *[("Filling", 0.5)] * 2]:
            advance(stage, share)
    assert shown == sorted(shown) and shown[1] < shown[3] < shown[4] < shown[-1] < 1
