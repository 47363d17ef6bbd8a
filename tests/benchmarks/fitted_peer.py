"""Fit a peer and save it, or fill with the saved one: fitted_peer.py miceforest|iterative MODEL IN.csv [OUT.csv]."""

import pickle
import sys
import warnings
from pathlib import Path

import pandas as pd


def fit(peer, table):
    if peer == "miceforest":
        import miceforest

        kernel = miceforest.ImputationKernel(table, mean_match_candidates=0, random_state=0)
        kernel.mice(3)
        return kernel
    from sklearn.impute import IterativeImputer

    return IterativeImputer(random_state=0).set_output(transform="pandas").fit(table)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, model, source, *target = sys.argv[1:]
    # Only the numbers, which is the less work for the peer.
    holed = pd.read_csv(source).select_dtypes("number").astype(float)
    if target:
        fitted = pickle.loads(Path(model).read_bytes())
        filled = fitted.impute_new_data(holed).complete_data() if peer == "miceforest" else fitted.transform(holed)
        filled.to_csv(target[0], index=False)
    else:
        Path(model).write_bytes(pickle.dumps(fit(peer, holed)))
