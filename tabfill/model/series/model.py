"""What a series model has learned, and how that is stored. It holds no row and no group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from tabfill.model.layout import Matrix, Tree
from tabfill.model.methods.base import shape
from tabfill.model.prediction.distributions import COVERAGES
from tabfill.model.series import corrector, experts, voting
from tabfill.model.series.autoregression import Autoregression
from tabfill.model.series.features import companion_count
from tabfill.model.series.linear import Gaussians, channel_count, covariate_count
from tabfill.model.series.stretch import Design

PREFIX = "series/"


class Numbers(NamedTuple):
    gaussians: Gaussians
    network: corrector.Corrector
    shares: Matrix
    """Of the experts, by column and kind of gap."""
    widths: Matrix


class Category(NamedTuple):
    weights: Matrix
    shares: Matrix


class SeriesModel(NamedTuple):
    numbers: Numbers | None
    categories: list[Category]


def _name(path: tuple[Any, ...]) -> str:
    return PREFIX + jax.tree_util.keystr(path, simple=True, separator="/")


def to_arrays(model: SeriesModel) -> dict[str, Matrix]:
    return {_name(path): np.asarray(array, np.float32) for path, array in jax.tree.flatten_with_path(model)[0]}


def from_arrays(design: Design, arrays: Mapping[str, Any]) -> SeriesModel:
    """Raises ValueError for an array that is absent, misshapen or not finite."""

    def take(path: tuple[Any, ...], expected: Any) -> Any:
        array = arrays.get(_name(path))
        if array is None or (array.shape, array.dtype) != (expected.shape, np.float32) or not np.isfinite(array).all():
            raise ValueError(f"its array {_name(path)} is not {expected.shape} finite numbers")
        return array

    categories = [Category(shape(len(voting.prior(voting.voter_count(design)))), shape(size)) for size in design.sizes]
    model = jax.tree.map_with_path(take, SeriesModel(_number_shapes(design) if design.numbers else None, categories))
    if model.numbers and not np.isin(model.numbers.gaussians.companions, range(channel_count(design))).all():
        raise ValueError("its series model names an unknown column")
    return model


def _number_shapes(design: Design) -> Tree:
    count, width, orders = len(design.numbers), channel_count(design), design.order + 1

    def gaussian(cycles: int, peers: bool) -> Autoregression:
        lags, loadings = (
            shape(orders, terms, width, width) for terms in (design.order, covariate_count(cycles, peers))
        )
        return Autoregression(lags, loadings, shape(orders, width), shape(orders, width, width))

    gaussians = Gaussians(
        shape(count),
        shape(count, companion_count(design)),
        gaussian(len(design.periods), False),
        gaussian(len(design.periods), True) if design.peers else None,
        gaussian(0, False) if design.is_sparse else None,
    )
    shares, widths = (shape(count, experts.KINDS, len(last)) for last in (experts.EXPERTS, COVERAGES))
    return Numbers(gaussians, corrector.shapes(design), shares, widths)
