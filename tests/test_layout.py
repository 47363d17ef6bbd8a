"""Imports run one way, as docs/development.md draws them."""

import ast
import graphlib
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "tabfill"
LAYERS = ["errors", "limits", "threads", "wording", "model", "options", "tables", "columns", "context", "checkpoint"]
LAYERS += ["pipeline", "pages", "review", "evaluation", "api", "sklearn", "cli", "__main__"]
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
    if path != SOURCE / "__init__.py"
}


def imports(module):
    """The lazy ones too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


GRAPH = {
    module: {name.removeprefix("tabfill.") for name in imports(module) if name.startswith("tabfill.")} & MODULES.keys()
    for module in MODULES
}


def test_no_module_imports_a_higher_layer():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    assert [(module, other) for module in GRAPH for other in GRAPH[module] if layer(other) > layer(module)] == []


def test_imports_form_no_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    ("package", "library"), [("model", "polars"), *((name, "jax") for name in ("tables", "columns", "pipeline"))]
)
def test_each_package_keeps_to_its_libraries(package, library):
    assert [module for module in MODULES if module.startswith(package) and library in imports(module)] == []
