"""Categories that have an order, such as the answers from never to always."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabfill.columns.categories import CategoryColumn
from tabfill.columns.text import fold
from tabfill.errors import UsageError, listed, quoted
from tabfill.model.fills import Belief, Refiner

PLAUSIBLE_SHARE = 0.7
"""The middle of a split is the fill only if it is at least this share as likely as the likeliest step."""
SCALES = [
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,neither agree nor disagree,undecided,"
    "slightly agree,somewhat agree,agree,strongly agree",
    "very dissatisfied,very unsatisfied,dissatisfied,unsatisfied,somewhat dissatisfied,neutral,somewhat satisfied,"
    "satisfied,very satisfied",
    "very unlikely,unlikely,somewhat unlikely,neutral,somewhat likely,likely,very likely",
    "never,almost never,rarely,seldom,occasionally,sometimes,often,frequently,usually,very often,almost always,always",
    "never,yearly,monthly,weekly,daily",
    "terrible,very poor,very bad,poor,bad,fair,average,ok,good,very good,excellent,outstanding",
    "none,very low,low,medium,moderate,middle,high,very high,critical",
    "none,mild,moderate,severe,very severe",
    "not at all,slightly,a little,somewhat,moderately,very,a lot,extremely",
    "tiny,small,medium,large,extra large,huge",
    "xxs,xs,s,m,l,xl,xxl",
]


class OrdinalColumn(CategoryColumn, frozen=True, kw_only=True, tag="ordinal"):
    ranks: tuple[int, ...]
    """Of each category, from 0."""

    def __post_init__(self) -> None:
        if sorted(self.ranks) != list(range(len(self.categories))):
            raise ValueError("an ordinal column needs one rank a category")

    @property
    def refiner(self) -> Refiner:
        return self._nearest_on_average

    def describe(self) -> str:
        return " < ".join(self.categories[code] for code in np.argsort(self.ranks))

    def _nearest_on_average(self, belief: Belief) -> Any:
        chances, ranks = belief.chances, np.array(self.ranks, np.float32)
        distances = np.einsum("hc,cd->hd", chances, np.abs(ranks[:, None] - ranks))
        return np.where(chances >= PLAUSIBLE_SHARE * chances.max(axis=1, keepdims=True), distances, np.inf).argmin(
            axis=1
        )


def usual_ranks(categories: Sequence[str]) -> tuple[int, ...] | None:
    words = _plain(categories)
    steps = next((steps for scale in SCALES if set(words) <= set(steps := scale.split(","))), None)
    return _ranks(words, steps) if steps and len(set(words)) == len(words) > 2 else None


def given_ranks(name: str, categories: Sequence[str], order: Sequence[str]) -> tuple[int, ...]:
    words, steps = _plain(categories), _plain(order)
    if absent := [category for category, word in zip(categories, words, strict=True) if word not in steps]:
        raise UsageError(f"the order of {quoted(name)} is unknown for {listed(absent)}; list all its values in --order")
    return _ranks(words, steps)


def _plain(words: Sequence[str]) -> list[str]:
    return fold(pl.Series(words, dtype=pl.String)).str.replace_all("_", " ").to_list()


def _ranks(words: list[str], steps: list[str]) -> tuple[int, ...]:
    return tuple(np.argsort(np.argsort([steps.index(word) for word in words])).tolist())
