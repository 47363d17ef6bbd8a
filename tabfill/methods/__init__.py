"""Imputation methods: arrays in, arrays out. Importing this package does not import JAX."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tabfill.methods.base import Method


class Entry(NamedTuple):
    module: str
    attribute: str
    takes_label: bool = False


METHODS = {
    "blend": Entry("blend", "Blend"),
    "gain": Entry("gain", "Gain"),
    "dtae-cgan": Entry("dtae_cgan", "DtaeCgan", takes_label=True),
}


def find_method(name: str) -> "type[Method]":
    entry = METHODS[name]
    method: type[Method] = getattr(importlib.import_module(f"{__name__}.{entry.module}"), entry.attribute)
    return method
