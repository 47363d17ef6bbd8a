"""Hide known cells, fill them, and score the fills."""

from tabfill.model.methods.registry import METHODS

MECHANISMS = ("mcar", "mar", "mnar", "middle-third", "outer-thirds", "below-median", "paper-mar", "paper-mnar")
BASELINES = ("mean", "knn", "mice", "missforest", "svd", "em", "autoencoder")
ALL_METHODS = (*METHODS, *BASELINES)
