"""Find the columns that follow from others. This search tries sums of up to four, and products of two."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product

import numpy as np
from msgspec import structs

from tabfill.columns.base import Values
from tabfill.columns.numbers import OUTLIER_RANGES, NumberColumn
from tabfill.columns.rules.equations import LEAST_EVIDENCE, Equation, Formula, Term, members_of
from tabfill.columns.rules.sums import guess_long_sums, guess_products_with_a_term, guess_scaled_products
from tabfill.model import gaussian
from tabfill.tables.batches import Flags

MOST_TERMS = 4
MOST_FORMULAS = 4
SUSPECTS = 8
SEARCH_ROWS, SCREENED_ROWS = 300, 40
MOST_UNEXPLAINED = 0.1
MOST_MISSES = 0.01


def find_formulas(columns: dict[int, NumberColumn], values: Values) -> list[Formula]:
    if len(columns) < 2 or len(values) < LEAST_EVIDENCE:
        return []
    rng = np.random.default_rng(0)
    values = values[rng.permutation(len(values))[:20_000]]
    guesses = [*_guess(columns, values[:2000], False, rng), *_guess(columns, values[:2000], True, rng)]
    guesses += [*guess_long_sums(columns, values), *guess_products_with_a_term(columns, values)]
    guesses += guess_scaled_products(columns, values)
    # One equation may have been found from each of its columns.
    equations = {(members_of(guess), _outline(guess)): guess for guess in guesses}.values()
    formulas = [Formula(target, equation, (None, None)) for equation in equations for target in members_of(equation)]
    misses = {formula: _miss_share(formula, columns, values) for formula in formulas}
    kept: dict[int, list[Formula]] = {}
    for formula in sorted(
        formulas, key=lambda one: (misses[one] > MOST_MISSES / 10, len(one.sources), misses[one], one.target)
    ):
        siblings, sources = kept.setdefault(formula.target, []), set(formula.sources)
        is_nested = any(sources >= set(other.sources) or sources < set(other.sources) for other in siblings)
        if misses[formula] <= MOST_MISSES and not is_nested and len(siblings) < MOST_FORMULAS:
            siblings.append(structs.replace(formula, limits=_limits(columns[formula.target], misses[formula])))
    return [formula for siblings in kept.values() for formula in siblings]


def _outline(equation: Equation) -> frozenset[tuple[float, tuple[int, ...]]]:
    terms = sorted((tuple(sorted(term.columns)), term.factor) for term in equation)
    return frozenset((factor / terms[-1][1], columns) for columns, factor in terms)


def _limits(column: NumberColumn, miss_share: float) -> tuple[float, float]:
    """An equation without exceptions may leave the observed range, though not change the column's sign."""
    reach = 0 if miss_share else OUTLIER_RANGES * (column.high - column.low)
    low = column.low - reach if column.low < 0 else max(0, column.low - reach)
    return low - column.resolution / 2, column.high + reach + column.resolution / 2


def _tolerance(column: NumberColumn) -> float:
    return 0.51 * 10.0**-column.places + (1e-6 if column.places > 5 else 1e-12) * min(
        max(abs(column.low), abs(column.high)), 100 * (column.high - column.low)
    )


def _miss_share(formula: Formula, columns: dict[int, NumberColumn], values: Values) -> float:
    column = columns[formula.target]
    found, true = formula.solve(values).round(min(column.places, 22)), values[:, formula.target]
    compared = ~np.isnan(found + true)
    if compared.sum() < LEAST_EVIDENCE:
        return 1.0
    # A product that falls on a half may have been rounded either way.
    is_product = any(len(term.columns) > 1 for term in formula.equation)
    allowed = _tolerance(column) * (2 if is_product and _is_fine(column) else 1)
    gaps, true = np.abs(found - true)[compared], true[compared]
    # Two columns of mostly zeros agree without being related.
    telling = true != np.median(true)
    if telling.sum() < LEAST_EVIDENCE:
        return 1.0

    def share(most: float) -> float:
        return float(max((gaps > most).mean(), (gaps[telling] > most).mean() / 2))

    # Terms that were rounded one by one miss their sum by a little. An exact formula still ranks first.
    rounding = min(sum(_tolerance(columns[place]) for place in formula.members), true.std() / 20)
    return share(allowed) if is_product else min(share(allowed), share(rounding) + MOST_MISSES / 5)


def _is_fine(column: NumberColumn) -> bool:
    """Whether a last digit is a trifle beside the column's range."""
    return column.high - column.low > 400 * _tolerance(column)


@cache
def _sign_patterns(count: int, most: int) -> Values:
    """Every way to add or subtract up to `most` of `count` columns, the shortest first."""
    patterns = [
        np.bincount(chosen, signs, count)
        for size in range(1, most + 1)
        for chosen in combinations(range(count), size)
        for signs in product((1, -1), repeat=size)
    ]
    return np.array(patterns, float)


def _guess(
    columns: dict[int, NumberColumn], values: Values, is_product: bool, rng: np.random.Generator
) -> Iterator[Equation]:
    """Try all signs, but only on the few columns that a linear model leans on. A product is a sum of logarithms."""
    indices = np.array(list(columns))
    terms = values[:, indices]
    if is_product:
        terms = np.log(np.abs(np.where(terms == 0, np.nan, terms)))
    known = ~np.isnan(terms)
    counts = known.sum(axis=0).clip(1)
    centred = terms - np.nansum(terms, axis=0) / counts
    scores = (centred / (np.sqrt(np.nansum(np.square(centred), axis=0) / counts) + 1e-300)).astype(np.float32)
    precision = gaussian.fit(scores, len(indices), rng, least_rows=250 if len(indices) <= 50 else 1500)["precision"]
    for target in np.flatnonzero(
        precision.diagonal() * MOST_UNEXPLAINED > 1 if len(indices) > SUSPECTS else known.any(axis=0)
    ):
        rows = np.flatnonzero(known[:, target])[:SEARCH_ROWS]
        goal, tolerance = terms[rows, target], np.full(len(rows), _tolerance(columns[indices[target]]))
        if is_product:
            tolerance = 2 * tolerance / np.exp(goal)
        elif _is_fine(columns[indices[target]]):
            tolerance *= 3
        ranked = np.argsort(-np.abs(precision[target]))
        for signs in _search(terms[rows], goal, tolerance, ranked[ranked != target], 2 if is_product else MOST_TERMS):
            own, above, below = int(indices[target]), indices[signs > 0].tolist(), indices[signs < 0].tolist()
            if is_product:
                yield Term(1.0, tuple(above)), Term(-1.0, (own, *below))
            else:
                yield *(Term(1.0, (place,)) for place in above), *(Term(-1.0, (place,)) for place in (own, *below))


def _gaps(patterns: Values, terms: Values, goal: Values) -> tuple[Values, Flags]:
    """What each pattern leaves of the goal in each row, and whether the row has its terms. If not, the gap is 0."""
    compared = np.abs(patterns) @ np.isnan(terms).T == 0
    return (goal - patterns @ np.nan_to_num(terms).T) * compared, compared


def _search(terms: Values, goal: Values, tolerance: Values, ranked: np.ndarray, most: int) -> list[Values]:
    suspects = ranked[:SUSPECTS]
    patterns, few = _sign_patterns(len(suspects), most), slice(SCREENED_ROWS)
    if len(ranked) <= SUSPECTS:
        # Only an exact pattern is of use then, and a few rows rule out nearly all.
        misses = np.abs(_gaps(patterns, terms[few, suspects], goal[few])[0]) > tolerance[few]
        patterns = patterns[misses.sum(axis=1) <= 3 * MOST_MISSES * len(goal)]
    gaps, compared = _gaps(patterns, terms[:, suspects], goal)
    counts = compared.sum(axis=1)
    signs = np.zeros((len(patterns), terms.shape[1]))
    signs[:, suspects] = patterns
    exact = (counts >= LEAST_EVIDENCE) & ((np.abs(gaps) > tolerance).sum(axis=1) <= 3 * MOST_MISSES * counts)
    if exact.any() or len(ranked) <= SUSPECTS:
        return list(signs[exact][:8])
    # A term far smaller than the others escapes the linear model, but stands out in what the others leave.
    # What they leave is measured about its mean, or any steady column would pass for the missing term.
    spreads = np.abs(gaps - (gaps.sum(axis=1) / counts.clip(1))[:, None] * compared).sum(axis=1) / counts.clip(1)
    sizes = np.where(counts >= LEAST_EVIDENCE, spreads, np.inf) * 1.5 ** np.abs(patterns).sum(axis=1)
    best = signs[sizes.argmin()]
    left = most - int(np.abs(best).sum())
    if not left or not sizes.min() < goal.std():
        return []
    rest = goal - terms[:, best != 0] @ best[best != 0]
    rows, others = ~np.isnan(rest), ranked[best[ranked] == 0]
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(
            terms[rows][:, others]
            - np.nansum(terms[rows][:, others], axis=0) / (~np.isnan(terms[rows][:, others])).sum(axis=0)
        )
        likeness = np.nan_to_num(np.abs(rest[rows] @ centred) / np.linalg.norm(centred, axis=0))
    return [
        best + more for more in _search(terms[rows], rest[rows], tolerance[rows], others[np.argsort(-likeness)], left)
    ]
