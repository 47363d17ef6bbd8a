"""When a table's similar rows may inform each other, and the model that lets them. JAX is imported only when called."""

from dataclasses import replace

from tabfill.checkpoint.archive import damaged
from tabfill.checkpoint.manifest import FittedModel
from tabfill.model.layout import Matrix
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Modelling
lazy from tabfill.model.prediction.ensemble import Ensemble
lazy from tabfill.model.similar.attention import Attention, build_pool, from_arrays


def may_use_similar_rows(modelling: Modelling) -> bool:
    """A label marks data for a predictive model, whose test rows must not inform its training rows."""
    return (modelling.method, modelling.effort, modelling.context, modelling.label) == ("blend", "best", "auto", None)


def with_similar_rows(
    model: FittedModel, ensemble: Ensemble, matrix: Matrix, runtime: Runtime, name: str
) -> Ensemble | None:
    """None if training showed that they do not help."""
    if not model.manifest.similar_rows:
        return None
    try:
        params = from_arrays(model.arrays, ensemble.layout.columns)
    except ValueError as problem:
        raise damaged(name, problem) from None
    pool = build_pool(ensemble, matrix, runtime)
    attention = Attention(params, pool, ensemble.marginals, ensemble.layout, runtime.filling_device())
    return replace(ensemble, correct=attention.correct)
