"""Record the small checkpoints that the newest format lacks, with their fills: of each method, and of each folder."""

import shutil
from pathlib import Path

from tabfill.checkpoint.manifest import FORMAT_VERSION
from tabfill.cli.app import run

HERE = Path(__file__).parent
SETTINGS = {"blend": "width=8", "gain": "width=8,discriminator_width=8", "dtae-cgan": "channels=2"}
FLAGS = {"similar": ["--effort", "best"]}

if __name__ == "__main__":
    folder = HERE / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    shutil.copy(HERE / "format-2/holed.csv", folder)
    for table in folder.rglob("holed.csv"):
        for method, size in SETTINGS.items() if table.parent == folder else list(SETTINGS.items())[:1]:
            model, settings = table.with_name(f"{method}.tabfill"), f"{size},steps=60,members=1,optimise=off"
            if model.exists():
                continue
            flags = ["--method", method, "--set", settings, *FLAGS.get(table.parent.name, [])]
            assert run(["fit", str(table), "-o", str(model), *flags]) == 0
            filling = ["--interval", "0.9", "--fill-all", "-o", str(model.with_suffix(".csv"))]
            assert run(["impute", str(table), "-m", str(model), *filling]) == 0
