"""Bring the raw manifest and arrays of an older checkpoint up to the present format, one format at a time."""

from typing import Any

import numpy as np

Raw = dict[str, Any]

_REASONS = {
    "it has no values to learn from": "empty",
    "ids": "ids",
    "its type passes through": "other_type",
    "text, by --type": "typed_as_text",
    "its dates can be read with the day or the month first; say which with --date-format": "ambiguous_date",
    "left out by --ignore": "ignored",
    "the label": "label",
    "e-mail addresses": "personal",
    "UUIDs": "personal",
    "phone numbers": "personal",
}


def _from_format_1(manifest: Raw, arrays: Raw) -> None:
    """It had no logarithmic intervals and no replicas, and blend had no shifted log, residuals or clipping."""
    arrays["calibration/origins"] = np.zeros(arrays["marginals/discrete"].shape, np.float32)
    manifest["training"]["settings"]["replicas"] = 1
    if manifest["study"]["modelling"]["method"] == "blend":
        manifest["training"]["settings"] |= {"bend": False, "surprises": False, "leash": 0.0}


def _from_format_2(manifest: Raw, arrays: Raw) -> None:
    profile = manifest["profile"] = manifest.pop("study")
    reading, schema = profile["reading"], profile["schema"]
    # It did not tell an encoding that was given from one that was guessed.
    reading["assumed_encoding"], reading["encoding"] = reading["encoding"], None
    profile["modelling"]["context"] = "none"
    schema["structural"] = [
        {"column": old["column"], "clauses": [{"cause": old["cause"], "test": "=", "value": old["value"]}]}
        for old in schema.pop("absences")
    ]
    profile |= {"constraints": None, "filled_down": []}
    for relation in profile["relations"]:
        if relation["class"] == "formula":
            relation |= {"equation": _equation(relation), "limits": [None, None]}
    for column in schema["columns"]:
        if column["class"] == "unused":
            column["reason"] = _REASONS.get(column["reason"], "rare_values")
    used = [column for column in schema["columns"] if column["class"] != "unused"]
    manifest["training"]["accuracy"] = {
        column["name"]: _accuracy(column, *pair)
        for column, pair in zip(used, manifest["training"]["errors"], strict=False)
        if pair
    }


def _accuracy(column: Raw, error: float, plain: float) -> Raw:
    """Format 2 measured only the RMSE or the share wrong, beside that of the mean or the mode."""
    is_number = column["class"] in ("number", "date")
    simple = {"simple_fill": "mean" if is_number else "mode", "simple_error": plain, "spread": plain}
    return {"error": error, "relative": None if is_number else error, **simple}


def _equation(formula: Raw) -> list[Raw]:
    """Format 2 gave each source a sign: to add or subtract it or, in a product, to multiply or divide by it."""
    signed = [(formula["target"], -1), *zip(formula["sources"], formula["signs"], strict=True)]
    if not formula["is_product"]:
        return [{"factor": sign, "columns": [place]} for place, sign in signed]
    return [{"factor": side, "columns": [place for place, sign in signed if sign == side]} for side in (1, -1)]


_STEPS = {1: _from_format_1, 2: _from_format_2}


def migrate(manifest: Raw, arrays: Raw) -> None:
    """In place."""
    for version, step in _STEPS.items():
        if manifest["format_version"] <= version:
            step(manifest, arrays)
