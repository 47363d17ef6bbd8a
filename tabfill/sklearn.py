"""tabfill as a scikit-learn transformer."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from tabfill import api
from tabfill.api.arguments import DataFrame, checked
from tabfill.api.fallbacks import apply_fallbacks, learn_fallbacks
from tabfill.api.keywords import FitOptions, modelling_of, reading_of
from tabfill.api.profiling import profile_frame
from tabfill.model.runtime.devices import Runtime
from tabfill.options import as_tuple
from tabfill.pipeline.fit import fit_model
from tabfill.tables.batches import frame_of, unique_names
from tabfill.tables.matrices import edit_matrix, frame_from_matrix, matrix_from_frame


@dataclass(kw_only=True, eq=False, repr=False)
class Imputer(FitOptions, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill every hole of an array or a data frame, and keep its shape.

    It takes the keywords of `tabfill.fit`, and `random_state`, which stands in for `seed`. Each row is filled from
    itself alone, unless `context`, `time`, `by` or `fill_down` is given.

    After `fit`, `imputer_` is the `tabfill.Imputer`, or None if no column could be modelled, and `fallbacks_` has each
    column's value for the holes that the model leaves.
    """

    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: object = None) -> Self:
        options, X = self._options(), self._validated(X, reset=True)
        names = X.columns if hasattr(X, "iloc") else getattr(self, "feature_names_in_", range(self.n_features_in_))
        self._names = unique_names(map(str, names))
        frame, runtime = self._frame(X), Runtime(options.device, options.threads)
        profiled = profile_frame(frame, reading_of(options), modelling_of(options), options.seed)
        schema, self.imputer_ = profiled.profile.schema, None
        has_given_fills = profiled.profile.filled_down or options.constants
        if has_given_fills or any(column.name != schema.label for column in schema.used):
            self.imputer_ = api.Imputer(fit_model(profiled, options.seed, runtime), runtime, notes=profiled.notes)
        self.fallbacks_ = learn_fallbacks(frame)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "fallbacks_")
        X = self._validated(X, reset=False)
        frame = self._frame(X)
        filled = apply_fallbacks(self.imputer_.fill(frame, fill_all=True) if self.imputer_ else frame, self.fallbacks_)
        # scikit-learn would make its frame from an array, and so lose the columns' types.
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if wanted == "polars":
            return pl.DataFrame(filled)
        if wanted == "pandas":
            return filled.to_pandas() if isinstance(filled, pl.DataFrame) else filled
        return edit_matrix(X, frame, filled) if isinstance(X, np.ndarray) else matrix_from_frame(filled)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _options(self) -> FitOptions:
        given = {field.name: getattr(self, field.name) for field in fields(FitOptions)}
        options = checked(FitOptions)(**given)
        if self.random_state is not None:
            options.seed = int(check_random_state(self.random_state).randint(2**31))
        # Later rows would leak into the features of a forecast.
        options.context = options.context or ("past" if as_tuple(options.time) or as_tuple(options.by) else "none")
        return options

    def _validated(self, X: Any, reset: bool) -> Any:
        if not isinstance(X, DataFrame) or not all(X.shape):
            # NumPy would turn the numbers and holes in a list of words into words.
            has_words = isinstance(X, list) and np.asarray(X).dtype.kind in "US"
            X = check_array(X, dtype=object if has_words else None, ensure_all_finite=False, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _frame(self, X: Any) -> Any:
        """Of pandas or else Polars, with the names that the model knows."""
        if hasattr(X, "iloc"):
            return X.set_axis(self._names, axis=1)
        table = frame_from_matrix(X) if isinstance(X, np.ndarray) else pl.DataFrame(X)
        columns = (column.fill_nan(None) if column.dtype.is_float() else column for column in table)
        return frame_of(column.rename(name) for name, column in zip(self._names, columns, strict=True))
