import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tabfill.cli.app import app
from tabfill.model.layout import Layout
from tabfill.model.methods.registry import METHODS, find_method
from tabfill.pipeline import fit

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("command", get_command(app).commands.values(), ids=lambda command: command.name)
def test_every_command_and_flag_has_help_and_is_documented(cli, command):
    reference = (ROOT / "docs/commands.md").read_text()
    assert f"tabfill {command.name}" in reference and "Example" in cli(command.name, "--help").out
    for parameter in command.params:
        assert parameter.help and all(flag in reference for flag in parameter.opts if flag.startswith("--"))


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_documented(name):
    page = (ROOT / "docs/methods.md").read_text()
    assert [
        setting for setting in find_method(name)(Layout(1, 2, (), (0,))).settings() if f"`{setting}`" not in page
    ] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        assert [
            link for link in re.findall(r"]\((?!http|#)([^)#]+)", page.read_text()) if not (page.parent / link).exists()
        ] == []


def run_shell(cli, block):
    """Plain commands run in this process, which keeps its compiled programs."""
    commands = [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines() if line]
    if all(words[:1] == ["tabfill"] and not re.search(r"[|&;<>$*]", " ".join(words)) for words in commands):
        for words in commands:
            cli(*words[1:])
        return
    program = f'tabfill() {{ {shlex.quote(sys.executable)} -m tabfill "$@"; }}\n{block}'
    subprocess.run(["bash", "-euo", "pipefail", "-c", program], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.stem)
def test_a_guide_runs(cli, monkeypatch, page):
    train, brief = fit.fit_ensemble, {"steps": "0", "members": "1"}
    monkeypatch.setattr(fit, "fit_ensemble", lambda name, effort, _, *rest: train(name, effort, brief, *rest))
    shutil.copytree(ROOT / "examples", "examples")
    blocks, names = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S), {}
    assert blocks
    for language, block in blocks:
        if language == "sh":
            run_shell(cli, block)
        else:
            exec(block, names)
    if page.stem == "survey":
        # The made-up incomes have a weighted mean of 41,790, and those that were not refused of 38,916.
        assert 38_916 < names["low"] < 41_790 < names["high"]
    if page.stem == "pipeline":
        assert names["search"].score(names["X_test"], names["y_test"]) > 0.6
