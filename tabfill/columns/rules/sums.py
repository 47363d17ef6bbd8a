"""What a search among a few columns misses: long sums, sums to a constant, and products with more to them."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.rules.equations import LEAST_EVIDENCE, Equation, Term

LONGEST_SUM = 40
SCREENED_ROWS = 2000
MOST_COLUMNS_IN_TRIPLES, MOST_COLUMNS_IN_PRODUCTS = 20, 40
PRODUCT_ROWS = 40
LEAST_HIT_SHARE = 0.9
STEADY_RATIO = 0.02
"""Rounding leaves a constant ratio so unsteady."""


def guess_long_sums(columns: dict[int, NumberColumn], values: Values) -> Iterator[Equation]:
    """Neighbouring columns, or any three, that add up to a round number or to the column beside them."""
    places, terms = list(columns), np.asfortranarray(values[:SCREENED_ROWS, list(columns)])
    halves = np.array([column.resolution / 2 for column in columns.values()])

    def agrees(gaps: Values, parts: list[int]) -> bool:
        gaps = gaps[~np.isnan(gaps)]
        return len(gaps) >= LEAST_EVIDENCE and (np.abs(gaps) <= 1.01 * halves[parts].sum()).mean() >= LEAST_HIT_SHARE

    def guesses(parts: list[int], totals: Values, neighbours: tuple[int, ...]) -> Iterator[Equation]:
        added, complete = [Term(1.0, (places[part],)) for part in parts], totals[~np.isnan(totals)]
        constant = float(f"{np.median(complete[:9]):.2g}") if len(complete) else 0.0
        if constant and abs(constant) > 10 * halves[parts].sum() and agrees(complete - constant, parts):
            yield (*added, Term(-constant, ()))
        for total in neighbours:
            if 0 <= total < len(places) and agrees(totals - terms[:, total], [total]):
                yield (*added, Term(-1.0, (places[total],)))

    for first in range(len(places)):
        totals = terms[:, first]
        for last in range(first + 1, min(len(places), first + LONGEST_SUM)):
            totals = totals + terms[:, last]
            if np.count_nonzero(~np.isnan(totals)) < LEAST_EVIDENCE:
                break
            yield from guesses(list(range(first, last + 1)), totals, (first - 1, last + 1) if last - first > 3 else ())
    for size in (2, 3) if len(places) <= MOST_COLUMNS_IN_TRIPLES else ():
        for parts in map(list, combinations(range(len(places)), size)):
            yield from guesses(parts, terms[:300, parts].sum(axis=1), ())


def guess_products_with_a_term(columns: dict[int, NumberColumn], values: Values) -> Iterator[Equation]:
    """A total that is a product, plus or minus an amount, a rate or a percentage."""
    places = list(columns)
    if not 4 <= len(places) <= MOST_COLUMNS_IN_PRODUCTS:
        return
    terms = values[:SCREENED_ROWS, places]
    terms = terms[np.argsort(np.isnan(terms).sum(axis=1), kind="stable")[: 15 * PRODUCT_ROWS]]
    tolerances = np.array([1.01 * column.resolution for column in columns.values()])
    sizes = np.nanmean(np.abs(np.nan_to_num(terms)), axis=0)
    for left, right in combinations(range(len(places)), 2):
        products = terms[:, left] * terms[:, right]
        # The product must be the larger part of the total.
        rests = terms[:PRODUCT_ROWS] - products[:PRODUCT_ROWS, None]
        is_near = (np.abs(rests) < np.abs(terms[:PRODUCT_ROWS]) / 2).sum(axis=0) > 0.6 * (~np.isnan(rests)).sum(axis=0)
        is_near[[left, right]] = False
        for total in np.flatnonzero(is_near & (sizes > 20 * tolerances)):
            rest = terms[:, total] - products
            rows = np.flatnonzero(np.abs(rest) > tolerances[total])[:PRODUCT_ROWS]
            factors = (places[left], places[right])
            for is_rate, weight in ((False, 1), (False, -1), (True, 1), (True, -1), (True, 0.01), (True, -0.01)):
                added = weight * terms[rows] * (products[rows, None] if is_rate else 1)
                gaps = np.abs(rest[rows, None] - added)
                hits = (gaps <= tolerances[total]).sum(axis=0)
                for term in np.flatnonzero(
                    hits >= np.maximum(LEAST_EVIDENCE, LEAST_HIT_SHARE * (gaps >= 0).sum(axis=0))
                ):
                    if len({left, right, total, term}) == 4:
                        extra = Term(weight, (*factors, places[term]) if is_rate else (places[term],))
                        yield Term(1.0, factors), extra, Term(-1.0, (places[total],))


def guess_scaled_products(columns: dict[int, NumberColumn], values: Values) -> Iterator[Equation]:
    """A product or quotient times a constant, such as a percentage; also one of growth, which starts from 1 or 100."""
    places = list(columns)
    if len(places) > MOST_COLUMNS_IN_PRODUCTS:
        return
    terms = values[:SCREENED_ROWS, places]
    terms = terms[np.argsort(np.isnan(terms).sum(axis=1), kind="stable")[:PRODUCT_ROWS]]
    with np.errstate(all="ignore"):
        for (left, right), start in product(combinations(range(len(places)), 2), (0, 1, 100)):
            for rate, base in ((left, right), (right, left)) if start else ((left, right),):
                ratios = ((terms[:, rate] + start) * terms[:, base])[:, None] / terms
                changes = np.abs(ratios[1:] / ratios[:-1] - 1)
                # Rows that repeat each other's values agree on any ratio.
                is_telling = np.isfinite(changes) & (np.diff(terms[:, rate]) * np.diff(terms[:, base]) != 0)[:, None]
                hits = (is_telling & (changes < STEADY_RATIO)).sum(axis=0)
                for whole in np.flatnonzero(
                    hits >= np.maximum(LEAST_EVIDENCE, LEAST_HIT_SHARE * is_telling.sum(axis=0))
                ):
                    factor = float(f"{np.median(ratios[np.isfinite(ratios[:, whole]), whole]):.3g}")
                    if whole not in (rate, base) and factor == (start or factor) and (start or factor != 1):
                        grown = (Term(start, (places[base],)),) if start else ()
                        yield Term(1.0, (places[rate], places[base])), *grown, Term(-factor, (places[whole],))
