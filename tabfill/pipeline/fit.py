"""The second stage: train a model on a profiled table."""

from collections.abc import Callable

import numpy as np
from msgspec import structs

from tabfill.checkpoint.archive import damaged
from tabfill.checkpoint.manifest import FORMAT_VERSION, Accuracy, FittedModel, Manifest, Training
from tabfill.errors import TabfillError
from tabfill.model.layout import Indices, Matrix, choose_knot_count
from tabfill.model.methods.registry import find_method
from tabfill.model.runtime.devices import Runtime
from tabfill.pipeline.accuracy import measure_accuracy
from tabfill.pipeline.drift.usual import learn_usual
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.profile import Profiled
from tabfill.pipeline.similar import may_use_similar_rows
lazy from tabfill.model.prediction.ensemble import Ensemble
lazy from tabfill.model.similar.training import fit_attention
lazy from tabfill.model.training.fit import Trained, fit_ensemble
lazy from tabfill.model.training.scoring import held_out_fills
lazy from tabfill.pipeline.series.fit import fit_with_context

Progress = Callable[[float], None]


def fit_model(profiled: Profiled, seed: int, runtime: Runtime, progress: Progress = lambda _: None) -> FittedModel:
    profile = profiled.profile
    modelling, encoding = profile.modelling, Encoding(profile.schema)
    if not profile.rows:
        raise TabfillError("the input has no rows")
    if all(column.name == profile.schema.label for column in encoding.columns):
        raise TabfillError("no column holds numbers, categories or dates to learn from; tabfill inspect says why")
    progress(0)

    def fit_rows(matrix: Matrix, rows: Indices | slice) -> Trained:
        """`rows` are the matrix's, in the sample."""
        weights = None if profiled.weights is None else profiled.weights[rows].astype(np.float32)
        layout = encoding.layout(choose_knot_count(matrix[:, : encoding.numbers]))
        return fit_ensemble(
            modelling.method, modelling.effort, modelling.settings, matrix, layout, seed, runtime, progress, weights
        )

    if profiled.keyed is None:
        trained = fit_rows(encoding.matrix(profiled.values, profiled.words), slice(None))
        context, arrays, in_series = None, dict[str, Matrix](), None
    else:
        trained, context, arrays, in_series = fit_with_context(
            profile, profiled.values, profiled.words, profiled.keyed, fit_rows, seed, runtime
        )
    ensemble, errors, curves, validation, prediction = trained
    similar: dict[str, Matrix] = {}
    if context is None and may_use_similar_rows(modelling):
        matrix = encoding.matrix(profiled.values, profiled.words)
        similar = fit_attention(ensemble, matrix, validation, prediction, seed, runtime)
    in_own_units = [
        (pair[0] * column.unit, pair[1] * column.unit) if (pair := errors[position]) else None
        for column, position in zip(encoding.columns, encoding.positions, strict=True)
    ]
    accuracy: dict[str, Accuracy] = {}
    # A column that other rows inform is judged as a part of its series.
    for held in filter(None, [held_out_fills(ensemble, prediction, validation, encoding.refiners), in_series]):
        accuracy |= measure_accuracy(profile, held, ensemble.marginals, in_own_units)
    training = Training(seed, ensemble.method.settings(), ensemble.layout.knots, in_own_units, accuracy)
    order = (profiled.keyed.keys, profiled.keyed.places) if profiled.keyed else ()
    profile = structs.replace(profile, usual=learn_usual(profile, profiled.values, *order))
    manifest = Manifest("tabfill", FORMAT_VERSION, profile, training, context, bool(similar))
    return FittedModel(manifest, ensemble.arrays() | arrays | similar, tuple(curves))


def build_ensemble(model: FittedModel, runtime: Runtime, name: str = "the model") -> Ensemble:
    profile, training = model.manifest.profile, model.manifest.training
    kind = find_method(profile.modelling.method)
    try:
        method = kind(Encoding(profile.schema).layout(training.knots), **kind.parse_settings(training.settings))
        return Ensemble.from_arrays(method, model.arrays, runtime)
    except ValueError as problem:
        raise damaged(name, problem) from None
