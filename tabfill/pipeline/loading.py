"""Make a fitted model ready to fill. JAX is imported only when a table has a hole."""

from collections.abc import Callable
from functools import cache

from tabfill.checkpoint.archive import damaged
from tabfill.checkpoint.manifest import FittedModel, Profile
from tabfill.context.description import Context
from tabfill.model.layout import Matrix
from tabfill.model.runtime.devices import Runtime
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.fill import Predictor
from tabfill.pipeline.fit import build_ensemble
from tabfill.pipeline.profile import Profiled
from tabfill.pipeline.series.answers import Series
from tabfill.pipeline.series.survey import Linked
from tabfill.pipeline.similar import may_use_similar_rows, with_similar_rows
from tabfill.pipeline.trust import model_trust
lazy from tabfill.model.prediction.ensemble import Ensemble
lazy from tabfill.model.series.model import from_arrays
lazy from tabfill.pipeline.series.window import WindowFiller


def saved_predictor(model: FittedModel, runtime: Runtime, name: str = "the model") -> Predictor[Ensemble]:
    load = cache(lambda: build_ensemble(model, runtime, name))
    series, context = cache(lambda: _build_series(model, load, runtime, name)), model.manifest.context
    linked = Linked(context.keys, context.design.looks_ahead, context.traits, series) if context else None

    def among(rows: Matrix) -> Ensemble | None:
        return with_similar_rows(model, load(), rows, runtime, name)

    return Predictor(
        model.manifest.profile,
        load,
        runtime,
        linked=linked,
        errors=lambda: model.manifest.training.errors,
        trust=cache(lambda: model_trust(model.manifest)),
        among=among if model.manifest.similar_rows else None,
    )


def lazy_predictor(profiled: Profiled, train: Callable[[], FittedModel], runtime: Runtime) -> Predictor[Ensemble]:
    """Of a table's own model, which is trained once something needs it."""
    fitted = cache(train)
    load = cache(lambda: build_ensemble(fitted(), runtime))
    series, keyed = cache(lambda: _build_series(fitted(), load, runtime, "the model")), profiled.keyed
    linked = Linked(keyed.keys, keyed.looks_ahead, keyed.traits, series) if keyed else None

    def among(rows: Matrix) -> Ensemble | None:
        return with_similar_rows(fitted(), load(), rows, runtime, "the model")

    return Predictor(
        profiled.profile,
        load,
        runtime,
        is_of_history=False,
        linked=linked,
        errors=lambda: fitted().manifest.training.errors,
        trust=cache(lambda: model_trust(fitted().manifest)),
        among=among if may_use_similar_rows(profiled.profile.modelling) else None,
    )


def _build_series(model: FittedModel, load: Callable[[], Ensemble], runtime: Runtime, name: str) -> Series | None:
    profile, context = model.manifest.profile, model.manifest.context
    if context is None:
        return None
    try:
        _check(profile, context)
        filler = WindowFiller(profile, context, from_arrays(context.design, model.arrays), load(), runtime)
    except ValueError as problem:
        raise damaged(name, problem) from None
    return Series(context, filler.answer)


def _check(profile: Profile, context: Context) -> None:
    layout, design, habits = Encoding(profile.schema).layout(2), context.design, context.habits
    sizes = dict(enumerate(layout.sizes, layout.numbers))
    if (
        not set(design.numbers) <= set(range(layout.numbers))
        or tuple(map(sizes.get, design.categories)) != design.sizes
        or not {*habits.constant, *habits.cumulative} <= set(range(len(profile.schema.used)))
        or not set(context.keys.names) <= set(profile.schema.names)
        or max(design.periods, default=1) > design.reach
    ):
        raise ValueError("its series model disagrees with its columns")
