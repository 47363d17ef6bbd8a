"""The methods by name. Each is imported only when it is used, so this module does not import JAX."""

from pkgutil import resolve_name
from typing import NamedTuple

lazy from tabfill.model.methods.base import Method


class Entry(NamedTuple):
    path: str
    takes_label: bool = False


METHODS = {
    "blend": Entry("blend.method:Blend"),
    "gain": Entry("gan.gain:Gain"),
    "dtae-cgan": Entry("gan.dtae_cgan:DtaeCgan", takes_label=True),
}
BASELINE_METHODS = {"pc-gain": Entry("gan.pc_gain:PcGain"), "wsgain-cp": Entry("gan.wsgain_cp:WsgainCp")}
"""Only `evaluate` trains these. No checkpoint holds one, so they are free to change."""


def find_method(name: str) -> type[Method]:
    return resolve_name(f"{__package__}.{(METHODS | BASELINE_METHODS)[name].path}")
