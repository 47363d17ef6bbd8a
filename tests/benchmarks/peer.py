"""Run one Python peer at its defaults as a whole process: peer.py NAME IN.csv OUT.csv."""

import sys
import warnings

import numpy as np
import pandas as pd


def scikit_learn(table, imputer):
    words = [name for name in table if table[name].dtype == "category"]
    encoded = pd.get_dummies(table, columns=words, prefix_sep="=", dtype=float)
    dummies = {name: [f"{name}={word}" for word in table[name].cat.categories] for name in words}
    for name, columns in dummies.items():
        encoded.loc[table[name].isna(), columns] = None
    numbers = [name for name in table if name not in words]
    means, deviations = table[numbers].mean(), table[numbers].std().where(lambda values: values > 0, 1)
    encoded[numbers] = (encoded[numbers] - means) / deviations
    encoded[:] = imputer.fit_transform(encoded)
    table[numbers] = table[numbers].fillna(encoded[numbers] * deviations + means)
    for name, columns in dummies.items():
        table[name] = table[name].cat.categories[encoded[columns].to_numpy().argmax(axis=1)]
    return table


def hyperimpute(codes):
    from hyperimpute.plugins.imputers import Imputers

    return Imputers().get("hyperimpute").fit_transform(codes).set_axis(codes.columns, axis=1)


def unmasking_trees(codes, words):
    """It only draws, so its best guess is the mean or the mode of ten draws."""
    from scipy.stats import mode
    from utrees import UnmaskingTrees

    kinds = ["categorical" if name in words else "continuous" for name in codes]
    draws = UnmaskingTrees(random_state=0).fit(codes.to_numpy(), kinds).impute(n_impute=10)
    guesses = np.where(codes.columns.isin(words), mode(draws).mode, draws.mean(axis=0))
    return codes.fillna(pd.DataFrame(guesses, columns=codes.columns))


def fill(peer, table):
    if peer == "miceforest":
        import miceforest

        # Without mean matching it gives its most accurate single fill.
        kernel = miceforest.ImputationKernel(table, mean_match_candidates=0, random_state=0)
        kernel.mice(3)
        return kernel.complete_data()
    if peer == "datafiller":
        import datafiller

        return datafiller.MultivariateImputer(rng=0)(table.astype(dict.fromkeys(table.select_dtypes("number"), float)))
    if peer in ("hyperimpute", "utrees"):
        words = {name: table[name].cat.categories for name in table.select_dtypes("category")}
        codes = table.assign(**{name: table[name].cat.codes.replace(-1, float("nan")) for name in words}).astype(float)
        filled = unmasking_trees(codes, words) if peer == "utrees" else hyperimpute(codes)
        for name, known in words.items():
            filled[name] = known[filled[name].clip(0, len(known) - 1).round().astype(int)]
        return filled
    from sklearn import impute

    return scikit_learn(table, impute.KNNImputer() if peer == "knn" else impute.IterativeImputer(random_state=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    holed = pd.read_csv(sys.argv[2], na_values="", keep_default_na=False)
    plain = holed.set_axis([f"v{place}" for place in range(holed.shape[1])], axis=1)
    plain = plain.astype(dict.fromkeys(plain.select_dtypes(exclude="number"), "category"))
    fill(sys.argv[1], plain).to_csv(sys.argv[3], header=list(holed.columns), index=False)
