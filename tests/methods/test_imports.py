"""What the model's modules load, which decides how soon a command starts."""

import subprocess
import sys


def loaded_by(code):
    done = subprocess.run([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.decode().split())


def test_the_parts_that_every_command_needs_load_no_jax():
    modules = ("methods.registry", "layout", "gaussian", "fills", "runtime.devices")
    assert "jax" not in loaded_by("; ".join(f"import tabfill.model.{name}" for name in modules))


def test_a_fill_with_a_saved_blend_model_loads_neither_flax_nor_optax(model, tonight):
    words = ["impute", "tonight.csv", "-m", str(model), "-o", "out.csv"]
    loaded = loaded_by(f"from tabfill.cli.app import run; assert run({words}) == 0")
    assert "jax" in loaded and not loaded & {"flax", "optax"}
