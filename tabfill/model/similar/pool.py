"""A table's rows, indexed to find those near a row and those that share a rare value with it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from tabfill.model.layout import Indices, Layout, Matrix

NOBODY = -1
NEAREST = 32
RARE_COLUMNS, SHARERS = 8, 4  # So many columns each give so many candidates.
COMPONENTS, APPROXIMATION = 16, 1.0  # A tree is slow in more dimensions, or if it must find the very nearest.
MOST_CODES = 8  # A column's rarer categories are alike to the search.
REACH = 4  # In deviations, so that one extreme cell does not set its row apart.


class _Sorted(NamedTuple):
    """The pool in the order of one column, and among equal values in that of the first principal component."""

    keys: np.ndarray
    order: Indices


class Pool:
    def __init__(self, rows: Matrix, completed: Matrix, layout: Layout) -> None:
        """`completed` has the best guess from each row alone in its holes."""
        # Sorting keeps the file's order from breaking ties.
        order = np.lexsort(rows.T)
        self.rows, self.completed, self._layout = rows[order], completed[order], layout
        flat = self._flatten(self.completed)
        self._axes = np.linalg.svd(np.atleast_2d(np.cov(flat.T, bias=True)))[0][:, :COMPONENTS].astype(np.float32)
        points = self._project(self.completed)
        self._tree, self._values = KDTree(points), np.sort(self.rows.T, axis=1)
        rarest = np.argsort(-self.rarities(self.rows).mean(axis=0), kind="stable")[:RARE_COLUMNS]
        self._by_value = {int(column): _sort(_keys(self.rows[:, column], points)) for column in rarest}

    def candidates(self, completed: Matrix) -> Indices:
        """For each row, the places of the pool's rows that may be like it, each once."""
        points, last = self._project(completed), len(self.rows) - 1
        found = [self._tree.query(points, NEAREST, eps=APPROXIMATION)[1]]
        for column, (keys, order) in self._by_value.items():
            middles = np.searchsorted(keys, _keys(completed[:, column], points))
            found.append(order[np.clip(middles[:, None] + np.arange(SHARERS) - SHARERS // 2, 0, last)])
        # A pool of few rows gives the place after its last for those that it lacks.
        places = np.sort(np.hstack(found), axis=1)
        places[(np.diff(places, axis=1, prepend=-1) == 0) | (places > last)] = NOBODY
        return places

    def without_own(self, places: Indices, rows: Matrix) -> Indices:
        """Rows that are themselves in the pool must not find their hidden cells there. A repeat of one stays."""
        places, is_due = places.copy(), np.ones(len(rows), bool)
        for column in places.T:
            others = self.take(column)[0]
            is_own = is_due & (column != NOBODY) & ((others == rows) | np.isnan(others) & np.isnan(rows)).all(axis=1)
            column[is_own], is_due[is_own] = NOBODY, False
        return places

    def take(self, places: Indices) -> tuple[Matrix, Matrix]:
        """Those rows as they are, and completed."""
        return np.where((places == NOBODY)[..., None], np.float32(np.nan), self.rows[places]), self.completed[places]

    def rarities(self, rows: Matrix) -> Matrix:
        """Of each observed cell: minus the logarithm of the share of the pool that has its value."""
        counts = [
            np.searchsorted(values, cells, "right") - np.searchsorted(values, cells)
            for values, cells in zip(self._values, rows.T, strict=True)
        ]
        shares = np.maximum(np.column_stack(counts), 1) / len(self.rows)
        return np.where(np.isnan(rows), 0, -np.log(shares)).astype(np.float32)

    def _flatten(self, completed: Matrix) -> Matrix:
        numbers, classes = completed[:, : self._layout.numbers], self._layout.one_hot(completed)
        return np.hstack([numbers.clip(-REACH, REACH), classes[:, self._layout.codes < MOST_CODES]], dtype=np.float32)

    def _project(self, completed: Matrix) -> Matrix:
        # einsum, unlike BLAS, adds in the same order whatever the number of rows.
        return np.einsum("re,ea->ra", self._flatten(completed), self._axes)


def _keys(cells: Matrix, points: Matrix) -> np.ndarray:
    """Complex numbers sort by their real part first."""
    return cells + 1j * points[:, 0]


def _sort(keys: np.ndarray) -> _Sorted:
    order = np.argsort(keys, kind="stable")
    return _Sorted(keys[order], order)
