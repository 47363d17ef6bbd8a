"""Hide known cells, fill them, and score the fills."""

from tabfill.model.methods.registry import METHODS

RUN_MECHANISMS = ("runs", "outages")
MECHANISMS = (
    "mcar",
    "mar",
    "mnar",
    "middle-third",
    "outer-thirds",
    "below-median",
    "paper-mar",
    "paper-mnar",
    *RUN_MECHANISMS,
)
SERIES_BASELINES = ("interpolate", "previous", "group-mean")
BASELINES = ("mean", "knn", "mice", "missforest", "svd", "em", "autoencoder", *SERIES_BASELINES)
ALL_METHODS = (*METHODS, *BASELINES)
