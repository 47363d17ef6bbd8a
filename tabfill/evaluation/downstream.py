"""How well a later model predicts the label from filled data, beside the same model on the complete data."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.metrics import roc_auc_score

from tabfill.columns.base import Values
from tabfill.evaluation.scores import Figures
from tabfill.tables.batches import Flags

MOST_LABEL_VALUES = 100
MOST_CLASSES_A_COLUMN = 30
FOREST_ROWS = 8000


class _Scores(NamedTuple):
    auroc: float | None
    accuracy: float
    weights: Values


def label_classes(label: pl.Series) -> Values:
    """Class numbers, NaN where unknown. A label of many numbers is split at its median."""
    numbers = label.cast(pl.Float64, strict=False)
    if numbers.null_count() == label.null_count() and label.n_unique() > MOST_LABEL_VALUES / 3:
        label = numbers >= numbers.median()
    return np.asarray(label.rank("dense").cast(pl.Float64).to_numpy())


class Downstream:
    """One split of a table into rows to train on and rows to test on."""

    def __init__(
        self, complete: dict[str, pl.Series], classes: Values, weights: Values, is_test: Flags, seed: int, threads: int
    ) -> None:
        self._weights, counts = weights, ~np.isnan(classes) & (weights > 0)
        self._train, self._test = (np.flatnonzero(side & counts) for side in (~is_test, is_test))
        self._classes, self._seed, self._threads = classes, seed % 2**32, threads
        self.is_possible = len(self._test) > 0 and 2 <= len(np.unique(classes[self._train])) <= MOST_LABEL_VALUES
        self._reference = {name: column.gather(self._train).drop_nulls() for name, column in complete.items()}
        self._on_complete = self._fit(complete) if self.is_possible else None

    def score(self, filled: dict[str, pl.Series]) -> Figures:
        if self._on_complete is None:
            return {}
        complete, own = self._on_complete, self._fit(filled)
        gaps = (own.weights - complete.weights).ravel()
        return {
            "auroc": own.auroc,
            "auroc_complete": complete.auroc,
            "accuracy": own.accuracy,
            "accuracy_complete": complete.accuracy,
            "congeniality_l1": float(np.abs(gaps).sum()),
            "congeniality_l2": float(np.linalg.norm(gaps)),
        }

    def _features(self, columns: dict[str, pl.Series]) -> Values:
        """Both tables get the complete one's scaling and categories, so that their weights compare."""
        parts: list[Any] = []
        for name, known in self._reference.items():
            if known.dtype.is_numeric() and len(known):
                parts.append(np.nan_to_num((columns[name].to_numpy() - known.mean()) / (known.std() or 1)))
            elif len(known):
                common = (
                    known.rename("word")
                    .value_counts()
                    .sort("count", "word", descending=True)["word"][:MOST_CLASSES_A_COLUMN]
                )
                parts += [columns[name].eq_missing(word).to_numpy() for word in common]
        return np.column_stack(parts).astype(float).clip(-1e6, 1e6)

    def _fit(self, columns: dict[str, pl.Series]) -> _Scores:
        features, classes, train, test = self._features(columns), self._classes, self._train, self._test
        forest = RandomForestClassifier(
            random_state=self._seed, n_jobs=self._threads, max_samples=min(len(train), FOREST_ROWS)
        )
        with warnings.catch_warnings(action="ignore"):
            training = features[train], classes[train], self._weights[train]
            regression = LogisticRegression(max_iter=300).fit(*training)
            accuracy = float(forest.fit(*training).score(features[test], classes[test], self._weights[test]))
        chances = zip(regression.classes_, regression.predict_proba(features[test]).T, strict=True)
        areas = [
            roc_auc_score(classes[test] == one, chance, sample_weight=self._weights[test])
            for one, chance in chances
            if 0 < (classes[test] == one).sum() < len(test)
        ]
        return _Scores(float(np.mean(areas)) if areas else None, accuracy, regression.coef_)
