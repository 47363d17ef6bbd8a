"""Run all of scikit-learn's checks on the transformer. Each new shape of table compiles anew, so it takes minutes.

python -m tests.benchmarks.estimator_checks
"""

import sys
from collections import Counter

from sklearn.utils import estimator_checks

from tabfill.sklearn import Imputer

# scikit-learn runs these on its own transformers, beyond `check_estimator`.
FURTHER_CHECKS = (
    estimator_checks.check_dataframe_column_names_consistency,
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
    estimator_checks.check_global_set_output_transform_polars,
)


def show(check_name, status, exception, **_):
    print(status, check_name, exception or "", flush=True)


def main():
    imputer = Imputer(settings={"steps": 30, "members": 1, "extensions": 0})
    results = estimator_checks.check_estimator(imputer, on_fail=None, on_skip=None, callback=show)
    counts = Counter(result["status"] for result in results)
    for check in FURTHER_CHECKS:
        check("Imputer", imputer)
        show(check.__name__, "passed", None)
        counts["passed"] += 1
    print(dict(counts))
    return counts["failed"]


if __name__ == "__main__":
    sys.exit(main())
