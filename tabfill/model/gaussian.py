"""A multivariate Gaussian, fitted by stochastic EM, that predicts a row's unknown cells linearly.

Each row has its own pattern of holes, so a direct solve costs a factorisation a row. Conjugate
gradients on the precision matrix solve all rows at once with a few matrix products, and the same
lines run in NumPy for fitting and in JAX for predicting.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tabfill.model import shifted_log
from tabfill.model.layout import Indices, Layout, Matrix

Gaussian = dict[str, Any]  # The keys are stored in checkpoints; "bends" holds the shifted-log curvatures.

DENSE_LIMIT, RANK = 256, 48  # Past so many entries a whole precision matrix is slow and noisy, so it has low rank.
ROUNDS, SOLVER_STEPS = 12, 5  # Of EM, and within each round. Few steps do, as each round starts from the last.
LOW_RANK_ROUNDS = 3  # In more, the factors would come to fit their own guesses.
EDGE_MARGIN = 1.3  # Columns and rows differ in their noise, which pushes its eigenvalues past the theoretical edge.
CURVATURE_ROWS = 2000  # Enough to choose one parameter a column.
CURVATURE_BONUS = 1.01  # Errors are noisy, so the transform stays unless it is clearly the worse.
CLASS_WEIGHT = 2.0  # Scales a one-hot entry so that an even split has the variance of a z-score.
NUMBER_RIDGE, CLASS_RIDGE = 0.2, 0.01  # Shrinkage, which also grows as rows get scarce beside the entries.


def dimensions(layout: Layout, budget: int) -> Indices:
    """The flat entries in the Gaussian: all numbers, and as many of each column's commonest classes as fit."""
    depth = 2
    while depth < max(layout.sizes, default=0) and layout.numbers + (layout.codes <= depth).sum() <= budget:
        depth += 1
    # The last class of a column follows from the others.
    last = np.array(layout.sizes, int)[layout.owners] - 1
    kept = (layout.codes < depth) & ((layout.codes < last) | (last > 1))
    return np.concatenate([np.arange(layout.numbers), layout.numbers + np.flatnonzero(kept)])


def flatten(matrix: Matrix, layout: Layout, entries: Indices) -> Matrix:
    """The chosen flat entries of some rows, NaN where unknown."""
    flat = matrix[:, layout.flat_owners[entries]]
    codes = flat[:, layout.numbers :]
    has_class = codes == layout.codes[entries[layout.numbers :] - layout.numbers]
    flat[:, layout.numbers :] = np.select([np.isnan(codes), has_class], [np.nan, CLASS_WEIGHT])
    return flat


def shapes(size: int) -> dict[str, tuple[int, ...]]:
    """The precision matrix is whole, or else its diagonal minus a product of low rank."""
    spread = {"precision": (size, size)} if size <= DENSE_LIMIT else {"factors": (size, RANK), "uniques": (size,)}
    return {"mean": (size,), **spread}


def repeat(count: int, body: Callable[[int, Any], Any], state: Any) -> Any:
    for index in range(count):
        state = body(index, state)
    return state


def diagonal(gaussian: Gaussian) -> Any:
    """Of the precision matrix: one over each entry's variance given all the others."""
    if "precision" in gaussian:
        return gaussian["precision"].diagonal()[None]
    return (gaussian["uniques"] - (gaussian["factors"] ** 2).sum(axis=1))[None]


def times_precision(gaussian: Gaussian, rows: Any) -> Any:
    if "precision" in gaussian:
        return rows @ gaussian["precision"]
    return rows * gaussian["uniques"][None] - rows @ gaussian["factors"] @ gaussian["factors"].T


def complete(gaussian: Gaussian, start: Any, unknown: Any, iterations: int, push: Any = 0.0, loop: Any = repeat) -> Any:
    """Move the unknown entries of centred rows to their conditional mean, or to a draw if `push` is noise."""
    scales = 1 / diagonal(gaussian)

    def dot(left: Any, right: Any) -> Any:
        return (left * right).sum(axis=1, keepdims=True)

    def iterate(_: int, state: Any) -> Any:
        rows, residual, direction, size = state
        curved = times_precision(gaussian, direction) * unknown
        stride = size / (dot(direction, curved) + 1e-12)
        residual = residual - stride * curved
        scaled = residual * scales
        new_size = dot(residual, scaled)
        return rows + stride * direction, residual, scaled + new_size / (size + 1e-12) * direction, new_size

    residual = (push - times_precision(gaussian, start)) * unknown
    direction = residual * scales
    return loop(iterations, iterate, (start, residual, direction, dot(residual, direction)))[0]


def fit(flat: Matrix, numbers: int, rng: np.random.Generator, logged: bool = False, least_rows: int = 2000) -> Gaussian:
    """Fit to rows whose first `numbers` entries are z-scores and whose others are weighted one-hot entries."""
    count, size = flat.shape
    # Repeating a small table averages out the noise of the draws, which only a whole precision matrix makes.
    wanted = least_rows * max(1, 100 // max(size, 25))
    repeated = min(wanted, 3000, 300_000 // max(size, 1)) if size <= DENSE_LIMIT else 0
    sample = flat[rng.permutation(max(count, repeated))[:wanted] % count]
    if not logged:
        return _expect_and_maximise(sample, numbers, count, ROUNDS, rng)[0]
    curvatures = _choose_curvatures(sample[: min(count, CURVATURE_ROWS)], numbers, count, rng)
    return _expect_and_maximise(_logged(sample, curvatures), numbers, count, ROUNDS, rng)[0] | {"bends": curvatures}


def _logged(rows: Matrix, curvatures: Matrix) -> Matrix:
    return np.hstack([shifted_log.forward(rows[:, : len(curvatures)], curvatures), rows[:, len(curvatures) :]])


def _choose_curvatures(rows: Matrix, numbers: int, count: int, rng: np.random.Generator) -> Matrix:
    scores, seed = rows[:, :numbers], rng.integers(2**32)
    known, straight = ~np.isnan(scores), np.full(numbers, shifted_log.STRAIGHT)

    # The search often settles early, and then asks about the same curvatures again.
    @cache
    def try_out(*chosen: np.float32) -> tuple[Matrix, Matrix]:
        """A rough fit's guess at each number from the others, and each column's error in z-scores."""
        logged = _logged(rows, np.array(chosen))
        rough, drawn = _expect_and_maximise(logged, numbers, count, ROUNDS // 2, np.random.default_rng(seed))
        guesses = (drawn - times_precision(rough, drawn) / diagonal(rough) + rough["mean"])[:, :numbers]
        squares = np.square(plain_means(rough | {"bends": np.array(chosen)}, guesses) - scores)
        return guesses, np.sqrt(np.nansum(squares, axis=0) / np.maximum(known.sum(axis=0), 1))

    curved = shifted_log.likeliest(scores, known)
    if numbers < 2:
        return curved
    # What straightens a column's relations matters more than what evens out its own skew.
    for _ in range(2 if rows.shape[1] <= DENSE_LIMIT else 0):
        curved = shifted_log.likeliest(scores, known, try_out(*curved)[0])
    # Likelihood also curves amounts that add up, for their uneven noise, and a logarithm spoils a sum.
    curved_errors, straight_errors = try_out(*curved)[1], try_out(*straight)[1]
    some = np.where(curved_errors <= CURVATURE_BONUS * straight_errors, curved, straight)
    errors = [curved_errors.mean(), try_out(*some)[1].mean(), CURVATURE_BONUS * straight_errors.mean()]
    return [curved, some, straight][np.argmin(errors)]


def plain_means(gaussian: Gaussian, logs: Any) -> Any:
    """Undo any shifted-log transform. The mean of a log-normal lies half a variance above its median."""
    if "bends" not in gaussian:
        return logs
    curvatures = gaussian["bends"][None]
    return shifted_log.inverse(logs + curvatures / diagonal(gaussian)[:, : logs.shape[1]] / 2, curvatures)


def _expect_and_maximise(
    sample: Matrix, numbers: int, count: int, rounds: int, rng: np.random.Generator
) -> tuple[Gaussian, Matrix]:
    """The Gaussian of a sample of `count` rows, and the sample centred, with draws in its holes."""
    size, unknown = sample.shape[1], np.isnan(sample).astype(np.float32)
    ridge = np.full(size, CLASS_RIDGE + size / count)
    ridge[:numbers] = max(1e-4, NUMBER_RIDGE * (numbers / count) ** 2)
    mean = np.nansum(sample, axis=0) / np.maximum((1 - unknown).sum(axis=0), 1)
    rows = np.nan_to_num(sample - mean)
    rounds = rounds if size <= DENSE_LIMIT else LOW_RANK_ROUNDS
    for remaining in range(rounds if unknown.any() else 0, -1, -1):
        shift = rows.mean(axis=0)
        mean, rows = mean + shift, rows - shift
        spread = _dense(rows, ridge) if size <= DENSE_LIMIT else _low_rank(rows, count, rng)
        gaussian = {name: array.astype(np.float32) for name, array in (spread | {"mean": mean}).items()}
        if remaining:
            push = 0.0
            if "precision" in spread:
                root = np.linalg.cholesky(spread["precision"]).astype(np.float32)
                push = rng.standard_normal(rows.shape, np.float32) @ root.T
            rows = complete(gaussian, rows, unknown, SOLVER_STEPS, push)
    return gaussian, rows


def _dense(rows: Matrix, ridge: Matrix) -> Gaussian:
    exact = rows.astype(np.float64)
    return {"precision": np.linalg.inv(exact.T @ exact / len(rows) + np.diag(ridge))}


def _low_rank(rows: Matrix, count: int, rng: np.random.Generator) -> Gaussian:
    """Probabilistic PCA that keeps only the directions that stand out from sampling noise."""
    size = rows.shape[1]
    basis = rng.standard_normal((size, RANK), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    projected = rows @ basis
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(rows))
    total = float(np.square(rows).mean()) * size
    edge, noise = EDGE_MARGIN * (1 + np.sqrt(size / count)) ** 2, total / size
    for _ in range(10):
        signal = np.maximum(variances - noise * edge, 0)
        # Each factor takes one row's worth of noise with it.
        left = max(1, count - int(np.count_nonzero(signal))) / count
        noise = max((total - float(variances[signal > 0].sum())) / size / left, 0.01)
    factors = basis @ rotation * np.sqrt(signal / (signal + noise) / noise)
    return {"factors": factors, "uniques": np.full(size, 1 / noise)}
