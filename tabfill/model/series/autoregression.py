"""A Gaussian with lags: each row is a linear function of the rows before it and of its covariates, plus noise.

The holes of a whole series are solved at once, given every known cell before and after them. Their precision matrix
is banded, so a narrow table takes one Cholesky factorisation. For a wide one, that of each block of columns
preconditions conjugate gradients.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from tabfill.model import gaussian
from tabfill.model.layout import Indices, Mask, Matrix

BLOCK = 20
"""So many columns are solved exactly together."""
SOLVER_STEPS = 9
COVARIATE_LAGS = 2
FORWARD_PASSES = 3
ROW_SOLVER_STEPS = 4


class Autoregression(NamedTuple):
    """A model for each number of earlier rows, since the first rows of a chain have fewer than the rest."""

    lags: Matrix
    """By order, lag, column read and column predicted."""
    loadings: Matrix
    """By order, covariate, column read and column predicted."""
    intercepts: Matrix
    roots: Matrix
    """By order, a square root of the noise's precision matrix."""

    @property
    def order(self) -> int:
        return len(self.lags) - 1

    @property
    def noise(self) -> Matrix:
        """Each column's deviation from what the earlier rows predict."""
        return np.linalg.norm(np.linalg.inv(self.roots[-1]), axis=0)


class Chains(NamedTuple):
    """For each row, how many rows run unbroken before it and after it."""

    before: Indices
    after: Indices


def chains(starts: Mask) -> Chains:
    firsts, number = np.flatnonzero(starts), np.cumsum(starts) - 1
    rows = np.arange(len(starts))
    return Chains(rows - firsts[number], np.append(firsts[1:], len(starts))[number] - 1 - rows)


def with_lags(level: Matrix, covariates: list[Matrix], links: Chains) -> list[Matrix]:
    """The level has no lags: it leaves out its own cell, so its change would give that cell away."""
    rows = np.arange(len(level))
    earlier = [rows - np.minimum(links.before, lag) for lag in range(1, COVARIATE_LAGS + 1)]
    return [level, *covariates, *(part.take(source, axis=0) for source in earlier for part in covariates)]


class System:
    """The equations of some rows, and their solution for the unknown cells."""

    def __init__(self, model: Autoregression, links: Chains, covariates: list[Matrix], unknown: Mask) -> None:
        self.model, self.links, self.unknown, self._covariates = model, links, unknown, covariates
        self._starts = [np.flatnonzero(links.before == order) for order in range(model.order)]
        self._factors: list[tuple[Indices, Matrix]] = []

    def smooth(self, start: Matrix, noise: Matrix | None = None, steps: int = SOLVER_STEPS) -> Matrix:
        """The conditional mean of the holes; with standard normal noise for each cell, a draw of them."""
        offsets = self._offset(self.model.order, slice(None))
        for order, rows in enumerate(self._starts):
            offsets[rows] = self._offset(order, rows)
        errors = self._by_order(start - self._lagged(start) - offsets, self.model.roots)
        return start - self._solve(self._transposed(errors if noise is None else errors + noise), steps)

    def deviations(self, noise: Matrix) -> Matrix:
        """A random path's distance from the conditional mean."""
        return self._solve(self._transposed(noise), SOLVER_STEPS)

    def filter(self, start: Matrix) -> Matrix:
        """The holes as the earlier rows and their own row predict them. Each pass reaches a step deeper into a gap.

        A guess that is carried far runs wild, so the passes start deep holes from the model without lags.
        """
        places, rows = np.arange(len(start))[:, None], np.flatnonzero(self.unknown.any(axis=1))
        depths = places - np.maximum.accumulate(np.where(self.unknown, 0, places), axis=0)
        depths = np.minimum(depths, self.links.before[:, None] + 1)
        values, orders = start.copy(), np.minimum(self.links.before[rows], self.model.order)
        deep = rows[depths[rows].max(axis=1) > FORWARD_PASSES]
        values[deep] = np.where(depths[deep] > FORWARD_PASSES, self._given_row(0, deep, start), start[deep])
        for _ in range(FORWARD_PASSES):
            guesses = [self._given_row(order, rows[orders == order], values) for order in range(self.model.order + 1)]
            for order, guess in enumerate(guesses):
                values[rows[orders == order]] = guess
        return values

    def _given_row(self, order: int, rows: Indices, values: Matrix) -> Matrix:
        holes, lags, root = self.unknown[rows], self.model.lags[order], self.model.roots[order]
        expected = self._offset(order, rows) + sum(values[rows - lag - 1] @ lags[lag] for lag in range(order))
        errors = np.where(holes, 0, values[rows] - expected)
        errors = gaussian.complete({"precision": root @ root.T}, errors, holes, ROW_SOLVER_STEPS)
        return np.where(holes, expected + errors, values[rows])

    def _offset(self, order: int, rows: Indices | slice) -> Matrix:
        parts = zip(self._covariates, self.model.loadings[order], strict=True)
        return self.model.intercepts[order] + sum(part[rows] @ loading for part, loading in parts)

    def _lagged(self, values: Matrix) -> Matrix:
        total = np.zeros_like(values)
        for lag, matrix in enumerate(self.model.lags[-1], 1):
            total[lag:] += values[:-lag] @ matrix
        for order, rows in enumerate(self._starts):
            total[rows] = sum(values[rows - lag - 1] @ self.model.lags[order, lag] for lag in range(order))
        return total

    def _by_order(self, values: Matrix, matrices: Matrix) -> Matrix:
        product = values @ matrices[-1]
        for order, rows in enumerate(self._starts):
            product[rows] = values[rows] @ matrices[order]
        return product

    def _transposed(self, errors: Matrix) -> Matrix:
        """From whitened errors to their gradient in the unknown cells."""
        weighted = self._by_order(errors, self.model.roots.mT)
        total = weighted.copy()
        for lag in range(1, self.model.order + 1):
            total[:-lag] -= self._by_order(weighted, self.model.lags[:, lag - 1].mT)[lag:]
        return total * self.unknown

    def _solve(self, gradient: Matrix, steps: int) -> Matrix:
        if gradient.shape[1] <= BLOCK:
            return self._solve_blocks(gradient)
        return _conjugate_gradients(
            lambda values: self._transposed(self._by_order(values - self._lagged(values), self.model.roots)),
            self._solve_blocks,
            gradient,
            steps,
        )

    def _solve_blocks(self, gradient: Matrix) -> Matrix:
        if not self._factors:
            blocks = np.array_split(np.arange(gradient.shape[1]), -(-gradient.shape[1] // BLOCK))
            self._factors = [self._factorise(block) for block in blocks if self.unknown[:, block].any()]
        solution = np.zeros(gradient.shape, np.float32)
        for cells, factor in self._factors:
            solution.put(cells, cho_solve_banded((factor, True), gradient.take(cells), check_finite=False))
        return solution

    def _factorise(self, block: Indices) -> tuple[Indices, Matrix]:
        """The unknown cells of some columns, row by row, and the Cholesky factor of their precision matrix."""
        # A mere preconditioner can do with one lag, which halves its band, and with single precision.
        is_exact, width = len(block) == self.unknown.shape[1], len(block)
        order = self.model.order if is_exact else min(1, self.model.order)
        rows, columns = np.nonzero(self.unknown[:, block])
        table, places = _precisions(self.model, order, block, is_exact), rows * width + columns
        kinds = np.minimum(self.links.before[rows], order) * (order + 1) + np.minimum(self.links.after[rows], order)
        reach = (order + 1) * width
        bandwidth = int((np.searchsorted(places, rows * width + reach) - np.arange(len(rows))).max())
        later = np.lib.stride_tricks.sliding_window_view(np.append(places, np.full(bandwidth, 2**40)), bandwidth)
        entries = np.minimum(later[: len(rows)] - (rows * width)[:, None], reach)
        entries += ((kinds * width + columns) * (reach + 1))[:, None]
        factor = cholesky_banded(table.take(entries).T, overwrite_ab=True, lower=True, check_finite=False)
        return rows * self.unknown.shape[1] + block[columns], factor


def _precisions(model: Autoregression, order: int, block: Indices, is_exact: bool) -> Matrix:
    """The precision between a cell and those of its own and the next rows, by the rows before and after its own."""
    size, width = order + 1, len(block)
    identity = np.broadcast_to(np.eye(model.roots.shape[1]), model.roots.shape)[:, None]
    effects = np.concatenate([identity, -model.lags], axis=1)[:, :, block] @ model.roots[:, None]
    table = np.zeros((size, size, width, size * width + 1))
    for before, ahead in np.ndindex(size, size):
        effect = effects[min(before + ahead, order)]
        for apart in range(ahead + 1):
            table[before, ahead:, :, apart * width : (apart + 1) * width] += effect[ahead] @ effect[ahead - apart].T
    table[:, :, range(width), range(width)] *= 1 + (1e-12 if is_exact else 1e-4)
    return np.asarray(table, np.float64 if is_exact else np.float32)


def _conjugate_gradients(
    multiply: Callable[[Matrix], Matrix], precondition: Callable[[Matrix], Matrix], residual: Matrix, steps: int
) -> Matrix:
    solution, direction, size = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(steps):
        scaled = precondition(residual)
        previous, size = size, float(np.vdot(residual, scaled)) + 1e-30
        direction = scaled + size / previous * direction
        curved = multiply(direction)
        stride = size / (float(np.vdot(direction, curved)) + 1e-30)
        solution, residual = solution + stride * direction, residual - stride * curved
    return solution
